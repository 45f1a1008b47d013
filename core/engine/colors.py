"""Gives a painting the style's own mix of colours, where a Gaussian gives only their mean and spread."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..media import Subject, Wrap, cells_of, expanded, map_of, pooled, resize_mask, size_of
from ..transport import SlicedMap, fit_sliced, shape_of
from .features import Features
from .moves import Move

COLORS = 2000


def _sample(pixels: Tensor, wrap: Wrap, subject: Subject) -> Tensor:
    """Broad colours (groups, N, 3) on the CPU, drawn evenly in proportion to the subject's weights."""
    broad = pooled(pixels, wrap)[..., 1:-1, 1:-1]
    weights = torch.ones_like(broad[:, :1]) if subject.weights is None else resize_mask(subject.weights, size_of(broad))
    colors, mass = (cells_of(x, subject.groups).cpu() for x in torch.broadcast_tensors(broad, weights))
    mass = mass[..., 0].cumsum(1)
    # Steps of the golden ratio fall into step with no pattern of the picture.
    drawn = torch.searchsorted(mass, (torch.arange(1, COLORS + 1) * 0.618034).frac() * mass[:, -1:])
    return colors.take_along_dim(drawn.clamp_max(mass.shape[1] - 1)[..., None], 1)


def color_shape(features: Features, subject: Subject) -> Tensor:
    return shape_of(_sample(features.originals[0], features.canvas.wrap, subject))


@dataclass(frozen=True)
class ColorMove(Move):
    """It changes broad colours alone. Applied to each pixel, its slopes would change the contrast of the strokes."""

    transport: SlicedMap

    def apply(self, features: Features, mask: Tensor | None) -> Features:
        broad = pooled(features.map, features.canvas.wrap)
        change = map_of(self.transport.apply(cells_of(broad)), broad) - broad
        return replace(features, map=features.map + expanded(change, size_of(features.map)))


def fit_colors(features: Features, subject: Subject, shape: Tensor, strength: Tensor) -> ColorMove:
    share = strength.minimum(1 - features.keep)
    return ColorMove(fit_sliced(_sample(features.map, features.canvas.wrap, subject), shape, share))
