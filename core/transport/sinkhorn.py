"""Entropic transport (Cuturi, 2013), balanced or not (Chizat et al., 2018)."""

import logging
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .. import runtime

# Scalings are folded into the potentials before they leave this range, so that nothing overflows (Schmitzer, 2019).
LARGEST_LOG_SCALING = 18
# Smaller kernel entries cannot matter within that range, and denormal ones would slow a CPU a hundredfold.
SMALLEST_LOG_KERNEL = -60
TOLERANCE, MAX_STEPS = 1e-3, 2000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Potentials:
    """The dual potentials over epsilon. The plan is exp(rows_i + columns_j - cost_ij / epsilon)."""

    rows: Tensor
    columns: Tensor
    epsilon: float
    steps: int
    error: float
    """How much mass one more step would move. In balanced transport that is the L1 error of the second marginal."""

    def offsets(self, keys: Tensor) -> Tensor:
        """Under the squared distance, a point x prefers the key y (M, C) with the largest x . y plus offset (M,)."""
        return (self.epsilon * self.columns - keys.square().sum(1)) / 2


def squared_distances(x: Tensor, y: Tensor) -> Tensor:
    """(..., N, M), between points (..., N, C) and (..., M, C)."""
    return (-2 * x @ y.mT).add_(y.square().sum(-1)[..., None, :]).add_(x.square().sum(-1, keepdim=True))


def uniform(points: Tensor) -> Tensor:
    return points.new_full((len(points),), 1 / len(points))


def sinkhorn(
    a: Tensor,
    b: Tensor,
    cost: Tensor,
    epsilon: float,
    rho: tuple[float, float] = (math.inf, math.inf),
    tolerance: float = TOLERANCE,
    scalings: int | None = None,
) -> Potentials:
    """The plan P (N, M) of least <P, cost> + epsilon KL(P | a b^T) + rho_0 KL(P 1 | a) + rho_1 KL(P^T 1 | b).

    An infinite `rho` holds that marginal exactly. `scalings` stops it early. Where `a` is `b` itself, the cost must
    be symmetric: the potentials are then equal, and averaging them converges in a few steps.
    """
    row_power, column_power = (1 / (1 + epsilon / x) for x in rho)
    log_a, log_b, kernel = a.log(), b.log(), cost * (-1 / epsilon)
    # The potentials start such that no row or column of the kernel underflows as a whole.
    rows = -kernel.amax(1)
    columns = -kernel.add_(rows[:, None]).amax(0)
    rows += log_a
    kernel.add_(columns).clamp_min_(SMALLEST_LOG_KERNEL).exp_().mul_(a[:, None])
    # A CPU spreads a batch of products over its cores, but not a single one.
    blocks, v, steps = kernel.view(math.gcd(len(a), 8), -1, len(b)), torch.ones_like(b), 0
    while True:
        runtime.report()
        sent = (v.expand(len(blocks), 1, -1) @ blocks.mT).flatten()
        log_u = row_power * (log_a - sent.log()) - (1 - row_power) * (rows - log_a)
        log_u = log_u.clamp(-2 * LARGEST_LOG_SCALING, 2 * LARGEST_LOG_SCALING)
        received = (log_u.exp().view(len(blocks), 1, -1) @ blocks).sum((0, 1))
        log_v = column_power * (log_b - received.log()) - (1 - column_power) * (columns - log_b)
        missed = (received * v - (received.log() + log_v).exp()).abs().sum()
        if a is b and row_power == column_power:
            log_v = (rows + log_u - columns + v.log()) / 2
        (error, largest), steps = torch.stack([missed, torch.cat([log_u, log_v]).abs().max()]).tolist(), steps + 1
        if (error < tolerance and largest < 2 * LARGEST_LOG_SCALING) or steps > (scalings or MAX_STEPS - 1):
            break
        v = log_v.exp()
        if largest > LARGEST_LOG_SCALING:
            rows, columns, v = rows + log_u, columns + log_v, torch.ones_like(v)
            torch.add(columns, cost, alpha=-1 / epsilon, out=kernel)
            kernel.add_(rows[:, None]).clamp_(SMALLEST_LOG_KERNEL, -SMALLEST_LOG_KERNEL / 2).exp_()
    if error >= tolerance and not scalings:
        logger.warning("Soft matching stopped with a marginal error of %.1e. More softness converges sooner.", error)
    return Potentials(rows + log_u, columns + v.log(), epsilon, steps, error)
