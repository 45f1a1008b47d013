"""Holds a painting's broad light and dark near the content's, which also takes away halos."""

from dataclasses import dataclass
from typing import override

import torch
from torch import Tensor

from ..media import Wrap, box_mean, expanded, luma, per_item, pooled, resized_bilinear, size_of
from .features import Features, gaussians_of
from .renderer import Move

# At keep_tones 0.5, broad lightness may stray this far. Glows and blotches show only in styles of high contrast.
LEEWAY = 0.035
LARGEST_SCALE = 1.5


def _broad_lightness(pixels: Tensor, wrap: Wrap) -> Tensor:
    """With a border of one cell."""
    return box_mean(pooled(luma(pixels), wrap)[..., 1:-1, 1:-1], 1, wrap, border=1)


def _spread(lightness: Tensor) -> Tensor:
    return (lightness - lightness.mean((2, 3), keepdim=True)).abs().mean((2, 3), keepdim=True)


def _broad_shares(features: Features) -> Tensor:
    assert features.shares is not None
    height, width = (-(-side // 4) for side in size_of(features.map))
    return box_mean(resized_bilinear(features.shares, (height, width)), 1, features.canvas.wrap, border=1)


@dataclass(frozen=True)
class ToneMove(Move):
    """Lightness is brought to within `leeway` of `gain` times the content's, plus `offset`."""

    gain: Tensor
    offset: Tensor
    leeway: float
    by_parts: Tensor | None = None
    """(B, K): how much lighter than that each part's own paint is, as far as that is let through."""
    spread: Tensor | None = None
    """That of the content's lightness. The parts of a frame that fades lose their differences with it."""

    @override
    def apply(self, features: Features) -> Features:
        x, wrap = features.map, features.canvas.wrap
        gain, offset = per_item(self.gain, x), per_item(self.offset, x)
        found, content = _broad_lightness(x, wrap), _broad_lightness(features.originals[0], wrap)
        wanted = content * gain + offset
        if self.by_parts is not None and self.spread is not None:
            fading = ((_spread(content) + 1e-4) / (self.spread + 1e-4)).clamp_max(1)
            own = (_broad_shares(features) * per_item(self.by_parts, x)).sum(1, keepdim=True) * fading
            wanted = wanted + own
        held = found.clamp(wanted - self.leeway, wanted + self.leeway)
        # Scaling keeps a colour's hue. Only near black, where there is none to scale, is grey added.
        scale = (1 + (held - found) / found.clamp_min(0.05)).clamp(0, LARGEST_SCALE)
        lift, scale = (
            expanded(part, size_of(x)) for part in ((held - found * scale).minimum(held - found).clamp_min(0), scale)
        )
        return features.changed_to(torch.addcmul(lift, x, scale).contiguous(memory_format=torch.channels_last))


def fit_tones(features: Features, keep_tones: float) -> ToneMove:
    """The content's lightness is taken to the painting's own mean and deviation."""
    both = [_broad_lightness(x, features.canvas.wrap)[..., 1:-1, 1:-1] for x in (features.map, features.originals[0])]
    # The tones of a small part say nothing of the rest, so fit_mask does not count.
    painting, content = gaussians_of(both, features.content.shown_weights, features.content.groups)
    gain = ((painting.cov + 1e-6) / (content.cov + 1e-6)).sqrt().flatten()
    offset, leeway = painting.mean.flatten() - gain * content.mean.flatten(), LEEWAY * (1 - keep_tones) / keep_tones
    if not features.match:
        return ToneMove(gain, offset, leeway)
    # A dark ground may be matched to white paper. That is no glow, so it gives way only as keep_tones nears 1.
    means = features.measure_parts(torch.cat(torch.broadcast_tensors(*both), 1)).mean.view(len(gain), -1, 2)
    by_parts = means[..., 0] - gain[:, None] * means[..., 1] - offset[:, None]
    # Only fills count, or a glow along an edge would pass for a part of its own.
    halves = features.match.masses.unflatten(1, (-1, 2))
    by_parts = (by_parts[:, ::2] * (halves[..., 0] / halves.sum(2)) ** 2).repeat_interleave(2, 1)
    spread = _spread(_broad_lightness(features.originals[0], features.canvas.wrap)).amin()
    return ToneMove(gain, offset, leeway, by_parts * features.match.amount[:, None] * (1 - keep_tones**2), spread)
