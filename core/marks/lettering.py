"""Keeps lettering and other thin shapes of two tones legible, by drawing them again in the style's dark and light."""

import math
from dataclasses import dataclass
from typing import override

import torch
from torch import Tensor
from torch.nn import functional as F

from ..engine import Features, Move, Stay
from ..media import (
    NO_WRAP,
    Size,
    box_mean,
    continued,
    dilated,
    gaussian_blur,
    gradients,
    luma,
    middle,
    per_item,
    ramp,
    resized_bilinear,
    ridges,
    scaled,
    size_of,
)
from .lines import without_frame
from .members import Source

# In pixels of the base size: half of the widest stroke, the clear ground beside one, and a cell of a window.
STROKE, CLEARING, CELL = 3, 2, 4
# A window has this many cells to each side.
REACH = 3
# Ranges over which a window comes to hold lettering: the contrast of its strokes, how alike they are in that, the
# share that they cover, and the deviation of their ground as a share of their contrast.
CONTRAST, ALIKE, COVERED, ROUGH = (0.22, 0.3), (0.52, 0.62), (0.04, 0.07), (0.2, 0.14)
# Strokes that all run one way are slats or wires.
PARALLEL = (0.65, 0.5)
# The share of its contrast that lettering keeps, if the style has that much.
KEPT = 0.75
STRIP = 128


def _lettering(strokes: Tensor, ground: Tensor, grid: Size) -> tuple[Tensor, Tensor]:
    """For each cell, how surely the `strokes` near it are lettering, and their contrast.

    Each map has a channel for light strokes and one for dark ones.
    """

    def mean(x: Tensor) -> Tensor:
        return box_mean(resized_bilinear(x, grid), REACH, NO_WRAP)

    contrast, amount = dilated(F.adaptive_max_pool2d(strokes, grid), REACH) + 1e-3, mean(strokes) + 1e-6
    deviation = (mean(ground.square()) - mean(ground).square()).clamp_min(1e-8).sqrt()
    down, right = gradients(strokes)
    across, along, both = mean(down.square()), mean(right.square()), mean(down * right)
    # The gaps between dark letters are light strokes, but have the rougher ground.
    roughness = box_mean(deviation, 2 * REACH, NO_WRAP) + 1e-3
    is_possible = ramp(roughness.flip(1) / roughness, (0.9, 1.1)) * ramp(contrast, CONTRAST)
    signs = [
        is_possible,
        ramp(torch.hypot(across - along, 2 * both) / (across + along + 1e-6), PARALLEL),
        ramp(mean(strokes.square()) / amount / contrast, ALIKE),
        ramp(amount / contrast, COVERED),
        ramp(deviation / contrast, ROUGH),
    ]
    # Letters come in words, and the doubtful ones belong to them.
    found = ramp(box_mean(torch.stack(signs).amin(0), REACH, NO_WRAP), (0.25, 0.35))
    return box_mean(dilated(found, REACH + 1) * is_possible, 1, NO_WRAP), box_mean(
        dilated(contrast, 1), 1, NO_WRAP
    ).clamp_min(CONTRAST[1])


@dataclass(frozen=True)
class Letter(Move):
    """Strokes are found at up to twice the base size, and take their edges from the picture's own pixels."""

    base: Size
    amount: Tensor
    ink: Tensor
    paper: Tensor
    """(B, 3): the style's darkest and lightest colours."""

    def _tones(self, painting: Tensor, contrast: Tensor, sign: int) -> tuple[Tensor, Tensor]:
        """The paint of each cell's ground, without the clogged letters, and that of its strokes."""
        ground = box_mean(-sign * dilated(-sign * painting, 2), 1, NO_WRAP)
        ink, paper = (per_item(x, ground).expand(len(ground), -1, -1, -1) for x in (self.ink, self.paper))
        for_strokes, for_ground = (paper, ink) if sign > 0 else (ink, paper)
        room, spare = (luma(sign * x).clamp_min(1e-3) for x in (for_strokes - ground, ground - for_ground))
        # Where the ground leaves too little room, it gives way.
        return ground.lerp(for_ground, ((KEPT * contrast - room) / spare).clamp(0, 1)), for_strokes

    def _terms(self, painting: Tensor, lightness: Tensor, amount: Tensor, zoom: float) -> Tensor:
        """(B, 7, h, w): the paint's cover, and its colour as an offset and a gain of the content's lightness."""
        size, signed = size_of(lightness), torch.cat([lightness, -lightness], 1)
        strokes = ridges(signed, max(1, round(STROKE * zoom)))
        grounds, strokes = signed - strokes, without_frame(strokes, zoom)
        found, contrasts = _lettering(strokes, grounds, size_of(painting))
        tones = [self._tones(painting, contrasts[:, :1], 1), self._tones(painting, contrasts[:, 1:], -1)]
        contrasts = resized_bilinear(contrasts, size)
        near = dilated(ramp(strokes / contrasts, (0.3, 0.5)), max(1, round(CLEARING * zoom)))
        covers = gaussian_blur(near, 0.5 * zoom) * resized_bilinear(found * amount, size)
        covers /= covers.sum(1, keepdim=True).clamp_min(1)
        terms = covers.new_zeros(len(covers), 7, *size)
        for index, (sign, (behind, stroke)) in enumerate(zip((1, -1), tones, strict=True)):
            cover, contrast, ground = (x[:, index, None] for x in (covers, contrasts, grounds))
            behind = resized_bilinear(behind.contiguous(), size)
            gain = (stroke - behind).mul_(cover / contrast)
            terms[:, :1] += cover
            terms[:, 1:4].addcmul_(behind, cover).addcmul_(gain, ground, value=-1)
            terms[:, 4:].add_(gain, alpha=sign)
        return terms

    @override
    def apply(self, features: Features) -> Features:
        made, wrap = features.map.clone(), features.canvas.wrap
        lightness = luma(features.content.picture.in_range())
        size, grid = min(size_of(made), scaled(self.base, 2), key=math.prod), scaled(self.base, 1 / CELL)
        amount = per_item(self.amount, made) * (
            1 - features.skin(grid) if features.match else made.new_ones(1, 1, *grid)
        )
        small = [resized_bilinear(made, grid).clamp(0, 1), resized_bilinear(lightness, size), amount]
        painting, lights, amount = (continued(x, wrap) for x in small)
        terms = middle(self._terms(painting, lights, amount, size[1] / self.base[1]), size)
        terms = resized_bilinear(terms, (made.shape[2], size[1]))
        for own, lights, rows in zip(*(x.split(STRIP, 2) for x in (made, lightness, terms)), strict=True):
            # A GPU does all strips sooner than it can say which have lettering.
            if not rows.is_cpu or rows[:, 0].any():
                cover, offset, gain = resized_bilinear(rows, size_of(own)).split([1, 3, 3], 1)
                own.addcmul_(own, cover, value=-1).add_(offset).addcmul_(gain, lights)
        return features.changed_to(made)


def fit_lettering(features: Features, source: Source, base: Size) -> Move:
    """At the picture's own size."""
    amounts, extremes = [], []
    for group in source.groups(features):
        weights = torch.tensor([x.weight for x in group.members])
        found = torch.stack([x.marks.extremes for x in group.members] or [torch.zeros(2, 3)])
        amounts.append(group.amount * float(weights.sum()))
        extremes.append((found * (weights / weights.sum())[:, None, None]).sum(0))
    return Letter(base, torch.tensor(amounts), *torch.stack(extremes).unbind(1)) if any(amounts) else Stay()
