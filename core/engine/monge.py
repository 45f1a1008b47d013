"""The step that moves one level's features to a style's Gaussian (Mroueh, Wasserstein Style Transfer, 2020)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import override

import torch
from torch import Tensor

from ..media import cells_of, map_of
from ..transport import AffineMap, Gaussian, Transport, bounded, fit_map, trace
from .features import Aim, Features, gaussian_of
from .renderer import Move

# Distances moved, relative to the clouds' own spread. Up to the first is rounding; at the second the look is new.
STILL, FAR = 0.02, 0.25
FULL_STRENGTH = torch.ones(1, dtype=torch.float64)


@dataclass(frozen=True)
class CellMove(Move):
    """Moves every cell by a transport."""

    transport: Transport
    aim: Aim = Aim(keep=0 * FULL_STRENGTH)  # noqa: RUF009

    def moved(self, x: Tensor) -> Tensor:
        groups = len(self.aim.keep)
        return map_of(self.transport.apply(cells_of(x, 1 if len(x) % groups else groups)), x)

    @override
    def apply(self, features: Features) -> Features:
        return replace(features.changed_to(self.moved(features.map)), aims=(*features.aims, self.aim))


def novelty(cost: Tensor, a: Gaussian, b: Gaussian) -> Tensor:
    """0 for a squared distance that leaves the picture as it was, and 1 for one that replaces its look."""
    relative = (cost.clamp_min(0) / (trace(a.cov) + trace(b.cov) + 1e-6)).sqrt()
    return ((relative - STILL) / (FAR - STILL)).clamp(0, 1)


def contrast_for(variance: Tensor, flat: Tensor | float) -> Tensor:
    """The share of a style's variance that a picture may take. A nearly flat one has only its noise to amplify."""
    # The margin lets a flat picture be its own style.
    return ((variance + 1e-9) / (flat + 1e-9)).clamp(0, 1) ** 3


def _bounded(affine: AffineMap, features: Features, target: Gaussian) -> AffineMap:
    content = features.content
    if content.fit_mask is None:
        return affine
    return bounded(affine, gaussian_of(features.map, content.shown_weights, content.groups), target)


def fit_monge(
    features: Features,
    style: Gaussian,
    strength: Tensor = FULL_STRENGTH,
    method: str = "monge",
    origin: Gaussian | None = None,
    kept: Tensor | None = None,
) -> CellMove:
    """Aim at the point `strength` of the way from `origin`, by default the content's own Gaussian, to the style's.

    Going that share of the way from where the levels above have left the features would compound: a half at each of
    four levels is 94%. `method` and `kept` are those of `fit_map`.
    """
    codec, level, source = features.canvas.codec, features.level, features.measure(features.map)
    between = partial(fit_map, method=method, ridge=codec.ridge(level), kept=kept)
    contrast = features.aim.contrast
    if contrast is None:
        contrast = contrast_for(trace(source.cov), codec.flat_variance(level, trace(style.cov)))
    cov = style.cov * contrast[:, None, None]
    target = Gaussian(style.mean.expand(len(cov), -1), cov)
    if (strength == 1).all():
        affine = between(source, target)
    else:
        if origin is None:
            origin = features.measure(features.originals[-1]) if features.is_moved else source
        affine = between(origin, target).partway(strength)
        partway = affine.push(origin)
        # The ridge keeps a map a little short of its target, which a frame at full strength must not inherit.
        target = Gaussian(partway.mean, target.cov.where(strength[:, None, None] == 1, partway.cov))
        if origin is not source:
            affine = between(source, target)
    affine = _bounded(affine, features, target)
    keep = features.aim.keep.minimum(1 - strength.minimum(novelty(affine.cost(source), source, target)))
    return CellMove(affine, Aim(keep, contrast, target, level))


def fit_restoring(features: Features, kept: Tensor | None = None) -> CellMove:
    """Back to the Gaussian that the last map aimed at."""
    target, ridge = features.aim.target, features.canvas.codec.ridge(features.level)
    assert target
    affine = fit_map(features.measure(features.map), target, ridge=ridge, kept=kept)
    return CellMove(_bounded(affine, features, target), features.aim)
