"""Video files through PyAV, a frame at a time."""

import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from torch import Tensor

from .files.writing import written
from .media import check_size

H264, VP9 = ("libx264", {"crf": "16"}), ("libvpx-vp9", {"crf": "18", "b": "0", "cpu-used": "4", "row-mt": "1"})
# The codec that each kind of file gets, and the one for sound that cannot be copied into it.
WRITTEN = {".mp4": (H264, "aac"), ".mov": (H264, "aac"), ".mkv": (H264, "aac"), ".webm": (VP9, "libopus")}
VIDEO_SUFFIXES = (*WRITTEN, ".m4v", ".avi", ".mts", ".m2ts", ".ts", ".mxf", ".mpg", ".mpeg", ".wmv", ".flv", ".ogv")
# The sound that players expect in each kind of file. Matroska takes any.
COPIED = {".mp4": ("aac", "mp3", "ac3", "eac3", "alac"), ".webm": ("opus", "vorbis")}
COPIED[".mov"] = (*COPIED[".mp4"], "pcm_s16le", "pcm_s24le")
# A whole span between key frames, which is read more than once and in any order.
KEPT_FRAMES = 20
RGB, BT709, LIMITED = 0, 1, 1
ACCURATE = 0x2 | 0x2000 | 0x4000 | 0x40000  # Bilinear, with full chroma and exact rounding.


@dataclass(frozen=True)
class Tags:
    """What a player needs to show the numbers as they were meant."""

    colorspace: int = BT709
    color_range: int = LIMITED
    color_primaries: int = BT709
    color_trc: int = BT709


@contextmanager
def _named(path: Path, failure: str) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise ValueError(f"{path} {failure}: {error.strerror}.") from None


def _opened(path: Path, mode: Any = "r") -> Any:
    # The prefix keeps a name with a colon from being taken for a protocol.
    return av.open(f"file:{path}", mode)


class Video:
    """Upright frames by their numbers, from a file of any length. Reading them in order is fastest."""

    def __init__(self, path: Path) -> None:
        self.path, self._kept = path, OrderedDict[int, Any]()
        self.stamps: list[int] = []
        with _named(path, "cannot be read as a video"), _opened(path) as container:
            if not container.streams.video:
                raise ValueError(f"{path} has no pictures in it.")
            stream = container.streams.video[0]
            check_size(stream.height, stream.width, str(path))
            self.rate, self.time_base = stream.guessed_rate or stream.average_rate, stream.time_base
            self.aspect, promised = stream.sample_aspect_ratio, stream.frames
            packets = 0
            for packet in container.demux(stream):
                packets += packet.size > 0
                for frame in packet.decode():
                    if not self.stamps:
                        self.first = frame
                    self.stamps.append(frame.pts)
        if not self.stamps or None in self.stamps or (path.suffix.lower() in WRITTEN and packets < promised):
            raise ValueError(f"{path} is cut short, or its frames have no times. Export it again.")
        self._numbers = {stamp: number for number, stamp in enumerate(self.stamps)}
        self._decoding: Iterator[Any] = iter(())
        self._next = len(self.stamps)

    def __len__(self) -> int:
        return len(self.stamps)

    @property
    def is_deep(self) -> bool:
        return self.first.format.components[0].bits > 8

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
            with _opened(self.path) as container:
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
        with _named(self.path, "cannot be read as a video"):
            frames = np.stack([self._frame(number).to_ndarray(**settings) for number in numbers])
        return torch.from_numpy(np.rot90(frames, self.turns, (1, 2)).astype(np.float32, order="C")).div_(white)

    def seconds(self, number: int) -> Fraction:
        """When that frame starts. One past the last is when the clip ends."""
        last = min(number, len(self) - 1)
        return self.stamps[last] * self.time_base + (number - last) / Fraction(self.rate)


