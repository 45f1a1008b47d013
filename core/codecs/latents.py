"""Diffusion latents as features. Level k is each k x k neighbourhood of cells.

One cell carries little more than a colour, so texture shows only in how neighbours vary together.
"""

from collections.abc import Callable
from itertools import product
from typing import override

import torch
from torch import Tensor

from ..media import Wrap, window
from .codec import DEEPEST_LEVEL, ChainedCodec, cropped

MOST_FEATURES = 512


def neighbourhoods(x: Tensor, side: int, wrap: Wrap) -> Tensor:
    """Each cell with its side x side neighbourhood along the channels."""
    (height, width), before = x.shape[2:], (side - 1) // 2
    padded = window(x, range(-before, height + side - 1 - before), range(-before, width + side - 1 - before), wrap)
    shifts = [padded[..., dy : dy + height, dx : dx + width] for dy, dx in product(range(side), repeat=2)]
    return torch.cat([shift.permute(0, 2, 3, 1) for shift in shifts], -1).permute(0, 3, 1, 2)


def overlapped(x: Tensor, side: int, wrap: Wrap) -> Tensor:
    """Undo `neighbourhoods`: each cell is the mean of what the neighbourhoods that cover it say."""
    (height, width), before = x.shape[2:], (side - 1) // 2
    total = x.new_zeros(len(x), height, width, x.shape[1] // side**2).permute(0, 3, 1, 2)
    count = x.new_zeros(1, 1, height, width)
    for (dy, dx), part in zip(product(range(-before, side - before), repeat=2), x.chunk(side**2, 1), strict=True):
        inside = [
            slice(None) if wraps else slice(max(shift, 0), max(length + min(shift, 0), 0))
            for shift, length, wraps in zip((dy, dx), (height, width), wrap, strict=True)
        ]
        total[..., inside[0], inside[1]] += part.roll((dy, dx), (2, 3))[..., inside[0], inside[1]]
        count[..., inside[0], inside[1]] += 1
    return total / count


class LatentCodec(ChainedCodec):
    """Latents (B, channels, H, W). A LATENT does not say which VAE made it, so the id is its channel count."""

    reads_latents = True
    exact_levels = DEEPEST_LEVEL

    def __init__(self, channels: int) -> None:
        self.id, self.channels = f"latent{channels}", channels
        self.depth = max(1, min(DEEPEST_LEVEL, int((MOST_FEATURES / channels) ** 0.5)))

    @override
    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        if level == 1:
            return x
        centre = (level - 2) // 2 * level
        return neighbourhoods(x.narrow(1, centre * self.channels, self.channels), level, wrap)

    @override
    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return x if level == 1 else neighbourhoods(overlapped(x, level, wrap), level - 1, wrap)

    @override
    def stride(self, level: int) -> int:
        return 1


class AutoencoderCodec(LatentCodec):
    """Images, by way of the latents of any autoencoder, which `name` tells from others.

    `encode` turns pixels (B, 3, H, W) into latents (B, channels, H / scale, W / scale), and `decode` turns them back.
    """

    reads_latents = False
    exact_levels = 0

    def __init__(
        self,
        encode: Callable[[Tensor], Tensor],
        decode: Callable[[Tensor], Tensor],
        channels: int,
        scale: int,
        name: str,
    ) -> None:
        super().__init__(channels)
        self.id = f"{self.id}/{name}"
        self._encode, self._decode, self._scale = encode, decode, scale

    @override
    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        if level > 1:
            return super().up(x, level, wrap)
        return self._through(self._encode, x, wrap, self._scale, 1)

    @override
    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        if level > 1:
            return super().down(x, level, wrap)
        return self._through(self._decode, x, wrap, 1, self._scale)

    @staticmethod
    def _through(network: Callable[[Tensor], Tensor], x: Tensor, wrap: Wrap, cell_in: int, cell_out: int) -> Tensor:
        """Pad to whole cells. An autoencoder cannot wrap, so it is shown 8 cells of the far side instead."""
        cells, margins = [-(-side // cell_in) for side in x.shape[2:]], [8 * wraps for wraps in wrap]
        rows, columns = (range(-m * cell_in, (n + m) * cell_in) for n, m in zip(cells, margins, strict=True))
        made = network(window(x, rows, columns, wrap))[..., margins[0] * cell_out :, margins[1] * cell_out :]
        made = cropped(made, (cells[0] * cell_out, cells[1] * cell_out))
        return made.to(x.device, torch.float32, memory_format=torch.channels_last)

    @override
    def stride(self, level: int) -> int:
        return self._scale
