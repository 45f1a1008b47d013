"""The papers' own codec: the VGG-19 encoders and decoders published with WCT (Li et al., 2017)."""

from itertools import pairwise
from pathlib import Path
from typing import Any, override

import torch
from torch import Tensor, nn

from ..files.tensors import read_tensors
from ..media import Wrap, window
from .codec import DEEPEST_LEVEL, Codec, Sizes, cropped, fingerprint
from .placed import Placed
from .stage import Stage

ENCODER, DECODER = "vgg_normalised_conv{}_1", "feature_invertor_conv{}_1"
SUFFIXES = (".safetensors", ".pth")
# How many 3 x 3 convolutions lead from the pixels to relu1_1, relu2_1 and so on.
DEPTHS = (1, 3, 5, 9, 13)


class ReflectingStage(Stage):
    """Layers that pad for themselves, as the published ones do. Tiles overlap, and the overlap is cropped."""

    @override
    def tile(self, x: Tensor, rows: range, columns: range, wrap: Wrap) -> Tensor:
        grown = []
        for span, length, wraps in zip((rows, columns), x.shape[2:], wrap, strict=True):
            start, stop = span.start - self.margin, span.stop + self.margin
            # Reflection needs two cells, also after pooling.
            grown.append(range(start, stop) if wraps else range(max(start, 0), min(stop, max(length, 4))))
        made = self(self.prepared(window(x, grown[0], grown[1], wrap)))
        top, left = int((rows.start - grown[0].start) * self.scale), int((columns.start - grown[1].start) * self.scale)
        return cropped(made[..., top:, left:], (int(len(rows) * self.scale), int(len(columns) * self.scale)))


def _find(folder: Path, stem: str) -> Path | None:
    """The published networks have a subfolder for each level."""
    found = (path for suffix in SUFFIXES for path in sorted(folder.rglob(stem + suffix)) if path.is_file())
    return min(found, key=lambda path: len(path.parts), default=None)


def _convolutions(path: Path, count: int, fix: str) -> list[nn.Conv2d]:
    """The file's convolutions in the order of their numbers, with sizes read from the tensors."""
    tensors, _ = read_tensors(path, fix)
    names = [name.removesuffix("weight") for name in tensors if name.endswith("weight")]
    if len(names) != count or any(tensors[n + "weight"].ndim != 4 or n + "bias" not in tensors for n in names):
        raise ValueError(f"{path} does not hold the {count} convolutions of that VGG-19 network. {fix}")
    layers = []
    for name in sorted(names, key=lambda name: (len(name), name)):
        out, into, side, _ = tensors[name + "weight"].shape
        layers.append(nn.Conv2d(into, out, side, padding=side // 2, padding_mode="reflect"))
        layers[-1].load_state_dict({kind: tensors[name + kind] for kind in ("weight", "bias")})
    return layers


def _encoder_stages(convolutions: list[nn.Conv2d], depth: int) -> list[Stage]:
    colours, *rest = convolutions
    stages: list[Stage] = [ReflectingStage(colours, rest[0], nn.ReLU(True), margin=1, scale=1)]
    for start, stop in pairwise(DEPTHS[:depth]):
        same = [layer for conv in rest[start : stop - 1] for layer in (conv, nn.ReLU(True))]
        pool = nn.MaxPool2d(2, ceil_mode=True)
        stages.append(ReflectingStage(*same, pool, rest[stop - 1], nn.ReLU(True), margin=6, scale=0.5))
    return stages


def _decoder_stages(convolutions: list[nn.Conv2d], level: int) -> list[Stage]:
    ordered = convolutions[::-1]
    stages: list[Stage] = [ReflectingStage(ordered[0], margin=1, scale=1)]
    for start, stop in pairwise(DEPTHS[:level]):
        same = [layer for conv in reversed(ordered[start : stop - 1]) for layer in (conv, nn.ReLU(True))]
        grow = nn.Upsample(scale_factor=2)
        stages.append(ReflectingStage(ordered[stop - 1], nn.ReLU(True), grow, *same, margin=3, scale=2))
    return stages


class VGGCodec(Codec):
    """Reads levels 1 to n from `folder`, for as many as it has a decoder for: 64 to 512 channels at strides 1 to 16."""

    plain_first_level = False

    def __init__(self, folder: Path | str) -> None:
        folder = Path(folder)
        fix = (
            f"Put {ENCODER.format('N')} and {DECODER.format('N')} (.pth or .safetensors) in {folder}, "
            "for N from 1 up to 5 or the deepest level that you want."
        )
        decoders = [_find(folder, DECODER.format(level)) for level in range(1, DEEPEST_LEVEL + 1)]
        self.depth = max((i + 1 for i, path in enumerate(decoders) if path), default=1)
        # Each published encoder begins with the one before it, so the deepest serves every level.
        stems = [ENCODER.format(self.depth), *(DECODER.format(level + 1) for level in range(self.depth))]
        paths = [path for stem in stems if (path := _find(folder, stem))]
        if missing := sorted(set(stems) - {path.stem for path in paths}):
            raise ValueError(f"The VGG-19 codec lacks {' and '.join(missing)}. {fix}")
        with torch.inference_mode(False):
            encoder = _convolutions(paths[0], DEPTHS[self.depth - 1] + 1, fix)
            networks = [_encoder_stages(encoder, self.depth)]
            networks += [_decoder_stages(_convolutions(p, DEPTHS[i], fix), i + 1) for i, p in enumerate(paths[1:])]
        self.id = f"vgg19-{fingerprint(networks[0][0].state_dict())}"
        # These weights take pixels scaled to 255, and were not trained to stand half precision.
        self._networks: list[Placed[Any]] = [Placed(nn.Sequential(*stages), torch.float32) for stages in networks]

    @override
    def up(self, x: Tensor, level: int, wrap: Wrap) -> Tensor:
        return self._networks[0]()[level - 1].run(x, wrap)

    @override
    def decode(self, x: Tensor, level: int, stop: int, sizes: Sizes, wrap: Wrap) -> Tensor:
        """These decoders make only pixels, so a step down is the paper's loop: decode, then encode again."""
        for current in range(level, 0, -1):
            x = cropped(self._networks[level]()[current - 1].run(x, wrap), sizes[current - 1])
        for current in range(1, stop + 1):
            x = self.up(x, current, wrap)
        return x
