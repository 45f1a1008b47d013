"""The codec that ships with the pack."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from ..files.tensors import read_tensors
from ..media import Wrap
from .codec import DEEPEST_LEVEL, ChainedCodec, fingerprint
from .network import Pyramid
from .placed import Placed

WEIGHTS = Path(__file__).parents[2] / "weights" / "codec.safetensors"


class BundledCodec(ChainedCodec):
    """The pyramid in `path`. Its levels have 3, 32, 96, 160 and 160 channels, at strides from 1 to 16."""

    depth = DEEPEST_LEVEL
    exact_levels = 1
    flat_share = 0.04

    def __init__(self, path: Path = WEIGHTS) -> None:
        fix = "Reinstall comfyui-ot-style to restore it."
        weights, _ = read_tensors(path, fix)
        with torch.inference_mode(False), torch.device("meta"):
            network = Pyramid()
        try:
            network.load_state_dict(weights, assign=True)
        except RuntimeError as error:
            raise ValueError(f"{path} does not hold the weights of this codec. {fix}") from error
        # Statistics depend on the encoder alone, so saved styles outlive any retraining of the decoder.
        self.id = f"bundled-{fingerprint(network.encoder.state_dict())}"
        self._network = Placed(network)

    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return x if level == 1 else self._network().encoder[level - 2].run(x, wrap)

    def down(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return x if level == 1 else self._network().decoder[level - 2].run(x, wrap)


@cache
def bundled() -> BundledCodec:
    return BundledCodec()
