"""A match of the content's parts to a style's, and the two Gaussians that it gives each part's Monge map."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from ..parts import SKIN_HALVES, at_most
from ..transport import AffineMap, Gaussian, fit_map, frechet_mean, merged, trace
from .style import Parts

# The share of the whole picture's covariance in each part's. A small part has too few cells to tell its own.
SHRINKAGE = 0.06
# A part's covariance is far noisier than a whole style's, so its mean is solved more roughly.
MIX_TOLERANCE = 0.1
# Balancing takes at most this share of the parts' deviation, and moves their mean colours at most this far.
MOST_CALMING, COLOR_SHIFT = 0.25, 0.03


class Complexion(NamedTuple):
    """For each group of frames, the colour (B, 3) that skin has and the one that it is to be painted in."""

    sitter: Tensor
    wanted: Tensor
    is_one_ink: Tensor
    shifts: Mapping[int, Tensor]
    """Of each level's mean (B, C), from the style's paint for skin to that colour."""


class Balance(NamedTuple):
    """How parts are brought back to the style as a whole."""

    masses: Tensor
    """(B, K): what each part counts for. Skin has the style's share, or a close-up would tint all else against it."""
    amounts: Tensor
    """(B, K): how far each one is moved."""


class Match(NamedTuple):
    """For B groups of frames with K parts each, whose Gaussians are batches of B * K. It stays on the CPU."""

    members: tuple[Parts, ...]
    plans: tuple[Tensor, ...]
    """For each member of a mix, how much (B, K, J) each part takes from each of its own."""
    metric: str
    pooling: Tensor
    """(B, K, K): the parts that each one shares its map with."""
    masses: Tensor
    amount: Tensor
    """(B,): 0 for the map of the whole picture, and 1 from the usual `match` up."""
    complexion: Complexion
    is_drawn: Tensor
    balance: Balance

    def for_each_part(self, x: Tensor) -> Tensor:
        """From (B, ...), or one for all, to (B * K, ...)."""
        return x[:, None].expand(*self.masses.shape, *x.shape[1:]).flatten(0, 1)

    def whole(self, parts: Gaussian) -> Gaussian:
        """The parts as one Gaussian for each group, in the content's proportions."""
        return merged(parts, self.masses[:, None])

    def _shrunk(self, parts: Gaussian) -> Gaussian:
        return Gaussian(parts.mean, parts.cov.lerp(self.for_each_part(self.whole(parts).cov), SHRINKAGE))

    def _mixed(self, gaussians: list[Gaussian]) -> Gaussian:
        weights = torch.stack(torch.broadcast_tensors(*(member.weight for member in self.members)), 1)
        if len(weights) > 1:
            weights = weights.repeat_interleave(len(gaussians[0]) // len(weights), 0)
        return frechet_mean(gaussians, weights, self.metric, tolerance=MIX_TOLERANCE)

    def sources(self, parts: Gaussian) -> Gaussian:
        """What each part's map starts from, given the parts' own Gaussians."""
        return self._shrunk(merged(parts, self.pooling))

    def _balanced(self, parts: Gaussian, style: Gaussian, level: int) -> Gaussian:
        """The parts under one more map, which gives all of them together the style's own amount of marks.

        A photograph has more edges and less ground than most styles, so its parts alone come out too busy.
        """
        together = merged(parts, self.balance.masses[:, None])
        toward = AffineMap(*map(self.for_each_part, vars(fit_map(together, style)).values()))
        # However large the style's plain ground is, a subject must keep its own marks and colours.
        calming = 1 - (trace(style.cov) / trace(together.cov).clamp_min(1e-12)).sqrt()
        share = self.balance.amounts * (MOST_CALMING / calming.clamp_min(MOST_CALMING))[:, None]
        moved = toward.partway(share.flatten()).push(parts)
        return moved if level > 1 else Gaussian(parts.mean + at_most(moved.mean - parts.mean, COLOR_SHIFT), moved.cov)

    def targets(self, level: int, style: Gaussian) -> Gaussian:
        """Each part's paint. In a mix, that is the Fréchet mean of what each style has for it."""
        found = self._mixed([merged(x.paint.at(level), plan) for x, plan in zip(self.members, self.plans, strict=True)])
        found = self._balanced(found, style, level)
        means = found.mean.unflatten(0, self.masses.shape).clone()
        means[:, SKIN_HALVES] += self.complexion.shifts[level][:, None]
        return self._shrunk(Gaussian(means.flatten(0, 1), found.cov))

    def detail(self, level: int, octaves: float) -> Gaussian:
        """The paint of a larger scale, as one Gaussian in the content's proportions."""
        pairs = zip(self.members, self.plans, strict=True)
        return self._mixed([merged(x.paint.detail(level, octaves), self.masses[:, None] @ plan) for x, plan in pairs])
