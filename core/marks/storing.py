"""Marks as the named tensors of a style file."""

from itertools import count, takewhile

import torch
from torch import Tensor

from ..engine import GAMUT_SIZE, TEXTON_SIDE, FlatArt, Marks
from ..transport import Gaussian
from .fills import MOST_FILLS


def tensors_of(marks: Marks) -> dict[str, Tensor]:
    own = {"weight": marks.weight, "gamut": marks.gamut, "extremes": marks.extremes}
    textons = {f"textons{scale}": x for scale, x in enumerate(marks.textons, 1)}
    return own | vars(marks.colors) | marks.flat._asdict() | textons


def taken_marks(tensors: dict[str, Tensor], prefix: str, items: int) -> Marks:
    """Removes the marks under a prefix from the float64 `tensors` of a style of that many items."""

    def taken(name: str, *shape: int | range, least: float = -2, most: float = 2) -> Tensor:
        x = tensors.pop(prefix + name, None)
        allowed = [side if isinstance(side, range) else [side] for side in shape]
        if (
            x is None
            or x.ndim != len(shape)
            or any(side not in each for side, each in zip(x.shape, allowed, strict=True))
        ):
            raise ValueError("its marks are incomplete")
        if x.min() < least or x.max() > most:
            raise ValueError("its marks are out of range")
        return x

    fills = taken("fills", range(1, MOST_FILLS + 1), 3).float()
    numbers = {
        name: taken(name, least=0, most=1.001).float() for name in ("flatness", "outlined", "lines", "highlights")
    }
    flat = FlatArt(
        fills,
        taken("shares", len(fills), least=1e-9).float(),
        coarseness=taken("coarseness", least=1).float(),
        **numbers,
    )
    scales = [1, *takewhile(lambda scale: f"{prefix}textons{scale}" in tensors, count(2))]
    shape = (range(1, 2**14), 3, TEXTON_SIDE, TEXTON_SIDE)
    return Marks(
        taken("weight", range(1, items + 1, max(1, items - 1)), least=0),
        Gaussian(taken("mean", 1, 3), taken("cov", 1, 3, 3)),
        taken("gamut", GAMUT_SIZE**3, 3).float(),
        taken("extremes", 2, 3).float(),
        flat,
        tuple(taken(f"textons{scale}", *shape, least=0, most=255).to(torch.uint8) for scale in scales),
    )
