"""The networks that paint. They read the frozen encoder's features, and need not rebuild a picture from them."""

from typing import Any, override

import torch
from torch import Tensor, nn

from ..media import map_of
from .network import Double, Pyramid, Residual, ToPixels, interior, residuals
from .stage import Stage

# The levels where the base size lays its strokes, and where each larger scale adds its paint.
STROKE_LEVEL, DETAIL_LEVEL = 4, 2
STYLE_CODE = 64


class Detour(nn.Sequential):
    """Residual blocks at half the resolution, where they see twice as far for a quarter of the work."""

    def __init__(self, count: int, back: nn.Conv2d) -> None:
        wide = back.in_channels
        super().__init__(nn.Conv2d(back.out_channels, wide, 2, 2), *residuals(count, wide, wide), back)
        self.margin = 2 * count + 1

    @override
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).add_(interior(x, self.margin))


class Shaper(nn.Module):
    """What to add to moved features to make strokes of them, given the content's features and the style's moments."""

    def __init__(self, channels: int = 160, wide: int = 192) -> None:
        super().__init__()
        self.describe = nn.Sequential(nn.Linear(2 * channels, 256), nn.SiLU(), nn.Linear(256, STYLE_CODE))
        self.shape = Stage(
            nn.Conv2d(2 * channels + STYLE_CODE, wide, 1),
            Residual(wide, 128),
            Detour(3, Double(wide, wide)),
            *residuals(2, wide, 128),
            nn.Conv2d(wide, channels, 1),
            margin=10,
            scale=1,
            multiple=2,
        )

    def inputs(self, moved: Tensor, content: Tensor, moments: Tensor, shares: Tensor) -> Tensor:
        """Each of K parts has a mean and a deviation as `moments` (B, K, 2 C), and `shares` (B, h * w, K) of cells."""
        code = map_of(shares.to(moved) @ self.describe(moments.to(next(self.parameters()))).to(moved), moved)
        maps = (x.expand(len(moved), -1, -1, -1).permute(0, 2, 3, 1) for x in (moved, content, code))
        return torch.cat(list(maps), 3).permute(0, 3, 1, 2)


class Brushes(nn.Module):
    """`decoder` is like the pyramid's, for the base size. `detail` decodes level 2 of the larger scales.

    `tones` holds, for each level from 2 up, the linear reading of its features that best gives their lightness.
    """

    decoder: Any

    def __init__(self) -> None:
        super().__init__()
        self.shaper = Shaper()
        self.decoder = Pyramid().decoder[: STROKE_LEVEL - 1]
        self.detail = ToPixels(
            Detour(2, Double(48, 32)), Residual(32, 48), Double(32, 3, trim=1), margin=7, scale=2, multiple=2
        )
        self.tones = nn.ParameterList(nn.Parameter(torch.zeros(width), False) for width in (32, 96, 160, 160))
