"""A style is a Gaussian for each level of one codec, and what painting by scales needs beside them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..checks import Weights, batch_size, mixing_weights, one_of, pick, pick_optional
from ..media import Picture, Size
from ..parts import CUE_WIDTHS, Outline
from ..transport import GAUSSIAN_SHAPE, METRICS, Gaussian, concatenate, frechet_mean, w2_squared
from .marks import Marks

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
class Parts:
    """The J parts of each of B pictures: what they show, and as `paint` a batch of B * J Gaussians for each level."""

    weight: Tensor
    """Its share in a mix: one, or one for each item of the mix."""
    outline: Outline
    paint: "Style"

    @classmethod
    def whole(cls, style: "Style") -> Self:
        """A style that has no parts, as one part whose fill and lines are alike."""
        twice = torch.arange(len(style)).repeat_interleave(2)
        levels, *scales = (
            {k: Gaussian(x.mean[twice], x.cov[twice]).rounded() for k, x in each.items()}
            for each in (style.gaussians, *style.scales)
        )
        cues = torch.zeros(len(style), 2, sum(CUE_WIDTHS), dtype=torch.float64)
        outline, paint = Outline(cues, 0.5 + cues[..., 0]), Style(style.codec, levels, tuple(scales))
        return cls(torch.ones(1, dtype=torch.float64), outline, paint)

    @property
    def is_split(self) -> Tensor:
        return self.outline.cues.flatten(1).any(1)

    def __getitem__(self, items: slice | list[int]) -> "Parts":
        rows = pick(torch.arange(len(self.paint)).view(self.outline.masses.shape), items).flatten().tolist()
        paint = self.paint[rows] if len(self.outline.masses) > 1 else self.paint
        return Parts(pick(self.weight, items), Outline(*(pick(x, items) for x in self.outline)), paint)

    def expanded(self, items: int, count: int) -> "Parts":
        """With that many items and parts. A whole picture becomes equal parts."""
        times = count // self.outline.masses.shape[1]
        rows, cues, masses = (
            torch.cat([x.expand(items, *x.shape[1:])] * times, 1)
            for x in (torch.arange(len(self.paint)).view(self.outline.masses.shape), *self.outline)
        )
        return Parts(self.weight.expand(items), Outline(cues, masses / times), self.paint[rows.flatten().tolist()])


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
    parts: tuple[Parts, ...] = ()
    """Those of each style in a mix. They are averaged under `metric` only once they are matched to a content."""
    metric: str = "bures"
    marks: tuple[Marks, ...] = ()
    """Those of each picture in a mix or a batch."""

    def __len__(self) -> int:
        return max(len(gaussian) for gaussian in self.gaussians.values())

    def __getitem__(self, items: slice | list[int]) -> "Style":
        if len(self) == 1:
            return self
        gaussians, *scales = ({k: x[items] for k, x in levels.items()} for levels in (self.gaussians, *self.scales))
        pictures = self.pictures
        if pictures and len(pictures) > 1:
            pictures = pictures[items] if isinstance(items, slice) else tuple(pictures[item] for item in items)
        parts = tuple(member for x in self.parts if (member := x[items]).weight.any())
        colors = pick_optional(self.colors, items)
        marks = tuple(x._replace(weight=weight) for x in self.marks if (weight := pick(x.weight, items)).any())
        return Style(self.codec, gaussians, tuple(scales), colors, pictures, parts, self.metric, marks)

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
    if len(styles) == 1:
        return styles[0]
    colors = torch.cat(shapes) if (shapes := _shapes(styles)) else None
    pictures = tuple(item for x in styles for item in x.pictures or ((),) * len(x))
    return Style(
        styles[0].codec,
        *_combined(styles, list(styles[0].gaussians), concatenate),
        colors,
        pictures if any(pictures) else None,
        _batched_parts(styles),
        styles[0].metric,
        _batched_marks(styles),
    )


def _batched_marks(styles: Sequence[Style]) -> tuple[Marks, ...]:
    """A picture's marks have no weight in the items of the other styles."""
    count, found = sum(map(len, styles)), list[Marks]()
    for start, style in zip(accumulate(map(len, styles), initial=0), styles, strict=False):
        around = (start, count - start - len(style))
        found += [x._replace(weight=F.pad(x.weight.expand(len(style)), around)) for x in style.marks]
    return tuple(found)


def _members(styles: Sequence[Style]) -> list[tuple[Parts, ...]]:
    """The parts of each, if any has them."""
    return [x.parts or (Parts.whole(x),) for x in styles] if any(x.parts for x in styles) else []


def _batched_parts(styles: Sequence[Style]) -> tuple[Parts, ...]:
    members, found = _members(styles), []
    for index in range(max(map(len, members), default=0)):
        each = [x[index] if index < len(x) else replace(x[0], weight=0 * x[0].weight) for x in members]
        count = max(x.outline.masses.shape[1] for x in each)
        each = [x.expanded(len(style), count) for x, style in zip(each, styles, strict=True)]
        outline = Outline(*map(torch.cat, zip(*(x.outline for x in each), strict=True)))
        found.append(Parts(torch.cat([x.weight for x in each]), outline, batched([x.paint for x in each])))
    return tuple(found)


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
    weighted = zip(_members(styles), table.T, strict=False)
    parts = tuple(replace(x, weight=x.weight * weight) for members, weight in weighted for x in members)
    colors, pictures = _mixed_colors(styles, table), _mixed_pictures(styles, table)
    marks = tuple(
        x._replace(weight=x.weight * w) for style, w in zip(styles, table.T, strict=True) for x in style.marks
    )
    metric = metric if len(styles) > 1 else styles[0].metric
    return Style(codec, gaussians, scales, colors, pictures, parts, metric, marks)


def _mixed_colors(styles: Sequence[Style], table: Tensor) -> Tensor | None:
    """Averaging quantiles gives the Wasserstein mean along each direction."""
    parts = [shape * weight.view(-1, 1, 1, 1) for shape, weight in zip(_shapes(styles), table.T, strict=False)]
    return sum(parts[1:], parts[0]) if parts else None


def _mixed_pictures(styles: Sequence[Style], table: Tensor) -> tuple[tuple[StylePicture, ...], ...] | None:
    """A saved style has none, and leaves its share empty."""
    batches = [style.pictures or ((),) for style in styles]

    def item(index: int) -> tuple[StylePicture, ...]:
        weighted = zip(batches, table[index % len(table)].tolist(), strict=True)
        return tuple(replace(x, share=x.share * w) for batch, w in weighted if w for x in batch[index % len(batch)])

    items = tuple(map(item, range(max(len(table), *map(len, batches)))))
    return items if any(items) else None


def distance(a: Style, b: Style) -> dict[int, Tensor]:
    """The W2 distance at each level that both styles have: a tensor (B,), with a value for each item of their batch."""
    check_same_codec(a.codec, b.codec, "the other style")
    batch_size({"the first style": a, "the second style": b})
    return {level: w2_squared(a.at(level), b.at(level)).sqrt() for level in sorted({*a.gaussians} & {*b.gaussians})}


def total_distance(by_level: Mapping[int, Tensor]) -> Tensor:
    """The distances (B,) that `distance` gives for each level, as one (B,) over all levels."""
    return torch.linalg.vector_norm(torch.stack(list(by_level.values())), dim=0)
