"""Writes video files through PyAV, with the sound and the tags of their source."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
import numpy as np
from torch import Tensor

from .files.deep import ACCURATE
from .files.origin import Origin
from .files.writing import written
from .video_files import CREDIT_KEYS, Tags, Video, named, opened

H264, VP9 = ("libx264", {"crf": "16"}), ("libvpx-vp9", {"crf": "18", "b": "0", "cpu-used": "4", "row-mt": "1"})
# The codec that each kind of file gets, and the one for sound that cannot be copied into it.
WRITTEN = {".mp4": (H264, "aac"), ".mov": (H264, "aac"), ".mkv": (H264, "aac"), ".webm": (VP9, "libopus")}
# The sound that players expect in each kind of file. Matroska takes any.
COPIED = {".mp4": ("aac", "mp3", "ac3", "eac3", "alac"), ".webm": ("opus", "vorbis")}
COPIED[".mov"] = (*COPIED[".mp4"], "pcm_s16le", "pcm_s24le")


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
                made = output.add_stream(WRITTEN[suffix][1], 48000, layout=f"{stream.codec_context.channels}c")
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


def _add_pictures(
    output: Any, suffix: str, size: tuple[int, int], rate: Fraction, source: Video | None, bits: int
) -> Any:
    (codec, options), _ = WRITTEN[suffix]
    stream = output.add_stream(codec, rate, options)
    context = stream.codec_context
    context.height, context.width = size
    # Halved colour needs even sides.
    context.pix_fmt = ("yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p") + ("10le" if bits > 8 else "")
    stream.time_base = context.time_base = source.time_base if source else Fraction(1, 90000)
    for name, value in vars(source.tags if source else Tags()).items():
        setattr(context, name, value)
    if source and source.aspect:
        context.sample_aspect_ratio = source.aspect ** (-1 if source.turns % 2 else 1)
    return stream


@contextmanager
def video_writer(
    path: Path, size: tuple[int, int], starts: list[Fraction], source: Video | None, origin: Origin, is_whole: bool
) -> Iterator[Callable[[Tensor], None]]:
    """Takes frames (H, W, 3). `starts` has each one's time in seconds, and last the end's.

    The file gets the sound and the tags of `source`, and replaces any older one only once it is whole.
    """
    suffix, times = path.suffix.lower(), pairwise(starts)
    rate = source.rate if source else ((len(starts) - 1) / (starts[-1] - starts[0])).limit_denominator(1001)
    with written(path, replace=True) as scratch, named(path, "cannot be written"), ExitStack() as files:
        output = files.enter_context(opened(scratch, "w"))
        output.metadata.update({CREDIT_KEYS[name]: text for name, text in origin.credits.items()})
        stream, sound = _add_pictures(output, suffix, size, rate, source, origin.bits), None
        if source:
            sound = Sound(
                files.enter_context(opened(source.path)), output, suffix, starts[0], None if is_whole else starts[-1]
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
            frame = frame.reformat(format=context.pix_fmt, dst_color_range=context.color_range, interpolation=ACCURATE)
            frame.pts, frame.time_base, lengths[start] = start, context.time_base, stop - start
            mux(stream.encode(frame))
            if sound:
                sound.write_until(starts[0] + stop * context.time_base)

        yield write
        mux(stream.encode())
        if sound:
            sound.finish()
