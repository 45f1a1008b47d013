"""Brings every colour to the nearest that the style has, through a table."""

from dataclasses import dataclass
from typing import override

import torch
from torch import Tensor

from ..engine import GAMUT_SIZE, Features, Move, Stay
from ..media import LUMA, cells_of, map_of, size_of
from ..transport import ColorTable, lattice, squared_distances
from .members import Source

# Colours are counted in bins of this size, and then spread by a Gaussian of this deviation.
BIN, BANDWIDTH = 1 / 24, 0.026
# A difference of lightness counts about twice, so that shapes keep their light and dark.
METRIC = torch.eye(3) + LUMA[:, None] / 3**0.5
COLORS = lattice(torch.linspace(0, 1, GAMUT_SIZE))


def gamut_of(colors: Tensor) -> Tensor:
    """For a sample (N, 3), one step of mean shift (Comaniciu and Meer, 2002) from each colour of the table.

    It barely moves a colour that the sample has, and takes any other to the nearest. Bare paper, which is so
    common, draws the colours near it too.
    """
    _, bins, counts = (colors / BIN).round().unique(dim=0, return_inverse=True, return_counts=True)
    means = torch.zeros(len(counts), 3).index_add_(0, bins, colors) / counts[:, None]
    logits = squared_distances(COLORS @ METRIC, means @ METRIC).div_(-2 * BANDWIDTH**2).add_(counts.log())
    # Numbers that are too small for float32 would slow a CPU tenfold.
    weights = logits.sub_(logits.amax(1, keepdim=True)).clamp_min_(-30).exp_()
    return weights @ means / weights.sum(1, keepdim=True) - COLORS


@dataclass(frozen=True)
class ToGamut(Move):
    """Skin keeps its complexion."""

    changes: ColorTable

    @override
    def apply(self, features: Features) -> Features:
        x = features.map
        change = map_of(self.changes.apply(cells_of(x, len(self.changes.colors))), x)
        if features.match:
            change *= features.skin(size_of(x)).neg().add_(1)
        return features.changed_to(change.add_(x))


def fit_gamut(features: Features, source: Source) -> Move:
    """Flat art has its exact colours from its fills, and a table would roughen their edges."""
    tables = []
    for group in source.groups(features):
        table = torch.zeros_like(COLORS)
        for marks, weight, to_own in group.members:
            change = ColorTable(marks.gamut[None]).apply(to_own.apply(COLORS[None]))[0]
            table += group.amount**2 * weight * (1 - float(marks.flat.flatness)) * change
        tables.append(table)
    return ToGamut(ColorTable(torch.stack(tables))) if any(x.any() for x in tables) else Stay()
