"""The field that lays one texture over a whole canvas: a crop, a mended copy, or a new arrangement."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..media import bordered, cells_of, resize_mask
from .settling import Settler
from .surveys import SEARCHED_SCALES, Survey

# A new arrangement starts as pieces of this share of the texture's sides, from random places.
PIECE, DRAWS = 0.8, 16
# To close a seam, this share of the canvas is grown anew on each side of it.
BAND = 0.16
ROUNDS, FINE_ROUNDS = (7, 6), 3
# Pieces are large from the start, so small bridges between them come cheap.
SEAM = 0.1
# A gap starts from the best of this many shifts, judged on the known cells within about this reach.
TRIES, REACH = 300, 3


def with_spread(canvas: Tensor, survey: Survey) -> Tensor:
    """The canvas with each channel's mean and deviation as in the texture. Averaging would else fade it out."""
    reach = survey.atlas.reach
    own = survey.atlas.map[..., reach:-reach, reach:-reach]
    (spread, mean), (wanted, centre) = (torch.std_mean(x, (2, 3), correction=0, keepdim=True) for x in (canvas, own))
    return (canvas - mean) * (wanted / (spread + 1e-6)).clamp_max(4) + centre


def centred(survey: Survey) -> Tensor:
    """The one shift (1, 1, 2) that crops the middle of the texture."""
    swatch = survey.swatch
    middle = torch.tensor(swatch.size) - swatch.linear @ torch.tensor(swatch.canvas).double()
    return (middle / 2).floor().to(survey.centres).view(1, 1, 2)


def _scattered(survey: Survey, seed: int) -> Tensor:
    """Pieces from random places. A cell that falls outside the texture, or on a hidden part, is drawn again."""
    swatch, generator = survey.swatch, torch.Generator().manual_seed(seed)
    down, across = (max(1, round(side / own / PIECE)) for side, own in zip(swatch.canvas, swatch.size, strict=True))
    pieces = min(down, survey.grid[0]), min(across, survey.grid[1])
    shifts, best = torch.zeros_like(survey.centres), torch.full_like(survey.centres[..., 0], -1)
    for _ in range(DRAWS):
        places = torch.rand(*pieces, 2, generator=generator) * torch.tensor(swatch.size)
        drawn = survey.regridded(places - swatch.centres(pieces, places))
        # Under whole cells, the features show exactly what will be laid.
        drawn = ((drawn / survey.pitch).round() * survey.pitch).round()
        drawn = swatch.on_lattice(drawn, survey.centres)
        usable = survey.usable(survey.centres + drawn)
        shifts, best = drawn.where((usable > best)[..., None], shifts), best.maximum(usable)
    return shifts


def middle(survey: Survey) -> Tensor:
    """A mask of the part of a crop that stays as it is when its seams are closed."""
    distances = ((torch.arange(cells) + 0.5) / cells - 0.5 for cells in survey.grid)
    ys, xs = (x.abs() < 0.5 - BAND * seam for x, seam in zip(distances, survey.swatch.seams, strict=True))
    return (ys[:, None] & xs).to(survey.centres)[None, None]


def _continued(survey: Survey, shown: Tensor, known: Tensor, seed: int) -> Tensor:
    """For each cell, the shift under which the texture goes on best from the `known` part of the canvas `shown`."""
    draws = torch.rand(TRIES, 1, 1, 2, generator=torch.Generator().manual_seed(seed)).to(shown)
    tries = (((2 * draws - 1) * draws.new_tensor(survey.cells)).round() * survey.pitch).round()
    tries = survey.swatch.on_lattice(tries.expand(-1, *survey.grid, -1), survey.centres)
    places, typical = survey.centres + tries, 2 * shown.square().sum(1).mean() + 1e-9
    laid = F.embedding(survey.index(places), cells_of(survey.atlas.map)[0])
    misfits, usable = (laid - shown.permute(0, 2, 3, 1)).square().sum(3) / typical, survey.usable(places)
    costs = (misfits * known[0] * usable + (1 - usable))[:, None]
    for _ in range(2):
        costs = F.avg_pool2d(bordered(costs, REACH, survey.swatch.wrap), 2 * REACH + 1, 1)
    best = (costs[:, 0] + 1 - usable).argmin(0)
    return tries.gather(0, best[None, ..., None].expand(1, -1, -1, 2))[0]


def grown(surveys: Sequence[Survey], seed: int) -> Tensor:
    """The shifts (h, w, 2) of a new arrangement, at the finest scale."""
    shifts = _scattered(surveys[0], seed)
    for depth, survey in enumerate(surveys):
        shifts, settler = survey.regridded(shifts), Settler(survey, SEAM, keeps_lattice=True)
        with runtime.weighted_part(depth, [2**i for i in range(len(surveys))]):
            if depth < SEARCHED_SCALES:
                settler.spread_demand(with_spread(survey.layer(shifts), survey))
            for _ in range(_rounds(depth)):
                canvas = with_spread(survey.layer(shifts), survey) if depth < SEARCHED_SCALES else survey.layer(shifts)
                shifts = settler.improved(shifts, canvas, searches=True)
    return shifts


def mended(surveys: Sequence[Survey], seed: int, kept: Tensor) -> Tensor:
    """The shifts of the texture's central crop under the mask `kept`, and of whatever goes on from it elsewhere."""
    shifts = centred(surveys[0])
    for depth, survey in enumerate(surveys):
        crop = survey.swatch.on_lattice(survey.regridded(centred(survey)), survey.centres)
        shown, known = survey.layer(crop), resize_mask(kept, survey.grid) ** 4
        shifts = survey.regridded(shifts) if depth else _continued(survey, shown, known, seed)
        shifts = crop.where(known[0, 0, ..., None] > 0.99, shifts)
        settler = Settler(survey, SEAM, keeps_lattice=True)
        with runtime.weighted_part(depth, [2**i for i in range(len(surveys))]):
            for _ in range(_rounds(depth)):
                shifts = settler.improved(shifts, survey.layer(shifts).lerp(shown, known), True, [crop])
    return shifts


def _rounds(depth: int) -> int:
    return ROUNDS[depth] if depth < SEARCHED_SCALES else FINE_ROUNDS
