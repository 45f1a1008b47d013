"""Runs a stack of convolutions over a map of any size, tile by tile."""

import math
from itertools import product

import torch
from torch import Tensor, nn

from .. import runtime
from ..media import NO_WRAP, Wrap, window

FEWEST_TILE_CELLS = 64**2


def spans(length: int, most: int, multiple: int) -> list[range]:
    """Equal parts of at most about `most`, which start and stop on multiples."""
    step = math.ceil(length / math.ceil(length / most) / multiple) * multiple
    end = math.ceil(length / multiple) * multiple
    return [range(start, min(start + step, end)) for start in range(0, length, step)]


def _beside(made: Tensor, x: Tensor) -> Tensor:
    """A map that leaves its device for main memory is widened, because a CPU is slow in half precision."""
    return made if made.device == x.device else made.to(x.device).float()


class Stage(nn.Sequential):
    """Layers that do not pad: they eat `margin` cells on each side, and change the resolution by `scale`.

    Tiles start on a `multiple` of cells, for layers that work at a lower resolution.
    """

    def __init__(self, *layers: nn.Module, margin: int, scale: float, multiple: int = 1) -> None:
        super().__init__(*layers)
        self.margin, self.scale, self.multiple = margin, scale, max(multiple, math.ceil(1 / scale))
        self.width = max(max(m.in_channels, m.out_channels) for m in self.modules() if isinstance(m, nn.Conv2d))

    def with_margin(self, x: Tensor, rows: range, columns: range, wrap: Wrap) -> Tensor:
        grown = [range(span.start - self.margin, span.stop + self.margin) for span in (rows, columns)]
        return window(x, grown[0], grown[1], wrap)

    def tile(self, x: Tensor, rows: range, columns: range, wrap: Wrap) -> Tensor:
        return self(self.prepared(self.with_margin(x, rows, columns, wrap)))

    def prepared(self, x: Tensor) -> Tensor:
        weight = next(self.parameters())
        dtype = x.dtype if torch.is_autocast_enabled(x.device.type) else weight.dtype
        return x.to(weight.device, dtype, memory_format=torch.channels_last)

    def tiling(self, x: Tensor) -> tuple[list[range], list[range]]:
        """The rows and the columns of tiles that fit the job's budget. Wide tiles are faster to copy than tall ones."""
        height, width = x.shape[2:]
        # Gradients need every tile's intermediates at once, so tiles would save nothing.
        values = math.inf if torch.is_grad_enabled() else runtime.current().tile
        values_per_cell = len(x) * self.width * min(self.scale, 1) ** 2
        cells = int(min(height * width, max(FEWEST_TILE_CELLS, values / values_per_cell)))
        widest = max(cells // height, 4 * math.isqrt(cells))
        across = spans(width, min(width, widest), self.multiple)
        return spans(height, max(1, cells // min(width, len(across[0]))), self.multiple), across

    def run(self, x: Tensor, wrap: Wrap = NO_WRAP) -> Tensor:
        """The same result whatever the tile size. An odd side is rounded up when it is halved."""
        down, across = self.tiling(x)
        if len(down) == len(across) == 1:
            return _beside(self.tile(x, down[0], across[0], wrap), x)
        out = x[:0]
        for rows, columns in product(down, across):
            runtime.report()
            made = _beside(self.tile(x, rows, columns, wrap), x)
            if not len(out):
                shape = (len(x), int(down[-1].stop * self.scale), int(across[-1].stop * self.scale), made.shape[1])
                out = torch.empty(shape, dtype=made.dtype, device=x.device).permute(0, 3, 1, 2)
            top, left = int(rows.start * self.scale), int(columns.start * self.scale)
            out[..., top : top + made.shape[2], left : left + made.shape[3]] = made
        return out
