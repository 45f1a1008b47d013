"""The frames that a command works on: a picture, an animation, a video or a folder, and where its results go."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, cycle, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .. import core
from ..core.checks import whole, within
from ..core.choices import SOURCE_STATS
from ..core.files.origin import FLOAT_BITS, Origin
from ..core.image_files import MAX_CLIP_PIXELS, is_image_name, read_clip
from ..core.image_writing import format_for, write_image
from ..core.video_files import KEPT_FRAMES, VIDEO_SUFFIXES, Video
from ..core.video_writing import WRITTEN, video_writer
from .arguments import Input, check_output

FOLDER_FPS = 24


@dataclass(frozen=True)
class Footage:
    length: int
    read: Callable[[list[int]], Tensor]
    durations: list[float]
    """Milliseconds for each frame, to be repeated if they are too few."""
    origin: Origin
    video: Video | None = None
    names: list[str] | None = None

    def starts(self, part: range) -> list[Fraction]:
        if self.video and self.length > 1:
            return [self.video.seconds(number) for number in range(part.start, part.stop + 1)]
        durations = islice(cycle(self.durations), part.start, part.stop)
        return list(accumulate((Fraction(x / 1000).limit_denominator(10**5) for x in durations), initial=Fraction()))


def _natural(path: Path) -> list[Any]:
    """Frame 2 comes before frame 10."""
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(re.split(r"(\d+)", path.name))]


def _folder(folder: Path, fps: float) -> Footage:
    files = sorted((x for x in folder.iterdir() if is_image_name(x) and not x.name.startswith(".")), key=_natural)
    if not files:
        raise ValueError(f"{folder} has no pictures in it.")
    first = read_clip(files[0], most=1)
    shape, is_deep = first.frames.shape[1:], first.origin.bits > 8

    @lru_cache(KEPT_FRAMES)
    def kept(number: int) -> Tensor:
        image = read_clip(files[number], most=1).frames
        if image.shape[1:3] != shape[:2] or image.shape[3] > shape[2]:
            raise ValueError(
                f"{files[number]} differs from {files[0].name} in size or transparency. Frames must be alike."
            )
        image = torch.nn.functional.pad(image, (0, shape[2] - image.shape[3]), value=1)
        return image if is_deep else image.mul_(255).round_().clamp_(0, 255).byte()

    def read(numbers: list[int]) -> Tensor:
        return torch.cat([kept(number) for number in numbers]) / (1 if is_deep else 255)

    names = [file.stem for file in files]
    unique = names if len({name.casefold() for name in names}) == len(names) else None
    return Footage(len(files), read, [1000 / fps], first.origin, names=unique)


def footage_of(options: Namespace) -> Footage:
    path = options.content.path
    if options.fps is not None:
        within(options.fps, "--fps", 0.1, 1000)
        if not path.is_dir():
            raise ValueError(f"--fps is for a folder of frames, and {path} keeps its own timing. Leave it out.")
    if path.is_dir():
        return _folder(path, options.fps or FOLDER_FPS)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        video = Video(path)
        return Footage(len(video), video.read, [float(1000 / video.rate)], video.origin, video)
    clip = read_clip(path)
    return Footage(len(clip.frames), lambda numbers: clip.frames[numbers], clip.durations, clip.origin)


def _part(options: Namespace, count: int) -> range:
    first, last = options.frames or (0, count - 1)
    whole(first, "The first of --frames", 0, count - 1)
    whole(last, "The last of --frames", first, count - 1)
    return range(first, last + 1)


def _is_image(path: Path) -> bool:
    return bool(path.suffix) and path.suffix.lower() not in WRITTEN and not path.is_dir()


@contextmanager
def _writer(options: Namespace, footage: Footage, part: range, like: Tensor) -> Iterator[Callable[[Tensor], None]]:
    path, size, has_alpha = options.output, (like.shape[1], like.shape[2]), like.shape[3] == 4
    origin = footage.origin
    if path.suffix.lower() in WRITTEN:
        if has_alpha:
            raise ValueError(f"{path} cannot hold the frames' transparency. Name a folder instead.")
        with video_writer(
            path, size, footage.starts(part), footage.video, origin, len(part) >= footage.length
        ) as write:
            yield write
    elif not _is_image(path):
        names = [footage.names[n] if footage.names and footage.length > 1 else f"{n:06}" for n in part]
        files = [path / (name + (".exr" if origin.bits == FLOAT_BITS else ".png")) for name in names]
        for file in files:
            check_output(file, options)
        remaining = iter(files)
        yield lambda frame: write_image(next(remaining), frame[None], origin=origin)
    else:
        durations = list(islice(cycle(footage.durations), part.start, part.stop))
        format_for(path, len(part), has_alpha, durations)
        if len(part) * size[0] * size[1] > MAX_CLIP_PIXELS:
            raise ValueError(f"{path} would have over {MAX_CLIP_PIXELS // 10**6} megapixels. Name a video or a folder.")
        frames: list[Tensor] = []
        yield lambda frame: frames.append(frame.cpu())
        write_image(path, torch.stack(frames), durations, origin)


def render(options: Namespace, job: Callable[[Any], Any]) -> None:
    """Run `job` on the command's content, and write its result."""
    footage = footage_of(options)
    first = footage.read([0])
    if footage.length == 1:
        # A schedule or an animated mask makes several frames of a still, so only the name can be checked before.
        if options.output.suffix.lower() not in WRITTEN and not (options.content.path.is_dir() or footage.video):
            format_for(options.output, has_alpha=first.shape[3] == 4)
        frames = job(first)
        part = _part(options, len(frames))
        with _writer(options, footage, part, first) as write:
            for number in part:
                write(frames[number])
        return
    part = _part(options, footage.length)
    done = part.start
    with _writer(options, footage, part, first) as write:

        def take(number: int, frame: Tensor) -> None:
            nonlocal done
            if number == done:
                write(frame)
                done += 1

        is_hdr = footage.origin.bits == FLOAT_BITS
        job(
            core.Film(
                first.movedim(3, 1), is_hdr=is_hdr, length=footage.length, read=footage.read, write=take, part=part
            )
        )


def add_source_stats(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--source-stats",
        choices=[None, *SOURCE_STATS],
        type=lambda name: None if name == "auto" else name,
        metavar=f"{{auto,{','.join(SOURCE_STATS)}}}",
        help="which frames share a fit (default: auto, each shot)",
    )
    parser.add_argument("--target-index", type=int, default=0, metavar="FRAME", help="the frame for target_frame")


def add_content(parser: ArgumentParser) -> None:
    parser.set_defaults(takes_folder=True)
    parser.add_argument("content", type=Input, help="a picture, an animation, a video or a folder of frames")
    parser.add_argument(
        "--frames",
        type=int,
        nargs=2,
        metavar=("FIRST", "LAST"),
        help="render only these, as they are in the whole; from 0",
    )
    parser.add_argument("--fps", type=float, help=f"the rate of a folder of frames (default: {FOLDER_FPS})")
