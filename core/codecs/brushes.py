"""The bundled encoder with the decoders that paint."""

from pathlib import Path

import torch
from torch import Tensor

from ..media import LUMA, Wrap, size_of
from ..transport import Gaussian, diagonal
from .brush_network import STROKE_LEVEL, Brushes
from .codec import ChainedCodec, cropped
from .placed import Placed, loaded


class Repainting(ChainedCodec):
    """The features of a `plain` codec, so that styles serve both, and another way down."""

    exact_levels = 1

    def __init__(self, plain: ChainedCodec, network: Placed[Brushes]) -> None:
        self.id, self.depth, self.flat_share = plain.id, plain.depth, plain.flat_share
        self._plain, self._network = plain, network

    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return self._plain.up(x, level, wrap)


class DetailCodec(Repainting):
    """Decodes an enlarged painting, with sharp paint inside its strokes."""

    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return x if level == 1 else self._network().detail[level - 2].run(x, wrap)


class BrushCodec(Repainting):
    """Lays strokes at the base size."""

    def __init__(self, plain: ChainedCodec, path: Path) -> None:
        network = loaded(Brushes, path)
        super().__init__(plain, Placed(network))
        self.detail = DetailCodec(plain, self._network)
        self._tones = [LUMA.flatten(), *(axis.detach() for axis in network.tones)]

    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        if 1 < level <= STROKE_LEVEL:
            return self._network().decoder[level - 2].run(x, wrap)
        return self._plain.down(x, level, wrap)

    def period(self, level: int) -> int:
        # The shaper looks at pairs of cells.
        return self.stride(STROKE_LEVEL + 1)

    def strokes(self, moved: Tensor, content: Tensor, style: Gaussian, wrap: Wrap) -> Tensor:
        """What to add to a moved map (B, C, h, w) of the stroke level, so that its cells join into strokes."""
        shaper = self._network().shaper
        inputs = shaper.inputs(moved, content, style.mean, diagonal(style.cov).clamp_min(0).sqrt())
        return cropped(shaper.shape.run(inputs, wrap), size_of(moved))

    def tone_axis(self, level: int) -> Tensor:
        """The direction (C,) in which a level's features say how light a cell is."""
        return self._tones[level - 1].to(torch.float64)
