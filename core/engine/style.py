"""A style is a Gaussian for each level of one codec."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..checks import Weights, batch_size, mixing_weights, one_of
from ..transport import METRICS, Gaussian, concatenate, frechet_mean, w2_squared


@dataclass(frozen=True)
class Style:
    """A batch of B styles: for each level of the codec named, a mean (B, C) and a covariance (B, C, C)."""

    codec: str
    gaussians: Mapping[int, Gaussian]

    def __len__(self) -> int:
        return max(len(gaussian) for gaussian in self.gaussians.values())

    def __getitem__(self, items: slice | list[int]) -> "Style":
        return replace(self, gaussians={level: gaussian[items] for level, gaussian in self.gaussians.items()})

    def at(self, level: int) -> Gaussian:
        if level not in self.gaussians:
            raise ValueError(
                f"The style was measured up to level {max(self.gaussians)}, but level {level} is needed. "
                f"Encode the style at level {level}, or start from a lower level."
            )
        return self.gaussians[level]

    def up_to(self, top: int) -> "Style":
        return replace(self, gaussians={level: self.at(level) for level in range(top, 0, -1)})


def batched(styles: Sequence[Style]) -> Style:
    """Styles of one codec as the items of one batch."""
    first = styles[0]
    return Style(first.codec, {level: concatenate([style.at(level) for style in styles]) for level in first.gaussians})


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
    means = runtime.each(lambda i: frechet_mean([style.at(levels[i]) for style in styles], table, metric), len(levels))
    return Style(codec, dict(zip(levels, means, strict=True)))


def distance(a: Style, b: Style) -> dict[int, Tensor]:
    """The W2 distance at each level that both styles have: a tensor (B,), with a value for each item of their batch."""
    check_same_codec(a.codec, b.codec, "the other style")
    batch_size({"the first style": a, "the second style": b})
    return {level: w2_squared(a.at(level), b.at(level)).sqrt() for level in sorted({*a.gaussians} & {*b.gaussians})}


def total_distance(by_level: Mapping[int, Tensor]) -> Tensor:
    """The distances (B,) that `distance` gives for each level, as one (B,) over all levels."""
    return torch.linalg.vector_norm(torch.stack(list(by_level.values())), dim=0)
