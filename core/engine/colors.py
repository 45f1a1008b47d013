"""Gives a painting the style's own mix of colours, where a Gaussian gives only their mean and spread."""

from dataclasses import dataclass, replace
from typing import override

from torch import Tensor

from ..media import Subject, Wrap, cells_of, drawn, expanded, map_of, pooled, size_of
from ..transport import SlicedMap, fit_sliced, shape_of
from .features import Features
from .moves import Move

# Fewer would miss the rare, bright colours of a dark style, and so misjudge its spread.
COLORS = 4096


def _sample(pixels: Tensor, wrap: Wrap, subject: Subject) -> Tensor:
    """Broad colours (groups, N, 3) on the CPU, drawn evenly in proportion to the subject's weights."""
    return drawn(pooled(pixels, wrap)[..., 1:-1, 1:-1], subject.weights, subject.groups, COLORS)


def color_shape(features: Features, subject: Subject) -> Tensor:
    return shape_of(_sample(features.originals[0], features.canvas.wrap, subject))


@dataclass(frozen=True)
class ColorMove(Move):
    """It changes broad colours alone. Applied to each pixel, its slopes would change the contrast of the strokes."""

    transport: SlicedMap

    @override
    def apply(self, features: Features, mask: Tensor | None) -> Features:
        broad = pooled(features.map, features.canvas.wrap)
        change = map_of(self.transport.apply(cells_of(broad)), broad) - broad
        return replace(features, map=features.map + expanded(change, size_of(features.map)))


def fit_colors(features: Features, subject: Subject, shape: Tensor, strength: Tensor) -> ColorMove:
    share = strength.minimum(1 - features.keep)
    return ColorMove(fit_sliced(_sample(features.map, features.canvas.wrap, subject), shape, share))
