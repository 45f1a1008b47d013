"""The field that lays one texture over a whole canvas: a crop, a mended copy, or a new arrangement."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..matching import SEARCHED_SCALES, PatchGrid, PatchSolver
from ..media import box_mean, cells_of, resized_bilinear

# A new arrangement starts as pieces of this share of the texture's sides, from random places.
PIECE, DRAWS = 0.8, 16
# To close a seam, this share of the canvas is grown anew on each side of it.
BAND = 0.16
ROUNDS, FINE_ROUNDS = (7, 6), 3
# Pieces are large from the start, so small bridges between them come cheap.
SEAM = 0.1
# A gap starts from the best of this many shifts, judged on the known cells within about this reach.
TRIES, REACH = 300, 3


def with_spread(canvas: Tensor, source: PatchGrid) -> Tensor:
    """The canvas with each channel's mean and deviation as in the texture. Averaging would else fade it out."""
    reach = source.atlas.reach
    own = source.atlas.map[..., reach:-reach, reach:-reach]
    (spread, mean), (wanted, centre) = (torch.std_mean(x, (2, 3), correction=0, keepdim=True) for x in (canvas, own))
    return (canvas - mean) * (wanted / (spread + 1e-6)).clamp_max(4) + centre


def centred(source: PatchGrid) -> Tensor:
    """The one shift (1, 1, 2) that crops the middle of the texture."""
    exemplar = source.exemplar
    middle = torch.tensor(exemplar.size) - exemplar.linear @ torch.tensor(exemplar.canvas).double()
    return (middle / 2).floor().to(source.centres).view(1, 1, 2)


def _scattered(source: PatchGrid, seed: int) -> Tensor:
    """Pieces from random places. A cell that falls outside the texture, or on a hidden part, is drawn again."""
    exemplar, generator = source.exemplar, torch.Generator().manual_seed(seed)
    down, across = (max(1, round(side / own / PIECE)) for side, own in zip(exemplar.canvas, exemplar.size, strict=True))
    pieces = min(down, source.grid[0]), min(across, source.grid[1])
    shifts, best = torch.zeros_like(source.centres), torch.full_like(source.centres[..., 0], -1)
    for _ in range(DRAWS):
        places = torch.rand(*pieces, 2, generator=generator) * torch.tensor(exemplar.size)
        drawn = source.regridded(places - exemplar.centres(pieces, places))
        # Under whole cells, the features show exactly what will be laid.
        drawn = ((drawn / source.pitch).round() * source.pitch).round()
        drawn = exemplar.on_lattice(drawn, source.centres)
        usable = source.usable(source.centres + drawn)
        shifts, best = drawn.where((usable > best)[..., None], shifts), best.maximum(usable)
    return shifts


def middle(source: PatchGrid) -> Tensor:
    """A mask of the part of a crop that stays as it is when its seams are closed."""
    distances = ((torch.arange(cells) + 0.5) / cells - 0.5 for cells in source.grid)
    ys, xs = (x.abs() < 0.5 - BAND * seam for x, seam in zip(distances, source.exemplar.seams, strict=True))
    return (ys[:, None] & xs).to(source.centres)[None, None]


def _continued(source: PatchGrid, shown: Tensor, known: Tensor, seed: int) -> Tensor:
    """For each cell, the shift under which the texture goes on best from the `known` part of the canvas `shown`."""
    draws = torch.rand(TRIES, 1, 1, 2, generator=torch.Generator().manual_seed(seed)).to(shown)
    tries = (((2 * draws - 1) * draws.new_tensor(source.cells)).round() * source.pitch).round()
    tries = source.exemplar.on_lattice(tries.expand(-1, *source.grid, -1), source.centres)
    places, typical = source.centres + tries, 2 * shown.square().sum(1).mean() + 1e-9
    laid = F.embedding(source.index(places), cells_of(source.atlas.map)[0])
    misfits, usable = (laid - shown.permute(0, 2, 3, 1)).square().sum(3) / typical, source.usable(places)
    costs = (misfits * known[0] * usable + (1 - usable))[:, None]
    for _ in range(2):
        costs = box_mean(costs, REACH, source.exemplar.wrap)
    best = (costs[:, 0] + 1 - usable).argmin(0)
    return tries.gather(0, best[None, ..., None].expand(1, -1, -1, 2))[0]


def grown(sources: Sequence[PatchGrid], seed: int) -> Tensor:
    """The shifts (h, w, 2) of a new arrangement, at the finest scale."""
    shifts = _scattered(sources[0], seed)
    for depth, source in enumerate(sources):
        shifts, solver = source.regridded(shifts), PatchSolver(source, SEAM, keeps_lattice=True)
        with runtime.weighted_part(depth, [2**i for i in range(len(sources))]):
            if depth < SEARCHED_SCALES:
                solver.spread_demand(with_spread(source.layer(shifts), source))
            for _ in range(_rounds(depth)):
                canvas = with_spread(source.layer(shifts), source) if depth < SEARCHED_SCALES else source.layer(shifts)
                shifts = solver.improved(shifts, canvas, searches=True)
    return shifts


def mended(sources: Sequence[PatchGrid], seed: int, kept: Tensor) -> Tensor:
    """The shifts of the texture's central crop under the mask `kept`, and of whatever goes on from it elsewhere."""
    shifts = centred(sources[0])
    for depth, source in enumerate(sources):
        crop = source.exemplar.on_lattice(source.regridded(centred(source)), source.centres)
        shown, known = source.layer(crop), resized_bilinear(kept, source.grid) ** 4
        shifts = source.regridded(shifts) if depth else _continued(source, shown, known, seed)
        shifts = crop.where(known[0, 0, ..., None] > 0.99, shifts)
        solver = PatchSolver(source, SEAM, keeps_lattice=True)
        with runtime.weighted_part(depth, [2**i for i in range(len(sources))]):
            for _ in range(_rounds(depth)):
                shifts = solver.improved(shifts, source.layer(shifts).lerp(shown, known), True, [crop])
    return shifts


def _rounds(depth: int) -> int:
    return ROUNDS[depth] if depth < SEARCHED_SCALES else FINE_ROUNDS
