"""The codec's own passes, with gradients into its encoder. Throughout training, pixels are in [-1, 1]."""

from typing import cast

import torch
from torch import Tensor, nn

from ot_style.core.codecs.network import Pyramid
from ot_style.core.codecs.stage import Stage
from ot_style.core.media import cells_of, map_of
from ot_style.core.transport import RIDGE, Gaussian, fit_map

from .losses import moments


def autocast(x: Tensor, dtype: torch.dtype) -> torch.autocast:
    return torch.autocast(x.device.type, dtype, enabled=dtype != torch.float32)


def encode(network: Pyramid, pixels: Tensor, top: int, dtype: torch.dtype) -> list[Tensor]:
    """Levels 1 to `top`."""
    levels = [pixels]
    with autocast(pixels, dtype):
        for stage in network.encoder[: top - 1]:
            levels.append(stage.run(levels[-1] if len(levels) > 1 else pixels / 2 + 0.5))
    return levels


def step_down(decoder: nn.ModuleList, x: Tensor, level: int, dtype: torch.dtype) -> Tensor:
    with autocast(x, dtype):
        x = cast(Stage, decoder[level - 2]).run(x)
    return x if level > 2 else x * 2 - 1


def gaussian(x: Tensor) -> Gaussian:
    return Gaussian(*(moment.double() for moment in moments(x.float())))


def transport(x: Tensor, target: Gaussian) -> Tensor:
    """The Monge map, differentiable in both clouds: a codec trained through detached maps comes out grey."""
    affine = fit_map(gaussian(x), target, ridge=RIDGE / 10 if x.shape[1] == 3 else RIDGE)
    start, end, matrix = (part.to(x) for part in (affine.start[:, None], affine.end[:, None], affine.matrix.mT))
    return map_of(torch.baddbmm(end, cells_of(x) - start, matrix), x)
