"""Seeded noise. A smooth area is one point in feature space, and no map can spread a point into strokes."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import override

import torch
from torch import Tensor

from .. import runtime
from ..media import Size, Wrap, per_item, size_of
from ..transport import Gaussian, trace, w2_squared
from .features import Features
from .monge import novelty
from .renderer import Move
from .style import Style

# The deviation of the noise at a variation of 1, as a share of the content's.
FULL_VARIATION = 0.25
# In cycles a pixel. Each octave between the two has about the same power.
STROKE_BAND, GRAIN_BAND = (1 / 90, 0.3), (0.2, 0.5)
SHEET = 512
# Every frame of a clip takes the same sheets: one for its strokes, and one for each larger scale.
KEPT_SHEETS = 6
# The level that tells whether a style of the picture's own colours is new to it.
NOVELTY_LEVEL = 2


@lru_cache(KEPT_SHEETS)
def noise(channels: int, size: Size, band: tuple[float, float], seed: int, device: torch.device) -> Tensor:
    """(1, channels, H, W) of unit deviation, which wraps around. It is made on the CPU, so all devices get the same."""
    squared = torch.fft.fftfreq(size[0])[:, None] ** 2 + torch.fft.rfftfreq(size[1]) ** 2
    amplitude = (squared + band[0] ** 2).rsqrt() * torch.exp(-squared / band[1] ** 2)
    amplitude[0, 0] = 0
    white = torch.randn(1, channels, *size, generator=torch.Generator().manual_seed(seed))
    made = torch.fft.irfft2(torch.fft.rfft2(white) * amplitude, size)
    return (made / made.square().mean().sqrt().clamp_min(1e-12)).to(device, memory_format=torch.channels_last)


runtime.on_unload(noise.cache_clear)


def stroke_noise(size: Size, wrap: Wrap, seed: int, device: torch.device) -> Tensor:
    """Cut from a larger sheet, so that a canvas of one more row gets the same strokes."""
    height, width = (side if wraps else -(-side // SHEET) * SHEET for side, wraps in zip(size, wrap, strict=True))
    return noise(3, (height, width), STROKE_BAND, seed, device)[..., : size[0], : size[1]]


def grain(size: Size, seed: int, device: torch.device) -> Tensor:
    """Noise of single pixels. It is too fine for its repeats or their seams to show."""
    sheet = noise(1, (SHEET // 2, SHEET // 2), GRAIN_BAND, seed, device)
    return sheet.repeat(1, 1, *(-(-side // (SHEET // 2)) for side in size))[..., : size[0], : size[1]]


def deviation(colors: Gaussian) -> Tensor:
    return (trace(colors.cov).clamp_min(0) / 3).sqrt()


@dataclass(frozen=True)
class AddNoise(Move):
    deviation: Tensor | None
    """One for each group of frames, or one for all."""
    seed: int

    @override
    def apply(self, features: Features) -> Features:
        if self.deviation is None:
            return features
        pixels = features.map
        sheet = stroke_noise(size_of(pixels), features.canvas.wrap, self.seed, pixels.device)
        noisy = torch.addcmul(pixels, sheet, per_item(self.deviation, pixels))
        return replace(features, map=noisy.contiguous(memory_format=torch.channels_last))


def _novelty(own: Gaussian, style: Gaussian) -> Tensor:
    return novelty(w2_squared(own, style), own, style)


def fit_noise(features: Features, style: Style, variation: Tensor, seed: int) -> AddNoise:
    """A picture that already has its style gets no noise, and so stays exact."""
    colors = features.measure(features.map)
    # Most styles differ from the content in colour, which saves encoding it. But the level 1 of a style with no
    # `colors` may be that of a color_style, which says nothing of its strokes.
    is_new = _novelty(colors, style.at(1)) if style.colors is not None else torch.zeros(1)
    if (is_new < 1).any():
        own = features.measure(features.canvas.maps(features.map, NOVELTY_LEVEL)[-1])
        is_new = _novelty(own, style.at(NOVELTY_LEVEL)).maximum(is_new)
    amount = FULL_VARIATION * variation * deviation(colors) * is_new
    is_shared = len(features.map) == 1 and not amount.diff().any()
    return AddNoise(amount[: 1 if is_shared else None] if amount.any() else None, seed)
