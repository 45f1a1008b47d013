"""Painting by scales. Strokes are laid at a base size, and each larger scale adds sharp paint inside them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, override

import torch
from torch import Tensor

from ..codecs import DETAIL_LEVEL, STROKE_LEVEL, BrushCodec
from ..media import (
    Size,
    expanded,
    halved,
    luma,
    per_item,
    pooled_halves,
    resized_planes,
    scaled,
    size_of,
)
from .canvas import Canvas
from .coding import Encode, ToFullSize
from .features import Features, gaussians_of
from .monge import CellMove, fit_monge
from .noise import deviation, grain
from .renderer import Move, Plan, Step, plan_of
from .style import Style

BASE_SIDE = 512
# Pixels along a cell of the grid that parts are found on: at the base size, and at least in the picture itself.
CELL, SMALLEST_CELL = 512 / 24, 10
# A step may enlarge this many octaves more than one, which saves a whole step just above each doubling.
SLACK = 0.15
# How much of the content's light and shade each new octave takes, at the painting's contrast.
CONTENT_GAIN, LARGEST_CONTRAST = 0.8, 1.5
# The deviation of the grain that a smooth stroke's bristles grow from, as a share of the painting's.
GRAIN = 0.03
# Decoding softens edges a little, so each scale aims at this multiple of the style's variance.
FIRMNESS = 1.12
STRIP = 256


def base_size(size: Size) -> Size:
    """A long side of 512. A strip keeps the area of 512 x 256 instead, or no stroke would fit across it."""
    return scaled(size, BASE_SIDE / min(max(size), math.sqrt(2 * size[0] * size[1])))


def grid_of(size: Size) -> Size:
    """The cells in which a picture of that size is recognised."""
    return min(scaled(base_size(size), 1 / CELL), scaled(size, 1 / SMALLEST_CELL), key=math.prod)


def octaves(small: Size, large: Size) -> float:
    return math.log2(math.prod(large) / math.prod(small)) / 2


def larger_sizes(base: Size, size: Size) -> list[Size]:
    """Doublings, so that a smaller render passes through the same scales, and last the picture's own size."""
    count = max(0, math.ceil(octaves(base, size) - SLACK))
    return [scaled(base, 2**step) if step < count else size for step in range(1, count + 1)]


@dataclass(frozen=True)
class ChooseDetail(Move):
    """Turns level 0 into a guide: what the painting takes of the content's finer octaves, which each scale adds."""

    shading: Tensor
    keep: Tensor | None
    grain: Tensor

    def _guide(self, content: Tensor, like: Tensor) -> Tensor:
        guide = luma(content) * per_item(self.shading, like)
        return guide if self.keep is None else torch.addcmul(guide, content, per_item(self.keep, like))

    @override
    def apply(self, features: Features) -> Features:
        small, full_size = (self._guide(x, features.map) for x in (features.originals[0], features.full_size))
        return replace(
            features, map=features.map.clamp(0, 1), originals=(small,), full_size=full_size, grain=self.grain
        )


@dataclass(frozen=True)
class Enlarge(Move):
    """To the next scale, with the guide's new octave and some grain."""

    canvas: Canvas
    seed: int

    @override
    def apply(self, features: Features) -> Features:
        guide = self.canvas.pixels(features.full_size)
        pixels = resized_planes((features.map - features.originals[0]).contiguous(), size_of(guide), self.canvas.wrap)
        assert features.grain is not None
        pixels.add_(guide).addcmul_(grain(size_of(pixels), self.seed, pixels.device), per_item(features.grain, pixels))
        return replace(features, canvas=self.canvas, map=pixels, originals=(guide,))


@dataclass(frozen=True)
class Repaint(Move):
    """Moves and decodes level 2 tile by tile, into the pixels that it was encoded from, since a print is large."""

    codec: BrushCodec
    move: CellMove
    share: Tensor

    @override
    def apply(self, features: Features) -> Features:
        # Gradients need the pixels as they were.
        pixels = features.originals[1].clone() if torch.is_grad_enabled() else features.originals[1]
        share, wrap = per_item(self.share, pixels), features.canvas.wrap
        changes = pixels.new_empty(len(pixels), 3, *(-(-side // 2) for side in size_of(pixels)))
        for top, left, tile in self.codec.detailed(features.map, self.move.moved, wrap):
            own = pixels[..., top : top + tile.shape[2], left : left + tile.shape[3]]
            change = tile[..., : own.shape[2], : own.shape[3]].sub_(own).mul_(share)
            own += change
            half = halved(change)
            changes[..., top // 2 : top // 2 + half.shape[2], left // 2 : left // 2 + half.shape[3]] = half
        # The broad part of the change is taken back, so that a print looks like its preview. Planes and strips
        # keep the copies small.
        broad = torch.cat([pooled_halves(plane, wrap) for plane in changes.split(1, 1)], 1)
        for top in range(0, pixels.shape[2], STRIP):
            strip = pixels[:, :, top : top + STRIP]
            strip -= expanded(broad[:, :, top // 4 : (top + STRIP) // 4 + 2], size_of(strip))
        return replace(features, map=pixels, originals=features.originals[:1])


class Marking(NamedTuple):
    """The part that the style's own marks have in the larger scales."""

    share: Tensor
    flatness: Tensor
    """Both (B,). Flat art takes no shading from the content."""
    scales: list[list[Step]]
    """Its steps at the base size, and at each larger scale."""
    last: list[Step]
    """At the picture's own size."""


def enlarging(
    codec: BrushCodec, base: Canvas, size: Size, style: Style, seed: int, amount: float, marking: Marking
) -> Plan:
    """From the decoded canvas to pixels of that size. `amount` is how much of the finer octaves is paint."""

    def share(features: Features) -> Tensor:
        return (1 - features.aim.keep) * amount

    def fit_detail(features: Features) -> ChooseDetail:
        weights, groups = features.content.weights, features.content.groups
        paint, content = map(deviation, gaussians_of([features.map, features.originals[0]], weights, groups))
        gain, keep = CONTENT_GAIN * (paint / (content + 0.025)).clamp_max(LARGEST_CONTRAST), 1 - share(features)
        shading, bristles = gain * (1 - marking.flatness), GRAIN * paint * (1 - marking.share)
        return ChooseDetail(share(features) * shading, keep if keep.any() else None, share(features) * bristles)

    def fit_repaint(features: Features) -> Repaint:
        # One map serves a whole scale. The parts have their paint by now, and a print is large.
        target = (features.match or style).detail(DETAIL_LEVEL, octaves(base.size, features.canvas.size))
        move = fit_monge(replace(features, match=None), replace(target, cov=FIRMNESS * target.cov))
        return Repaint(codec, move, share(features) * (1 - marking.share))

    plan = plan_of([*marking.scales[0], fit_detail], 0.05)
    repainting: list[Step] = [Encode(DETAIL_LEVEL), fit_repaint] if (marking.share < 1 - 1e-6).any() else []
    for index, each in enumerate(larger_sizes(base.size, size)):
        # Textons lie on cells of the stroke level, so a tile must have a whole number of those.
        canvas = Canvas(codec.plain, STROKE_LEVEL, each, base.wrap)
        steps = [Enlarge(canvas, seed + index), *repainting, *marking.scales[index + 1]]
        plan += plan_of(steps, math.prod(each) / math.prod(base.size) / 4)
    # A small picture comes from a larger canvas, and a tile from a whole number of cells.
    return [*plan, *plan_of([ToFullSize(), *marking.last], 0.05)]
