"""Octave bands of detail. A weighted sum of unlike pictures loses contrast in each, and it is given back here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from torch import Tensor
from torch.nn import functional as F

from .grids import LUMA, Size, Wrap, bordered, size_of
from .resampling import expanded, halved, on_grid, pooled

# Bands are halved down to about this many cells along the shorter side. What is broader is light, not detail.
FEWEST_CELLS = 12
FAINT = 1e-9


def _doubled(x: Tensor, size: Size, wrap: Wrap) -> Tensor:
    return F.interpolate(bordered(x, 1, wrap), scale_factor=2, mode="bilinear")[..., 2 : 2 + size[0], 2 : 2 + size[1]]


def _shade(x: Tensor, is_color: bool) -> Tensor:
    """The eye judges the sharpness of colours by their light and shade."""
    return (LUMA.to(x) @ x.flatten(2)).view(1, 1, *size_of(x)) if is_color else x


def energies_of(pixels: Tensor, wrap: Wrap, is_color: bool) -> list[Tensor]:
    return Bands.of(_shade(pixels, is_color), wrap).energies


@dataclass(frozen=True)
class Bands:
    """A picture (1, C, H, W) with its Laplacian pyramid (Burt and Adelson, 1983)."""

    pixels: Tensor
    wrap: Wrap
    details: list[Tensor]
    energies: list[Tensor]
    """The local mean square of each band, as `pooled` gives it."""

    @classmethod
    def of(cls, pixels: Tensor, wrap: Wrap, is_color: bool = False) -> Self:
        # With few channels, planes are resampled several times as fast as interleaved pixels.
        details, x = [], (pixels := pixels.contiguous())
        while min(size_of(x)) >= FEWEST_CELLS:
            half = halved(x, wrap)
            details.append(x - _doubled(half, size_of(x), wrap))
            x = half
        squares = (_shade(detail, is_color).square().sum(1, keepdim=True) for detail in details)
        return cls(pixels, wrap, details, [pooled(square, wrap) + FAINT for square in squares])

    def amplified(self, gains: Sequence[Tensor]) -> Tensor:
        """The picture with each band multiplied by its gain, which is a map like its energy."""
        change = None
        for detail, gain in reversed(list(zip(self.details, gains, strict=True))):
            extra = detail * expanded(gain - 1, size_of(detail))
            change = extra if change is None else extra.add_(_doubled(change, size_of(detail), self.wrap))
        return self.pixels if change is None else change.add_(self.pixels)


def weighted_sum(shares: Sequence[Tensor], maps: Sequence[Tensor]) -> Tensor:
    """Shares are masks (1, 1, h, w) of any size, down to one cell."""
    total = maps[0] * on_grid(shares[0], maps[0])
    for share, x in zip(shares[1:], maps[1:], strict=True):
        total.addcmul_(x.to(total), on_grid(share, total))
    return total


def dissolved(
    shares: Sequence[Tensor], pictures: Sequence[Tensor], energies: Sequence[list[Tensor]], wrap: Wrap, is_color: bool
) -> Tensor:
    """The weighted sum of pictures, with as much detail in each place as their `Bands` have `energies` there."""
    blend = Bands.of(weighted_sum(shares, pictures), wrap, is_color)
    # Unrelated pictures lose the most. Any gain beyond that would only bring up the stronger one.
    purity, gains = weighted_sum(shares, shares).to(blend.pixels), []
    for level, energy in enumerate(blend.energies):
        wanted = weighted_sum(shares, [own[level] for own in energies])
        gains.append((wanted / energy).clamp_min(1).minimum(1 / on_grid(purity, energy)).sqrt())
    return blend.amplified(gains)
