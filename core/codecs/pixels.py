"""Colours as features, for grading: sRGB as it is, or CIE Lab (D65) over 100."""

from collections.abc import Callable
from typing import override

import torch
from torch import Tensor

from ..media import Wrap, cells_of, map_of
from ..transport import AffineMap, chunk_length
from .codec import ChainedCodec

SRGB_TO_XYZ = torch.tensor(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]]
)
TO_XYZ = AffineMap((SRGB_TO_XYZ / SRGB_TO_XYZ.sum(1, keepdim=True))[None], torch.zeros(1, 3), torch.zeros(1, 3))
ROOTS_TO_LAB = AffineMap(
    torch.tensor([[[0, 1.16, 0], [5, -5, 0], [0, 2, -2]]]), torch.zeros(1, 3), torch.tensor([[-0.16, 0, 0]])
)
FROM_XYZ, LAB_TO_ROOTS = (AffineMap(m.matrix.inverse(), m.end, m.start) for m in (TO_XYZ, ROOTS_TO_LAB))
KNEE = 6 / 29


class RGBCodec(ChainedCodec):
    id = "rgb"
    depth = exact_levels = 1

    @override
    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return x

    @override
    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return x


def _power(x: Tensor, exponent: float) -> Tensor:
    """In place. Several times as fast as `pow` on a CPU."""
    return x.log_().mul_(exponent).exp_()


# Each curve is a power above a knee and a line below it. Written as clamped parts, they need no branch.
def _to_lab(rgb: Tensor) -> Tensor:
    linear = _power(rgb.clamp_min(0.04045).add_(0.055).div_(1.055), 2.4)
    linear.add_(rgb.clamp_max(0.04045).sub_(0.04045), alpha=1 / 12.92)
    xyz = TO_XYZ.apply(linear)
    roots = _power(xyz.clamp_min(KNEE**3), 1 / 3).add_(xyz.clamp_max_(KNEE**3).sub_(KNEE**3), alpha=1 / (3 * KNEE**2))
    return ROOTS_TO_LAB.apply(roots)


def _to_rgb(lab: Tensor) -> Tensor:
    roots = LAB_TO_ROOTS.apply(lab)
    xyz = roots.clamp_min(KNEE).pow_(3).add_(roots.clamp_max_(KNEE).sub_(KNEE), alpha=3 * KNEE**2)
    linear = FROM_XYZ.apply(xyz)
    rgb = _power(linear.clamp_min(0.0031308), 1 / 2.4).mul_(1.055).sub_(0.055)
    return rgb.add_(linear.clamp_max_(0.0031308).sub_(0.0031308), alpha=12.92)


def _converted(x: Tensor, convert: Callable[[Tensor], Tensor]) -> Tensor:
    cells = cells_of(x)
    out, length = torch.empty_like(cells), chunk_length(cells)
    for piece, into in zip(cells.split(length, 1), out.split(length, 1), strict=True):
        into.copy_(convert(piece))
    return map_of(out, x)


class LabCodec(RGBCodec):
    id = "lab"

    @override
    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return _converted(x, _to_lab)

    @override
    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return _converted(x, _to_rgb)


COLOR_SPACES = {"rgb": RGBCodec(), "lab": LabCodec()}
