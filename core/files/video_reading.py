"""Reads video files through PyAV, a frame at a time and as a player shows them."""

import logging
import math
import struct
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, chain, dropwhile, pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from torch import Tensor

from .. import runtime
from ..media import Size, check_size
from .origin import Origin, upright
from .video_colors import ColorTags, filtered
from .video_lengths import lacks_bytes

VIDEO_SUFFIXES = (
    ".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mts", ".m2ts", ".ts", ".mxf", ".mpg", ".mpeg", ".wmv", ".flv",
    ".ogv", ".3gp", ".vob",
)  # fmt: skip
# A whole span between key frames, which is read more than once and in any order.
KEPT_FRAMES = 20
# What a video calls the credits that are taken over.
CREDIT_KEYS = {"Copyright": "copyright", "Author": "artist", "Description": "description"}
# These formats state their length only in seconds, and inexactly by up to this many.
TIMED_FORMATS, INEXACT = ("flv", "mxf"), 0.25

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trim:
    """In seconds. A duration of 0 goes on to the end."""

    start: float = 0
    duration: float = 0


WHOLE = Trim()


@contextmanager
def named(path: Path, failure: str) -> Iterator[None]:
    """Turns FFmpeg's errors into ones that name the file."""
    try:
        yield
    except av.FFmpegError as error:
        raise ValueError(f"{path} {failure}: {error.strerror}.") from None


def opened(path: Path, mode: Any = "r", **options: str) -> Any:
    # The prefix keeps a name with a colon from being taken for a protocol.
    return av.open(f"file:{path}", mode, container_options=options)


def fraction(number: Any) -> Fraction:
    """Of one of PyAV's ratios, which is 0 where it is missing."""
    return Fraction(number.numerator, number.denominator) if number else Fraction()


def _repaired(text: str) -> str:
    """Older files hold their credits in Windows' own encoding."""
    data = text.encode(errors="surrogateescape")
    return text if data.decode(errors="replace") == text else data.decode("cp1252", "replace")


def _crop(context: Any) -> tuple[int, ...]:
    """The rows and columns that the container hides: top, bottom, left and right."""
    stated = getattr(context, "coded_side_data", {}).get("frame_cropping")
    return struct.unpack("<4I", stated) if stated else (0, 0, 0, 0)


def _stamp(packet: Any) -> int | None:
    return packet.dts if packet.pts is None else packet.pts


def _orientation(frame: Any) -> int:
    """The frame's display matrix, as one of EXIF's eight orientations."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    if abs(a) >= abs(b):
        return ((1, 4), (2, 3))[a < 0][d < 0]
    return ((5, 8), (6, 7))[c < 0][b < 0]


def _is_transparent(frame: Any) -> bool:
    """Editors often export an alpha channel that is opaque all over."""
    if not (frame.format.has_palette or frame.format.components[-1].is_alpha):
        return False
    return bool(np.min(frame.to_ndarray(format="rgba")[..., 3]) < 255)


def _decoder(stream: Any) -> Any:
    """It gets no frame threads: in ComfyUI, which listens to FFmpeg's log, freeing it midway would deadlock."""
    name = stream.codec_context.name
    if name in ("vp8", "vp9") and any(key.lower() == "alpha_mode" for key in stream.metadata):
        # FFmpeg's own decoders skip WebM's alpha.
        return av.CodecContext.create("libvpx-vp9" if name == "vp9" else "libvpx", "r")
    return stream.codec_context


