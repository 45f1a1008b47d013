"""A rule of the paper with its settings, and the report on what it found."""

from dataclasses import dataclass
from typing import override

from torch import Tensor

from ..checks import one_of, whole, within
from ..engine import LARGEST_SEED
from ..transport import RULES, TOLERANCE, Attention, Cloud, Plan

SOFTNESS = 0.2


@dataclass(frozen=True)
class Rule:
    name: str
    softness: float
    seed: int

    def __post_init__(self) -> None:
        one_of(RULES, self.name, "rule")
        within(self.softness, "softness", 1e-3, 10)
        whole(self.seed, "seed", 0, LARGEST_SEED)

    @property
    def stays_in_place(self) -> bool:
        return self.name == "positional"

    def plan(self, a: Cloud, b: Cloud) -> Plan:
        return RULES[self.name](a, b, self.softness, self.seed)


@dataclass(frozen=True)
class Report:
    alignment: float
    """The correlation of the centred cells with their partners: 0 for unrelated ones, 1 for equal ones."""
    variance_kept: float
    """The partners' variance over the target's, before contrast is restored."""
    steps: int
    marginal_error: float

    @property
    def converged(self) -> bool:
        return self.marginal_error < TOLERANCE

    @override
    def __str__(self) -> str:
        solve = f"{'converged' if self.converged else 'NOT converged'} in {self.steps} steps"
        figures = f"alignment {self.alignment:.2f}, variance kept {self.variance_kept:.0%}"
        return f"{figures}, {solve if self.steps else 'no iteration'}"


def report_on(x: Tensor, y: Tensor, partners: Tensor, plan: Plan) -> Report:
    x, y, partners = (cells - cells.mean(0) for cells in (x, y, partners))
    spread_x, spread_y, spread_partners = (float(cells.square().sum(1).mean()) + 1e-12 for cells in (x, y, partners))
    alignment = float((x * partners).sum(1).mean()) / (spread_x * spread_y) ** 0.5
    solve = (plan.across.solve.steps, plan.across.solve.error) if isinstance(plan.across, Attention) else (0, 0.0)
    return Report(alignment, spread_partners / spread_y, *solve)
