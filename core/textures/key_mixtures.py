"""The few mixtures whose layouts are solved. Any other is a dissolve between its nearest ones, so weights can glide."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

# The way between two textures is halved this many times. More textures have too many mixtures for that.
PAIR_HALVINGS = 3


@dataclass(frozen=True, order=True)
class KeyMixture:
    """One texture alone, or the even mixture of other mixtures."""

    weights: tuple[float, ...]
    parents: tuple["KeyMixture", ...] = field(default=(), compare=False)

    @property
    def members(self) -> list[int]:
        return [index for index, weight in enumerate(self.weights) if weight]

    @property
    def lineage(self) -> list["KeyMixture"]:
        """All that it is solved from, each after its own parents, and last itself."""
        return [*(mixture for parent in self.parents for mixture in parent.lineage), self]


def corner(index: int, count: int) -> KeyMixture:
    return KeyMixture(tuple(float(other == index) for other in range(count)))


def _between(mixtures: Sequence[KeyMixture]) -> KeyMixture:
    if len(mixtures) == 1:
        return mixtures[0]
    columns = zip(*(mixture.weights for mixture in mixtures), strict=True)
    return KeyMixture(tuple(sum(column) / len(mixtures) for column in columns), tuple(sorted(mixtures)))


def _subdivided(shares: dict[KeyMixture, float]) -> dict[KeyMixture, float]:
    """The same point in the barycentric subdivision: the strongest mixture, the mix of the strongest two, and so on."""
    ranked = sorted(shares, key=shares.__getitem__, reverse=True)
    values = [*(shares[mixture] for mixture in ranked), 0.0]
    steps = {count: count * (values[count - 1] - values[count]) for count in range(1, len(values))}
    return {_between(ranked[:count]): share for count, share in steps.items() if share > 1e-7}


def _for_row(weights: Sequence[float]) -> dict[KeyMixture, float]:
    shares = {corner(index, len(weights)): weight for index, weight in enumerate(weights)}
    for _ in range(PAIR_HALVINGS if len(weights) == 2 else 1):
        shares = _subdivided(shares)
    return shares


def shares_of(weights: Tensor) -> dict[KeyMixture, Tensor]:
    """Each mixture's share (1, 1, h, w) of the mixture with weights (J,), or with masks (2, 1, H, W) for a pair."""
    if weights.ndim == 1:
        return {
            mixture: torch.full((1, 1, 1, 1), share) for mixture, share in sorted(_for_row(weights.tolist()).items())
        }
    count = 2**PAIR_HALVINGS
    mixtures = sorted(mixture for step in range(count + 1) for mixture in _for_row([1 - step / count, step / count]))
    hats = {mixture: (1 - (weights[1:] - mixture.weights[1]).abs() * count).clamp_min(0) for mixture in mixtures}
    return {mixture: hat for mixture, hat in hats.items() if hat.any()}
