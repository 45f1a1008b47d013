"""Steps that combine a painting with its content."""

from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor

from ..codecs import NOISE_VARIANCE
from ..engine import Canvas, Features, Move, contrast_for
from ..media import cells_of, luma, per_item
from ..transport import moments, trace


@dataclass(frozen=True)
class UseMask(Move):
    """The steps after it measure and move under this mask."""

    mask: Tensor | None

    @override
    def apply(self, features: Features) -> Features:
        return replace(features, content=replace(features.content, mask=self.mask))


@dataclass(frozen=True)
class Fade(Move):
    """From the content at 0 to the result at 1."""

    strength: Tensor

    @override
    def apply(self, features: Features) -> Features:
        share = self.strength.to(features.map).view(-1, 1, 1, 1)
        return replace(features, map=torch.lerp(features.content.picture.pixels(), features.map, share))


@dataclass(frozen=True)
class SetAside(Move):
    """Keeps the painting for `Recolor`, and starts again from the content."""

    canvas: Canvas

    @override
    def apply(self, features: Features) -> Features:
        return replace(Features.start(features.content, self.canvas), painting=features.map)


@dataclass(frozen=True)
class Recolor(Move):
    """Gives the pixels the painting's light and shade. Its colours would fringe over others, so only `share` shows."""

    share: float

    @override
    def apply(self, features: Features) -> Features:
        colors, painting = features.map.clamp(0, 1), features.painting
        assert painting is not None
        return replace(features, map=torch.lerp(colors + luma(painting - colors), painting, self.share))


@dataclass(frozen=True)
class KeepBlank(Move):
    """A nearly blank frame gets only the mean shift of colour. A fit from other frames would paint its noise."""

    @override
    def apply(self, features: Features) -> Features:
        content, painting = features.content.picture.in_range(), features.map
        _, offset, second = moments(cells_of(content)).tensor_split([1, 2], 1)
        share = contrast_for(trace(second) - offset.square().sum((1, 2)), NOISE_VARIANCE).sqrt()
        shift = cells_of(painting - content).mean(1)[..., None, None]
        return replace(features, map=torch.lerp(content + shift, painting, per_item(share, painting)))
