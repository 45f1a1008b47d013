"""The step that moves one level's features to a style's Gaussian (Mroueh, Wasserstein Style Transfer, 2020)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import override

import torch
from torch import Tensor

from ..media import cells_of, map_of, resized_bilinear, size_of
from ..transport import AffineMap, Gaussian, Transport, bounded, fit_map, trace
from .borders import has_false_border, with_mirrored_border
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
    is_by_parts: bool = False
    """Whether the transport is an affine map for each part."""
    mirrors_border: bool = False

    def moved(self, x: Tensor) -> Tensor:
        groups = len(self.aim.keep)
        return map_of(self.transport.apply(cells_of(x, 1 if len(x) % groups else groups)), x)

    def _moved_by_parts(self, x: Tensor, shares: Tensor | None) -> Tensor:
        assert isinstance(self.transport, AffineMap) and shares is not None
        groups, shares = len(self.aim.keep), resized_bilinear(shares, size_of(x)).to(x.device)
        return map_of(self.transport.blended(*(cells_of(y, 1 if len(y) % groups else groups) for y in (x, shares))), x)

    @override
    def apply(self, features: Features) -> Features:
        features = with_mirrored_border(features) if self.mirrors_border else features
        x, shares = features.map, features.shares
        moved = self._moved_by_parts(x, shares) if self.is_by_parts else self.moved(x)
        return replace(features.changed_to(moved), aims=(*features.aims, self.aim))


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


def _sources(features: Features, x: Tensor) -> Gaussian:
    """What the maps start from: the Gaussian of each part of `x`, or without a match that of the whole."""
    return features.match.sources(features.measure_parts(x)) if features.match else features.measure(x)


def _targets(features: Features, style: Gaussian, contrast: Tensor) -> Gaussian:
    """With only that share of their variance: within each part, and between them."""
    if match := features.match:
        parts, centre = match.targets(features.level, style), match.for_each_part(style.mean)
        contrast = match.for_each_part(contrast)
        style = Gaussian(torch.lerp(centre, parts.mean, contrast.sqrt()[:, None]), parts.cov)
    cov = style.cov * contrast[:, None, None]
    return Gaussian(style.mean.expand(len(cov), -1), cov)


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
    four levels is 94%. `method` and `kept` are those of `fit_map`. Under a match, each part has a map of its own,
    and its own target in place of `style`.
    """
    codec, level, match = features.canvas.codec, features.level, features.match
    between = partial(fit_map, method=method, ridge=codec.ridge(level), kept=kept)
    source, contrast = _sources(features, features.map), features.aim.contrast
    whole_source = match.whole(source) if match else source
    if contrast is None:
        contrast = contrast_for(trace(whole_source.cov), codec.flat_variance(level, trace(style.cov)))
    target, share = _targets(features, style, contrast), match.for_each_part(strength) if match else strength
    if (strength == 1).all():
        affine = between(source, target)
    else:
        if origin is None:
            origin = _sources(features, features.originals[-1]) if features.is_moved else source
        affine = between(origin, target).partway(share)
        partway = affine.push(origin)
        # The ridge keeps a map a little short of its target, which a frame at full strength must not inherit.
        target = Gaussian(partway.mean, target.cov.where(share[:, None, None] == 1, partway.cov))
        if origin is not source:
            affine = between(source, target)
    affine = _bounded(affine, features, target)
    cost, whole, parts = affine.cost(source), target, None
    if match:
        cost, whole, parts = (cost.view_as(match.masses) * match.masses).sum(1), match.whole(target), target
    keep = features.aim.keep.minimum(1 - strength.minimum(novelty(cost, whole_source, whole)))
    mirrors_border = has_false_border(features) and bool((keep < 1).any())
    return CellMove(affine, Aim(keep, contrast, whole, level, parts), match is not None, mirrors_border)


def fit_restoring(features: Features, kept: Tensor | None = None) -> CellMove:
    """Back to the Gaussian that the last map aimed at, with one map for the whole picture."""
    target, ridge = features.aim.target, features.canvas.codec.ridge(features.level)
    assert target
    affine = fit_map(features.measure(features.map), target, ridge=ridge, kept=kept)
    return CellMove(_bounded(affine, features, target), features.aim)
