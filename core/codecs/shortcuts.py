"""Layers that give the same result with less arithmetic, for CPUs that compute in float32."""

from typing import Any, override

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .network import FromPixels, ToPixels, interior
from .winograd import Winograd

# Once glibc has freed a block of up to 32 MiB, it keeps twice that much free memory at hand.
KEPT_BYTES = 31 * 2**20


class FirstBlock(nn.Module):
    """The encoder's first two convolutions have nothing between them, and as one they read only three channels."""

    def __init__(self, first: Any, block: Any) -> None:
        """`first` halves the picture, and `block` is a `Residual`."""
        super().__init__()
        self.first, self.gather, spread = first, block.gather, block.spread
        kernel = F.conv_transpose2d(spread.weight, first.weight, stride=2)
        self.kernel = kernel.contiguous(memory_format=torch.channels_last)
        self.bias = spread.bias + spread.weight.sum((2, 3)) @ first.bias

    @override
    def forward(self, x: Tensor) -> Tensor:
        hidden = F.conv2d(x, self.kernel, self.bias, stride=2).relu_()
        return self.gather(hidden).add_(interior(self.first(x)))


class LastDouble(nn.Module):
    """Three colours leave a processor's vectors mostly idle, so each cell's four pixels are made as twelve channels."""

    def __init__(self, double: Any) -> None:
        super().__init__()
        taps = double.taps()
        corners = [taps[..., row::2, column::2] for row in (1, 0) for column in (1, 0)]
        self.kernel = torch.cat(corners).contiguous(memory_format=torch.channels_last)
        self.bias = double.bias.repeat(4)

    @override
    def forward(self, x: Tensor) -> Tensor:
        blocks = F.conv2d(x, self.kernel, self.bias).permute(0, 2, 3, 1)
        pixels = blocks.unflatten(3, (2, -1)).transpose(2, 3).reshape(len(x), 2 * blocks.shape[1], -1, 3)
        return interior(pixels.permute(0, 3, 1, 2))


def take_shortcuts(network: nn.Module) -> None:
    """Replaces layers in place. Their weights must not change afterwards."""
    # Otherwise Winograd's temporaries would get new pages from the system each time, and lose most of their gain.
    torch.empty(KEPT_BYTES, dtype=torch.uint8)
    for parent in list(network.modules()):
        if isinstance(parent, FromPixels):
            parent[0], parent[1] = FirstBlock(*parent), nn.Identity()
        if isinstance(parent, ToPixels):
            parent[-1] = LastDouble(parent[-1])
        for name, layer in parent.named_children():
            if Winograd.suits(layer):
                parent.add_module(name, Winograd(layer))
