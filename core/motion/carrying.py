"""Brings paint from other frames into one frame, as far as their footage agrees with its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..media import NO_WRAP, dissolved, energies_of, resize_mask, scaled, size_of
from .flow import View, inside, smoothed, warped

# Footage agrees fully while it differs by less than the first, and not at all from the second.
AGREES, DIFFERS = 0.05, 0.11
# A busy surface may differ by this share of its own detail more, as leaves and water do.
BUSY = 0.3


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
    error = smoothed(resize_mask((ours - theirs * gain).abs().mean(1, keepdim=True), half))
    detail = smoothed(resize_mask(own.pyramid[0][:, :1].abs(), half)) * own.contrast
    trust = ((DIFFERS + BUSY * detail - error) / (DIFFERS - AGREES)).clamp(0, 1) * resize_mask(seen, half)
    return smoothed(-F.max_pool2d(-trust, 3, 1, 1))


def shares_for(offers: Sequence[Carried]) -> list[Tensor]:
    """A mask for each offer, and last one for what none of them can be trusted with."""
    covered = torch.stack([offer.trust for offer in offers]).amax(0)
    weights = [offer.trust * offer.nearness for offer in offers]
    total = torch.stack(weights).sum(0) + 1e-9
    return [*(weight / total * covered for weight in weights), 1 - covered]


def blended(shares: Sequence[Tensor], pictures: Sequence[Tensor]) -> Tensor:
    """Unlike strokes keep their contrast where they overlap."""
    energies = [energies_of(picture, NO_WRAP, is_color=True) for picture in pictures]
    return dissolved(shares, pictures, energies, NO_WRAP, is_color=True)
