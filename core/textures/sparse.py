"""Sparse coding: the mixture of some textures that is nearest to another."""

from collections.abc import Sequence
from typing import Unpack

import torch
from torch import Tensor

from ..media import Source, cells_of
from .anchored import Anchored
from .blending import blend_many
from .jobs import MatchOptions, solve_and_render
from .matching import Matching

POOR_FIT = 0.5


class SparseCode(list[float]):
    """A weight for each atom, with what they make of the texture."""

    def __init__(self, weights: Sequence[float], rebuilt: Source, error: float) -> None:
        super().__init__(weights)
        self.rebuilt = rebuilt
        """The texture's own layout, in the atoms' materials."""
        self.error = error
        """How far the rebuilt textons are from the texture's: 0 if equal, and 1 if no nearer than their own mean."""

    @property
    def verdict(self) -> str:
        fit = "a good fit" if self.error < POOR_FIT else "a poor fit, so the atoms lack what this texture is made of"
        return f"error {self.error:.2f}: {fit}"


def sparse_code(texture: Source, atoms: Sequence[Source], **options: Unpack[MatchOptions]) -> SparseCode:
    """The weights, not negative and with a sum of one, with which `atoms` best rebuild `texture` on its own layout.

    All are images (1, H, W, C) or latents.
    """

    if not atoms:
        raise ValueError("There are no atoms. Give the textures to rebuild it from.")

    def code(matching: Matching) -> SparseCode:
        match, *others = matching.items
        if others:
            raise ValueError("Sparse coding takes single textures, not batches.")
        assert isinstance(match, Anchored)
        own, *partners = (cells_of(x)[0].cpu().double() for x in match.partners)
        misses = (torch.stack(partners) - own).flatten(1)
        weights = _nearest_in_hull(misses)
        error = float((weights @ misses).norm() / (own - own.mean(0)).norm().clamp_min(1e-6))
        return SparseCode(weights.tolist(), blend_many(matching, [0.0, *weights.tolist()]), error)

    return solve_and_render([texture, *atoms], options, code, path="a_layout")


def _nearest_in_hull(points: Tensor) -> Tensor:
    """The simplex weights of the point of least norm among mixtures of `points`, by pairwise Frank-Wolfe steps."""
    gram = points @ points.T
    weights = torch.zeros(len(points), dtype=gram.dtype)
    weights[gram.diagonal().argmin()] = 1
    for _ in range(10_000):
        slopes = gram @ weights
        gainer, loser = slopes.argmin(), slopes.where(weights > 0, -torch.inf).argmax()
        gap = slopes[loser] - slopes[gainer]
        if gap <= 1e-9 * gram.max():
            break
        step = (gap / (gram[gainer, gainer] + gram[loser, loser] - 2 * gram[gainer, loser])).minimum(weights[loser])
        weights[gainer] += step
        weights[loser] -= step
    return weights
