"""Distances between a result and what it should be. Maps are (B, C, H, W)."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from ot_style.core.codecs.network import interior
from ot_style.core.media import luma
from ot_style.core.transport.linalg import add_to_diagonal, diagonal, trace

from .teacher import Maps

DISTILLED = (("vgg2", 32), ("vgg3", 96), ("vgg4", 160), ("res4", 160))
STYLE_WEIGHTS = {
    "pixels": 0.4,
    "vgg1": 0.6,
    "vgg2": 0.8,
    "vgg3": 1.5,
    "vgg4": 3.0,
    "res1": 0.6,
    "res2": 1.2,
    "res3": 3.5,
}
LAYOUT_WEIGHTS = {"vgg4": 0.2, "res3": 0.05, "res4": 0.75}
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
    def of(cls, x: Tensor) -> Self:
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


def unlikeness(a: Tensor, b: Tensor) -> Tensor:
    """One minus the cosine of centred features: blind to the shifts and gains that a style needs."""
    a, b = a.float(), b.float()
    return 1 - F.cosine_similarity(a - a.mean((2, 3), keepdim=True), b - b.mean((2, 3), keepdim=True)).mean()


def layout_loss(made: Maps, content: Maps) -> Tensor:
    return torch.stack(
        [weight * unlikeness(made[name], content[name]) for name, weight in LAYOUT_WEIGHTS.items()]
    ).sum()


def tone_loss(made: Tensor, content: Tensor) -> Tensor:
    """One minus the correlation of broad light and dark."""
    a, b = (F.avg_pool2d(luma(x), 12).flatten() for x in (made, content))
    return 1 - F.cosine_similarity(a - a.mean(), b - b.mean(), 0, 1e-2)


def range_loss(made: Tensor) -> Tensor:
    return 2 * (made.abs() - 1).relu().mean()


def sharpness(pixels: Tensor) -> Tensor:
    shade = luma(pixels)
    return (shade.diff(dim=2).square().mean() + shade.diff(dim=3).square().mean() + 1e-5).sqrt()


def speckle_loss(made: Tensor, style: Tensor) -> Tensor:
    """Change along a pixel's smoothest direction. A stroke or an edge has none, and grain has as much as in any."""
    centre = interior(made)
    bends = [
        interior(made.roll((dy, dx), (2, 3))) + interior(made.roll((-dy, -dx), (2, 3))) - 2 * centre
        for dy, dx in ((0, 1), (1, 0), (1, 1), (1, -1))
    ]
    nearby = F.avg_pool2d(torch.cat([bend.abs().mean(1, keepdim=True) for bend in bends], 1), 3, 2)
    return nearby.amin(1).mean() / (4 * sharpness(style) + 0.05)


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
