"""3 x 3 convolutions with a fifth of the products, by Winograd's minimal filtering (Lavin and Gray, 2016).

A block of cells and the kernel are read as polynomials. Both are evaluated at a few points, multiplied there, and
interpolated. The cancellation that this relies on needs float32.
"""

from functools import cached_property, lru_cache
from typing import Any, override

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import runtime

# With one more at infinity, they serve a block of six cells.
POINTS = torch.tensor([0, 1, -1, 2, -2, 0.5, -0.5], dtype=torch.float64)
SPAN = len(POINTS) + 1
BLOCK = SPAN - 2
# Below these, moving the data takes longer than the products that are saved.
FEWEST_CHANNELS, FEWEST_CELLS = 64, 20**2
KEPT_TABLES = 128


def _powers(count: int) -> Tensor:
    """(SPAN, count): evaluates a polynomial. At infinity only its highest term is left."""
    return torch.cat([POINTS[:, None] ** torch.arange(count), torch.eye(count, dtype=torch.float64)[-1:]])


def _terms(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """For each row, the columns that are not zero and their factors. Shorter rows are filled up with zeros."""
    columns = matrix.abs().topk(int((matrix.abs() > 1e-9).sum(1).max())).indices
    return columns, matrix.gather(1, columns).float()


KERNEL_TO_POINTS = _powers(3).float()
CELLS_TO_POINTS, POINTS_TO_CELLS = _terms(torch.linalg.inv(_powers(SPAN)).T), _terms(_powers(BLOCK).T)


def _table(rows: Tensor, factors: Tensor) -> tuple[Tensor, Tensor]:
    return rows.flatten(0, -2).int(), factors.expand_as(rows).flatten(0, -2).contiguous()


@lru_cache(KEPT_TABLES)
def _to_points_table(lines: int, length: int) -> tuple[Tensor, Tensor]:
    taps, factors = (x[:, None, None] for x in CELLS_TO_POINTS)
    # The last block may reach past the line, where it repeats the last cell.
    cells = (torch.arange(0, length - 2, BLOCK)[:, None] + taps).clamp_max(length - 1)
    return _table(cells + length * torch.arange(lines)[:, None, None], factors)


@lru_cache(KEPT_TABLES)
def _to_cells_table(lines: int, length: int) -> tuple[Tensor, Tensor]:
    cells, blocks = torch.arange(length), -(-length // BLOCK)
    points, factors = (x[cells % BLOCK] for x in POINTS_TO_CELLS)
    in_first_line = points * lines * blocks + cells[:, None] // BLOCK
    return _table(in_first_line + blocks * torch.arange(lines)[:, None, None], factors)


runtime.on_unload(_to_points_table.cache_clear)
runtime.on_unload(_to_cells_table.cache_clear)


def _summed(x: Tensor, rows: Tensor, factors: Tensor) -> Tensor:
    """Weighted sums of vectors. This is torch's fastest way to multiply by a sparse matrix."""
    return F.embedding_bag(rows, x.flatten(0, -2), mode="sum", per_sample_weights=factors)


def _to_points(x: Tensor) -> Tensor:
    """Lines of vectors (N, L, D) as (SPAN * N, blocks, D)."""
    lines, length, width = x.shape
    return _summed(x, *_to_points_table(lines, length)).view(SPAN * lines, -1, width)


def _to_cells(x: Tensor, length: int) -> Tensor:
    """(SPAN * N, blocks, D) as lines of vectors (N, length, D)."""
    return _summed(x, *_to_cells_table(len(x) // SPAN, length)).view(-1, length, x.shape[2])


class Winograd(nn.Module):
    """Stands in for a convolution without padding, whose weights no longer change."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias

    @staticmethod
    def suits(layer: nn.Module) -> bool:
        if type(layer) is not nn.Conv2d or layer.in_channels < FEWEST_CHANNELS:
            return False
        return (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (0, 0))

    @cached_property
    def kernels(self) -> Tensor:
        """A matrix (C, O) for each pair of points."""
        taps = self.weight.permute(2, 3, 1, 0)
        return (torch.kron(KERNEL_TO_POINTS, KERNEL_TO_POINTS) @ taps.reshape(9, -1)).view(-1, *taps.shape[2:])

    @override
    def forward(self, x: Tensor) -> Tensor:
        batch, channels, height, width = x.shape
        if x.requires_grad or batch * height * width < FEWEST_CELLS:
            return F.conv2d(x, self.weight, self.bias)
        # One name for every step frees each at once, so that the next reuses memory that is still in the cache.
        x = _to_points(x.permute(0, 2, 3, 1).reshape(-1, width, channels))
        x = _to_points(x.view(SPAN * batch, height, -1))
        lines, down, across = len(x), x.shape[1], x.shape[2] // channels
        x = x.view(SPAN**2, -1, channels) @ self.kernels
        # Every cell takes the value at the points (1, 1) in full.
        x[SPAN + 1] += self.bias
        x = _to_cells(x.view(lines, down, -1), height - 2)
        x = _to_cells(x.view(-1, across, len(self.bias)), width - 2)
        return x.view(batch, height - 2, width - 2, -1).permute(0, 3, 1, 2)
