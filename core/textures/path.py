"""How a blend's ingredients change along the way from one texture to another. A new path goes in `PATHS`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..media import Size, resize_mask

# A layout speaks for its own texture, so the statistics must run ahead for the midpoint to look halfway.
LEAD = 0.08
# An anchor's finest detail is kept whole up to the first distance, and is gone at the second.
DETAIL_FADE = (0.5, 0.72)
ARRIVAL_FADE = (0.0, 0.22)
HANDOVER_START, HANDOVER_EDGE = 0.47, 0.04
REGIONS_ACROSS = 3.5


@dataclass(frozen=True)
class Path:
    """Which textures lend their layout, and how each one's detail fades. The first decides the result's size."""

    anchors: tuple[int, ...]
    fades: tuple[tuple[float, float], ...] = (DETAIL_FADE,)
    takes_many: bool = False

    @property
    def hands_over(self) -> bool:
        return len(self.anchors) > 1


PATHS = {
    "handover": Path((0, 1), (DETAIL_FADE, ARRIVAL_FADE)),
    "a_layout": Path((0,), takes_many=True),
    "b_layout": Path((1,)),
}


def ramp(x: Tensor, start: float, stop: float) -> Tensor:
    return ((x - start) / (stop - start)).clamp(0, 1)


def leading_weights(weights: Tensor, anchor: int) -> Tensor:
    """The weights (J,) with some of the anchor's share given to the others."""
    ahead = weights * (1 + 4 * LEAD * weights[anchor])
    ahead[anchor] = 0
    ahead[anchor] = (1 - ahead.sum()).clamp_min(0)
    return ahead


def priority(a: Tensor, b: Tensor, size: Size, seed: int) -> Tensor:
    """When each cell changes layout, from 0 to 1: a smooth random field that wraps around.

    Cells where the pictures differ more are given more time, so that the change goes at an even pace.
    """
    noise = torch.randn(size, generator=torch.Generator().manual_seed(seed))
    squared = torch.fft.fftfreq(size[0])[:, None] ** 2 + torch.fft.rfftfreq(size[1]) ** 2
    smooth = torch.fft.irfft2(torch.fft.rfft2(noise) * torch.exp(-squared * (min(size) / REGIONS_ACROSS) ** 2), size)
    a, b = ((x - x.mean((2, 3), keepdim=True)) / (x.std((2, 3), correction=0, keepdim=True) + 1e-2) for x in (a, b))
    effort = resize_mask((a - b).abs().mean(1, keepdim=True), size).flatten().cpu() + 0.05
    order = smooth.flatten().argsort()
    times = (effort[order].cumsum(0) - effort[order] / 2) / effort.sum()
    return times[order.argsort()].view(1, 1, *size)


def handed_over(t: Tensor, order: Tensor) -> Tensor:
    """Where B's layout has taken over: whole regions with narrow edges, never a cross-fade."""
    return ramp(ramp(t, HANDOVER_START, 1) * (1 + HANDOVER_EDGE) - order.to(t), 0, HANDOVER_EDGE)
