"""The patch solver: texture optimisation (Kwatra et al., 2005) with coherent candidates (Ashikhmin, 2001).

A field gives each cell of a canvas a shift into a source. In each round, a cell takes the candidate shift whose patch
suits the canvas best.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..media import box_mean, resized_bilinear
from .patch_grids import PatchGrid
from .search import Search, fit_search, sampled

NEIGHBOURS = ((-1, 0), (0, -1), (0, 1), (1, 0))
# In units of a patch's mean squared norm: the cost of a hidden or outside place, and a cost too low to improve on.
BARRED, SETTLED = 20.0, 1e-3
# More than for motifs, because a tile should show all of its texture.
SCALINGS = 12
# A patch within this share of a home's detail counts as that home, or sliding along a stripe would evade its cost.
ALIKE = 0.12
VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Home:
    """Where each cell lies in the texture's own layout, and what it costs to stay there."""

    index: Tensor
    cost: Tensor


def _codes(shifts: Tensor, source: PatchGrid) -> Tensor:
    """One number for each shift, which is the same for shifts that show the same pixels."""
    exemplar, halves = source.exemplar, (2 * shifts).round().long()
    y, x = (halves[..., i] % (2 * exemplar.size[i] if exemplar.tiles[i] else 2**24) for i in (0, 1))
    return y * 2**24 + x


class PatchSolver:
    """Improves the field of one texture at one scale."""

    def __init__(
        self,
        source: PatchGrid,
        seam: float,
        keeps_lattice: bool = False,
        home: Home | None = None,
        guide: Tensor | None = None,
    ) -> None:
        """`seam` is the cost of differing from all neighbours, which keeps the pieces large.

        `guide` (1, G, h, w) is what the source's own guide should be on the canvas (Hertzmann et al., 2001).
        """
        self.guide = None if guide is None else resized_bilinear(guide, source.grid)
        self.source, self.seam, self.home, self.keys = source, seam, home, source.keys()
        self.search: Search | None = None
        self.keeps_lattice = keeps_lattice and source.exemplar.lattice is not None
        self.norms, mass = self.keys.square().sum(1), source.atlas.mass
        self.prices = torch.zeros_like(self.norms)
        self.unit = (self.norms * mass.flatten()).sum() / mass.sum().clamp_min(1e-12) + 1e-9
        reach, tiles = source.atlas.reach, source.exemplar.tiles
        own = mass[..., reach:-reach, reach:-reach]
        self.seen = F.pad(box_mean(own, 1, tiles), (reach,) * 4).flatten()
        # Patches on the rim are partly padding, so the search never offers them.
        self.supply = self.seen.where(self.seen > 0.9 * self.seen.max(), 0).view_as(mass)
        for axis in (axis for axis in (0, 1) if not tiles[axis] and source.cells[axis] > 4 * reach):
            self.supply.narrow(2 + axis, 0, reach + 1).zero_()
            self.supply.narrow(2 + axis, -reach - 1, reach + 1).zero_()

    def _queries(self, canvas: Tensor) -> Tensor:
        if self.guide is not None:
            canvas = torch.cat([canvas[:, : -self.guide.shape[1]], self.guide], 1)
        return self.source.atlas.described(canvas, self.source.exemplar.wrap)

    def spread_demand(self, canvas: Tensor) -> None:
        """Put a price on the places that this canvas wants most, so that all of the texture gets used."""
        queries = self._queries(canvas)
        self.search = fit_search(queries, self.keys, torch.ones(len(queries)), self.supply, SCALINGS)
        self.prices = self.prices.index_put((self.search.places,), self.search.prices)

    def _found(self, queries: Tensor, cells: Tensor) -> Tensor:
        """The best shift in the whole texture for each of the cells."""
        if self.search is None:
            places = sampled(self.supply)
            self.search = Search(self.keys[places], places, self.norms[places] / -2)
        found = self.search.best(queries, self.home.index[cells] if self.home else None)
        return (self.source.place(found) - self.source.centres.flatten(0, 1)[cells]).round()

    def _distances(self, queries: Tensor, index: Tensor) -> Tensor:
        """(cells, candidates): squared distances, less the queries' own squared norms."""
        length = max(1, VALUES_AT_ONCE * (1 if queries.is_cpu else 64) // (index.shape[1] * queries.shape[1]))
        pieces = zip(queries.split(length), index.split(length), strict=True)
        products = torch.cat([F.embedding(i, self.keys).mul_(q[:, None]).sum(2) for q, i in pieces])
        return self.norms[index] - 2 * products

    def _is_like(self, homes: Tensor, index: Tensor) -> Tensor:
        keys = self.keys[homes]
        cells = keys.unflatten(1, (-1, self.source.atlas.map.shape[1]))
        detail = (cells - cells.mean(1, keepdim=True)).square().sum((1, 2))
        return self._distances(keys, index) <= (ALIKE * detail + SETTLED * self.unit - self.norms[homes])[:, None]

    def _costs(self, queries: Tensor, places: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        source = self.source
        index = source.index(places)
        usable = self.seen[index] * source.exemplar.holds(source.exemplar.folded(places))
        costs = self._distances(queries, index) + BARRED * self.unit * (1 - usable)
        if self.home:
            costs += self._is_like(self.home.index[cells], index) * self.home.cost[cells, None]
        return costs, index

    def improved(self, shifts: Tensor, canvas: Tensor, searches: bool, offers: Sequence[Tensor] = ()) -> Tensor:
        """The shifts (h, w, 2) after one round against a canvas of features. `offers` are further candidates."""
        runtime.report()
        source, exemplar, (height, width) = self.source, self.source.exemplar, self.source.grid
        queries, centres = self._queries(canvas), source.centres.flatten(0, 1)
        shifts, around = shifts.reshape(-1, 2), exemplar.around(shifts)
        everywhere = torch.arange(len(shifts), device=shifts.device)
        now = self._costs(queries, (centres + shifts)[:, None], everywhere)[0][:, 0] + queries.square().sum(1)
        is_open = now > SETTLED * self.unit
        # A GPU does all cells sooner than it can say which are open.
        cells = is_open.nonzero()[:, 0] if shifts.is_cpu else everywhere
        if not len(cells):
            return shifts.view(height, width, 2)

        own, steps = shifts[cells, None], torch.tensor(NEIGHBOURS, device=shifts.device)
        theirs = around[cells[:, None] // width + 1 + steps[:, 0], cells[:, None] % width + 1 + steps[:, 1]]
        queries, others = queries[cells], [offer.reshape(-1, 2)[cells, None] for offer in offers]
        if searches:
            others.append(self._found(queries, cells)[:, None])
        if not self.keeps_lattice:
            others.append(own + (steps * source.pitch).round())
        candidates = torch.cat([own, theirs, *others], 1)
        if self.keeps_lattice:
            candidates = exemplar.on_lattice(candidates, centres[cells, None])

        costs, index = self._costs(queries, centres[cells, None] + candidates, cells)
        differing = _codes(candidates, source)[..., None] != _codes(theirs, source)[:, None]
        costs += differing.sum(2) * (self.seam * self.unit / len(NEIGHBOURS))
        best = (costs + self.prices[index]).argmin(1)
        chosen = candidates[everywhere[: len(cells)], best].where(is_open[cells, None], own[:, 0])
        return shifts.index_put((cells,), chosen).view(height, width, 2)
