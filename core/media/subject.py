"""Frames together with their masks."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .. import runtime
from ..checks import pick_optional
from .picture import Picture
from .resampling import resize_mask


@dataclass(frozen=True)
class Subject:
    """Frames, where they are to change, and which of their pixels are measured. Masks are (B, 1, h, w), of any size."""

    picture: Picture
    mask: Tensor | None = None
    fit_mask: Tensor | None = None
    """What is measured, if that is not `mask`."""
    groups: int | None = None
    """How many equal runs of frames are each measured as one. None measures every frame alone."""

    def __getitem__(self, items: slice | list[int]) -> "Subject":
        return Subject(
            self.picture[items], pick_optional(self.mask, items), pick_optional(self.fit_mask, items), self.groups
        )

    @property
    def measured_mask(self) -> Tensor | None:
        return self.mask if self.fit_mask is None else self.fit_mask

    @cached_property
    def area(self) -> Tensor | None:
        """How much each pixel is to change."""
        return self._on_pixels(self.mask)

    @cached_property
    def weights(self) -> Tensor | None:
        """How much each pixel counts when measuring: its mask times its alpha."""
        mask, alpha = self.area if self.fit_mask is None else self._on_pixels(self.fit_mask), self.picture.alpha
        return mask if alpha is None else alpha if mask is None else mask * alpha

    @cached_property
    def shown_weights(self) -> Tensor | None:
        """The same for all that is painted, whatever `fit_mask` says."""
        return self.weights if self.fit_mask is None else Subject(self.picture, self.mask).weights

    def _on_pixels(self, mask: Tensor | None) -> Tensor | None:
        if mask is None:
            return None
        return resize_mask(mask.to(runtime.current().storage, torch.float32), self.picture.size).clamp(0, 1)
