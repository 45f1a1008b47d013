"""Transports that give each cell of one cloud a partner among the `values` (M, C) of another.

They remember places, so with other values they carry any map that lies on the same cells, such as roughness.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from .sinkhorn import Potentials

QUERIES_AT_ONCE = 1024


def in_pieces(count: int, answer: Callable[[slice], Tensor]) -> Tensor:
    pieces = [slice(start, start + QUERIES_AT_ONCE) for start in range(0, count, QUERIES_AT_ONCE)]
    with runtime.share(0, 0):
        return torch.cat(runtime.each(lambda index: answer(pieces[index]), len(pieces)))


def strongest(queries: Tensor, keys: Tensor, offsets: Tensor, barred: Tensor | None = None) -> Tensor:
    """For each query (N, C), the index of the key (M, C) with the largest product plus offset (M,).

    `barred` (N,) names a key that each query takes only if there is no other, or is -1.
    """

    def answer(rows: slice) -> Tensor:
        scores = torch.addmm(offsets, queries[rows], keys.T)
        if barred is not None:
            scores.scatter_add_(1, barred[rows, None].clamp_min(0), (barred[rows, None] >= 0) * -1e30)
        return scores.max(1).indices

    return in_pieces(len(queries), answer)


def closest(queries: Tensor, keys: Tensor) -> Tensor:
    centre = keys.mean(0)
    return strongest(queries - centre, keys - centre, (keys - centre).square().sum(1) / -2)


@dataclass(frozen=True)
class Lookup:
    """Cell i goes to the value at places[i]."""

    values: Tensor
    places: Tensor

    def apply(self, cells: Tensor) -> Tensor:
        return self.values.to(cells)[self.places.to(cells.device)][None]


@dataclass(frozen=True)
class Attention:
    """Cell i goes to the mean of the values at `places`, weighted by row i of an entropic plan."""

    values: Tensor
    places: Tensor
    queries: Tensor
    keys: Tensor
    solve: Potentials

    def apply(self, cells: Tensor) -> Tensor:
        scale = 2 / self.solve.epsilon
        keys, bias = (x.to(cells)[None, None] for x in (self.keys, self.solve.offsets(self.keys)[None] * scale))
        values = Lookup(self.values, self.places).apply(cells)[None]

        def attend(rows: slice) -> Tensor:
            queries = self.queries[rows].to(cells)[None, None]
            return F.scaled_dot_product_attention(queries, keys, values, bias, scale=scale)[0, 0]

        return in_pieces(len(self.queries), attend)[None]
