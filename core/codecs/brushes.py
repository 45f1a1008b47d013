"""The bundled encoder with the decoders that paint."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import override

import torch
from torch import Tensor

from .. import runtime
from ..media import LUMA, Wrap, size_of
from .brush_network import STROKE_LEVEL, Brushes
from .codec import ChainedCodec, cropped
from .placed import Placed


class BrushCodec(ChainedCodec):
    """The features of a `plain` codec, so that styles serve both, and a way down that lays strokes."""

    def __init__(self, plain: ChainedCodec, network: Brushes, ready: Callable[[], Brushes] | None = None) -> None:
        """`ready` gives the network to run, which is by default a frozen copy on the job's device."""
        self.id, self.depth, self.flat_share = plain.id, plain.depth, plain.flat_share
        self.false_borders = plain.false_borders
        self.plain, self._network = plain, ready or Placed(network)
        self._tones = [LUMA.flatten(), *(axis.detach().cpu() for axis in network.tones)]

    @override
    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return self.plain.up(x, level, wrap)

    @override
    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        if 1 < level <= STROKE_LEVEL:
            return self._network().decoder[level - 2].run(x, wrap)
        return self.plain.down(x, level, wrap)

    @override
    def period(self, level: int) -> int:
        # The shaper looks at pairs of cells.
        return self.stride(STROKE_LEVEL + 1)

    def strokes(self, moved: Tensor, content: Tensor, moments: Tensor, shares: Tensor, wrap: Wrap) -> Tensor:
        """What to add to a moved map (B, C, h, w) of the stroke level, so that its cells join into strokes."""
        shaper = self._network().shaper
        inputs = shaper.inputs(moved, content, moments, shares)
        return cropped(shaper.shape.run(inputs, wrap), size_of(moved))

    def detailed(self, x: Tensor, move: Callable[[Tensor], Tensor], wrap: Wrap) -> Iterator[tuple[int, int, Tensor]]:
        """The sharp pixels of a larger scale's map once it is moved: each tile, after its top and its left."""
        stage = self._network().detail
        for rows, columns in product(*stage.tiling(x)):
            runtime.report()
            tile = move(stage.prepared(stage.with_margin(x, rows, columns, wrap)))
            yield 2 * rows.start, 2 * columns.start, stage(tile).to(x.device)

    def tone_axis(self, level: int) -> Tensor:
        """The direction (C,) in which a level's features say how light a cell is."""
        return self._tones[level - 1].to(torch.float64)
