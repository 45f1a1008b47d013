"""How a blend's ingredients change along the way from one texture to another."""

from functools import lru_cache

import torch
from torch import Tensor

from ..grids import Size

# A layout speaks for its own texture, so the statistics must run ahead for the midpoint to look halfway.
LEAD = 0.15
# An anchor's finest detail is kept whole up to the first distance, and is gone at the second.
DETAIL_FADE = (0.5, 0.8)
ARRIVAL_FADE = (0.0, 0.3)
HANDOVER_START, HANDOVER_EDGE = 0.46, 0.1
REGIONS_ACROSS = 3.5


def ramp(x: Tensor, start: float, stop: float) -> Tensor:
    return ((x - start) / (stop - start)).clamp(0, 1)


def led(weights: Tensor, anchor: int) -> Tensor:
    """The weights (J,) with some of the anchor's share given to the others."""
    ahead = weights * (1 + 4 * LEAD * weights[anchor])
    ahead[anchor] = 0
    ahead[anchor] = (1 - ahead.sum()).clamp_min(0)
    return ahead


@lru_cache(maxsize=1)
def priority(size: Size, seed: int) -> Tensor:
    """A smooth field that wraps around, with values spread evenly over [0, 1]: the order in which cells change over."""
    noise = torch.randn(size, generator=torch.Generator().manual_seed(seed))
    squared = torch.fft.fftfreq(size[0])[:, None] ** 2 + torch.fft.rfftfreq(size[1]) ** 2
    smooth = torch.fft.irfft2(torch.fft.rfft2(noise) * torch.exp(-squared * (min(size) / REGIONS_ACROSS) ** 2), size)
    ranks = smooth.flatten().argsort().argsort()
    return ((ranks + 0.5) / len(ranks)).view(1, 1, *size)


def handed_over(t: Tensor, order: Tensor) -> Tensor:
    """Where B's layout has taken over: whole regions with narrow edges, never a cross-fade."""
    return ramp(ramp(t, HANDOVER_START, 1) * (1 + HANDOVER_EDGE) - order.to(t), 0, HANDOVER_EDGE)