class Sound:
    """Copies every sound track of a stretch of a video, or encodes those that the new file cannot hold."""

    def __init__(self, source: Any, output: Any, suffix: str, start: Fraction, stop: Fraction | None) -> None:
        self.output, self.start, self.stop, self.streams = output, start, stop, {}
        for stream in source.streams.audio:
            name = stream.codec_context.codec.canonical_name
            if is_copied := name in COPIED.get(suffix, (name,)):
                made = output.add_stream_from_template(stream)
            else:
                # Raw sound often says only how many channels it has.
                made = output.add_stream(WRITTEN[suffix][1], 48000, layout=f"{stream.channels}c")
            self.streams[stream.index] = made, is_copied
        packets = source.demux(source.streams.audio) if self.streams else ()
        self.packets: Iterator[Any] = (packet for packet in packets if packet.pts is not None)

    def write_until(self, seconds: Fraction | None) -> None:
        """Sound is written along with the pictures, or the file would have to wait for all of them."""
        for packet in self.packets:
            time, (made, is_copied) = packet.pts * packet.time_base, self.streams[packet.stream.index]
            if self.stop is not None and time >= self.stop:
                self.packets = iter(())
                return
            if time + (2 * packet.duration or 1) * packet.time_base > self.start:
                shift = round(self.start / packet.time_base)
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
                if is_copied:
                    packet.stream = made
                    self.output.mux(packet)
                else:
                    self.output.mux([piece for frame in packet.decode() for piece in made.encode(frame)])
            if seconds is not None and time > seconds:
                return

    def finish(self) -> None:
        self.write_until(None)
        self.output.mux(
            [piece for made, is_copied in self.streams.values() if not is_copied for piece in made.encode()]
        )


def _add_pictures(output: Any, suffix: str, size: tuple[int, int], rate: Fraction, source: Video | None) -> Any:
    (codec, options), _ = WRITTEN[suffix]
    stream = output.add_stream(codec, rate, options)
    stream.height, stream.width = size
    # Halved colour needs even sides.
    stream.pix_fmt = ("yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p") + (
        "10le" if source and source.is_deep else ""
    )
    stream.time_base = stream.codec_context.time_base = source.time_base if source else Fraction(1, 90000)
    for name, value in vars(source.tags if source else Tags()).items():
        setattr(stream.codec_context, name, value)
    if source and source.aspect:
        stream.codec_context.sample_aspect_ratio = source.aspect ** (-1 if source.turns % 2 else 1)
    return stream


@contextmanager
def video_writer(
    path: Path, size: tuple[int, int], starts: list[Fraction], source: Video | None, is_whole: bool
) -> Iterator[Callable[[Tensor], None]]:
    """Takes frames (H, W, 3). `starts` has each one's time in seconds, and last the end's.

    The file gets the sound and the tags of `source`, and replaces any older one only once it is whole.
    """
    suffix, times = path.suffix.lower(), iter(itertools.pairwise(starts))
    rate = source.rate if source else ((len(starts) - 1) / (starts[-1] - starts[0])).limit_denominator(1001)
    with written(path, replace=True) as scratch, _named(path, "cannot be written"), ExitStack() as files:
        output = files.enter_context(_opened(scratch, "w"))
        stream, sound = _add_pictures(output, suffix, size, rate, source), None
        if source:
            sound = Sound(
                files.enter_context(_opened(source.path)), output, suffix, starts[0], None if is_whole else starts[-1]
            )
        context = stream.codec_context
        lengths: dict[int, int] = {}

        def mux(packets: list[Any]) -> None:
            for packet in packets:
                packet.duration = lengths.pop(packet.pts, 0)
                output.mux(packet)

        def write(image: Tensor) -> None:
            start, stop = (round((time - starts[0]) / context.time_base) for time in next(times))
            deep = (image.clamp(0, 1) * 65535).round().cpu().numpy().astype(np.uint16, order="C")
            frame = av.VideoFrame.from_ndarray(deep, "gbrp16le")
            frame.colorspace = context.colorspace
            frame = frame.reformat(format=stream.pix_fmt, dst_color_range=context.color_range, interpolation=ACCURATE)
            frame.pts, frame.time_base, lengths[start] = start, context.time_base, stop - start
            mux(stream.encode(frame))
            if sound:
                sound.write_until(starts[0] + stop * context.time_base)

        yield write
        mux(stream.encode())
        if sound:
            sound.finish()
