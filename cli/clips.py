"""The frames that a command works on, and where its results go."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..core.checks import whole, within
from ..core.choices import SOURCE_STATS
from ..core.files.footage import Footage, frame_files
from ..core.files.image_reading import MAX_CLIP_PIXELS
from ..core.files.image_writing import format_for, write_image
from ..core.files.origin import FLOAT_BITS
from ..core.files.video_reading import VIDEO_SUFFIXES, Video
from ..core.files.video_writing import WRITTEN, video_writer
from .arguments import Input, check_outputs, input_files

type Write = Callable[[Tensor], None]

FOLDER_FPS = 24


def _footage(options: Namespace, keeps_range: bool) -> Footage:
    path = options.content.path
    if options.fps is not None:
        within(options.fps, "--fps", 0.1, 1000)
        if not path.is_dir():
            raise ValueError(f"--fps is for a folder of frames, and {path} keeps its own timing. Leave it out.")
    if path.is_dir():
        return Footage.of_folder(path, options.fps or FOLDER_FPS)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        holds_range = not options.names_folder and options.output.suffix.lower() in (*WRITTEN, ".exr", ".hdr")
        return Footage.of_video(Video(path, keeps_range and holds_range))
    return Footage.of_picture(path)


def _part(options: Namespace, count: int) -> range:
    first, last = options.frames or (0, count - 1)
    whole(first, "The first of --frames", 0, count - 1)
    whole(last, "The last of --frames", first, count - 1)
    return range(first, last + 1)


def _is_folder(options: Namespace) -> bool:
    """A name such as out_v1.2 has no file type."""
    path = options.output
    return options.names_folder or path.is_dir() or not path.suffix or path.suffix[1:].isdecimal()


def _check_for_stale_frames(folder: Path, ours: list[Path], options: Namespace) -> None:
    """Numbered pictures that this clip does not replace would be taken for frames of it."""
    known = {file.resolve() for file in (*ours, *input_files(options))}
    for file in frame_files(folder) if folder.is_dir() else ():
        if file.stem[-1].isdecimal() and file.resolve() not in known:
            raise ValueError(
                f"{folder} holds frames that this clip lacks, such as {file.name}. Empty it, or name another."
            )


@contextmanager
def _folder_writer(options: Namespace, footage: Footage, part: range, count: int) -> Iterator[Write]:
    names = footage.names if footage.names and footage.length > 1 else [f"{number:06}" for number in range(count)]
    files = [options.output / (name + (".exr" if footage.origin.bits == FLOAT_BITS else ".png")) for name in names]
    check_outputs(files[part.start : part.stop], options)
    _check_for_stale_frames(options.output, files, options)
    remaining = iter(files[part.start :])
    yield lambda frame: write_image(next(remaining), frame[None], origin=footage.origin)


@contextmanager
def _picture_writer(path: Path, footage: Footage, part: range) -> Iterator[Write]:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        raise ValueError(f"{path} is a kind of video that is not written. Use {', '.join(WRITTEN)}, or a folder.")
    durations = list(islice(cycle(footage.durations), part.start, part.stop))
    format_for(path, len(part), footage.has_alpha, durations)
    if len(part) * footage.size[0] * footage.size[1] > MAX_CLIP_PIXELS:
        raise ValueError(f"{path} would have over {MAX_CLIP_PIXELS // 10**6} megapixels. Name a video or a folder.")
    frames: list[Tensor] = []
    yield lambda frame: frames.append(frame.cpu())
    write_image(path, torch.stack(frames), durations, footage.origin)


def _writer(options: Namespace, footage: Footage, part: range, count: int) -> AbstractContextManager[Write]:
    if _is_folder(options):
        return _folder_writer(options, footage, part, count)
    return (video_writer if options.output.suffix.lower() in WRITTEN else _picture_writer)(
        options.output, footage, part
    )


def render(options: Namespace, job: Callable[[Any], Any], keeps_range: bool = False) -> None:
    """Run `job` on the command's content, and write its result. A job that `keeps_range` gets an HDR video as it is."""
    footage = _footage(options, keeps_range)
    if footage.length > 1:
        part = _part(options, footage.length)
        with _writer(options, footage, part, footage.length) as write:
            job(footage.film(part, write))
        return
    # A schedule or an animated mask makes several frames of a still, so only the name can be checked before.
    is_clip = options.names_folder or options.content.path.is_dir() or footage.video
    if options.output.suffix.lower() not in WRITTEN and not is_clip:
        format_for(options.output, has_alpha=footage.has_alpha)
    frames = job(footage.read([0]))
    part = _part(options, len(frames))
    with _writer(options, footage, part, len(frames)) as write:
        for number in part:
            write(frames[number])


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
