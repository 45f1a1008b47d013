"""Changes of size for BCHW maps and masks."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .grids import NO_WRAP, Size, Wrap, bordered, size_of, window

# CUDA's antialiasing holds all of a pixel's taps in shared memory, which limits how far one call can shrink.
MOST_SHRINKING = 32


def _antialiased(x: Tensor, size: Size, mode: str) -> Tensor:
    height, width = (min(side, MOST_SHRINKING * wanted) for side, wanted in zip(size_of(x), size, strict=True))
    if (height, width) != size_of(x):
        x = _antialiased(x, (height, width), "bilinear")
    return F.interpolate(x, size, mode=mode, antialias=True)


def resized_bilinear(mask: Tensor, size: Size) -> Tensor:
    """Bilinear resampling, which never overshoots. Shrinking gives the mean over each cell."""
    if size_of(mask) == size:
        return mask
    coarser = size[0] <= mask.shape[2] and size[1] <= mask.shape[3]
    return _antialiased(mask, size, "bilinear") if coarser else F.interpolate(mask, size, mode="bilinear")


def on_grid(share: Tensor, like: Tensor) -> Tensor:
    """A mask (B, 1, h, w), which may be a single cell, ready to multiply a map."""
    return (share if size_of(share) == (1, 1) else resized_bilinear(share, size_of(like))).to(like)


def resized(x: Tensor, size: Size, wrap: Wrap = NO_WRAP) -> Tensor:
    """Bicubic resampling. Along an axis that wraps, the result wraps too."""
    return resized_planes(x, size, wrap).contiguous(memory_format=torch.channels_last)


def resized_planes(x: Tensor, size: Size, wrap: Wrap) -> Tensor:
    """The same, left in the layout that it came in. Planes are resampled twice as fast as interleaved pixels."""
    for axis in (0, 1):
        length, other = x.shape[2 + axis], range(x.shape[3 - axis])
        if wrap[axis] and length != size[axis]:
            # Whole periods on both sides keep the sample positions exact.
            thrice = range(-length, 2 * length)
            x = window(x, *((thrice, other) if axis == 0 else (other, thrice)), wrap)
            x = resized(x, (3 * size[0], len(other)) if axis == 0 else (len(other), 3 * size[1]))
            x = x.narrow(2 + axis, size[axis], size[axis])
    return x if size_of(x) == size else _antialiased(x.float(), size, "bicubic")


def halved(x: Tensor, wrap: Wrap = NO_WRAP) -> Tensor:
    """The means of blocks of 2 x 2. With few channels, this is several times as fast as torch's pooling."""
    height, width = size_of(x)
    x = window(x, range(height + height % 2), range(width + width % 2), wrap)
    rows = x[:, :, 0::2] + x[:, :, 1::2]
    return (rows[..., 0::2] + rows[..., 1::2]).mul_(0.25)


def pooled(x: Tensor, wrap: Wrap) -> Tensor:
    """The broad part of a map, at a quarter of its size and with a border of one cell."""
    rows, columns = (range(-6, -(-side // 4) * 4 + 6) for side in size_of(x))
    return F.avg_pool2d(halved(window(x, rows, columns, wrap)), 4, 2)


def pooled_halves(halves: Tensor, wrap: Wrap) -> Tensor:
    """The same, from the means of a map's blocks of 2 x 2."""
    rows, columns = (range(-3, -(-side // 2) * 2 + 3) for side in size_of(halves))
    return F.avg_pool2d(window(halves, rows, columns, wrap), 4, 2)


def expanded(broad: Tensor, size: Size) -> Tensor:
    """What `pooled` gave, at the full `size` again."""
    # With few channels, planes are resampled several times as fast as interleaved pixels.
    return F.interpolate(broad.contiguous(), scale_factor=4, mode="bilinear")[..., 4 : 4 + size[0], 4 : 4 + size[1]]


def blurred(x: Tensor, wrap: Wrap) -> Tensor:
    return expanded(pooled(x, wrap), size_of(x))


def box_mean(x: Tensor, reach: int, wrap: Wrap, border: int = 0) -> Tensor:
    """The mean over `reach` cells to each side, for the map and for a `border` of cells around it."""
    return F.avg_pool2d(bordered(x, reach + border, wrap), 2 * reach + 1, 1)


def local_mean(x: Tensor, weights: Tensor, reach: float) -> Tensor:
    """The weighted mean around each cell, over about that share of the map's longer side."""
    size = size_of(x)
    both = resized_bilinear(
        torch.cat([x * weights, weights.expand_as(x[:, :1])], 1), scaled(size, 1 / reach / max(size))
    )
    both = resized_bilinear(both, size)
    return both[:, :-1] / (both[:, -1:] + 1e-12)


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def whole_cells(size: Size, stride: int, wrap: Wrap) -> Size:
    """A picture can wrap only along a side that is a whole number of cells: the next such size."""
    height, width = (-(-side // stride) * stride if wraps else side for side, wraps in zip(size, wrap, strict=True))
    return height, width


def carried_over(result: Tensor, canvas: Tensor, source: Tensor, wrap: Wrap) -> Tensor:
    """Give `source` the change that was made to `canvas`, its copy at another size, and so keep its detail."""
    return result if size_of(canvas) == size_of(source) else source + resized(result - canvas, size_of(source), wrap)


def filled(x: Tensor, visible: Tensor) -> Tensor:
    """Replace the cells where `visible` is zero by a smooth continuation of the others."""
    x = x.where(visible > 0, 0)
    if max(size_of(x)) == 1:
        return x
    half = ((x.shape[2] + 1) // 2, (x.shape[3] + 1) // 2)
    cover = resized_bilinear(visible, half)
    coarse = filled(resized_bilinear(x * visible, half) / cover.clamp_min(1e-30), cover)
    return x.where(visible > 0, resized_bilinear(coarse, size_of(x)))
