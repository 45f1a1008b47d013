"""Optical flow: pyramidal Lucas-Kanade (1981), solved on a coarse grid of overlapping windows.

A flow is a map (B, 2, h, w) of any size. For each place of one frame it holds the way to the same surface in
another, in the units of `grid_sample`: x first, and 2 across the frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import batched
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..media import NO_WRAP, Size, bordered, box_mean, luma, resized_bilinear, scaled, size_of

SIDE, SMALLEST_SIDE = 448, 10
CELL = 4
FLOWS_AT_ONCE = 8
# Steps at the finest level, the next, and each coarser one, which are cheap.
ROUNDS = (2, 3, 4)
# Where the slopes are fainter than this share of the frame's contrast, a window follows its surroundings.
FAINT = 0.01
# Pixels that differ by this share of the contrast count half, so that a passing object drags nothing along.
OUTLIER = 0.35
# Grain can be mistaken for motion. So a window keeps its own motion only if that lowers its squared error by DOUBT
# of the whole. An error above LOUD times FAINT^2 is no grain, and counts as that much.
DOUBT, LOUD = 0.2, 30


def smoothed(x: Tensor) -> Tensor:
    return box_mean(x, 1, NO_WRAP)


@lru_cache(16)
def _grid(size: Size, device: torch.device) -> Tensor:
    ys, xs = ((torch.arange(side, device=device) + 0.5) * (2 / side) - 1 for side in size)
    return torch.stack(torch.meshgrid(xs, ys, indexing="xy"))[None]


runtime.on_unload(_grid.cache_clear)


def _reached(flow: Tensor, size: Size) -> Tensor:
    return resized_bilinear(flow.contiguous(), size) + _grid(size, flow.device)


def _fetched(x: Tensor, places: Tensor, mode: str = "bilinear") -> Tensor:
    grid = places.to(x).permute(0, 2, 3, 1)
    if mode == "bilinear" or not x.is_cpu:
        return F.grid_sample(x, grid, mode, "border", align_corners=False)
    # A CPU spreads a batch over its cores, but not a single picture.
    strips = math.gcd(grid.shape[1], 8)
    made = F.grid_sample(x.expand(strips, -1, -1, -1), grid[0].unflatten(0, (strips, -1)), mode, "border", False)
    return made.transpose(0, 1).flatten(1, 2)[None]


def warped(x: Tensor, flow: Tensor, mode: str = "bilinear") -> Tensor:
    """A map of the other frame, as it lies in the flow's own."""
    return _fetched(x, _reached(flow, size_of(x)), mode)


def inside(flow: Tensor, size: Size) -> Tensor:
    """A mask of the places whose surface is within the other frame."""
    return (_reached(flow, size).abs().amax(1, keepdim=True) <= 1).to(flow)


def chained(first: Tensor, then: Tensor) -> Tensor:
    """The flow from a to c, from those from a to b and from b to c."""
    return first + warped(then, first)


