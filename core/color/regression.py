"""Fits drift on paired cells: a matrix of colours, and a shift that varies smoothly across the picture.

Values are in levels, of which a picture's range has 255. Everything here is small, and on the CPU in float64.
"""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

ROUNDS, GRID = 10, 16
# Colours must vary this many times as much as the misfit does before their slope is half believed. Noise on a plain
# wall never gets there, so it gives a plain shift. A spread of SURE_SPREAD is believed whatever the drift's size.
DOUBT, SURE_SPREAD, ROUNDING = 25, 12.0, 0.02
# A cell is an outlier when it misses by this many medians, and this many levels more.
OUTLIER_MEDIANS, OUTLIER_LEVELS = 3.0, 3.0
# Where cells miss by more than this, the pictures differ in content, and a varying shift would copy one to the other.
UNPAIRED = 4.0
STIFFNESS, TENSION = 0.3, 0.05


@dataclass(frozen=True)
class Drift:
    """drifted = matrix (C, C) times the original, plus `shift` (C, GRID, GRID), which spans the picture."""

    matrix: Tensor
    shift: Tensor
    lost: Tensor
    """(2, C): what pixels that were clipped at black, and at white, still lack once that is undone."""

    def lerp(self, other: "Drift", t: float) -> "Drift":
        return Drift(*(a.lerp(b, t) for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))


def spread_over(shift: Tensor, size: tuple[int, int]) -> Tensor:
    return F.interpolate(shift[None], size, mode="bilinear")[0]


@cache
def _roughness() -> Tensor:
    """The quadratic form of a thin plate under a little tension, which levels off far from what is known."""
    identity = torch.eye(GRID, dtype=torch.float64)
    first, second = (x.T @ x for x in (identity.diff(dim=0), identity.diff(n=2, dim=0)))
    along = second + TENSION * first
    return torch.kron(along, identity) + torch.kron(identity, along) + 2 * torch.kron(first, first)


def _smooth_shift(misses: Tensor, weights: Tensor, noise: Tensor) -> Tensor:
    """Through the misses (C, h, w) that have weight, and across the holes between them."""
    mass, sums = (F.adaptive_avg_pool2d(x, GRID).flatten(1) for x in (weights[None], misses * weights))
    stiffness = (STIFFNESS + noise**2 + (noise / UNPAIRED) ** 8).clamp_max(1e8)
    factor = torch.linalg.cholesky(mass[0].diag() + stiffness * _roughness())
    return torch.cholesky_solve(sums.T, factor).T.unflatten(1, (GRID, GRID))


def _without_trend(x: Tensor, weights: Tensor) -> Tensor:
    """Weighted rows (C, N), less what a quadratic surface explains: a wall's gradient says nothing about colours."""
    down, across = torch.meshgrid(*(torch.linspace(-1, 1, side).double() for side in weights.shape), indexing="ij")
    roots = (weights / weights.sum()).sqrt().flatten()
    trends = torch.stack([down**0, down, across, down**2, down * across, across**2]).flatten(1) * roots
    rows = x.flatten(1) * roots
    return rows - rows @ trends.T @ torch.linalg.pinv(trends @ trends.T, hermitian=True) @ trends


def _better_slope(slope: Tensor, middle: Tensor, change: Tensor, count: Tensor) -> Tensor:
    """A ridge regression, whose ridge is the misfit of the last `slope`."""
    channels = len(slope)
    misfit = (change - slope @ middle).square().sum() / channels
    ridge = (DOUBT * misfit).minimum(misfit + SURE_SPREAD**2) * (1 + 20 * channels / count) + ROUNDING**2
    slope = torch.linalg.solve(middle @ middle.T + ridge * torch.eye(channels), middle @ change.T).T
    # This keeps gains from a third to three, so that the matrix can be inverted.
    return slope / torch.linalg.matrix_norm(slope, 2).clamp_min(1)


def _trusted(misses: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Geman and McClure's weights for the cells, and their median miss."""
    sizes = misses.square().mean(0).sqrt()
    noise = sizes[known > known.max() / 2].median()
    return known / known.max() / (1 + (sizes / (OUTLIER_MEDIANS * noise + OUTLIER_LEVELS)) ** 2) ** 2, noise


def fit_drift(original: Tensor, drifted: Tensor, known: Tensor) -> Drift:
    """Of cells (C, h, w), which count as much as `known` (h, w) says."""
    identity = torch.eye(len(original), dtype=torch.float64)
    matrix, slope, lost = identity, 0 * identity, identity.new_zeros(2, len(identity))
    if not known.any():
        return Drift(matrix, identity.new_zeros(len(identity), GRID, GRID), lost)
    # The change is regressed on the mean of the two, because noise on either side then flattens no contrast.
    middle, change = (original + drifted) / 2, drifted - original
    weights, noise = _trusted(change - change[:, known > known.max() / 2].median(1).values[:, None, None], known)
    for _ in range(ROUNDS):
        varying, changing = _without_trend(torch.cat([middle, change]), weights).chunk(2)
        slope = _better_slope(slope, varying, changing, weights.sum())
        matrix = torch.linalg.solve(identity - slope / 2, identity + slope / 2)
        misses = drifted - torch.einsum("ij,jhw->ihw", matrix, original)
        shift = _smooth_shift(misses, weights, noise)
        weights, noise = _trusted(misses - spread_over(shift, (known.shape[0], known.shape[1])), known)
    return Drift(matrix, shift, lost)
