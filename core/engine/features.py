"""A picture on its way through a codec."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple, Self

import torch
from torch import Tensor

from ..media import MaskedPicture, Size, cells_of, resized_bilinear, size_of
from ..parts import SKIN, Survey
from ..transport import Gaussian, from_moments, moments, moments_of_parts
from .canvas import Canvas
from .match import Match

# A wide covariance is costly, and this many cells settle it to about the rounding of half precision.
WIDE, ENOUGH_CELLS, ENOUGH_CELLS_FOR_PARTS = 32, 16_000, 4_000
# Features move fully wherever the mask is at least this strong. Its softness is applied once, to the finished pixels.
FULL_MASK = 0.05


def _step(cells: Tensor, x: Tensor, enough: int) -> int:
    """A step that shares no factor with the width visits every column and every phase of a pattern."""
    return next(n for n in count(max(1, round(cells.shape[1] / enough))) if math.gcd(n, 2 * x.shape[3]) == 1)


def _moments_of(x: Tensor, weights: Tensor | None, groups: int | None) -> Tensor:
    if weights is None:
        cells = cells_of(x, groups)
        return moments(cells[:, :: _step(cells, x, ENOUGH_CELLS) if x.shape[1] >= WIDE else 1])
    x, shares = torch.broadcast_tensors(x, resized_bilinear(weights, size_of(x)).to(x.device))
    return moments(cells_of(x, groups), cells_of(shares[:, :1], groups)[..., 0])


def _moments_of_parts(x: Tensor, shares: Tensor, groups: int | None, is_masked: bool) -> Tensor:
    """(groups * K, 2 + C, C), under shares (B, K, h, w) of the same size."""
    cells, shares = (cells_of(y.expand(max(len(x), len(shares)), -1, -1, -1), groups) for y in (x, shares))
    step = _step(cells, x, ENOUGH_CELLS_FOR_PARTS if x.shape[1] >= WIDE else ENOUGH_CELLS)
    # A mask may select so few cells that all are needed.
    step = 1 if is_masked else step
    return moments_of_parts(cells[:, ::step], shares[:, ::step])


def gaussians_of(maps: Iterable[Tensor], weights: Tensor | None = None, groups: int | None = None) -> list[Gaussian]:
    """For each map, the Gaussian of each frame, or of each of `groups` equal runs of frames."""
    return from_moments([_moments_of(x, weights, groups) for x in maps])


def gaussian_of(x: Tensor, weights: Tensor | None = None, groups: int | None = None) -> Gaussian:
    return gaussians_of([x], weights, groups)[0]


class Aim(NamedTuple):
    """What a Monge map was fitted to do, for each group of frames. It stays on the CPU, for later fitters."""

    keep: Tensor = torch.ones(1, dtype=torch.float64)
    """How much of the content's own detail still suits the features: 1 if unmoved, and 0 once the look is new."""
    contrast: Tensor | None = None
    """The share of the style's variance that is aimed for, which is below one only for a nearly flat picture."""
    target: Gaussian | None = None
    level: int = 0
    parts: Gaussian | None = None
    """The target of each part, if it had a map for each. `target` is then all of them together."""


@dataclass(frozen=True)
class Features:
    """What each step takes and gives: a `map` (B, C, H / stride, W / stride) at one level, where 0 is the pixels."""

    content: MaskedPicture
    canvas: Canvas
    map: Tensor
    originals: tuple[Tensor, ...]
    """The maps that encoding gave, from level 0 to the current one. While enlarging, level 0 is the detail's guide."""
    full_size: Tensor
    """Level 0 at the picture's own size."""
    aims: tuple[Aim, ...] = (Aim(),)
    """Of the Monge maps so far."""
    grain: Tensor | None = None
    """The deviation of the noise that each larger scale adds."""
    painting: Tensor | None = None
    """Finished strokes, which wait here while their colours are made."""
    survey: Survey | None = None
    shares: Tensor | None = None
    """How much each place belongs to each of K parts, as a map (B, K, h, w) of any size."""
    match: Match | None = None

    @classmethod
    def start(cls, content: MaskedPicture, canvas: Canvas) -> Self:
        """The content's own pixels, before any step."""
        pixels = content.picture.in_range()
        return cls(content, canvas, pixels, (pixels,), pixels)

    @classmethod
    def of(cls, content: MaskedPicture, canvas: Canvas, pixels: Tensor | None = None) -> Self:
        """The content, or `pixels` in its place, encoded up to the canvas's level."""
        pixels = content.picture.in_range() if pixels is None else pixels
        maps = canvas.maps(canvas.pixels(pixels))
        return cls(content, canvas, maps[-1], tuple(maps), pixels)

    @property
    def level(self) -> int:
        return len(self.originals) - 1

    @property
    def aim(self) -> Aim:
        return self.aims[-1]

    @property
    def is_moved(self) -> bool:
        return self.map is not self.originals[-1]

    def skin(self, size: Size) -> Tensor:
        """How much each place of a map of that size is skin."""
        assert self.survey
        return resized_bilinear(self.survey.people[:, SKIN, None], size)

    def changed_to(self, x: Tensor) -> Self:
        """With this map, where the content's mask selects."""
        if (mask := self.content.area) is not None:
            x = torch.lerp(self.map, x, (resized_bilinear(mask, size_of(x)) / FULL_MASK).clamp_max(1).to(x))
        return replace(self, map=x)

    def measure(self, x: Tensor) -> Gaussian:
        """Of any map of the content, under its mask."""
        return gaussian_of(x, self.content.weights, self.content.groups)

    def measure_parts(self, x: Tensor) -> Gaussian:
        """The same for each of K parts, as a batch of B * K."""
        assert self.shares is not None
        # An empty part is given all that is measured.
        shares, weights = resized_bilinear(self.shares, size_of(x)).to(x.device) + 1e-12, self.content.weights
        shares = shares if weights is None else shares * resized_bilinear(weights, size_of(x)).to(x.device)
        return from_moments([_moments_of_parts(x, shares, self.content.groups, weights is not None)])[0]

    def gaussians(self) -> dict[int, Gaussian]:
        """Of unmoved features at every level, or of moved ones at their own."""
        maps = {self.level: self.map} if self.is_moved else dict(enumerate(self.originals[1:], 1))
        return dict(zip(maps, gaussians_of(maps.values(), self.content.weights, self.content.groups), strict=True))

    def decoded(self, x: Tensor, level: int, stop: int) -> Tensor:
        return self.canvas.codec.decode(x, level, stop, [size_of(x) for x in self.originals], self.canvas.wrap)

    def residual(self, level: int, stop: int) -> Tensor:
        """What decoding the content's own `level` fails to rebuild of its level `stop`."""
        return self.originals[stop] - self.decoded(self.originals[level], level, stop)
