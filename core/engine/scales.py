"""Painting by scales. Strokes are laid at a base size, and each larger scale adds sharp paint inside them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..codecs import DETAIL_LEVEL, BrushCodec
from ..media import (
    Size,
    Subject,
    carried_over,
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
from .features import Features, gaussians_of
from .moves import CellMove, fit_move
from .noise import deviation, grain
from .style import Style

BASE_SIDE = 512
# A step may enlarge this many octaves more than one, which saves a whole step just above each doubling.
SLACK = 0.15
# How much of the content's light and shade each new octave takes, at the painting's contrast.
CONTENT_GAIN, LARGEST_CONTRAST = 0.8, 1.5
# The deviation of the grain that a smooth stroke's bristles grow from, as a share of the painting's.
GRAIN = 0.03
# Decoding softens edges a little, so each scale aims at this multiple of the style's variance.
FIRMNESS = 1.12


def base_size(size: Size) -> Size:
    """A long side of 512. A strip keeps the area of 512 x 256 instead, or no stroke would fit across it."""
    return scaled(size, BASE_SIDE / min(max(size), math.sqrt(2 * size[0] * size[1])))


def octaves(small: Size, large: Size) -> float:
    return math.log2(math.prod(large) / math.prod(small)) / 2


def step_count(small: Size, large: Size) -> int:
    return max(0, math.ceil(octaves(small, large) - SLACK))


@dataclass(frozen=True)
class Enlarging:
    """What is fitted for a picture, or shared by a clip. Tensors have a number for each group of frames."""

    content_gain: Tensor
    grain: Tensor
    moves: tuple[CellMove, ...] = ()
    """One for each scale."""


def _fit(painted: Features, subject: Subject) -> Enlarging:
    paint, content = map(deviation, gaussians_of([painted.map, painted.originals[0]], subject.weights, subject.groups))
    return Enlarging(CONTENT_GAIN * (paint / (content + 0.025)).clamp_max(LARGEST_CONTRAST), GRAIN * paint)


def _fit_scale(fine: Features, subject: Subject, style: Style, doublings: float) -> CellMove:
    target = style.detail(DETAIL_LEVEL, doublings)
    return fit_move(fine, subject, replace(target, cov=FIRMNESS * target.cov), torch.ones(1, dtype=torch.float64))


def _canvases(painted: Features, codec: BrushCodec) -> list[Canvas]:
    """Doublings, so that a smaller render passes through the same scales, and last the picture's own size."""
    base, size = painted.canvas.size, painted.picture.size
    count = step_count(base, size)
    sizes = [scaled(base, 2**step) if step < count else size for step in range(1, count + 1)]
    # The detail's decoder looks at pairs of cells, so a tile must have whole cells of the level above.
    return [Canvas(codec.plain, DETAIL_LEVEL + 1, each, painted.canvas.wrap) for each in sizes]


def enlarged(
    painted: Features,
    subject: Subject,
    style: Style,
    keep: Tensor,
    fit: Enlarging | None = None,
    only_fits: bool = False,
) -> tuple[Tensor, Enlarging]:
    """The decoded canvas as pixels of the picture's size, and the fit that made them.

    `keep` is how much of the content's own detail comes back as it is, in place of paint. Where the caller
    `only_fits`, the pixels are left unfinished.
    """
    codec, brush, wrap = painted.codec, painted.canvas.brush, painted.canvas.wrap
    assert isinstance(codec, BrushCodec) and brush
    canvases = _canvases(painted, codec)
    fit = fit or _fit(painted, subject)
    whole, canvas_pixels, pixels = painted.picture.in_range(), painted.originals[0], painted.map.clamp(0, 1)
    kept, gain, roughness = (per_item(x, pixels) for x in (keep, (1 - keep) * fit.content_gain, (1 - keep) * fit.grain))

    def lent(content: Tensor) -> Tensor:
        """What the painting takes of the content's finer octaves."""
        return torch.addcmul(luma(content) * gain, content, kept) if keep.any() else luma(content) * gain

    guide, full_guide = lent(canvas_pixels), lent(whole)
    moves, areas = list(fit.moves), [math.prod(canvas.size) for canvas in canvases]
    for index, canvas in enumerate(canvases):
        with runtime.weighted_part(index, areas):
            smaller, guide = guide, canvas.pixels(full_guide)
            pixels = resized_planes((pixels - smaller).contiguous(), size_of(guide), wrap).add_(guide)
            pixels.addcmul_(grain(size_of(pixels), brush.seed + index, pixels.device), roughness)
            fine = replace(painted, canvas=canvas).encoded(pixels, DETAIL_LEVEL)
            if index == len(moves):
                moves.append(_fit_scale(fine, subject, style, octaves(painted.canvas.size, canvas.size)))
            if only_fits and len(moves) == len(canvases):
                break
            change = _repaint(pixels, codec.detailed(fine.map, moves[index].moved, wrap), 1 - kept)
            # It is the largest map that a print holds.
            del fine
            # The broad part stays as the smaller scale shows it, so a print looks like its preview.
            pixels -= expanded(pooled_halves(change, wrap), size_of(pixels))
    # A small picture comes from a larger canvas, and a tile from a whole number of cells.
    return carried_over(pixels, guide, full_guide, wrap), replace(fit, moves=tuple(moves))


def _repaint(pixels: Tensor, tiles: Iterable[tuple[int, int, Tensor]], share: Tensor) -> Tensor:
    """Takes the pixels that share of the way to the tiles, in place. Gives the change, at half their size."""
    halves = pixels.new_empty(len(pixels), 3, *(-(-side // 2) for side in size_of(pixels)))
    for top, left, tile in tiles:
        own = pixels[..., top : top + tile.shape[2], left : left + tile.shape[3]]
        change = tile[..., : own.shape[2], : own.shape[3]].sub_(own).mul_(share)
        own += change
        half = halved(change)
        halves[..., top // 2 : top // 2 + half.shape[2], left // 2 : left // 2 + half.shape[3]] = half
    return halves
