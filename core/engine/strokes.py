"""The step between a level's Monge map and the brushes' decoder."""

from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor

from ..codecs import STROKE_LEVEL, BrushCodec
from ..media import cells_of, per_item, resized_bilinear, size_of
from ..transport import diagonal
from .features import Features
from .renderer import Move

# The brushes' decoder answers a slight move strongly, so without this a strength of 0.02 would show strokes.
EASING = 0.1


@dataclass(frozen=True)
class Strokes(Move):
    codec: BrushCodec
    amount: Tensor
    moments: Tensor | None
    """Each part's mean and deviation (B, K, 2 C), at the one level where a network joins the cells into strokes."""
    eased: Tensor | None
    """How much of a slight move is let through."""

    @override
    def apply(self, features: Features) -> Features:
        x, original = features.map, features.originals[-1]
        if self.moments is not None:
            is_whole = self.moments.shape[1] == 1
            shares = torch.ones_like(x[:1, :1]) if is_whole or features.shares is None else features.shares
            shares = cells_of(resized_bilinear(shares, size_of(x)))
            strokes = self.codec.strokes(x, original, self.moments, shares, features.canvas.wrap)
            x = torch.addcmul(x, strokes, per_item(self.amount, x))
        if self.eased is not None:
            x = torch.lerp(original.to(x), x, per_item(self.eased, x))
        return replace(features, map=x)


def fit_strokes(features: Features, codec: BrushCodec) -> Strokes:
    keep, target, moments = features.aim.keep, features.aim.parts or features.aim.target, None
    if target and features.level == STROKE_LEVEL:
        moments = torch.cat([target.mean, diagonal(target.cov).clamp_min(0).sqrt()], 1)
        moments = moments.unflatten(0, (len(keep), -1)) if features.aim.parts else moments[:, None]
    return Strokes(codec, 1 - keep, moments, (1 - keep) / (1 - keep + EASING * keep) if keep.any() else None)
