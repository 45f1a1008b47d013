"""Patches as rows of numbers: the coarse part that they are matched by, and how they are cut and joined."""

import math
from itertools import product

import torch
from torch import Tensor

from ..engine import TEXTON_SIDE as SIDE
from ..media import NO_WRAP, window

STRIDE = SIDE // 2
# In half cycles across a patch: the frequencies that the scale below has already, of lightness and of colour.
LIGHTNESS_BAND, COLOR_BAND = 6.5, 2.1
# Grey, and two directions across it.
AXES = torch.nn.functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]), dim=1)


def _basis() -> Tensor:
    """Orthonormal cosines (D, 3, 16, 16). The first three give the mean red, green and blue."""
    waves = (torch.arange(SIDE)[:, None] * (torch.arange(SIDE) + 0.5) * math.pi / SIDE).cos()
    rows = [torch.eye(3)[:, :, None, None].expand(-1, -1, SIDE, SIDE)]
    for axis, band in zip(AXES, (LIGHTNESS_BAND, COLOR_BAND, COLOR_BAND), strict=True):
        pairs = [pair for pair in product(range(SIDE), repeat=2) if 0 < math.hypot(*pair) <= band]
        rows.append(axis[:, None, None] * torch.stack([waves[y, :, None] * waves[x] for y, x in pairs])[:, None])
    basis = torch.cat(rows)
    return basis / basis.flatten(1).norm(dim=1).view(-1, 1, 1, 1)


BASIS = _basis()
# The squares of overlapping windows sum to one, so unrelated textons keep their contrast where they meet.
_SLOPE = (((torch.arange(SIDE) + 0.5) * math.pi / SIDE).sin().square() * math.pi / 2).sin()
WINDOW = (_SLOPE[:, None] * _SLOPE).expand(3, -1, -1).flatten()


def with_a_patch(x: Tensor) -> Tensor:
    """A picture, with its edge repeated if no patch would fit in it."""
    return window(x, range(max(x.shape[2], SIDE)), range(max(x.shape[3], SIDE)), NO_WRAP)


def split(patches: Tensor) -> tuple[Tensor, Tensor]:
    """Patches (N, 3, 16, 16) as their coordinates (N, D) in the basis, and the finer rest (N, 768)."""
    rows, basis = patches.flatten(1), BASIS.flatten(1)
    coarse = rows @ basis.T
    return coarse, rows - coarse @ basis


def joined(patches: Tensor) -> Tensor:
    """The sum (B, 3, 8 h, 8 w) of patches (B, h + 1, w + 1, 768) that are centred on the corners of h x w cells."""
    quarters = patches.unflatten(3, (3, 2, STRIDE, 2, STRIDE))
    rows = quarters[:, :-1, :, :, 1] + quarters[:, 1:, :, :, 0]
    cells = rows[:, :, :-1, :, :, 1] + rows[:, :, 1:, :, :, 0]
    return cells.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
