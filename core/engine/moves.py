"""How the features of one level move. Fitting is apart from applying, so that one fit can serve many frames."""

from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from ..media import Subject, cells_of, map_of, resize_mask, size_of
from ..transport import Gaussian, Transport, fit_map, trace
from .features import Features, gaussian_of

# Distances moved, relative to the clouds' own spread. Up to the first is rounding; at the second the look is new.
STILL, FAR = 0.02, 0.25
# Features move fully wherever the mask is at least this strong; its softness is applied once, to the pixels.
FULL_MASK = 0.05


@dataclass(frozen=True)
class Move:
    transport: Transport
    keep: Tensor = field(default_factory=lambda: torch.zeros(1, dtype=torch.float64))
    """For each group of frames, how much of the picture's own detail still suits the moved features."""
    target: Gaussian | None = None
    contrast: Tensor | None = None


def novelty(cost: Tensor, a: Gaussian, b: Gaussian) -> Tensor:
    """0 for a squared distance that leaves the picture as it was, and 1 for one that replaces its look."""
    relative = (cost.clamp_min(0) / (trace(a.cov) + trace(b.cov) + 1e-6)).sqrt()
    return ((relative - STILL) / (FAR - STILL)).clamp(0, 1)


def contrast_for(variance: Tensor, flat: Tensor | float) -> Tensor:
    """The share of a style's variance that a picture may take: all of it, unless the picture is nearly flat."""
    # The margin lets a flat picture be its own style.
    return ((variance + 1e-9) / (flat + 1e-9)).clamp(0, 1) ** 3


def fit_move(
    features: Features, subject: Subject, style: Gaussian, strength: Tensor, method: str, origin: Gaussian | None = None
) -> Move:
    """Aim at the point `strength` of the way from the picture's original Gaussian to the style's.

    Going that share of the way from where the levels above have left the features would compound:
    a half at each of four levels is 94%.
    """
    weights, groups = subject.weights, subject.groups
    ridge, source = features.codec.ridge(features.level), gaussian_of(features.map, weights, groups)
    contrast = features.contrast
    if contrast is None:
        contrast = contrast_for(trace(source.cov), features.codec.flat_variance(features.level, trace(style.cov)))
    target = Gaussian(style.mean, style.cov * contrast[:, None, None])
    if (strength == 1).all():
        affine = fit_map(source, target, method, ridge)
    else:
        if origin is None:
            origin = gaussian_of(features.originals[-1], weights, groups) if features.is_moved else source
        affine = fit_map(origin, target, method, ridge).partway(strength)
        partway = affine.push(origin)
        # The ridge keeps a map a little short of its target, which a frame at full strength must not inherit.
        target = Gaussian(partway.mean, target.cov.where(strength[:, None, None] == 1, partway.cov))
        if origin is not source:
            affine = fit_map(source, target, method, ridge)
    return Move(affine, 1 - strength.minimum(novelty(affine.cost(source), source, target)), target, contrast)


def apply_move(features: Features, move: Move, mask: Tensor | None = None) -> Features:
    x = features.map
    groups = len(move.keep) if len(x) % len(move.keep) == 0 else 1
    moved = map_of(move.transport.apply(cells_of(x, groups)), x)
    if mask is not None:
        moved = torch.lerp(x, moved, (resize_mask(mask, size_of(x)) / FULL_MASK).clamp_max(1).to(x))
    return replace(features, map=moved, keep=features.keep.minimum(move.keep), contrast=move.contrast)
