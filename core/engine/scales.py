"""Painting by scales. Strokes are laid at a base size, and each larger scale adds sharp paint inside them."""

import math
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from .. import runtime
from ..codecs import DETAIL_LEVEL, BrushCodec
from ..media import Size, Subject, blurred, carried_over, luma, per_item, resized, scaled, size_of
from .canvas import Canvas
from .descent import Plan, Step, descend
from .features import Features, gaussian_of
from .moves import fit_move
from .noise import deviation, grain
from .style import Style

BASE_SIDE = 512
# A step may enlarge this many octaves more than one, which saves a whole step just above each doubling.
SLACK = 0.15
# How much of the content's light and shade each new octave takes, at the painting's contrast.
CONTENT_GAIN, LARGEST_CONTRAST = 0.8, 1.5
# The deviation of the grain that a smooth stroke's bristles grow from, as a share of the painting's.
GRAIN = 0.02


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
    plans: tuple[Plan, ...]


def _fit(painted: Features, subject: Subject, style: Style, canvases: list[Canvas]) -> Enlarging:
    pictures = (painted.map, painted.originals[0])
    paint, content = (deviation(gaussian_of(x, subject.weights, subject.groups)) for x in pictures)

    def step(canvas: Canvas, level: int) -> Step:
        target = style.detail(level, octaves(painted.canvas.size, canvas.size))
        return partial(fit_move, subject=subject, style=target, strength=torch.ones(1, dtype=torch.float64))

    plans = [{level: [step(canvas, level)] for level in range(canvas.level, 1, -1)} for canvas in canvases]
    return Enlarging(
        CONTENT_GAIN * (paint / (content + 0.025)).clamp_max(LARGEST_CONTRAST), GRAIN * paint, tuple(plans)
    )


def _canvases(painted: Features, codec: BrushCodec) -> list[Canvas]:
    """Doublings, so that a smaller render passes through the same scales, and last the picture's own size."""
    base, size = painted.canvas.size, painted.picture.size
    count = step_count(base, size)
    sizes = [scaled(base, 2**step) if step < count else size for step in range(1, count + 1)]
    return [Canvas(codec.detail, min(painted.canvas.level, DETAIL_LEVEL), each, painted.canvas.wrap) for each in sizes]


def enlarged(
    painted: Features, subject: Subject, style: Style, keep: Tensor, fit: Enlarging | None = None
) -> tuple[Tensor, Enlarging]:
    """The decoded canvas as pixels of the picture's size, and the fit that made them.

    `keep` is how much of the content's own detail comes back as it is, in place of paint.
    """
    codec, brush, wrap = painted.codec, painted.canvas.brush, painted.canvas.wrap
    assert isinstance(codec, BrushCodec) and brush
    canvases = _canvases(painted, codec)
    fit = fit or _fit(painted, subject, style, canvases)
    whole, canvas_pixels, pixels = painted.picture.in_range(), painted.originals[0], painted.map.clamp(0, 1)
    kept, gain, roughness = (per_item(x, pixels) for x in (keep, (1 - keep) * fit.content_gain, (1 - keep) * fit.grain))

    def lent(content: Tensor) -> Tensor:
        """What the painting takes of the content's finer octaves."""
        return torch.addcmul(luma(content) * gain, content, kept) if keep.any() else luma(content) * gain

    guide, full_guide = lent(canvas_pixels), lent(whole)
    plans, areas = [], [math.prod(canvas.size) for canvas in canvases]
    for index, (canvas, plan) in enumerate(zip(canvases, fit.plans, strict=True)):
        with runtime.weighted_part(index, areas):
            smaller, guide = guide, canvas.pixels(full_guide)
            pixels = resized(pixels - smaller, size_of(guide), wrap).add_(guide)
            pixels.addcmul_(grain(size_of(pixels), brush.seed + index).to(pixels), roughness)
            change, moves = _repainted(replace(painted, canvas=canvas), pixels, plan)
            # The broad part stays as the smaller scale shows it, so a print looks like its preview.
            pixels.addcmul_(change.sub_(blurred(change, wrap)), 1 - kept)
            plans.append(moves)
    # A small picture comes from a larger canvas, and a tile from a whole number of cells.
    return carried_over(pixels, guide, full_guide, wrap), replace(fit, plans=tuple(plans))


def _repainted(painted: Features, pixels: Tensor, plan: Plan) -> tuple[Tensor, Plan]:
    """How the detail decoder changes the pixels, and the moves that it made."""
    fresh = replace(painted, keep=torch.zeros(1, dtype=torch.float64))
    result, moves = descend(fresh.encoded(pixels), plan)
    return result.map.sub_(pixels), moves
