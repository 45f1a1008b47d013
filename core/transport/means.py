"""Fréchet means of Gaussians. Each takes covariances (J, B, C, C) and weights (J, B, 1, 1) that sum to one."""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..checks import choose
from .gaussian import RIDGE, Gaussian, ridged
from .linalg import add_to_diagonal, diagonal, from_spectrum, identity_like, inverse, spectral, sqrtm
from .maps import monge_matrix

TOLERANCE = 1e-5
MAX_STEPS = 300

logger = logging.getLogger(__name__)


def _iterate(step: Callable[[Tensor], tuple[Tensor, Tensor]], factor: Tensor, tolerance: float) -> Tensor:
    """Repeat `step`, which gives a better factor R of the mean R R^T and the relative size of its change."""
    for _ in range(MAX_STEPS):
        factor, change = step(factor)
        if change.max() < tolerance:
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


def frechet_mean(
    gaussians: Sequence[Gaussian],
    weights: Tensor,
    metric: str = "bures",
    ridge: float = RIDGE,
    tolerance: float = TOLERANCE,
) -> Gaussian:
    """The mean under `metric`, for weights (B or 1, J) whose rows sum to one. Like its inputs, it has no ridge."""
    solve, used = choose(METRICS, metric, "metric"), weights.any(0)
    gaussians = [gaussian for gaussian, needed in zip(gaussians, used, strict=True) if needed]
    if len(gaussians) == 1:
        return gaussians[0]
    shares = weights[:, used].T.double()[..., None]
    covs = torch.stack(torch.broadcast_tensors(*ridged(gaussians, ridge)))
    added = diagonal(covs[0] - gaussians[0].cov)[:, 0]
    mean = (shares * torch.stack(torch.broadcast_tensors(*(g.mean for g in gaussians)))).sum(0)
    cov = solve(covs, shares[..., None], tolerance)
    return Gaussian(mean, add_to_diagonal((cov + cov.mT) / 2, -added))
