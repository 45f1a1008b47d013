"""Entropic transport between two clouds, under the squared distance."""

import logging
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .. import runtime

# Scalings are folded into the potentials before they leave this range, so that nothing overflows or underflows.
LARGEST_LOG_SCALING = 18
# Smaller kernel entries cannot matter within that range, and denormal ones would slow a CPU a hundredfold.
SMALLEST_LOG_KERNEL = -60
TOLERANCE, MAX_STEPS = 1e-3, 2000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Potentials:
    """The plan is exp(x_i . y_j / temperature + rows_i + columns_j), with a mass of 1 in each row.

    These are the dual potentials over epsilon, with the cost's squared norms folded in.
    """

    rows: Tensor
    columns: Tensor
    temperature: float
    steps: int
    error: float
    """The L1 error of the worse marginal, for a plan of total mass 1."""


def relative_epsilon(x: Tensor, y: Tensor, softness: float) -> float:
    """`softness` times the median cost, so that it means the same for any features."""
    costs = torch.cdist(x[:: 1 + len(x) // 256], y[:: 1 + len(y) // 256]).square()
    # The median is zero when most cells are alike, as on a plain ground with a few marks.
    spread = x.square().sum(1).mean() + y.square().sum(1).mean()
    return softness * max(float(costs.median().maximum(0.05 * spread)), 1e-12)


def sinkhorn(
    x: Tensor,
    y: Tensor,
    epsilon: float,
    tolerance: float = TOLERANCE,
    mass: Tensor | None = None,
    scalings: int | None = None,
) -> Potentials:
    """The fast multiplicative iteration, on a kernel that is rebuilt whenever its scalings grow large.

    The points of `y` share the mass equally, or in proportion to `mass` (M,). `scalings` stops it early.
    """
    temperature, column_mass = epsilon / 2, len(x) / len(y) if mass is None else len(x) * mass / mass.sum()
    columns = -y.square().sum(1) / epsilon
    kernel = torch.addmm(columns, x / temperature, y.T)
    rows = -kernel.amax(1)
    shortfall = kernel.add_(rows[:, None]).amax(0)
    columns -= shortfall
    kernel.sub_(shortfall).clamp_min_(SMALLEST_LOG_KERNEL).exp_()
    # A CPU spreads a batch of products over its cores, but not a single one.
    blocks = kernel.view(math.gcd(len(x), 8), -1, len(y))
    v, error, steps = torch.ones_like(columns), math.inf, 0
    while True:
        runtime.report()
        u = (v.expand(len(blocks), 1, -1) @ blocks.mT).reciprocal_()
        received, log_u = (u @ blocks).sum((0, 1)), u.flatten().log()
        # A cloud against itself has equal potentials, and averaging them converges in a few steps.
        log_v = (rows + log_u - columns + v.log()) / 2 if x is y else (column_mass / received).log()
        missed, largest = (received * v - column_mass).abs().sum(), torch.cat([log_u, log_v]).abs().max()
        (error, log_scaling), steps = torch.stack([missed / len(x), largest]).tolist(), steps + 1
        if error < tolerance or steps > (scalings or MAX_STEPS - 1):
            break
        v = log_v.exp()
        if log_scaling > LARGEST_LOG_SCALING:
            rows, columns, v = rows + log_u, columns + log_v, torch.ones_like(v)
            torch.addmm(columns, x / temperature, y.T, out=kernel)
            kernel.add_(rows[:, None]).clamp_(SMALLEST_LOG_KERNEL, -SMALLEST_LOG_KERNEL).exp_()
    if error >= tolerance and not scalings:
        logger.warning("Soft matching stopped with a marginal error of %.1e. More softness converges sooner.", error)
    return Potentials(rows + log_u, columns + v.log(), temperature, steps, error)
