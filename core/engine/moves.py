"""How the features of one level move. Fitting is apart from applying, so that one fit can serve many frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import override

import torch
from torch import Tensor

from ..codecs import BrushCodec
from ..media import Subject, cells_of, map_of, resize_mask, size_of
from ..transport import AffineMap, Gaussian, Transport, bounded, fit_map, trace
from .features import Features, gaussian_of

# Distances moved, relative to the clouds' own spread. Up to the first is rounding; at the second the look is new.
STILL, FAR = 0.02, 0.25
# Features move fully wherever the mask is at least this strong; its softness is applied once, to the pixels.
FULL_MASK = 0.05
# With keep_tones at 1, lightness weighs this many times as much in the cost as all else together.
FULL_TONES = 3.0


class Move(ABC):
    """A fitted change of features, as plain data."""

    @abstractmethod
    def apply(self, features: Features, mask: Tensor | None) -> Features:
        """`mask` (B, 1, H, W) is where the result will show."""


@dataclass(frozen=True)
class CellMove(Move):
    """Moves every cell by a transport."""

    transport: Transport
    keep: Tensor = field(default_factory=lambda: torch.zeros(1, dtype=torch.float64))
    """For each group of frames, how much of the picture's own detail still suits the moved features."""
    target: Gaussian | None = None
    contrast: Tensor | None = None

    def moved(self, x: Tensor) -> Tensor:
        groups = len(self.keep) if len(x) % len(self.keep) == 0 else 1
        return map_of(self.transport.apply(cells_of(x, groups)), x)

    @override
    def apply(self, features: Features, mask: Tensor | None) -> Features:
        x, moved = features.map, self.moved(features.map)
        if mask is not None:
            moved = torch.lerp(x, moved, (resize_mask(mask, size_of(x)) / FULL_MASK).clamp_max(1).to(x))
        keep = features.keep.minimum(self.keep)
        return replace(features, map=moved, keep=keep, target=self.target, contrast=self.contrast)


def novelty(cost: Tensor, a: Gaussian, b: Gaussian) -> Tensor:
    """0 for a squared distance that leaves the picture as it was, and 1 for one that replaces its look."""
    relative = (cost.clamp_min(0) / (trace(a.cov) + trace(b.cov) + 1e-6)).sqrt()
    return ((relative - STILL) / (FAR - STILL)).clamp(0, 1)


def contrast_for(variance: Tensor, flat: Tensor | float) -> Tensor:
    """The share of a style's variance that a picture may take: all of it, unless the picture is nearly flat."""
    # The margin lets a flat picture be its own style.
    return ((variance + 1e-9) / (flat + 1e-9)).clamp(0, 1) ** 3


def _mapper(features: Features, method: str) -> Callable[[Gaussian, Gaussian], AffineMap]:
    """Keeping tones is a matter of the transport's cost, so dark areas get the style's own dark paint, and no halo."""
    codec, brush, kept = features.codec, features.canvas.brush, None
    if brush and isinstance(codec, BrushCodec):
        axis = codec.tone_axis(features.level)
        kept = axis / axis.norm() * (FULL_TONES * brush.keep_tones**3) ** 0.5
    return partial(fit_map, method=method, ridge=codec.ridge(features.level), kept=kept)


def _within_bounds(affine: AffineMap, features: Features, subject: Subject, target: Gaussian) -> AffineMap:
    if subject.fit_mask is None:
        return affine
    return bounded(affine, gaussian_of(features.map, subject.shown_weights, subject.groups), target)


def fit_move(
    features: Features,
    subject: Subject,
    style: Gaussian,
    strength: Tensor,
    method: str = "monge",
    origin: Gaussian | None = None,
) -> CellMove:
    """Aim at the point `strength` of the way from the picture's original Gaussian to the style's.

    Going that share of the way from where the levels above have left the features would compound:
    a half at each of four levels is 94%.
    """
    weights, groups = subject.weights, subject.groups
    source, between = gaussian_of(features.map, weights, groups), _mapper(features, method)
    contrast = features.contrast
    if contrast is None:
        contrast = contrast_for(trace(source.cov), features.codec.flat_variance(features.level, trace(style.cov)))
    cov = style.cov * contrast[:, None, None]
    target = Gaussian(style.mean.expand(len(cov), -1), cov)
    if (strength == 1).all():
        affine = between(source, target)
    else:
        if origin is None:
            origin = gaussian_of(features.originals[-1], weights, groups) if features.is_moved else source
        affine = between(origin, target).partway(strength)
        partway = affine.push(origin)
        # The ridge keeps a map a little short of its target, which a frame at full strength must not inherit.
        target = Gaussian(partway.mean, target.cov.where(strength[:, None, None] == 1, partway.cov))
        if origin is not source:
            affine = between(source, target)
    affine = _within_bounds(affine, features, subject, target)
    return CellMove(affine, 1 - strength.minimum(novelty(affine.cost(source), source, target)), target, contrast)


def fit_restoring(features: Features, subject: Subject) -> CellMove:
    """Back to the Gaussian that the last move aimed at."""
    assert features.target
    affine = _mapper(features, "monge")(gaussian_of(features.map, subject.weights, subject.groups), features.target)
    affine = _within_bounds(affine, features, subject, features.target)
    return CellMove(affine, features.keep, features.target, features.contrast)
