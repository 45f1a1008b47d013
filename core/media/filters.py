"""Filters of BCHW maps that respect edges. Beyond the border, the edge is repeated."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from .grids import NO_WRAP, bordered

# A neighbour that looks the same weighs this much beside the pixel itself.
NEIGHBOUR = 0.8


def _along_both_axes(x: Tensor, reach: int, combine: Callable[[Sequence[Tensor]], Tensor]) -> Tensor:
    """With few channels, shifted copies are several times as fast as torch's convolution and pooling."""
    x = bordered(x, reach, NO_WRAP)
    for axis in (2, 3):
        x = combine([x.narrow(axis, start, x.shape[axis] - 2 * reach) for start in range(2 * reach + 1)])
    return x


def gaussian_blur(x: Tensor, sigma: float) -> Tensor:
    reach = max(1, round(2 * sigma))
    taps = [math.exp(-((step / sigma) ** 2) / 2) for step in range(-reach, reach + 1)]

    def weighted(shifted: Sequence[Tensor]) -> Tensor:
        total = shifted[0] * (taps[0] / sum(taps))
        for each, tap in zip(shifted[1:], taps[1:], strict=True):
            total.add_(each, alpha=tap / sum(taps))
        return total

    return _along_both_axes(x, reach, weighted)


def dilated(x: Tensor, reach: int) -> Tensor:
    """The largest value within `reach` cells to each side."""

    def largest(shifted: Sequence[Tensor]) -> Tensor:
        found = shifted[0].maximum(shifted[1])
        for each in shifted[2:]:
            found.clamp_min_(each)
        return found

    return _along_both_axes(x, reach, largest)


def ridges(x: Tensor, reach: int) -> Tensor:
    """How far each cell rises above a ground on both sides of it: the top-hat transform. A step gives zero."""
    return x - dilated(-dilated(-x, reach), reach)


def gradients(x: Tensor) -> tuple[Tensor, Tensor]:
    """The differences between the cells below and above, and between those to the right and left."""
    x = bordered(x, 1, NO_WRAP)
    return x[..., 2:, 1:-1] - x[..., :-2, 1:-1], x[..., 1:-1, 2:] - x[..., 1:-1, :-2]


def slope(x: Tensor) -> Tensor:
    down, right = gradients(x)
    return down.square_().addcmul_(right, right).sum(1, keepdim=True).sqrt_()


def sharpened(x: Tensor, gain: float) -> Tensor:
    """An unsharp mask that stays within the values around each cell, so that edges get no halo."""
    return x.lerp(gaussian_blur(x, 1.2), -gain).clamp_(-dilated(-x, 1), dilated(x, 1))


def mean_of_like(x: Tensor, guide: Tensor, steps: Sequence[int]) -> Tensor:
    """The means of a map over cells whose `guide` is within about 1, out to the sum of `steps`.

    It is the edge-avoiding à-trous filter (Dammertz et al., 2010).
    """
    count, both = x.shape[1], torch.cat([x, guide], 1).contiguous()
    for step in steps:
        for axis in (axis for axis in (2, 3) if step < both.shape[axis]):
            length = both.shape[axis] - step
            first, second = both.narrow(axis, 0, length), both.narrow(axis, step, length)
            # Numbers that are too small for float32 would slow a CPU tenfold.
            apart = (first[:, count:] - second[:, count:]).square_().sum(1, keepdim=True).clamp_max_(8)
            weight = apart.neg_().exp_().mul_(NEIGHBOUR)
            sums, total = both.clone(), torch.ones_like(both[:, :1])
            for start, neighbour in ((0, second), (step, first)):
                sums.narrow(axis, start, length).addcmul_(neighbour, weight)
                total.narrow(axis, start, length).add_(weight)
            both = sums.div_(total)
    return both[:, :count]


def tangents(x: Tensor, sigma: float) -> Tensor:
    """(B, 2, H, W): the direction in which the edges nearby run, as its doubled angle's cosine and sine, unscaled."""
    down, right = gradients(x)
    doubled = [(down.square() - right.square()).sum(1), -2 * (down * right).sum(1)]
    return gaussian_blur(torch.stack(doubled, 1), sigma)


def smoothed_along(x: Tensor, directions: Tensor, steps: Sequence[float]) -> Tensor:
    """Means along the `tangents`, which join up broken lines: line integral convolution (Cabral and Leedom, 1993)."""
    angle, (height, width) = torch.atan2(directions[:, 1], directions[:, 0]) / 2, x.shape[2:]
    stride = torch.stack([angle.cos() * (2 / width), angle.sin() * (2 / height)], 3)
    ys, xs = ((2 * torch.arange(side, device=x.device) + 1) / side - 1 for side in (height, width))
    places = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), 2)
    for step in steps:
        ahead, behind = (F.grid_sample(x, places.add(stride, alpha=by), align_corners=False) for by in (step, -step))
        x = ahead.add_(behind).add_(x).div_(3)
    return x
