"""Frames that are read as they are needed: from a video, a folder, an animation or a picture."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, cycle, islice
from pathlib import Path
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..media import Film, Picture, Size
from .image_reading import is_image_name, read_clip
from .origin import Origin
from .video_reading import KEPT_FRAMES, Video


def frame_files(folder: Path) -> list[Path]:
    """The pictures in a folder, with frame 2 before frame 10."""

    def natural(path: Path) -> list[int | str]:
        return [int(part) if index % 2 else part.casefold() for index, part in enumerate(re.split(r"(\d+)", path.name))]

    return sorted((x for x in folder.iterdir() if is_image_name(x) and not x.name.startswith(".")), key=natural)


@dataclass(frozen=True)
class Footage:
    length: int
    read: Callable[[list[int]], Tensor]
    """Gives those frames as (B, H, W, C)."""
    size: Size
    has_alpha: bool
    is_hdr: bool
    """Whether frames may hold values outside [0, 1]."""
    durations: list[float]
    """Milliseconds for each frame, to be repeated if they are too few."""
    origin: Origin
    video: Video | None = None
    names: list[str] | None = None

    @classmethod
    def of_video(cls, video: Video) -> Self:
        is_hdr, durations = video.tags.is_wide, video.durations
        return cls(len(video), video.read, video.size, video.has_alpha, is_hdr, durations, video.origin, video)

    @classmethod
    def of_picture(cls, path: Path) -> Self:
        """A still or an animation."""
        clip = read_clip(path)
        picture = Picture.of(clip.frames, str(path))
        has_alpha, read = clip.frames.shape[3] == 4, clip.frames.__getitem__
        return cls(len(picture), read, picture.size, has_alpha, picture.is_hdr, clip.durations, clip.origin)

    @classmethod
    def of_folder(cls, folder: Path, fps: float) -> Self:
        """It has the depth of its deepest frame, and alpha if any frame has."""
        files = frame_files(folder)
        if not files:
            raise ValueError(f"{folder} has no pictures in it.")
        first = read_clip(files[0], most=1)
        size, bits, has_alpha, is_hdr = (first.frames.shape[1], first.frames.shape[2]), 8, False, False
        for file in files:
            runtime.report()
            clip = read_clip(file, most=1)
            picture = Picture.of(clip.frames, str(file))
            if picture.size != size:
                raise ValueError(f"{file} differs from {files[0].name} in size. Frames must be alike.")
            bits, has_alpha = max(bits, clip.origin.bits), has_alpha or clip.frames.shape[3] == 4
            is_hdr = is_hdr or picture.is_hdr

        @lru_cache(KEPT_FRAMES)
        def kept(number: int) -> Tensor:
            image = read_clip(files[number], most=1).frames
            image = F.pad(image, (0, 3 + has_alpha - image.shape[3]), value=1)
            return image if bits > 8 else image.mul_(255).round_().clamp_(0, 255).byte()

        def read(numbers: list[int]) -> Tensor:
            return torch.cat([kept(number) for number in numbers]) / (1 if bits > 8 else 255)

        names = [file.stem for file in files]
        unique = names if len({name.casefold() for name in names}) == len(names) else None
        return cls(
            len(files), read, size, has_alpha, is_hdr, [1000 / fps], replace(first.origin, bits=bits), None, unique
        )

    @property
    def rate(self) -> Fraction:
        usual = Fraction(1000 * len(self.durations) / sum(self.durations))
        return self.video.rate if self.video else usual.limit_denominator(1001)

    def starts(self, part: range) -> list[Fraction]:
        """The time of each frame in seconds, and last the end's. A schedule can make more frames than a still has."""
        if self.video and part.stop <= self.length:
            return [self.video.seconds(number) for number in range(part.start, part.stop + 1)]
        durations = islice(cycle(self.durations), part.start, part.stop)
        return list(accumulate((Fraction(x / 1000).limit_denominator(10**5) for x in durations), initial=Fraction()))

    def film(self, part: range, write: Callable[[Tensor], None]) -> Film:
        """For a job to read. `write` gets each frame of that part of its result, once and in order."""
        done = part.start

        def take(number: int, frame: Tensor) -> None:
            nonlocal done
            # A job that runs out of memory starts again.
            if number == done:
                write(frame)
                done += 1

        first = self.read([0]).movedim(3, 1)
        return Film(first, is_hdr=self.is_hdr, length=self.length, read=self.read, write=take, part=part)
