"""Frames together with their masks."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from .. import runtime
from ..checks import pick_optional
from .grids import cells_of, size_of
from .picture import Picture
from .resampling import resized_bilinear

GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class MaskedPicture:
    """Frames, where they are to change, and which of their pixels are measured. Masks are (B, 1, h, w), of any size."""

    picture: Picture
    mask: Tensor | None = None
    fit_mask: Tensor | None = None
    """What is measured, if that is not `mask`."""
    groups: int | None = None
    """How many equal runs of frames are each measured as one. None measures every frame alone."""

    def __getitem__(self, items: slice | list[int]) -> "MaskedPicture":
        return MaskedPicture(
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
        return self.weights if self.fit_mask is None else MaskedPicture(self.picture, self.mask).weights

    def _on_pixels(self, mask: Tensor | None) -> Tensor | None:
        if mask is None:
            return None
        return resized_bilinear(mask.to(runtime.current().storage, torch.float32), self.picture.size).clamp(0, 1)


def drawn(x: Tensor, weights: Tensor | None, groups: int | None, count: int) -> Tensor:
    """Cells (groups, count, C) of a map, on the CPU, drawn evenly in proportion to `weights` (B, 1, h, w)."""
    # Steps of the golden ratio fall into step with no pattern of the picture.
    shares = (torch.arange(1, count + 1, dtype=torch.float64) * GOLDEN).frac()
    if weights is None:
        cells = cells_of(x, groups)
        return cells[:, (shares * cells.shape[1]).long()].cpu()
    cells, mass = (cells_of(y, groups) for y in torch.broadcast_tensors(x, resized_bilinear(weights, size_of(x))))
    mass = mass[..., 0].cumsum(1)
    chosen = torch.searchsorted(mass, shares.to(mass) * mass[:, -1:])
    return cells.take_along_dim(chosen.clamp_max(mass.shape[1] - 1)[..., None], 1).cpu()
