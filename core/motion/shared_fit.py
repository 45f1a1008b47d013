"""Which frames a fit is taken from, when several share it."""

import math
from dataclasses import dataclass, replace
from itertools import groupby

from ..checks import one_of
from ..media import MaskedPicture, Picture
from .shots import Shot, find_shots

SOURCE_STATS = ("per_frame", "uniform", "target_frame")
# `uniform` holds the frames that it fits on in memory together, so it takes an even sample of a long clip.
FIT_PIXELS, FEWEST_FIT_FRAMES = 5_000_000, 4
# Fitting strokes on a frame costs as much as painting it.
FEWEST_PAINTED, MOST_PAINTED, PAINTED_FOR_EACH = 2, 8, 10


@dataclass(frozen=True)
class SharedFit:
    """Which frames share a fit, and which of them it is made on."""

    source_stats: str | None = None
    """None gives each shot of images, and each clip of a video latent, a fit of its own."""
    target_index: int = 0
    canvas_area: int = 0
    """A small frame costs as much as the canvas that it is painted on."""
    lays_strokes: bool = False
    fit_on: MaskedPicture | None = None
    """Other frames to fit on, in place of the content's."""
    shot: Shot | None = None
    """The one shot that this is for."""

    def runs(self, picture: Picture, count: int) -> list["Run"]:
        """The `count` frames of a job, split wherever the fit changes or the motion breaks."""
        is_auto = self.source_stats is None and self.fit_on is None
        is_clip = picture.latent is None and len(picture) > 1 and self.source_stats != "per_frame"
        if not (is_clip and (is_auto or self.lays_strokes)):
            return [Run(range(count), self)]
        runs = []
        for is_single, group in groupby(find_shots(picture), lambda shot: not shot.shares_fit):
            shots = list(group)
            if is_single:
                runs.append(Run(range(shots[0].frames.start, shots[-1].frames.stop), self))
                continue
            for shot in shots:
                own = replace(self, source_stats="uniform", shot=shot) if is_auto else self
                runs.append(Run(shot.frames, own, self.lays_strokes and shot.carries_paint))
        return runs

    def frames(self, content: MaskedPicture, few: bool = False) -> list[int] | None:
        """The frames that each clip's shared map is fitted on, or None if every frame gets its own."""
        picture, mask = content.picture, content.measured_mask
        source_stats = self.source_stats or ("uniform" if picture.clips else "per_frame")
        one_of(SOURCE_STATS, source_stats, "source_stats")
        if source_stats == "per_frame":
            return None
        length = len(picture) // (picture.clips or 1)
        if source_stats == "target_frame":
            if not 0 <= self.target_index < length:
                raise ValueError(f"target_index is {self.target_index}, but the frames are numbered 0 to {length - 1}.")
            chosen = [self.target_index]
        else:
            useful = list(self.shot.frames if self.shot else range(length))
            if mask is not None and len(mask) == length and mask.any():
                is_shown = mask.flatten(1).any(1).tolist()
                useful = [frame for frame in useful if is_shown[frame]]
            if self.shot:
                useful = sorted({*useful} & {*self.shot.lit}) or useful
            count = min(len(useful), self._most_frames(picture, len(useful), few))
            chosen = [useful[int((index + 0.5) * len(useful) / count)] for index in range(count)]
        return [start + frame for start in range(0, len(picture), length) for frame in chosen]

    def _most_frames(self, picture: Picture, length: int, few: bool) -> int:
        fitting = max(FEWEST_FIT_FRAMES, FIT_PIXELS // max(math.prod(picture.size), self.canvas_area))
        if self.lays_strokes:
            return 1 if few else min(fitting, MOST_PAINTED, max(FEWEST_PAINTED, length // PAINTED_FOR_EACH))
        return FEWEST_FIT_FRAMES if few else fitting

    def sample(self, content: MaskedPicture, few: bool = False) -> MaskedPicture | None:
        """What the shared maps are fitted on, or None if each frame is fitted for itself."""
        frames = self.frames(content, few)
        if self.fit_on is not None:
            # A mask that follows the clip's frames says nothing about other frames.
            still = content.mask if content.mask is None or len(content.mask) == 1 else None
            sample = replace(
                self.fit_on[replace(self, source_stats="uniform").frames(self.fit_on) or []], mask=still, groups=1
            )
        elif frames is None or len(content.picture) == 1:
            return None
        else:
            sample = replace(content[frames], groups=content.picture.clips or 1)
        if sample.measured_mask is not None and not sample.measured_mask.any():
            raise ValueError("The mask is empty on the frames that the shared map is fitted on. Fit on others.")
        return sample


@dataclass(frozen=True)
class Run:
    frames: range
    shared: SharedFit
    is_steadied: bool = False
    """Whether it is a shot whose strokes are to follow the motion."""
