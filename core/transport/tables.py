"""A map of colours as a 3D lookup table, read just as video editors read a LUT."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from .gaussian import chunk_length

TABLE_SIZE = 33


def lattice(steps: Tensor | None = None) -> Tensor:
    """The colours (N^3, 3) of a table with these N steps along each side, with red changing fastest."""
    steps = torch.linspace(0, 1, TABLE_SIZE) if steps is None else steps
    return torch.cartesian_prod(steps, steps, steps).flip(1)


def _corners(colors: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """The four points (N, 4) of the tetrahedron around each colour (N, 3), and their weights.

    It leads from a cell's darkest corner to its lightest, along the axis of the largest fraction first.
    """
    place = torch.stack(colors.unbind(1)).clamp_(0, 1).mul_(size - 1)
    cell = place.floor().clamp_max_(size - 2)
    red, green, blue = place.sub_(cell)
    upper, lower = red.maximum(green), red.minimum(green)
    largest, middle, smallest = upper.maximum(blue), blue.clamp(lower, upper), lower.minimum(blue)
    # Comparisons are kept as floats, which a CPU handles several times as fast as booleans.
    green_step = green.clone().gt_(red).mul_(size - 1)
    blue_step = red.new_tensor(size**2)
    first_step = (green_step + 1).lerp_(blue_step, blue.clone().gt_(upper))
    last_step = (size - green_step).lerp_(blue_step, lower.clone().gt_(blue))
    darkest = cell[0].add_(cell[1], alpha=size).add_(cell[2], alpha=size**2)
    lightest = darkest + (1 + size + size**2)
    points = torch.stack([darkest, darkest + first_step, lightest - last_step, lightest], 1)
    weights = torch.stack([1 - largest, largest - middle, middle - smallest, smallest], 1)
    return points.int(), weights


@dataclass(frozen=True)
class ColorTable:
    """`colors` (B, points, 3) are where the points of `lattice` go: a table for each item, or one for all."""

    colors: Tensor

    def apply(self, cells: Tensor) -> Tensor:
        """Colours outside [0, 1] go where the nearest ones inside do."""
        tables = self.colors.to(cells)
        size = round(tables.shape[1] ** (1 / 3))
        moved = cells.new_empty(max(len(cells), len(tables)), *cells.shape[1:])
        length = chunk_length(cells[:1]) // 2
        for index, item in enumerate(moved):
            for piece, out in zip(cells[index % len(cells)].split(length), item.split(length), strict=True):
                points, weights = _corners(piece, size)
                out.copy_(F.embedding_bag(points, tables[index % len(tables)], mode="sum", per_sample_weights=weights))
        return moved
