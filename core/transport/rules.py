"""Rules that give each cell of one cloud a partner in another (Madar, Oren and Avidan, 2026).

A rule is solved once and gives a plan. A new rule is a function in `RULES`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from .gaussian import measure
from .maps import AffineMap, fit_map
from .partners import Attention, Lookup, closest
from .sinkhorn import sinkhorn, squared_distances, uniform

SOFT_SAMPLES, EXACT_SAMPLES, NEAREST_SAMPLES = 4096, 1024, 8192


def seeded_sample(count: int, most: int, seed: int) -> Tensor:
    """Up to `most` indices, in order. Clouds of one size get the same sample, so a texture matches itself."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))[:most].sort().values


@dataclass(frozen=True)
class Cloud:
    """The cells (N, C) of a map, in reading order."""

    cells: Tensor
    size: tuple[int, int]

    def sample(self, most: int, seed: int) -> Tensor:
        return seeded_sample(len(self.cells), most, seed).to(self.cells.device)

    @property
    def centred(self) -> Tensor:
        """Centring changes no plan, and keeps a difference in colour from inflating the scale of the costs."""
        return self.cells - self.cells.mean(0)


@dataclass(frozen=True)
class Plan:
    """A transport that cancels its rule's bias, so that a cloud is its own partner: x + across(x) - own(x)."""

    across: Lookup | Attention | AffineMap
    """The paper's partners."""
    own: Lookup | Attention | None = None
    """The partners that the rule would find in the source itself."""

    def debiased(self, cells: Tensor, partners: Tensor) -> Tensor:
        return partners if self.own is None else cells + (partners - self.own.apply(cells))


def positional(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    places = torch.arange(len(b.cells), dtype=torch.float64).view(1, 1, *b.size)
    return Plan(Lookup(b.cells, F.interpolate(places, a.size, mode="nearest-exact").flatten().long()))


def random(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    order = torch.randperm(max(len(a.cells), len(b.cells)), generator=torch.Generator().manual_seed(seed))
    return Plan(Lookup(b.cells, order[: len(a.cells)] % len(b.cells)))


def mean(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    centre = b.cells.mean(0, keepdim=True)
    return Plan(AffineMap(torch.zeros_like(centre).diag_embed(), centre, centre))


def gaussian(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    return Plan(fit_map(measure(a.cells[None]), measure(b.cells[None])))


def nearest(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    mine, theirs = a.sample(NEAREST_SAMPLES, seed), b.sample(NEAREST_SAMPLES, seed)
    across, own = theirs[closest(a.cells, b.cells[theirs])], mine[closest(a.cells, a.cells[mine])]
    return Plan(Lookup(b.cells, across), Lookup(a.cells, own))


def exact(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    """A one-to-one assignment of the samples. Another cell moves as the sample nearest to it does."""
    import ot  # Slow to import, and needed nowhere else.

    count = min(EXACT_SAMPLES, len(a.cells), len(b.cells))
    mine, theirs = a.sample(count, seed), b.sample(count, seed)
    x, y = a.centred[mine], b.centred[theirs]
    plan = ot.emd([], [], torch.cdist(x.cpu().double(), y.cpu().double()).square().numpy(), numItermax=10**8)
    stand_ins = closest(a.centred, x)
    stand_ins[mine] = torch.arange(count, device=mine.device)
    assigned = theirs[torch.from_numpy(plan.argmax(1)).to(theirs.device)]
    return Plan(Lookup(b.cells, assigned[stand_ins]), Lookup(a.cells, mine[stand_ins]))


def relative_epsilon(x: Tensor, y: Tensor, softness: float) -> float:
    """`softness` times the median cost, so that it means the same for any features."""
    costs = torch.cdist(x[:: 1 + len(x) // 256], y[:: 1 + len(y) // 256]).square()
    # The median is zero when most cells are alike, as on a plain ground with a few marks.
    spread = x.square().sum(1).mean() + y.square().sum(1).mean()
    return softness * max(float(costs.median().maximum(0.05 * spread)), 1e-12)


def _attention(a: Cloud, b: Cloud, softness: float, seed: int) -> Attention:
    """The row-normalised entropic plan on the samples. Its potentials extend it smoothly to every cell of `a`."""
    theirs = b.sample(SOFT_SAMPLES, seed)
    queries, keys = a.centred, b.centred[theirs]
    samples = keys if a is b else queries[a.sample(SOFT_SAMPLES, seed)]
    mass, epsilon = uniform(keys), relative_epsilon(samples, keys, softness)
    solve = sinkhorn(mass if a is b else uniform(samples), mass, squared_distances(samples, keys), epsilon)
    return Attention(b.cells, theirs, queries, keys, solve)


def soft(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    return Plan(_attention(a, b, softness, seed), _attention(a, a, softness, seed))


RULES: dict[str, Callable[[Cloud, Cloud, float, int], Plan]] = {
    rule.__name__: rule for rule in (soft, exact, gaussian, nearest, mean, positional, random)
}


def carried(plan: Plan, rule: str, a: Cloud, b: Cloud) -> Plan:
    """The plan for other values on the same cells. An affine map knows no places, so its rule is fitted again."""
    if isinstance(plan.across, AffineMap):
        return RULES[rule](a, b, 0, 0)
    return Plan(replace(plan.across, values=b.cells), plan.own and replace(plan.own, values=a.cells))
