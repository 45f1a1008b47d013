"""Distances between a result and what it should be. Maps are (B, C, H, W)."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ot_style.core.codecs.network import interior
from ot_style.core.transport.linalg import add_to_diagonal, diagonal, trace

from .teacher import Maps

DISTILLED = (("vgg2", 32), ("vgg3", 96), ("vgg4", 160), ("res4", 160))
STYLE_WEIGHTS = {
    "pixels": 0.4,
    "vgg1": 0.6,
    "vgg2": 0.8,
    "vgg3": 1.5,
    "vgg4": 2.5,
    "res1": 0.6,
    "res2": 1.2,
    "res3": 2.5,
}
LAYOUT_WEIGHTS = {"vgg4": 0.35, "res3": 0.15, "res4": 0.5}
LOSS_RIDGE = 4e-3


def style_layers(pixels: Tensor, maps: Maps) -> Maps:
    """The outer cells are left out, because the teacher's zero padding shows there."""
    layers = maps | {"pixels": pixels[..., ::3, ::3]}
    return {name: interior(layers[name]) for name in STYLE_WEIGHTS}


def distillation_targets(maps: Maps) -> list[Tensor]:
    return [maps[name][:, :width] * (width / maps[name].shape[1]) ** 0.4 for name, width in DISTILLED]


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and covariance in the map's own precision: rounding is far below the sampling noise of a crop."""
    cells = x.permute(0, 2, 3, 1).flatten(1, 2)
    mean = cells.new_ones(len(cells), 1, cells.shape[1]) @ cells / cells.shape[1]
    centred = cells - mean
    return mean[:, 0].float(), (centred.mT @ centred).float() / cells.shape[1]


@dataclass(frozen=True)
class StyleTarget:
    mean: Tensor
    factor: Tensor
    ridge: Tensor

    @classmethod
    def of(cls, x: Tensor) -> "StyleTarget":
        mean, cov = moments(x.float())
        ridge = LOSS_RIDGE * diagonal(cov).mean(-1) + 1e-4
        return cls(mean, torch.linalg.cholesky(add_to_diagonal(cov, ridge)), ridge)

    def distance(self, x: Tensor) -> Tensor:
        """W2 over the root of the target's trace, which is kept from vanishing on plain styles."""
        mean, cov = moments(x)
        cov, spread = add_to_diagonal(cov, self.ridge), self.factor.square().sum((1, 2))
        values = torch.linalg.eigvalsh(self.factor.mT @ cov @ self.factor)
        shared = values.maximum(self.ridge[:, None] ** 2 / 2).sqrt().sum(-1)
        squared = (mean - self.mean).square().sum(-1) + trace(cov) + spread - 2 * shared
        return (squared / (spread + 0.05 * mean.shape[-1])).clamp_min(1e-4).sqrt().mean()


def style_loss(pixels: Tensor, maps: Maps, targets: dict[str, StyleTarget]) -> Tensor:
    terms = [STYLE_WEIGHTS[name] * targets[name].distance(x) for name, x in style_layers(pixels, maps).items()]
    return torch.stack(terms).sum() / sum(STYLE_WEIGHTS.values())


def layout_loss(made: Maps, content: Maps) -> Tensor:
    """One minus the cosine of centred deep features: blind to the shifts and gains that a style needs."""

    def centred(x: Tensor) -> Tensor:
        return x.float() - x.float().mean((2, 3), keepdim=True)

    cosines = [w * F.cosine_similarity(centred(made[n]), centred(content[n])).mean() for n, w in LAYOUT_WEIGHTS.items()]
    return 1 - torch.stack(cosines).sum()


def halo_loss(made: Tensor, content: Tensor, style: Tensor) -> Tensor:
    """Broad swings of tone where the content has none: halos and blotches. Strokes average out."""

    def slopes(x: Tensor) -> Tensor:
        coarse = F.avg_pool2d(x, 8, 4)
        return torch.stack(
            [coarse[..., 2:, 1:-1] - coarse[..., :-2, 1:-1], coarse[..., 1:-1, 2:] - coarse[..., 1:-1, :-2]]
        )

    calm = torch.exp(-F.max_pool2d(slopes(content).abs().mean((0, 2)), 3, 1, 1) / 0.05)
    return (calm * slopes(made).abs().mean((0, 2))).mean() / (style.std((2, 3)).mean() + 0.1)


def relative_error(made: Tensor, wanted: Tensor) -> Tensor:
    made, wanted = made.float(), wanted.float()
    spread = (wanted - wanted.mean((2, 3), keepdim=True)).square().mean()
    return F.mse_loss(made, wanted) / (spread.detach() + 0.1)
