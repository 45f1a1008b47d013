"""What a style holds of its picture's own colours and marks. core/marks/ measures and lays them."""

from typing import NamedTuple

from torch import Tensor

from ..transport import Gaussian

TEXTON_SIDE, GAMUT_SIZE = 16, 21


class FlatArt(NamedTuple):
    """A picture as fills of a few colours with lines on them. All but the first two fields are single numbers."""

    fills: Tensor
    """(K, 3)"""
    shares: Tensor
    """(K,): of the filled area."""
    flatness: Tensor
    """1 if that describes the picture, and 0 if it is shaded."""
    outlined: Tensor
    """1 if its shapes have outlines, and 0 if their fills just meet."""
    coarseness: Tensor
    """From 1 up: how much broader than the finest its lines and shapes are drawn."""
    lines: Tensor
    highlights: Tensor
    """The shares of the picture that thin dark and thin light marks cover."""


class Marks(NamedTuple):
    """Of one picture. Nothing here has a place in it, and all of it stays on the CPU."""

    weight: Tensor
    """Its share in a mix: one, or one for each item of the mix."""
    colors: Gaussian
    gamut: Tensor
    """(21 ** 3, 3): the way from each colour of a table to the picture's nearest ones."""
    extremes: Tensor
    """(2, 3): its darkest colour, which is its ink, and its lightest."""
    flat: FlatArt
    textons: tuple[Tensor, ...]
    """Clustered patches (N, 3, 16, 16) of 8 bits, for each doubling of the base size as far as its own size goes."""
