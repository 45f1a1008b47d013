"""Fréchet means of Gaussians. Each takes covariances (J, B, C, C) and weights (J, B, 1, 1) that sum to one."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..checks import choose
from .gaussian import RIDGE, Gaussian, concatenate, ridged
from .linalg import add_to_diagonal, diagonal, from_spectrum, identity_like, inverse, spectral, sqrtm
from .maps import monge_matrix

TOLERANCE = 1e-5
MAX_STEPS, ROWS_AT_ONCE = 300, 16

logger = logging.getLogger(__name__)


def _iterate(step: Callable[[Tensor], tuple[Tensor, Tensor]], factor: Tensor, tolerance: float) -> Tensor:
    """Repeat `step`, which gives a better factor R of the mean R R^T and the relative size of its change."""
    is_done = torch.tensor(False)
    for _ in range(MAX_STEPS):
        better, change = step(factor)
        # A mean that is done waits, so that it comes out as it would alone.
        factor, is_done = factor.where(is_done[..., None, None], better), is_done | (change < tolerance)
        if is_done.all():
            break
    else:
        logger.warning("The mean of the styles was still changing by %.1e after %d steps.", change.max(), MAX_STEPS)
    return factor @ factor.mT


def _undo(factor: Tensor) -> Tensor:
    return torch.cholesky_solve(factor, torch.linalg.cholesky(factor @ factor.mT)).mT


def bures(covs: Tensor, weights: Tensor, tolerance: float) -> Tensor:
    """S <- S^-1/2 (sum of w_j (S^1/2 C_j S^1/2)^1/2)^2 S^-1/2. The paper's eq. 8 lacks the square."""
    if len(covs) == 2:
        partway = identity_like(covs).lerp(monge_matrix(covs[0], covs[1]), weights[1])
        return partway @ covs[0] @ partway

    def step(factor: Tensor) -> tuple[Tensor, Tensor]:
        better = _undo(factor).mT @ (weights * sqrtm(factor.mT @ covs @ factor)).sum(0)
        return better, torch.linalg.matrix_norm(better - factor) / torch.linalg.matrix_norm(better)

    return _iterate(step, (weights * sqrtm(covs)).sum(0), tolerance)


def _whitened(factor: Tensor, matrices: Tensor) -> Tensor:
    undone = _undo(factor)
    return undone @ matrices @ undone.mT


def _geodesic_factor(start: Tensor, end: Tensor, t: Tensor | float) -> Tensor:
    """A factor of the point t of the way along the Fisher-Rao geodesic."""
    factor = torch.linalg.cholesky(start)
    return factor @ spectral(_whitened(factor, end), lambda values: values ** (t / 2))


def fisher_rao(covs: Tensor, weights: Tensor, tolerance: float) -> Tensor:
    """S <- S^1/2 exp(eta sum of w_j log(S^-1/2 C_j S^-1/2)) S^1/2. The paper's eq. 11 lacks the weights.

    eta is the secant step of Barzilai and Borwein, kept between 1 and the safe step of Bini and Iannazzo.
    """
    if len(covs) == 2:
        factor = _geodesic_factor(covs[0], covs[1], weights[1, :, 0])
        return factor @ factor.mT
    history: list[tuple[Tensor, Tensor]] = []

    def step(factor: Tensor) -> tuple[Tensor, Tensor]:
        values, vectors = torch.linalg.eigh(_whitened(factor, covs))
        logs = values.log()
        direction = (weights * from_spectrum(logs, vectors)).sum(0)
        spread = (logs[..., -1] - logs[..., 0]).clamp_min(1e-6)[..., None, None]
        safe = 2 / (weights * spread / (spread / 2).tanh()).sum(0)
        eta = safe.sqrt()
        if history:
            # The factor is carried along the geodesic, so the last direction can be compared as it is.
            last, last_eta = history.pop()
            bend = last - direction
            secant = (last * bend).sum((-2, -1), True) / bend.square().sum((-2, -1), True).clamp_min(1e-300)
            eta = (last_eta * secant).maximum(safe).clamp_max(1)
        history.append((direction, eta))
        change = torch.linalg.matrix_norm(direction) / covs.shape[-1] ** 0.5
        return factor @ torch.linalg.matrix_exp(eta * direction / 2), change

    start = _geodesic_factor(arithmetic(covs, weights, tolerance), harmonic(covs, weights, tolerance), 0.5)
    return _iterate(step, start, tolerance)


def arithmetic(covs: Tensor, weights: Tensor, tolerance: float) -> Tensor:
    return (weights * covs).sum(0)


def harmonic(covs: Tensor, weights: Tensor, tolerance: float) -> Tensor:
    return inverse((weights * inverse(covs)).sum(0))


METRICS = {"bures": bures, "fisher_rao": fisher_rao, "arithmetic": arithmetic, "harmonic": harmonic}


def _alike(weights: Tensor) -> list[list[int]]:
    """Rows that use the same Gaussians. They share work, and those that use one or two have closed forms."""
    groups = defaultdict(list)
    for row, used in enumerate((weights > 0).tolist()):
        groups[tuple(used)].append(row)
    return [
        rows[start : start + ROWS_AT_ONCE] for rows in groups.values() for start in range(0, len(rows), ROWS_AT_ONCE)
    ]


def frechet_mean(
    gaussians: Sequence[Gaussian],
    weights: Tensor,
    metric: str = "bures",
    ridge: float = RIDGE,
    tolerance: float = TOLERANCE,
) -> Gaussian:
    """The mean under `metric`, for weights (B or 1, J) whose rows sum to one. Like its inputs, it has no ridge."""
    solve = choose(METRICS, metric, "metric")

    def mean_of(rows: list[int]) -> Gaussian:
        used = weights[rows[0]].nonzero()[:, 0].tolist()
        members = [gaussians[j] if len(weights) == 1 else gaussians[j][rows] for j in used]
        if len(members) == 1:
            return members[0]
        shares = weights[rows][:, used].T.double()[..., None]
        covs = torch.stack(torch.broadcast_tensors(*ridged(members, ridge)))
        added = diagonal(covs[0] - members[0].cov)[:, 0]
        mean = (shares * torch.stack(torch.broadcast_tensors(*(g.mean for g in members)))).sum(0)
        cov = solve(covs, shares[..., None], tolerance)
        return Gaussian(mean, add_to_diagonal((cov + cov.mT) / 2, -added))

    if len(weights) == 1:
        return mean_of([0])
    means: dict[int, Gaussian] = {}
    for rows in _alike(weights):
        found = mean_of(rows)
        means |= {row: found[index : index + 1] for index, row in enumerate(rows)}
    return concatenate([means[row] for row in range(len(weights))])
