"""A style is a Gaussian for each level of one codec, and what painting by scales needs beside them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from .. import runtime
from ..checks import Weights, batch_size, mixing_weights, one_of, pick_optional
from ..media import Picture, Size
from ..transport import GAUSSIAN_SHAPE, METRICS, Gaussian, concatenate, frechet_mean, w2_squared

type Levels = Mapping[int, Gaussian]

# A step this small leaves an error of about 0.1%, far below the sampling noise of a style's own covariance.
MIX_TOLERANCE = 1e-2


@dataclass(frozen=True)
class StylePicture:
    """One frame that a style was measured on, and its share in the style."""

    picture: Picture
    mask: Tensor | None
    size: Size
    """At which it was measured."""
    share: float = 1.0


@dataclass(frozen=True)
class Style:
    """A batch of B styles: for each level of the codec named, a mean (B, C) and a covariance (B, C, C)."""

    codec: str
    gaussians: Levels
    scales: tuple[Levels, ...] = ()
    """Level 2 at twice and at four times the base size, as far as the picture's own size goes."""
    colors: Tensor | None = None
    """The shape of the cloud of colours, as quantiles (B, 4, 3, 16)."""
    pictures: tuple[tuple[StylePicture, ...], ...] | None = None
    """What each item's motifs are cut from. They are never saved."""

    def __len__(self) -> int:
        return max(len(gaussian) for gaussian in self.gaussians.values())

    def __getitem__(self, items: slice | list[int]) -> "Style":
        gaussians, *scales = ({k: x[items] for k, x in levels.items()} for levels in (self.gaussians, *self.scales))
        pictures = self.pictures
        if pictures and len(pictures) > 1:
            pictures = pictures[items] if isinstance(items, slice) else tuple(pictures[item] for item in items)
        return Style(self.codec, gaussians, tuple(scales), pick_optional(self.colors, items), pictures)

    def detail(self, level: int, octaves: float) -> Gaussian:
        """A level at that many doublings of the base size. Beyond the picture's own size it stays the same."""
        known = [self.at(level), *(scale[level] for scale in self.scales if level in scale)]
        below, above = (known[min(index, len(known) - 1)] for index in (math.floor(octaves), math.ceil(octaves)))
        if below is above:
            return below
        return Gaussian(below.mean.lerp(above.mean, octaves % 1), below.cov.lerp(above.cov, octaves % 1))

    def at(self, level: int) -> Gaussian:
        if level not in self.gaussians:
            raise ValueError(
                f"The style was measured {self._extent}, but level {level} is needed. "
                f"Measure it straight from an Encode at level {level}, or paint only the levels that it has."
            )
        return self.gaussians[level]

    @property
    def _extent(self) -> str:
        return f"up to level {max(self.gaussians)}" if 1 in self.gaussians else f"at level {max(self.gaussians)} alone"

    def up_to(self, top: int) -> Self:
        return replace(self, gaussians={level: self.at(level) for level in range(top, 0, -1)})


def _combined(
    styles: Sequence[Style], levels: Sequence[int], combine: Callable[[list[Gaussian]], Gaussian]
) -> tuple[Levels, tuple[Levels, ...]]:
    """The levels of the base size, and of each larger scale that any of the styles has."""

    def scale(octaves: int, wanted: Iterable[int]) -> Levels:
        runtime.report()
        return {k: combine([style.detail(k, octaves) for style in styles]) for k in levels if k in wanted}

    most = max((style.scales for style in styles), key=len)
    return scale(0, levels), tuple(scale(octaves, wanted) for octaves, wanted in enumerate(most, 1))


def _shapes(styles: Sequence[Style]) -> list[Tensor]:
    """The shapes of their colours, if any has one. The others count as the Gaussians that they are."""
    shapes = [GAUSSIAN_SHAPE.expand(len(x), -1, -1, -1) if x.colors is None else x.colors for x in styles]
    return shapes if any(style.colors is not None for style in styles) else []


def batched(styles: Sequence[Style]) -> Style:
    """Styles of one codec as the items of one batch."""
    colors = torch.cat(shapes) if (shapes := _shapes(styles)) else None
    pictures = tuple(item for x in styles for item in x.pictures or ()) if all(x.pictures for x in styles) else None
    return Style(styles[0].codec, *_combined(styles, list(styles[0].gaussians), concatenate), colors, pictures)


def check_same_codec(style: str, other: str, other_name: str) -> None:
    """A bare latent cannot say which VAE made it, so it passes for any VAE with its channel count."""
    if style != other and other != style.split("/")[0] and style != other.split("/")[0]:
        raise ValueError(
            f"The style was measured with the codec {style}, but {other_name} uses {other}. "
            "Measure the style again with the same codec."
        )


def mix(styles: Sequence[Style], weights: Weights | None = None, metric: str = "bures") -> Style:
    """The Fréchet mean at each level that all the styles have (Mroueh, Wasserstein Style Transfer, 2020).

    There is a weight for each style. One that is a list of B numbers gives a batch of B mixes.
    """
    one_of(list(METRICS), metric, "metric")
    table = mixing_weights(weights, len(styles))
    batch_size({"the weights": table} | {f"style {i + 1}": style for i, style in enumerate(styles)})
    codec = max((style.codec for style in styles), key=len)
    for style in styles:
        check_same_codec(style.codec, codec, "another style in the mix")
    levels = sorted(set.intersection(*(set(style.gaussians) for style in styles)))
    if not levels:
        raise ValueError("The styles have no level in common. Measure them straight from Encode.")
    used = table.any(0)
    styles, table = [style for style, needed in zip(styles, used, strict=True) if needed], table[:, used]
    table = table if len(styles) > 1 else table[:1]
    gaussians, scales = _combined(
        styles, levels, lambda each: frechet_mean(each, table, metric, tolerance=MIX_TOLERANCE)
    )
    return Style(codec, gaussians, scales, _mixed_colors(styles, table), _mixed_pictures(styles, table))


def _mixed_colors(styles: Sequence[Style], table: Tensor) -> Tensor | None:
    """Averaging quantiles gives the Wasserstein mean along each direction."""
    parts = [shape * weight.view(-1, 1, 1, 1) for shape, weight in zip(_shapes(styles), table.T, strict=False)]
    return sum(parts[1:], parts[0]) if parts else None


def _mixed_pictures(styles: Sequence[Style], table: Tensor) -> tuple[tuple[StylePicture, ...], ...] | None:
    batches = [style.pictures for style in styles if style.pictures]
    if len(batches) < len(styles):
        return None

    def item(index: int) -> tuple[StylePicture, ...]:
        weighted = zip(batches, table[index % len(table)].tolist(), strict=True)
        return tuple(replace(x, share=x.share * w) for batch, w in weighted if w for x in batch[index % len(batch)])

    return tuple(map(item, range(max(len(table), *map(len, batches)))))


def distance(a: Style, b: Style) -> dict[int, Tensor]:
    """The W2 distance at each level that both styles have: a tensor (B,), with a value for each item of their batch."""
    check_same_codec(a.codec, b.codec, "the other style")
    batch_size({"the first style": a, "the second style": b})
    return {level: w2_squared(a.at(level), b.at(level)).sqrt() for level in sorted({*a.gaussians} & {*b.gaussians})}


def total_distance(by_level: Mapping[int, Tensor]) -> Tensor:
    """The distances (B,) that `distance` gives for each level, as one (B,) over all levels."""
    return torch.linalg.vector_norm(torch.stack(list(by_level.values())), dim=0)
