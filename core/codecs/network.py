"""The bundled network: a pyramid whose level 1 is the pixels and whose level k has stride 2^(k-1).

No layer pads. Each stage is given a margin around its input instead, so borders, wrapping and tiles
are all one matter of where that margin comes from.
"""

from typing import Any, override

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .stage import Stage


def interior(x: Tensor, margin: int = 1) -> Tensor:
    """Without the outer rings of cells. Sliced as BHWC, because then its gradient stays channels-last."""
    return x.permute(0, 2, 3, 1)[:, margin:-margin, margin:-margin].permute(0, 3, 1, 2)


class Residual(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.spread = nn.Conv2d(channels, hidden, 3)
        self.gather = nn.Conv2d(hidden, channels, 1)

    @override
    def forward(self, x: Tensor) -> Tensor:
        return self.gather(self.spread(x).relu_()).add_(interior(x))


def residuals(count: int, channels: int, hidden: int) -> list[Residual]:
    return [Residual(channels, hidden) for _ in range(count)]


class Double(nn.Conv2d):
    """Nearest upsampling and a 3 x 3 convolution, computed at the low resolution for 4/9 of the work.

    Unlike a free transposed convolution it turns flat input into flat output, so it cannot draw a grid.
    """

    def __init__(self, channels: int, out: int, trim: int = 0) -> None:
        super().__init__(channels, out, 3)
        self.trim = trim

    def taps(self) -> Tensor:
        """(O, C, 4, 4): each pixel reads two of the rows and two of the columns."""
        taps = F.pad(self.weight.float(), (1, 1, 1, 1))
        taps = taps[..., 1:, :] + taps[..., :-1, :]
        return (taps[..., 1:] + taps[..., :-1]).to(self.weight)

    def round_for(self, dtype: torch.dtype) -> None:
        """To weights whose sums are exact in that precision. Taps that were rounded apart would draw a faint grid."""
        info, taps = torch.finfo(dtype), torch.cat([self.weight.flatten(2), self.taps().flatten(2)], 2)
        # Rounding can add a little to the largest.
        largest = (1.05 * taps.abs().amax(2)).clamp_min(2 * info.tiny)[..., None, None]
        step = largest.log2().ceil().exp2() * info.eps / 2
        self.weight.div_(step).round_().mul_(step)

    @override
    def forward(self, x: Tensor) -> Tensor:
        kernel = self.taps().flip(2, 3).transpose(0, 1)
        return F.conv_transpose2d(x, kernel, self.bias, stride=2, padding=2 + self.trim)


class FromPixels(Stage):
    @override
    def prepared(self, x: Tensor) -> Tensor:
        # Centred before it is rounded to half precision, which doubles the shades left for bright skies.
        return super().prepared((x * 2).sub_(1))


class ToPixels(Stage):
    @override
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x).float().mul(0.5).add_(0.5)


class Pyramid(nn.Module):
    """`encoder[k]` turns level k + 1 into level k + 2, and `decoder[k]` turns it back."""

    encoder: Any
    decoder: Any

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            [
                FromPixels(nn.Conv2d(3, 32, 4, 2), *residuals(1, 32, 64), margin=3, scale=0.5),
                Stage(nn.Conv2d(32, 96, 2, 2), *residuals(2, 96, 64), margin=4, scale=0.5),
                Stage(nn.Conv2d(96, 160, 2, 2), *residuals(3, 160, 128), margin=6, scale=0.5),
                Stage(nn.Conv2d(160, 160, 2, 2), *residuals(2, 160, 192), margin=4, scale=0.5),
            ]
        )
        self.decoder = nn.ModuleList(
            [
                ToPixels(*residuals(1, 32, 48), Double(32, 3, trim=1), margin=2, scale=2),
                Stage(*residuals(2, 96, 64), Double(96, 32), Residual(32, 32), margin=3, scale=2),
                Stage(*residuals(4, 160, 160), Double(160, 96), Residual(96, 64), margin=5, scale=2),
                Stage(*residuals(2, 160, 192), Double(160, 160), Residual(160, 128), margin=3, scale=2),
            ]
        )
