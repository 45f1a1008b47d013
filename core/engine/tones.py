"""Holds a painting's broad light and dark near the content's, which also takes away halos."""

from dataclasses import dataclass
from typing import override

import torch
from torch import Tensor
from torch.nn import functional as F

from ..media import Wrap, bordered, expanded, luma, per_item, pooled, size_of
from .features import Features, gaussians_of
from .renderer import Move

# At keep_tones 0.5, broad lightness may stray this far. Glows and blotches show only in styles of high contrast.
LEEWAY = 0.035
LARGEST_SCALE = 1.5


def _broad_lightness(pixels: Tensor, wrap: Wrap) -> Tensor:
    """With a border of one cell."""
    return F.avg_pool2d(bordered(pooled(luma(pixels), wrap)[..., 1:-1, 1:-1], 2, wrap), 3, 1)


@dataclass(frozen=True)
class ToneMove(Move):
    """Lightness is brought to within `leeway` of `gain` times the content's, plus `offset`."""

    gain: Tensor
    offset: Tensor
    leeway: float

    @override
    def apply(self, features: Features) -> Features:
        x, wrap = features.map, features.canvas.wrap
        gain, offset = per_item(self.gain, x), per_item(self.offset, x)
        found, wanted = _broad_lightness(x, wrap), _broad_lightness(features.originals[0], wrap) * gain + offset
        held = found.clamp(wanted - self.leeway, wanted + self.leeway)
        # Scaling keeps a colour's hue. Only near black, where there is none to scale, is grey added.
        scale = (1 + (held - found) / found.clamp_min(0.05)).clamp(0, LARGEST_SCALE)
        lift, scale = (
            expanded(part, size_of(x)) for part in ((held - found * scale).minimum(held - found).clamp_min(0), scale)
        )
        return features.changed_to(torch.addcmul(lift, x, scale).contiguous(memory_format=torch.channels_last))


def fit_tones(features: Features, keep_tones: float) -> ToneMove:
    """The content's lightness is taken to the painting's own mean and deviation."""
    both = (_broad_lightness(x, features.canvas.wrap)[..., 1:-1, 1:-1] for x in (features.map, features.originals[0]))
    # The tones of a small part say nothing of the rest, so fit_mask does not count.
    painting, content = gaussians_of(both, features.content.shown_weights, features.content.groups)
    gain = ((painting.cov + 1e-6) / (content.cov + 1e-6)).sqrt().flatten()
    offset = painting.mean.flatten() - gain * content.mean.flatten()
    return ToneMove(gain, offset, LEEWAY * (1 - keep_tones) / keep_tones)
