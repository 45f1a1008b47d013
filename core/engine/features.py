"""A picture on its way through a codec."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from itertools import count
from typing import Any, Self

import torch
from torch import Tensor

from .. import runtime
from ..checks import pick, pick_optional
from ..codecs import Codec
from ..media import Picture, Size, cells_of, resize_mask, size_of
from ..transport import Gaussian, from_moments, moments
from .canvas import Canvas

# A wide covariance is costly, and this many cells settle it to about the rounding of half precision.
WIDE, ENOUGH_CELLS = 32, 16_000


def _moments_of(x: Tensor, weights: Tensor | None, groups: int | None) -> Tensor:
    if weights is None:
        cells = cells_of(x, groups)
        step = max(1, round(cells.shape[1] / ENOUGH_CELLS)) if x.shape[1] >= WIDE else 1
        # A step that shares no factor with the width visits every column and every phase of a pattern.
        step = next(n for n in count(step) if math.gcd(n, 2 * x.shape[3]) == 1)
        return moments(cells[:, ::step])
    x, shares = torch.broadcast_tensors(x, resize_mask(weights, size_of(x)).to(x.device))
    return moments(cells_of(x, groups), cells_of(shares[:, :1], groups)[..., 0])


def gaussians_of(maps: Iterable[Tensor], weights: Tensor | None = None, groups: int | None = None) -> list[Gaussian]:
    """For each map, the Gaussian of each frame, or of each of `groups` equal runs of frames."""
    return from_moments([_moments_of(x, weights, groups) for x in maps])


def gaussian_of(x: Tensor, weights: Tensor | None = None, groups: int | None = None) -> Gaussian:
    return gaussians_of([x], weights, groups)[0]


@dataclass(frozen=True)
class Detail:
    """What decoding loses of some picture, and how much of that to give back."""

    residuals: Mapping[int, Tensor]
    """What to add after decoding from each level."""
    share: Tensor
    """A mask (B, 1, h, w) of any size."""


@dataclass(frozen=True)
class Features:
    """A picture at one level of a codec. Its `map` is (B, C, H / stride, W / stride)."""

    canvas: Canvas
    picture: Picture
    sizes: tuple[Size, ...]
    """Of each level, from 0 to the current one."""
    map: Tensor
    """The features at the current level, moved or not."""
    originals: tuple[Tensor, ...]
    """The picture's own maps from level 0 to the current one."""
    keep: Tensor = field(default_factory=lambda: torch.ones(1, dtype=torch.float64))
    """How much to give back of the detail that decoding loses. It fades as the features move."""
    contrast: Tensor | None = None
    """The share of the style's variance to aim for, which is below one only for a nearly flat picture."""
    target: Gaussian | None = None
    """What the last move on this level aimed at."""
    amount: Tensor | None = None
    """Where the result replaces the picture. None is everywhere."""
    details: tuple[Detail, ...] = ()
    """Detail to take from other pictures."""
    noise: Tensor | None = None
    """How much of a seed's noise it was encoded with."""

    @classmethod
    def of(cls, picture: Picture, canvas: Canvas, pixels: Tensor | None = None, level: int | None = None) -> Self:
        """Encode the picture, or `pixels` in its place, up to the canvas's level or a lower one."""
        pixels = canvas.pixels(picture.in_range() if pixels is None else pixels)
        return cls(canvas, picture, (), pixels, ()).encoded(pixels, level)

    def encoded(self, pixels: Tensor, level: int | None = None) -> Self:
        """With other pixels on the canvas."""
        maps = self.canvas.maps(pixels, level)
        return replace(self, sizes=tuple(size_of(x) for x in maps), map=maps[-1], originals=tuple(maps))

    @property
    def codec(self) -> Codec:
        return self.canvas.codec

    @property
    def level(self) -> int:
        return len(self.sizes) - 1

    @property
    def is_moved(self) -> bool:
        return self.map is not self.originals[-1]

    def __len__(self) -> int:
        return len(self.map)

    def gaussians(self, weights: Tensor | None, groups: int | None = None) -> dict[int, Gaussian]:
        """Of unmoved features at every level, or of moved ones at their own."""
        maps = {self.level: self.map} if self.is_moved else dict(enumerate(self.originals[1:], 1))
        return dict(zip(maps, gaussians_of(maps.values(), weights, groups), strict=True))

    def decoded(self, x: Tensor, level: int, stop: int) -> Tensor:
        return self.codec.decode(x, level, stop, self.sizes, self.canvas.wrap)

    def residual(self, level: int, stop: int) -> Tensor:
        """What decoding the picture's own `level` fails to rebuild of its level `stop`."""
        return self.originals[stop] - self.decoded(self.originals[level], level, stop)

    def __getitem__(self, items: slice | list[int]) -> Self:
        originals = tuple(pick(x, items) for x in self.originals)
        return replace(
            self,
            picture=self.picture[items],
            map=pick(self.map, items) if self.is_moved else originals[-1],
            originals=originals,
            **(self._fitted_for(items) if len(self.keep) == len(self) else {}),
        )

    def _fitted_for(self, items: slice | list[int]) -> dict[str, Any]:
        target = self.target and self.target[items]
        return {"keep": pick(self.keep, items), "contrast": pick_optional(self.contrast, items), "target": target}


def placed[T](value: T, device: torch.device | None = None) -> T:
    """A frozen value with all its maps on `device`, by default where the job keeps them.

    Statistics are float64 and stay on the CPU, and the user's own picture stays where it is.
    """
    # A map that is held twice must stay one, because that is how unmoved features are told.
    copies: dict[int, Tensor] = {}

    def place(item: Any) -> Any:
        if is_dataclass(item) and not isinstance(item, type | Picture):
            return replace(item, **{part.name: place(getattr(item, part.name)) for part in fields(item)})
        if isinstance(item, dict):
            return {key: place(part) for key, part in item.items()}
        if type(item) in (list, tuple):
            return type(item)(map(place, item))
        if isinstance(item, Tensor) and item.dtype != torch.float64:
            return copies.setdefault(id(item), item.to(device or runtime.current().storage))
        return item

    return place(value)
