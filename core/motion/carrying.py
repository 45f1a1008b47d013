"""Brings paint from other frames into one frame, as far as their footage agrees with its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..media import Size, luma, resized_bilinear, scaled, size_of, weighted_sum
from .flow import SIDE, View, inside, smoothed, warped

# Footage agrees fully while it differs by less than the first, and not at all from the second.
AGREES, DIFFERS = 0.035, 0.08
# A busy surface may differ by this share of its own detail more, as leaves and water do.
BUSY = 0.3
# Contrast is measured and restored on cells of this many pixels of a small frame, which is about a stroke's width.
STROKE = 2


@dataclass(frozen=True)
class Carried:
    """What another frame offers."""

    pixels: Tensor
    trust: Tensor
    """A mask of any size."""
    nearness: float


def trust_in(other: View, own: View, flow: Tensor) -> Tensor:
    """A mask of where the other frame shows the same surface, whatever its exposure."""
    moved, half = warped(other.colors, flow), scaled(size_of(own.colors), 0.5)
    seen = inside(flow, size_of(moved))
    ours, theirs = (x - (x * seen).sum((2, 3), keepdim=True) / (seen.sum() + 1) for x in (own.colors, moved))
    gain = ((ours.square() * seen).sum() / ((theirs.square() * seen).sum() + 1e-6)).sqrt()
    error = smoothed(resized_bilinear((ours - theirs * gain).abs().mean(1, keepdim=True), half))
    detail = smoothed(resized_bilinear(own.pyramid[0][:, :1].abs(), half)) * own.contrast
    trust = ((DIFFERS + BUSY * detail - error) / (DIFFERS - AGREES)).clamp(0, 1) * resized_bilinear(seen, half)
    return smoothed(-F.max_pool2d(-trust, 3, 1, 1))


def shares_for(offers: Sequence[Carried]) -> list[Tensor]:
    """A mask for each offer, and last one for what none of them can be trusted with."""
    covered = torch.stack([offer.trust for offer in offers]).amax(0)
    weights = [offer.trust * offer.nearness for offer in offers]
    total = torch.stack(weights).sum(0) + 1e-9
    return [*(weight / total * covered for weight in weights), 1 - covered]


def _roughness(pixels: Tensor, unit: int, size: Size) -> Tensor:
    """The local mean square of the steps across a stroke, from a sparse sample of them."""
    steps = [torch.arange(0, side, STROKE * unit, device=pixels.device) for side in size_of(pixels)]
    beside = [(x + unit).clamp_max(side - 1) for x, side in zip(steps, size_of(pixels), strict=True)]
    here, there = (luma(pixels[:, :, ys][..., xs]) for ys, xs in (steps, beside))
    return smoothed(resized_bilinear((here - there).square(), size)) + 1e-8


def blended(shares: Sequence[Tensor], pictures: Sequence[Tensor]) -> Tensor:
    """The weighted sum. Unlike strokes would cancel in part, so its fine detail is amplified to theirs again."""
    blend = weighted_sum(shares, pictures)
    unit = max(1, round(max(size_of(blend)) / SIDE))
    small = scaled(size_of(blend), 1 / (STROKE * unit))
    wanted = weighted_sum(shares, [_roughness(picture, unit, small) for picture in pictures])
    purity = resized_bilinear(weighted_sum(shares, shares), small)
    gain = (wanted / _roughness(blend, unit, small)).clamp_min(1).minimum(1 / purity).sqrt()
    broad = smoothed(resized_bilinear(blend[..., ::unit, ::unit], small))
    return blend.lerp_(resized_bilinear(broad, size_of(blend)), resized_bilinear(1 - gain, size_of(blend)))
