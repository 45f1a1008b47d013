"""The shape of a cloud of colours beyond its Gaussian: quantiles along fixed directions.

Matching them one frame of directions after another is the iterative distribution transfer of Pitié et al. (2007).
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .gaussian import Gaussian

QUANTILES = 16
# Style files hold quantiles along these, so they never change. Each three are at right angles.
_DIRECTIONS = [
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    [[2, 2, -1], [2, -1, 2], [-1, 2, 2]],
    [[1, 1, 0], [1, -1, 1], [-1, 1, 2]],
    [[1, 1, 1], [1, 0, -1], [1, -2, 1]],
]
FRAMES = torch.nn.functional.normalize(torch.tensor(_DIRECTIONS, dtype=torch.float32), dim=2)
DIRECTIONS = FRAMES.flatten(0, 1)
SHAPE = (len(FRAMES), 3, QUANTILES)
SHARES = (torch.arange(QUANTILES) + 0.5) / QUANTILES
GAUSSIAN_SHAPE = torch.special.ndtri(SHARES.double()).expand(1, *SHAPE)
# A steeper curve would tear smooth shading into patches, and a flatter one would erase it.
GENTLEST, STEEPEST = 0.35, 2.0
# Each frame goes this share of the way. Going further costs more of the content's layout than it gains in colour.
STEP = 0.4
SMALLEST_DEVIATION = 1e-4


def _profile(colors: Tensor, directions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The quantiles (B, D, Q) of colours (B, N, 3) along directions (D, 3), their mean and their deviation."""
    along = directions @ colors.mT
    # NumPy sorts several times as fast.
    quantiles = torch.from_numpy(np.sort(along.numpy()))[..., (SHARES * colors.shape[1]).long()]
    return quantiles, along.mean(2, keepdim=True), along.std(2, keepdim=True) + SMALLEST_DEVIATION


def shape_of(colors: Tensor) -> Tensor:
    """(B, *SHAPE), for colours (B, N, 3). It has no mean or scale, so shapes mix by averaging."""
    quantiles, mean, deviation = _profile(colors, DIRECTIONS)
    return ((quantiles - mean) / deviation).unflatten(1, SHAPE[:2]).double()


@dataclass(frozen=True)
class Curves:
    """Along each direction of a frame (3, 3), the colours at `knots` (B, 3, Q) move by `shifts`."""

    frame: Tensor
    knots: Tensor
    shifts: Tensor

    def apply(self, cells: Tensor) -> Tensor:
        frame, knots, shifts = (x.to(cells) for x in (self.frame, self.knots, self.shifts))
        starts, gaps = knots[..., :-1], knots.diff().clamp_min(1e-4)
        # With the cells last, each step runs along long rows.
        passed = ((frame @ cells.mT)[:, :, None] - starts[..., None]).div_(gaps[..., None]).clamp_(0, 1)
        return cells + ((shifts.diff()[:, :, None] @ passed)[:, :, 0] + shifts[..., :1]).mT @ frame


@dataclass(frozen=True)
class SlicedMap:
    curves: tuple[Curves, ...]

    def apply(self, cells: Tensor) -> Tensor:
        for curves in self.curves:
            cells = curves.apply(cells)
        return cells


def fit_sliced(colors: Tensor, shape: Tensor, share: Tensor) -> SlicedMap:
    """Move colours (B, N, 3) a `share` (B,) of the way to `shape`, about their own mean and deviation."""
    fitted = []
    for frame, wanted in zip(FRAMES, shape.float().unbind(1), strict=True):
        knots, mean, deviation = _profile(colors, frame)
        goal = mean + wanted * deviation
        gaps = goal.diff().clamp(GENTLEST * knots.diff(), STEEPEST * knots.diff())
        reached = torch.nn.functional.pad(gaps.cumsum(2), (1, 0))
        shifts = reached - reached.mean(2, keepdim=True) + goal.mean(2, keepdim=True) - knots
        fitted.append(Curves(frame, knots, STEP * share.float()[:, None, None] * shifts))
        colors = fitted[-1].apply(colors)
    return SlicedMap(tuple(fitted))


def quantiles_of(gaussian: Gaussian, shape: Tensor) -> Tensor:
    """(12, Q) along all directions, for one Gaussian with its `shape`."""
    deviations = ((DIRECTIONS @ gaussian.cov[0].float()) * DIRECTIONS).sum(1, keepdim=True).clamp_min(0).sqrt()
    return DIRECTIONS @ gaussian.mean.float().T + shape.float().flatten(0, -2) * (deviations + SMALLEST_DEVIATION)


def sliced_pull(colors: Tensor, quantiles: Tensor) -> Tensor:
    """How colours (N, 3) on the CPU should move to get those quantiles: down the sliced Wasserstein distance."""
    along = DIRECTIONS @ colors.T
    order = torch.from_numpy(along.numpy().argsort(1))
    errors = quantiles - along.gather(1, order[:, (SHARES * len(colors)).long()])
    by_rank = torch.nn.functional.interpolate(errors[None], len(colors), mode="linear")[0]
    return along.scatter_(1, order, by_rank).T @ DIRECTIONS / len(FRAMES)
