"""Rules that give each cell of one cloud a partner in another (Madar, Oren and Avidan, 2026).

A rule is solved once and gives a plan. The plan then carries any values that lie on the same cells:
the features that it was solved on, or those of a roughness or normal map.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from .gaussian import measure
from .maps import fit_map
from .sinkhorn import Potentials, relative_epsilon, sinkhorn

SOFT_SAMPLES, EXACT_SAMPLES, NEAREST_SAMPLES = 4096, 1024, 8192
QUERIES_AT_ONCE = 2048

Carry = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Cloud:
    """The cells (N, C) of a map, in reading order."""

    cells: Tensor
    size: tuple[int, int]

    def sample(self, most: int, seed: int) -> Tensor:
        """Indices of a seeded sample. Clouds of one size get the same sample, so a texture matches itself."""
        order = torch.randperm(len(self.cells), generator=torch.Generator().manual_seed(seed))
        return order[:most].sort().values.to(self.cells.device)

    @property
    def centred(self) -> Tensor:
        """Centring changes no plan, and keeps a difference in colour from inflating the scale of the costs."""
        return self.cells - self.cells.mean(0)


@dataclass(frozen=True)
class Plan:
    partners: Callable[[Tensor, Tensor], Tensor]
    """From the source's values and the target's, the paper's partner of each source cell."""
    own: Carry | None = None
    """The partners that the rule would find in the source itself. They show its bias, which is taken out."""
    solve: Potentials | None = None

    def debiased(self, source: Tensor, partners: Tensor) -> Tensor:
        return partners if self.own is None else source + (partners - self.own(source))


def _lookup(indices: Tensor, own: Tensor | None = None) -> Plan:
    return Plan(
        lambda _, target: target[indices.to(target.device)],
        None if own is None else lambda source: source[own.to(source.device)],
    )


def _in_pieces(queries: Tensor, answer: Carry) -> Tensor:
    answers = []
    for piece in queries.split(QUERIES_AT_ONCE):
        runtime.report()
        answers.append(answer(piece))
    return torch.cat(answers)


def _closest(queries: Tensor, keys: Tensor) -> Tensor:
    centre = keys.mean(0)
    keys = keys - centre
    half_norms = keys.square().sum(1) / 2
    return _in_pieces(queries, lambda piece: torch.addmm(half_norms, centre - piece, keys.T).min(1).indices)


def positional(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    places = torch.arange(len(b.cells), dtype=torch.float64).view(1, 1, *b.size)
    return _lookup(F.interpolate(places, a.size, mode="nearest-exact").flatten().long())


def random(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    order = torch.randperm(max(len(a.cells), len(b.cells)), generator=torch.Generator().manual_seed(seed))
    return _lookup(order[: len(a.cells)] % len(b.cells))


def mean(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    return Plan(lambda source, target: target.mean(0).expand_as(source))


def gaussian(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    return Plan(lambda source, target: fit_map(measure(source[None]), measure(target[None]))(source[None])[0])


def nearest(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    mine, theirs = a.sample(NEAREST_SAMPLES, seed), b.sample(NEAREST_SAMPLES, seed)
    return _lookup(theirs[_closest(a.cells, b.cells[theirs])], mine[_closest(a.cells, a.cells[mine])])


def exact(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    """A one-to-one assignment of the samples. Another cell moves as the sample nearest to it does."""
    import ot  # Slow to import, and needed nowhere else.

    count = min(EXACT_SAMPLES, len(a.cells), len(b.cells))
    mine, theirs = a.sample(count, seed), b.sample(count, seed)
    x, y = a.centred[mine], b.centred[theirs]
    plan = ot.emd([], [], torch.cdist(x.cpu().double(), y.cpu().double()).square().numpy(), numItermax=10**8)
    stand_ins = _closest(a.centred, x)
    stand_ins[mine] = torch.arange(count, device=mine.device)
    return _lookup(theirs[torch.from_numpy(plan.argmax(1)).to(theirs.device)][stand_ins], mine[stand_ins])


def _attention(a: Cloud, b: Cloud, softness: float, seed: int) -> tuple[Carry, Potentials]:
    """The row-normalised entropic plan on the samples. Its potentials extend it smoothly to every cell of `a`."""
    theirs = b.sample(SOFT_SAMPLES, seed)
    queries, keys = a.centred, b.centred[theirs]
    samples = keys if a is b else queries[a.sample(SOFT_SAMPLES, seed)]
    solve = sinkhorn(samples, keys, relative_epsilon(samples, keys, softness))

    # The host caches a plan, so it must not hold on to a GPU's memory.
    queries, keys, solve = queries.cpu(), keys.cpu(), replace(solve, rows=solve.rows.cpu(), columns=solve.columns.cpu())

    def carry(values: Tensor) -> Tensor:
        k, v, bias = (
            x.to(values.device)[None, None] for x in (keys, values[theirs.to(values.device)], solve.columns[None])
        )
        return _in_pieces(
            queries.to(values.device),
            lambda q: F.scaled_dot_product_attention(q[None, None], k, v, bias, scale=1 / solve.temperature)[0, 0],
        )

    return carry, solve


def soft(a: Cloud, b: Cloud, softness: float, seed: int) -> Plan:
    across, solve = _attention(a, b, softness, seed)
    own, _ = _attention(a, a, softness, seed)
    return Plan(lambda _, target: across(target), own, solve)


RULES: dict[str, Callable[[Cloud, Cloud, float, int], Plan]] = {
    rule.__name__: rule for rule in (soft, exact, gaussian, nearest, mean, positional, random)
}
