"""Sizes, windows and layouts of BCHW maps."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

type Size = tuple[int, int]
type Wrap = tuple[bool, bool]
"""Whether the picture wraps around in y, and in x."""
NO_WRAP = (False, False)
LUMA = torch.tensor([0.299, 0.587, 0.114])
WRAPS = {"none": NO_WRAP, "x": (False, True), "y": (True, False), "both": (True, True)}


def window(x: Tensor, rows: range, columns: range, wrap: Wrap) -> Tensor:
    """That part of a BCHW map. Beyond its border the edge is repeated, or the map wraps around."""
    missing: list[int] = []
    for axis, wanted, wraps in zip((2, 3), (rows, columns), wrap, strict=True):
        before, after = max(-wanted.start, 0), max(wanted.stop - x.shape[axis], 0)
        if wraps and (before or after):
            around = torch.arange(wanted.start, wanted.stop, device=x.device) % x.shape[axis]
            x, before, after = x.permute(0, 2, 3, 1).index_select(axis - 1, around).permute(0, 3, 1, 2), 0, 0
        else:
            x = x.narrow(axis, wanted.start + before, len(wanted) - before - after)
        missing = [before, after, *missing]
    return F.pad(x, missing, "replicate") if any(missing) else x


def bordered(x: Tensor, cells: int, wrap: Wrap) -> Tensor:
    return window(x, range(-cells, x.shape[2] + cells), range(-cells, x.shape[3] + cells), wrap)


def continued(x: Tensor, wrap: Wrap) -> Tensor:
    """A tile with a quarter more on each side that wraps, so that filters agree on both sides of its seam."""
    margins = [math.ceil(side / 4) * wraps for side, wraps in zip(size_of(x), wrap, strict=True)]
    return window(x, range(-margins[0], x.shape[2] + margins[0]), range(-margins[1], x.shape[3] + margins[1]), wrap)


def middle(x: Tensor, size: Size) -> Tensor:
    return x.narrow(2, (x.shape[2] - size[0]) // 2, size[0]).narrow(3, (x.shape[3] - size[1]) // 2, size[1])


def size_of(x: Tensor) -> Size:
    return x.shape[2], x.shape[3]


def cells_of(x: Tensor, groups: int | None = None) -> Tensor:
    """The map as clouds (groups, N, C): one for each frame, or one for each equal run of frames."""
    return x.permute(0, 2, 3, 1).reshape(groups or len(x), -1, x.shape[1])


def map_of(cells: Tensor, like: Tensor) -> Tensor:
    return cells.reshape(-1, *size_of(like), cells.shape[-1]).permute(0, 3, 1, 2)


def per_item(numbers: Tensor, like: Tensor) -> Tensor:
    """A number (B,) or a vector (B, C) for each group of frames, shaped to multiply a map."""
    vectors = numbers.reshape(len(numbers), -1, 1, 1)
    return vectors.repeat_interleave(max(1, len(like) // len(numbers)), 0).to(like)


def ramp(x: Tensor, limits: tuple[float, float]) -> Tensor:
    """0 up to the first limit, and 1 from the second."""
    return ((x - limits[0]) / (limits[1] - limits[0])).clamp(0, 1)


def luma(pixels: Tensor) -> Tensor:
    """The light and shade (B, 1, H, W) of colours (B, 3, H, W)."""
    return (pixels.permute(0, 2, 3, 1) @ LUMA.to(pixels))[:, None]
