"""The steps that split a picture into parts, and what is measured of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import parts
from ..media import Size, cells_of, resized, resized_bilinear, scaled, size_of
from ..parts import Cues, Outline
from .features import Features
from .renderer import Move, Step
from .scales import SMALLEST_CELL
from .style import Parts, Style

CONTENT_PARTS, STYLE_PARTS = 9, 12


@dataclass(frozen=True)
class Recognise(Move):
    """It sees no more detail than the canvas has, so a preview has its print's parts, but enough to find a face."""

    grid: Size
    is_style: bool

    @override
    def apply(self, features: Features) -> Features:
        # The content's mask may move from frame to frame, and must not change what is a line.
        weights = features.content.weights if self.is_style else features.content.picture.alpha
        pixels, size = features.full_size, max(features.canvas.size, scaled(self.grid, SMALLEST_CELL), key=math.prod)
        if math.prod(size) < math.prod(scaled(self.grid, parts.PATCH)):
            pixels = resized(pixels, size).clamp(0, 1)
        return replace(features, survey=parts.survey(pixels, weights, self.grid, self.is_style))


@dataclass(frozen=True)
class Split(Move):
    """Frames that share these centres have the same parts."""

    centres: Tensor

    @override
    def apply(self, features: Features) -> Features:
        assert features.survey
        shares = parts.split(features.survey, self.centres.to(features.survey.cues), features.canvas.wrap)
        return replace(features, shares=shares)


def splitting(grid: Size, is_style: bool = False) -> list[Step]:
    count = STYLE_PARTS if is_style else CONTENT_PARTS

    def fit_split(features: Features) -> Split:
        assert features.survey
        return Split(parts.fit_centres(features.survey, features.content.weights, features.content.groups, count))

    return [Recognise(grid, is_style), fit_split]


def outline_of(features: Features) -> Outline:
    """Of the parts under the content's mask. Their colours are those of their own pixels, and not of whole cells."""
    survey, shares, content = features.survey, features.shares, features.content
    assert survey and shares is not None
    if content.weights is not None:
        shares = shares * resized_bilinear(content.weights, size_of(shares))
    members = F.avg_pool2d(shares, parts.PATCH)

    def means(weights: Tensor, x: Tensor) -> Tensor:
        x = x.expand(len(weights), -1, -1, -1)
        return parts.means_under(cells_of(weights, content.groups), cells_of(x, content.groups))

    cues = Cues.of(means(members, survey.cues))._replace(color=means(shares, survey.pixels))
    found = torch.cat([*cues, cells_of(shares, content.groups).mean(1)[..., None]], 2).cpu().double()
    masses = found[..., -1] + 1e-20
    return Outline(found[..., :-1], masses / masses.sum(1, keepdim=True))


def parts_of(features: Features, scales: Sequence[dict[int, Tensor]]) -> Parts:
    """Of a style's own features, once they are split. `scales` are its maps at the larger scales."""
    every_scale = [dict(enumerate(features.originals[1:], 1)), *scales]
    gaussians, *larger = ({k: features.measure_parts(x).rounded() for k, x in maps.items()} for maps in every_scale)
    outline = Outline(*(x.float().double() for x in outline_of(features)))
    return Parts(torch.ones(1, dtype=torch.float64), outline, Style(features.canvas.codec.id, gaussians, tuple(larger)))
