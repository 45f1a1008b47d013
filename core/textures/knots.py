"""The few mixtures whose layouts are solved. Any other is a dissolve between its nearest ones, so weights can glide."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

# The way between two textures is halved this many times. More textures have too many mixtures for that.
PAIR_HALVINGS = 3


@dataclass(frozen=True, order=True)
class Knot:
    """One texture alone, or the even mixture of other knots."""

    weights: tuple[float, ...]
    parents: tuple["Knot", ...] = field(default=(), compare=False)

    @property
    def members(self) -> list[int]:
        return [index for index, weight in enumerate(self.weights) if weight]

    @property
    def lineage(self) -> list["Knot"]:
        """All that it is solved from, each after its own parents, and last itself."""
        return [*(knot for parent in self.parents for knot in parent.lineage), self]


def corner(index: int, count: int) -> Knot:
    return Knot(tuple(float(other == index) for other in range(count)))


def _between(knots: Sequence[Knot]) -> Knot:
    if len(knots) == 1:
        return knots[0]
    columns = zip(*(knot.weights for knot in knots), strict=True)
    return Knot(tuple(sum(column) / len(knots) for column in columns), tuple(sorted(knots)))


def _subdivided(shares: dict[Knot, float]) -> dict[Knot, float]:
    """The same point in the barycentric subdivision: the strongest knot, the mix of the strongest two, and so on."""
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    values = [*(shares[knot] for knot in ranked), 0.0]
    steps = {count: count * (values[count - 1] - values[count]) for count in range(1, len(values))}
    return {_between(ranked[:count]): share for count, share in steps.items() if share > 1e-7}


def _for_row(weights: Sequence[float]) -> dict[Knot, float]:
    shares = {corner(index, len(weights)): weight for index, weight in enumerate(weights)}
    for _ in range(PAIR_HALVINGS if len(weights) == 2 else 1):
        shares = _subdivided(shares)
    return shares


def shares_of(weights: Tensor) -> dict[Knot, Tensor]:
    """Each knot's share (1, 1, h, w) of the mixture with weights (J,), or with masks (2, 1, H, W) for a pair."""
    if weights.ndim == 1:
        return {knot: torch.full((1, 1, 1, 1), share) for knot, share in sorted(_for_row(weights.tolist()).items())}
    count = 2**PAIR_HALVINGS
    knots = sorted(knot for step in range(count + 1) for knot in _for_row([1 - step / count, step / count]))
    hats = {knot: (1 - (weights[1:] - knot.weights[1]).abs() * count).clamp_min(0) for knot in knots}
    return {knot: hat for knot, hat in hats.items() if hat.any()}