@dataclass(frozen=True)
class View:
    """Small copies (B, 3, h, w) of frames."""

    colors: Tensor

    @classmethod
    def of(cls, pixels: Tensor, side: int = SIDE) -> Self:
        size = scaled(size_of(pixels), min(1, side / max(size_of(pixels))))
        # Far larger frames are thinned first, which still leaves nine pixels to average.
        step = max(1, min(pixels.shape[3] // size[1] // 3, pixels.shape[2]))
        return cls(resized_bilinear(pixels[..., step // 2 :: step, step // 2 :: step].float(), size).contiguous())

    @cached_property
    def contrast(self) -> Tensor:
        return self.colors.var((2, 3), correction=0, keepdim=True).mean(1, keepdim=True).sqrt()

    @cached_property
    def pyramid(self) -> list[Tensor]:
        """From fine to coarse: detail with its slopes in x and y. It is the same under any exposure."""
        shade = luma(self.colors) / (self.contrast + 0.01)
        levels: list[Tensor] = []
        while not levels or min(size_of(shade)) >= SMALLEST_SIDE:
            broad = resized_bilinear(
                smoothed(resized_bilinear(shade, scaled(size_of(shade), 1 / CELL))), size_of(shade)
            )
            wide = bordered(shade - broad, 1, NO_WRAP)
            slopes = (wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2]) / 2, (wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1]) / 2
            levels.append(torch.cat([wide[..., 1:-1, 1:-1], *slopes], 1))
            shade = resized_bilinear(shade, scaled(size_of(shade), 0.5))
        return levels


def _camera(flow: Tensor, weights: Tensor) -> Tensor:
    """The affine motion of most of the frame. The flow is in pixels here."""
    terms = F.pad(_grid(size_of(flow), flow.device), (0, 0, 0, 0, 0, 1), value=1).flatten(2).expand(len(flow), -1, -1)
    known, weights = flow.flatten(2), weights.flatten(1)[:, None]
    fitted = known.median(2, keepdim=True).values
    for tolerance in (1.0, 0.1):
        weighted = terms * (weights / (1 + (known - fitted).square().sum(1, keepdim=True) / tolerance**2).square())
        normal, wanted = (weighted @ torch.cat([terms, known], 1).mT).tensor_split([3], 2)
        ridge = torch.eye(3, device=flow.device) * (1e-6 * normal[:, 2:, 2:] + 1e-9)
        fitted = torch.linalg.solve_ex(normal + ridge, wanted).result.mT @ terms
    return fitted.view_as(flow)


def _improved(flow: Tensor, own: Tensor, other: Tensor, is_last: bool) -> Tensor:
    """One step at one level. Each window solves for its whole flow, which also smooths it."""
    size, grid = size_of(own), scaled(size_of(own), 1 / CELL)
    to_pixels, full = own.new_tensor(size[::-1]).view(1, 2, 1, 1) / 2, resized_bilinear(flow, size)
    places, slopes = full + _grid(size, flow.device), own[:, 1:]
    change = _fetched(other[:, :1], places) - own[:, :1]
    weighted = slopes * ((places.abs().amax(1, keepdim=True) <= 1) / (1 + (change / OUTLIER).square()))
    wanted = (slopes * full * to_pixels).sum(1, keepdim=True) - change
    products = [weighted * slopes, weighted[:, :1] * slopes[:, 1:], weighted * wanted, *([change.square()] * is_last)]
    sums = resized_bilinear(torch.cat(products, 1), grid)
    sums = (sums + smoothed(sums)) / 2
    xx, yy, xy = sums[:, :1] + FAINT**2, sums[:, 1:2] + FAINT**2, sums[:, 2:3]
    x, y = (sums[:, 3:5] + FAINT**2 * smoothed(resized_bilinear(flow, grid)) * to_pixels).split(1, 1)
    found = torch.cat([yy * x - xy * y, xx * y - xy * x], 1) / (xx * yy - xy * xy)
    if is_last:
        # Grain would make strokes tremble, so a window leaves the camera's motion only as far as that explains more.
        camera = _camera(found, sums[:, :2].sum(1).sqrt())
        x, y = (found - camera).split(1, 1)
        gained = (sums[:, :1] * x * x + sums[:, 1:2] * y * y + 2 * xy * x * y).square()
        found = camera.lerp(
            found, gained / (gained + (DOUBT * sums[:, 5:].clamp_max(FAINT**2 * LOUD)).square() + 1e-20)
        )
    return found / to_pixels


def _flow_of(own: Sequence[Tensor], other: Sequence[Tensor]) -> Tensor:
    flow = own[0].new_zeros(len(own[0]), 2, 1, 1)
    for level in reversed(range(len(own))):
        for left in reversed(range(ROUNDS[min(level, len(ROUNDS) - 1)])):
            flow = _improved(flow, own[level], other[level], is_last=level == left == 0)
    return flow


def find_flow(own: View, other: View) -> Tensor:
    return _flow_of(own.pyramid, other.pyramid)


def find_flows(pairs: Sequence[tuple[View, View]]) -> list[Tensor]:
    """`find_flow` for each pair, several at a time, because one alone is too small to keep a processor busy."""

    def joined(views: Sequence[View]) -> list[Tensor]:
        return [torch.cat(level) for level in zip(*(view.pyramid for view in views), strict=True)]

    flows: list[Tensor] = []
    for some in batched(pairs, FLOWS_AT_ONCE):
        runtime.report()
        own, other = zip(*some, strict=True)
        flows += _flow_of(joined(own), joined(other)).split(1)
    return flows


def corrected(flow: Tensor, own: View, other: View) -> Tensor:
    """A chain of flows drifts. This pulls it back to where the two frames themselves agree."""
    return _improved(flow, own.pyramid[0], other.pyramid[0], is_last=True)
