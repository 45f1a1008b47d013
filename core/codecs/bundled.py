"""The codec that ships with the pack."""

from functools import cache
from pathlib import Path
from typing import override

from torch import Tensor

from ..media import Wrap
from .brush_network import Brushes
from .brushes import BrushCodec
from .codec import DEEPEST_LEVEL, ChainedCodec, fingerprint
from .network import Pyramid
from .placed import Placed, loaded

WEIGHTS = Path(__file__).parents[2] / "weights" / "codec.safetensors"
BRUSHES = WEIGHTS.with_name("brushes.safetensors")


class BundledCodec(ChainedCodec):
    """The pyramid in `path`. Its levels have 3, 32, 96, 160 and 160 channels, at strides from 1 to 16.

    It paints by scales if `brushes.safetensors` lies beside it, and otherwise at one scale.
    """

    depth = DEEPEST_LEVEL
    exact_levels = 1
    flat_share = 0.04
    false_borders = range(3, DEEPEST_LEVEL + 1)

    def __init__(self, path: Path | str = WEIGHTS) -> None:
        network = loaded(Pyramid, Path(path))
        # Statistics depend on the encoder alone, so saved styles outlive any retraining of the decoder.
        self.id = f"bundled-{fingerprint(network.encoder.state_dict())}"
        self._network = Placed(network)
        brushes = Path(path).with_name(BRUSHES.name)
        if Path(path) == WEIGHTS or brushes.exists():
            self.brushes = BrushCodec(self, loaded(Brushes, brushes))

    @override
    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return x if level == 1 else self._network().encoder[level - 2].run(x, wrap)

    @override
    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return x if level == 1 else self._network().decoder[level - 2].run(x, wrap)


@cache
def bundled() -> BundledCodec:
    return BundledCodec()
