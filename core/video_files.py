"""Reads video files through PyAV, a frame at a time."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from torch import Tensor

from .files.deep import ACCURATE
from .files.origin import Origin
from .media import check_size

# These say how many frames they hold, so one that is cut short can be told.
COUNTED = (".mp4", ".mov", ".m4v")
VIDEO_SUFFIXES = (
    *COUNTED,
    ".mkv",
    ".webm",
    ".avi",
    ".mts",
    ".m2ts",
    ".ts",
    ".mxf",
    ".mpg",
    ".mpeg",
    ".wmv",
    ".flv",
    ".ogv",
)
# A whole span between key frames, which is read more than once and in any order.
KEPT_FRAMES = 20
RGB, BT709, LIMITED = 0, 1, 1
# What a video calls the credits that are taken over.
CREDIT_KEYS = {"Copyright": "copyright", "Author": "artist", "Description": "description"}


@dataclass(frozen=True)
class Tags:
    """What a player needs to show the numbers as they were meant."""

    colorspace: int = BT709
    color_range: int = LIMITED
    color_primaries: int = BT709
    color_trc: int = BT709


@contextmanager
def named(path: Path, failure: str) -> Iterator[None]:
    """Turns FFmpeg's errors into ones that name the file."""
    try:
        yield
    except av.FFmpegError as error:
        raise ValueError(f"{path} {failure}: {error.strerror}.") from None


def opened(path: Path, mode: Any = "r") -> Any:
    # The prefix keeps a name with a colon from being taken for a protocol.
    return av.open(f"file:{path}", mode)


class Video:
    """Upright frames by their numbers, from a file of any length. Reading them in order is fastest."""

    def __init__(self, path: Path) -> None:
        self.path, self._kept = path, OrderedDict[int, Any]()
        self.stamps: list[int] = []
        with named(path, "cannot be read as a video"), opened(path) as container:
            if not container.streams.video:
                raise ValueError(f"{path} has no pictures in it.")
            stream = container.streams.video[0]
            check_size(stream.codec_context.height, stream.codec_context.width, str(path))
            self.rate, self.time_base = stream.guessed_rate or stream.average_rate, stream.time_base
            self.aspect, promised = stream.sample_aspect_ratio, stream.frames
            self.metadata, packets = {key.lower(): text for key, text in container.metadata.items()}, 0
            for packet in container.demux(stream):
                packets += packet.size > 0
                for frame in packet.decode():
                    if not self.stamps:
                        self.first = frame
                    self.stamps.append(frame.pts)
        if not self.stamps or None in self.stamps or (path.suffix.lower() in COUNTED and packets < promised):
            raise ValueError(f"{path} is cut short, or its frames have no times. Export it again.")
        self._numbers = {stamp: number for number, stamp in enumerate(self.stamps)}
        # Some formats stamp frames in the order in which they are stored.
        self._times = sorted(self.stamps)
        self._decoding: Iterator[Any] = iter(())
        self._next = len(self.stamps)

    def __len__(self) -> int:
        return len(self.stamps)

    @property
    def is_deep(self) -> bool:
        return self.first.format.components[0].bits > 8

    @property
    def origin(self) -> Origin:
        credits = {name: self.metadata[key] for name, key in CREDIT_KEYS.items() if key in self.metadata}
        return Origin(16 if self.is_deep else 8, credits)

    @property
    def tags(self) -> Tags:
        first = self.first
        if first.format.is_rgb or first.format.has_palette or first.colorspace == RGB:
            return Tags()
        return Tags(first.colorspace, first.color_range, first.color_primaries, first.color_trc)

    @property
    def turns(self) -> int:
        return round(self.first.rotation / 90) % 4

    def _decoded_from(self, number: int) -> Iterator[Any]:
        """Frames from that one or an earlier one. Some files seek too far, and are then read from their start."""
        for seeks in (number > 0, False):
            with opened(self.path) as container:
                stream = container.streams.video[0]
                if seeks:
                    container.seek(self.stamps[number], stream=stream)
                frames = container.decode(stream)
                first = next(frames, None)
                if first and self._numbers.get(first.pts, len(self)) <= number:
                    yield first
                    yield from frames
                    return

    def _frame(self, number: int) -> Any:
        if number not in self._kept and not self._next <= number < self._next + KEPT_FRAMES:
            self._decoding = self._decoded_from(number)
        while number not in self._kept:
            if (frame := next(self._decoding, None)) is None:
                raise ValueError(f"{self.path} ends before frame {number}. It may have changed meanwhile.")
            self._next = self._numbers[frame.pts] + 1
            self._kept[self._next - 1] = frame
            if len(self._kept) > KEPT_FRAMES:
                self._kept.popitem(last=False)
        return self._kept[number]

    def read(self, numbers: list[int]) -> Tensor:
        # Deep colours are asked for as planes: packed, FFmpeg mixes up their channels under these flags.
        layout, white = ("gbrp16le", 65535) if self.is_deep else ("rgb24", 255)
        settings = {"width": self.first.width, "height": self.first.height, "format": layout, "interpolation": ACCURATE}
        with named(self.path, "cannot be read as a video"):
            frames = np.stack([self._frame(number).to_ndarray(**settings) for number in numbers])
        return torch.from_numpy(np.rot90(frames, self.turns, (1, 2)).astype(np.float32, order="C")).div_(white)

    def seconds(self, number: int) -> Fraction:
        """When that frame starts. One past the last is when the clip ends."""
        last = min(number, len(self) - 1)
        return self._times[last] * self.time_base + (number - last) / Fraction(self.rate)
