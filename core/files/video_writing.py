"""Writes video files through PyAV, with the sound, timing and tags of their source."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
from torch import Tensor

from ..media import NO_WRAP, window
from .footage import Footage
from .sound import ENCODER_DELAY, Sound
from .video_colors import LIMITED, ColorTags
from .video_reading import CREDIT_KEYS, WHOLE, named, opened
from .writing import written

WRITTEN = (".mp4", ".mov", ".mkv", ".webm")
# AV1 refuses a higher nominal rate. Each frame still has its own time.
HIGHEST_RATE = Fraction(240)


@dataclass(frozen=True)
class Encoding:
    codec: str
    layout: str
    options: dict[str, str]


def _encoding(path: Path, footage: Footage, is_even: bool) -> Encoding:
    """What holds the footage's alpha and depth in that kind of file. `is_even` is whether its frames last alike."""
    suffix, is_deep = path.suffix.lower(), footage.origin.bits > 8
    vp9 = {"crf": "18", "b": "0", "cpu-used": "4", "row-mt": "1"}
    if footage.has_alpha:
        if suffix == ".mp4":
            raise ValueError(f"{path} cannot hold the frames' transparency. Use .mov, .webm or .mkv, or a folder.")
        if suffix == ".mov":
            return Encoding("prores_ks", "yuva444p10le", {"profile": "4444"})
        return Encoding("libvpx-vp9", "yuva420p", vp9) if suffix == ".webm" else Encoding("ffv1", "yuva444p10le", {})
    if suffix == ".webm":
        # PyAV's VP9 has only 8 bits.
        return (
            Encoding("libsvtav1", "yuv420p10le", {"crf": "20"}) if is_deep else Encoding("libvpx-vp9", "yuv420p", vp9)
        )
    # MP4 keeps each frame's length in the order of decoding, so frames of unequal length must not be reordered.
    return Encoding(
        "libx264", "yuv420p10le" if is_deep else "yuv420p", {"crf": "16"} | ({} if is_even else {"bf": "0"})
    )


def _add_pictures(output: Any, encoding: Encoding, footage: Footage, tags: ColorTags, tick: Fraction) -> Any:
    stream = output.add_stream(encoding.codec, min(footage.rate, HIGHEST_RATE), encoding.options)
    context = stream.codec_context
    # Browsers and phones play H.264 only with halved colour, which needs even sides.
    context.height, context.width = (side + side % 2 * (encoding.codec == "libx264") for side in footage.size)
    context.pix_fmt = encoding.layout
    stream.time_base = context.time_base = tick
    for name, value in asdict(tags).items():
        setattr(context, name, value)
    if footage.video and footage.video.aspect:
        context.sample_aspect_ratio = footage.video.aspect
    return stream


def _sound_start(source: Any, first_frame: Fraction) -> Fraction:
    """When a whole clip starts: with its picture, or earlier with its sound."""
    start = max(Fraction(source.start_time or 0, av.time_base), Fraction())
    return start if start < first_frame - ENCODER_DELAY else first_frame


@contextmanager
def video_writer(path: Path, footage: Footage, part: range) -> Iterator[Callable[[Tensor], None]]:
    """Takes the frames (H, W, C) of that part of the footage. An older file is replaced once the new one is whole."""
    video, starts = footage.video, footage.starts(part)
    lengths = [stop - start for start, stop in pairwise(starts)]
    encoding = _encoding(path, footage, max(lengths) < 1.5 * min(lengths))
    tags, tick = (video.tags, video.time_base) if video else (ColorTags(), Fraction(1, 90000))
    # ProRes cannot say that its range is full.
    tags = replace(tags, color_range=LIMITED) if encoding.codec == "prores_ks" else tags
    # With its index first, a file plays while it downloads.
    options = {"movflags": "faststart"} if path.suffix.lower() in (".mp4", ".mov") else {}
    with written(path, replace=True) as scratch, named(path, "cannot be written"), ExitStack() as files:
        output = files.enter_context(opened(scratch, "w", **options))
        output.metadata.update({CREDIT_KEYS[name]: text for name, text in footage.origin.credits.items()})
        stream, sound, zero = _add_pictures(output, encoding, footage, tags, tick), None, starts[0]
        if video:
            source = files.enter_context(opened(video.path))
            is_whole = len(part) >= footage.length and video.trim == WHOLE
            zero = _sound_start(source, zero) if is_whole else zero
            sound = Sound(source, output, path.suffix.lower(), zero, None if is_whole else starts[-1])
        stamps, durations = pairwise(round((time - zero) / tick) for time in starts), dict[int, int]()
        rows, columns = range(stream.codec_context.height), range(stream.codec_context.width)

        def mux(packets: list[Any]) -> None:
            for packet in packets:
                packet.duration = durations.pop(packet.pts, 0)
                output.mux(packet)

        def write(image: Tensor) -> None:
            start, stop = next(stamps)
            padded = window(image.movedim(2, 0)[None], rows, columns, NO_WRAP)
            frame = tags.encoded(padded[0].movedim(0, 2), encoding.layout)
            frame.pts, frame.time_base, durations[start] = start, tick, stop - start
            mux(stream.encode(frame))
            if sound:
                sound.write_until(zero + stop * tick)

        yield write
        mux(stream.encode())
        if sound:
            sound.finish()
