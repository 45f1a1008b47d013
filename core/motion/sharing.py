"""Which frames a fit is taken from, when several share it."""

import math
from dataclasses import dataclass, replace

import torch

from ..checks import one_of
from ..media import Subject

SOURCE_STATS = ("per_frame", "uniform", "target_frame")
# `uniform` holds the frames that it fits on in memory together, so it takes an even sample of a long clip.
FIT_PIXELS, FEWEST_FIT_FRAMES = 5_000_000, 4


@dataclass(frozen=True)
class Sharing:
    source_stats: str | None = None
    """None is `uniform` for a video latent, and otherwise `per_frame`."""
    target_index: int = 0
    fit_on: Subject | None = None
    """Other frames to fit on, in place of the content's."""
    canvas_area: int = 0
    """A small frame costs as much as the canvas that it is painted on."""

    def frames(self, subject: Subject, few: bool = False) -> list[int] | None:
        """The frames that each clip's shared map is fitted on, or None if every frame gets its own."""
        picture, mask = subject.picture, subject.measured_mask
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
            most = max(FEWEST_FIT_FRAMES, 0 if few else FIT_PIXELS // max(math.prod(picture.size), self.canvas_area))
            useful = torch.arange(length)
            if mask is not None and len(mask) == length and mask.any():
                useful = useful[mask.flatten(1).any(1).cpu()]
            count = min(len(useful), most)
            chosen = useful[((torch.arange(count) + 0.5) * len(useful) / count).long()].tolist()
        return [start + frame for start in range(0, len(picture), length) for frame in chosen]

    def sample(self, subject: Subject, few: bool = False) -> Subject | None:
        """What the shared maps are fitted on, or None if each frame is fitted for itself."""
        frames = self.frames(subject, few)
        if self.fit_on is not None:
            # A mask that follows the clip's frames says nothing about other frames.
            still = subject.mask if subject.mask is None or len(subject.mask) == 1 else None
            sample = replace(
                self.fit_on[replace(self, source_stats="uniform").frames(self.fit_on) or []], mask=still, groups=1
            )
        elif frames is None or len(subject.picture) == 1:
            return None
        else:
            sample = replace(subject[frames], groups=subject.picture.clips or 1)
        if sample.measured_mask is not None and not sample.measured_mask.any():
            raise ValueError("The mask is empty on the frames that the shared map is fitted on. Fit on others.")
        return sample


UNIFORM = Sharing("uniform")