class Video:
    """Upright sRGB frames by their numbers, from a file of any length. Reading them in order is fastest.

    HDR is tone-mapped, unless the job `keeps_range`.
    """

    def __init__(self, path: Path, keeps_range: bool = False, trim: Trim = WHOLE) -> None:
        self.path, self.trim, self._keeps_range = path, trim, keeps_range
        with named(path, "cannot be read as a video"), opened(path) as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise ValueError(f"{path} has no pictures in it that can be decoded.")
            check_size(stream.codec_context.height, stream.codec_context.width, str(path))
            self.time_base, self._aspect = fraction(stream.time_base), fraction(stream.sample_aspect_ratio)
            self.rate = fraction(stream.guessed_rate or stream.average_rate)
            self._metadata = {key.lower(): _repaired(text) for key, text in container.metadata.items()}
            self._crop = _crop(stream.codec_context)
            self._keys = self._key_stamps(container, stream)
            self._scan(stream.duration and (stream.start_time or 0) + stream.duration)
            self._tags = ColorTags.of(self._first, stream.codec_context)
        self._orientation = _orientation(self._first)
        self._kept = OrderedDict[int, Any]()
        self._decoding: Iterator[tuple[int, Any]] = iter(())
        self._next = len(self)
        if self._tags.is_hdr and not keeps_range:
            logger.warning("%s is HDR, and is tone-mapped to standard range.", path.name)

    def _cut_short(self) -> ValueError:
        return ValueError(f"{self.path} is cut short, so frames are missing. Copy or export it again.")

    def _key_stamps(self, container: Any, stream: Any) -> list[int]:
        """The times at which decoding can start, in a file that is whole."""
        keys, end, is_broken = [], 0, False
        for packet in container.demux():
            runtime.report()
            if packet.size and (stamp := _stamp(packet)) is not None:
                end, is_broken = max(end, (stamp + (packet.duration or 0)) * packet.time_base), packet.is_corrupt
                keys += [stamp] if packet.is_keyframe and packet.stream.index == stream.index else []
        name = container.format.name
        ends_early = name in TIMED_FORMATS and (container.duration or 0) / av.time_base > end + INEXACT
        if is_broken or ends_early or not keys or lacks_bytes(self.path, name):
            raise self._cut_short()
        return keys

    def _scan(self, stated_end: int | None) -> None:
        """Decodes the clip once, because only that tells which frames an edit list or a trim shows."""
        start = int(self.trim.start / self.time_base) if self.trim.start else -math.inf
        stop = int((self.trim.start + self.trim.duration) / self.time_base) if self.trim.duration else math.inf
        first_key, stamps = max(0, bisect_right(self._keys, start) - 1), list[Any]()
        key_at = {stamp: key for key, stamp in enumerate(self._keys)}
        # Where decoding can start: a frame's number, and its key.
        self._starts, self.has_alpha, end = [(0, first_key)], False, None
        for frame in self._decoded(first_key):
            runtime.report()
            if frame.pts is not None and not start <= frame.pts < stop:
                if frame.pts < start:
                    continue
                end = frame.pts
                break
            if not stamps:
                self._first = frame
            elif key_at.get(frame.pts, 0) > self._starts[-1][1] and len(key_at) == len(self._keys):
                self._starts.append((len(stamps), key_at[frame.pts]))
            stamps.append(frame.pts)
            self.has_alpha, last = self.has_alpha or _is_transparent(frame), frame
        if not stamps:
            raise ValueError(f"{self.path} has no frames to show. Check its trim, or export it again.")
        if end is None and last.is_corrupt:
            raise self._cut_short()
        self._stamps = stamps
        self._times = self._frame_times(last.duration, end or stated_end, stop)

    def _frame_times(self, last_duration: int, end: int | None, stop: float) -> list[int]:
        """When each frame starts, and last when the clip ends, in ticks."""
        usual = max(1, round(1 / (self.rate * self.time_base)))
        # Some formats stamp frames not at all, twice alike, or in the order in which they are stored.
        stamps = [usual * number for number in range(len(self))] if None in self._stamps else self._stamps
        if any(later < earlier - KEPT_FRAMES * usual for earlier, later in pairwise(stamps)):
            raise ValueError(f"The clock of {self.path} starts again, as in joined files. Export it as one clip.")
        times = list(accumulate(sorted(stamps), lambda before, time: max(time, before + 1)))
        is_held = end is not None and end > times[-1] + usual
        end = end if end and is_held else times[-1] + (last_duration or usual)
        return [*times, max(times[-1] + 1, int(min(end, stop)))]

    def __len__(self) -> int:
        return len(self._stamps)

    @property
    def size(self) -> Size:
        size = self._first.height - sum(self._crop[:2]), self._first.width - sum(self._crop[2:])
        return size[::-1] if self._orientation >= 5 else size

    @property
    def aspect(self) -> Fraction:
        """The shape of an upright pixel, or 0 if the file does not state it."""
        return 1 / self._aspect if self._aspect and self._orientation >= 5 else self._aspect

    @property
    def tags(self) -> ColorTags:
        """Those that suit the frames as they are read."""
        return ColorTags() if self._tags.is_wide and not self._keeps_range else self._tags

    @property
    def origin(self) -> Origin:
        credits = {name: self._metadata[key] for name, key in CREDIT_KEYS.items() if key in self._metadata}
        # Phones and browsers do not play H.264 of 10 bits, and the tone-mapped picture is for them.
        is_deep = self._first.format.components[0].bits > 8 and self._tags.is_hdr == self.tags.is_hdr
        # Pictures can state their pixels' shape only as a resolution.
        dpi = (72 / float(self.aspect), 72.0) if self.aspect not in (0, 1) else None
        return Origin(16 if is_deep else 8, credits, dpi)

    def seconds(self, number: int) -> Fraction:
        """When that frame starts. One past the last is when the clip ends."""
        return self._times[number] * self.time_base

    @property
    def durations(self) -> list[float]:
        """Of each frame, in milliseconds."""
        return [1000 * float((stop - start) * self.time_base) for start, stop in pairwise(self._times)]

    def _decoded(self, key: int) -> Iterator[Any]:
        """Frames from that key on. Some formats seek too far, so ever earlier keys are tried."""
        for earlier in (key + 1 - 2**power for power in range(key.bit_length() + 1)):
            with opened(self.path) as container:
                stream = container.streams.best("video")
                if earlier > 0:
                    container.seek(self._keys[earlier], stream=stream)
                packets = dropwhile(
                    lambda x: not (x.is_keyframe and (_stamp(x) or 0) >= self._keys[key]), container.demux(stream)
                )
                if (first := next(packets, None)) is not None and _stamp(first) == self._keys[key]:
                    decoder = _decoder(stream)
                    # An empty packet only repeats a frame, but would end the decoding.
                    for packet in chain([first], (x for x in packets if x.size), [None]):
                        yield from decoder.decode(packet)
                    return

    def _frame(self, number: int) -> Any:
        start, key = self._starts[bisect_right(self._starts, (number, len(self._keys))) - 1]
        if number not in self._kept and not start - KEPT_FRAMES < self._next <= number:
            self._decoding = enumerate(dropwhile(lambda x: x.pts != self._stamps[start], self._decoded(key)), start)
        while number not in self._kept:
            index, frame = next(self._decoding, (0, None))
            if frame is None:
                raise ValueError(f"{self.path} ends before frame {number}. It may have changed meanwhile.")
            self._kept[index], self._next = frame, index + 1
            if len(self._kept) > KEPT_FRAMES + 2:
                self._kept.popitem(last=False)
        return self._kept[number]

    def _image(self, number: int) -> Tensor:
        frame = self._frame(number)
        if frame.interlaced_frame:
            # The filter looks at both neighbours.
            around = range(max(0, number - 1), min(len(self), number + 2))
            frame = filtered([self._frame(n) for n in around], "bwdif=mode=send_frame")[around.index(number)]
        image = self._tags.decoded(frame, (self._first.height, self._first.width), self.has_alpha, self._keeps_range)
        top, bottom, left, right = self._crop
        return upright(image[top : len(image) - bottom, left : image.shape[1] - right], self._orientation)

    def read(self, numbers: list[int]) -> Tensor:
        with named(self.path, "cannot be read as a video"):
            return torch.stack([self._image(number) for number in numbers])
