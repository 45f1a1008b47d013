"""The codec that ships with the pack."""

from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from .codec import ChainedCodec, fingerprint
from .network import Pyramid
from .placed import Placed
from .stage import Wrap
from .weights_file import read_tensors

WEIGHTS = Path(__file__).parents[2] / "weights" / "codec.safetensors"


class BundledCodec(ChainedCodec):
    depth = 5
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

    def is_exact(self, level: int) -> bool:
        return level == 1


@cache
def bundled() -> BundledCodec:
    return BundledCodec()
