"""Gives a painting the style's own mix of colours, where a Gaussian gives only their mean and spread."""

from dataclasses import dataclass
from typing import override

from torch import Tensor

from ..media import cells_of, drawn, expanded, map_of, pooled, size_of
from ..transport import SlicedMap, fit_sliced, shape_of
from .features import Features
from .renderer import Move, Stay

# Fewer would miss the rare, bright colours of a dark style, and so misjudge its spread.
COLORS = 4096


def _sample(pixels: Tensor, features: Features) -> Tensor:
    """Broad colours (groups, N, 3) on the CPU, drawn evenly in proportion to the content's weights."""
    broad = pooled(pixels.detach(), features.canvas.wrap)[..., 1:-1, 1:-1]
    return drawn(broad, features.content.weights, features.content.groups, COLORS)


def color_shape(features: Features) -> Tensor:
    return shape_of(_sample(features.originals[0], features))


@dataclass(frozen=True)
class ColorMove(Move):
    """It changes broad colours alone. Applied to each pixel, its slopes would change the contrast of the strokes."""

    transport: SlicedMap

    @override
    def apply(self, features: Features) -> Features:
        broad = pooled(features.map, features.canvas.wrap)
        change = map_of(self.transport.apply(cells_of(broad)), broad) - broad
        return features.changed_to(features.map + expanded(change, size_of(features.map)))


def fit_colors(features: Features, shape: Tensor, strength: Tensor) -> Move:
    """As far as parts are matched, colours come in the content's proportions, which the style's shape would undo."""
    share = strength.minimum(1 - features.aim.keep.detach()) * (1 - features.match.amount if features.match else 1)
    return ColorMove(fit_sliced(_sample(features.map, features), shape, share)) if share.any() else Stay()
