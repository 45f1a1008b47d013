"""Grids of mixing weights, and contact sheets of their results."""

from dataclasses import dataclass
from string import ascii_uppercase

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from ..checks import whole
from .resampling import resized, scaled

LARGEST_CELL, NARROWEST_CELL, GAP = 512, 160, 6
PAPER, INK = (24, 24, 24), (235, 235, 235)


@dataclass(frozen=True)
class Grid:
    weights: Tensor
    """(cells, corners), in reading order."""
    places: list[tuple[int, float]]
    """The row and column of each cell."""


def weight_grid(corners: int, steps: int) -> Grid:
    """A line for two corners, a triangle for three, and a square for four (A B above C D)."""
    if corners not in (2, 3, 4):
        raise ValueError(f"A palette needs 2, 3 or 4 corners, but has {corners}.")
    whole(steps, "steps", 2, 16)
    last, cells = steps - 1, []
    for row in range(1 if corners == 2 else steps):
        for column in range(row + 1 if corners == 3 else steps):
            down, right = row / last, column / last
            if corners == 3:
                cells.append(([1 - down, down - right, right], (row, column + (last - row) / 2)))
            else:
                square = [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right]
                cells.append((square[:corners], (row, column)))
    return Grid(torch.tensor([weights for weights, _ in cells], dtype=torch.float64), [place for _, place in cells])


def to_pil(image: Tensor) -> Image.Image:
    """One HWC image as 8-bit RGB or RGBA."""
    return Image.fromarray(image.float().mul(255).round_().clamp_(0, 255).byte().cpu().numpy())


def contact_sheet(images: Tensor, grid: Grid) -> Tensor:
    """The images in their places, each labelled with its number and its weights in percent."""
    size = images.shape[1], images.shape[2]
    height, width = scaled(size, min(1, LARGEST_CELL / max(size)))
    cell_width = max(width, NARROWEST_CELL)
    font = ImageFont.load_default(cell_width / 15)
    pitch_x, pitch_y = cell_width + GAP, height + cell_width // 10 + GAP
    rows, columns = (max(axis) + 1 for axis in zip(*grid.places, strict=True))
    sheet = Image.new("RGB", (int(columns * pitch_x) + GAP, int(rows * pitch_y) + GAP), PAPER)
    pen = ImageDraw.Draw(sheet)
    for index, (weights, (row, column)) in enumerate(zip(grid.weights.tolist(), grid.places, strict=True)):
        left, top = GAP + int(column * pitch_x), GAP + row * pitch_y
        cell = to_pil(resized(images[[index]].permute(0, 3, 1, 2), (height, width))[0].permute(1, 2, 0))
        sheet.paste(cell, (left, top), cell if cell.mode == "RGBA" else None)
        shares = " ".join(f"{ascii_uppercase[i]} {100 * weight:.0f}" for i, weight in enumerate(weights) if weight)
        pen.text((left, top + height + 2), f"{index}:  {shares}", INK, font)
    return torch.from_numpy(np.array(sheet))[None] / 255


@dataclass(frozen=True)
class Palette:
    """A grid of mixes: its `images` (cells, H, W, C), and one labelled `sheet` (1, H, W, 3) of them all."""

    images: Tensor
    sheet: Tensor
    weights: Tensor
    """(cells, corners): a row is the `weights` that give that cell again."""
