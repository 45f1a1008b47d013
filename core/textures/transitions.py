"""How a mask and a height map shape t across the canvas."""

import math

import torch
from torch import Tensor

from ..media import Wrap, size_of, window

EDGE_WIDTH = 0.25
# With a height map, each place goes from one material to the other within this much of t.
RISE = 0.2
RANKS, RANKED_PIXELS = 256, 2**16
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


def _raised(t: Tensor, reach: float, wrap: Wrap) -> Tensor:
    """The lowest mask above `t` that takes `reach` pixels to fall from 1 to 0."""
    height, width = size_of(t)
    for dy, dx in DIRECTIONS:
        for step in (2**power for power in range(max(1, math.ceil(math.log2(reach))))):
            down, right = dy * step, dx * step
            wide = window(t, range(-down, height + down), range(-abs(right), width + abs(right)), wrap)
            before, after = (
                wide[..., down + s * down :, abs(right) + s * right :][..., :height, :width] for s in (-1, 1)
            )
            t = t.maximum(before.maximum(after).sub_(step * math.hypot(dy, dx) / reach))
    return t


def widened(t: Tensor, width: float, wrap: Wrap) -> Tensor:
    """The mask (1, 1, H, W) with its hard edges as ramps of `width` pixels. Its gentle slopes stay as they are."""
    if width <= 2:
        return t
    return (_raised(t, width / 2, wrap) - _raised(-t, width / 2, wrap)) / 2


def lowest_first(t: Tensor, height: Tensor) -> Tensor:
    """t for each pixel, such that the lowest share t of a height map (1, 1, H, W) has gone over."""
    values = height.flatten()
    sample = values[torch.linspace(0, len(values) - 1, RANKED_PIXELS, dtype=torch.float64).long().to(values.device)]
    marks = sample.sort().values[:: RANKED_PIXELS // RANKS].contiguous()
    # Equal heights share the middle of their ranks.
    ranks = sum(torch.bucketize(height.contiguous(), marks, right=right) for right in (False, True)) / (2 * RANKS)
    rise = (2 * t.minimum(1 - t)).clamp(1e-6, RISE)
    return (0.5 + (t - ranks) / rise).clamp(0, 1).where((t > 0) & (t < 1), t)
