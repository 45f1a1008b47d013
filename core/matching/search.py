"""Fields of correspondences: for each cell of a canvas, a place in some source pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from ..codecs import neighbourhoods
from ..media import NO_WRAP, Wrap, bordered, cells_of, size_of, window
from ..transport import Gaussian, seeded_sample, sinkhorn, squared_distances, strongest, uniform

# Cells are compared together with their neighbours, by their strongest principal components.
COMPONENTS = 64
TENT = (0.15, 0.7, 0.15)
# A few scalings spread the matches over all of a source. Converged ones would force its rarest parts in.
SCALINGS, SOFTNESS = 3, 0.02
MOST_QUERIES, MOST_KEYS = 3000, 6000


@dataclass(frozen=True)
class Atlas:
    """Source maps in one (1, C, h, w), one below another, each with a border as wide as a neighbourhood reaches."""

    map: Tensor
    mass: Tensor
    """How much of a canvas each cell should supply. The borders supply nothing."""
    tent: tuple[float, ...]
    """The weights along one side of a neighbourhood, where several overlap."""

    @classmethod
    def of(
        cls, maps: Sequence[Tensor], masses: Sequence[Tensor], tent: tuple[float, ...] = TENT, wrap: Wrap = NO_WRAP
    ) -> Self:
        widest, reach = max(x.shape[3] for x in maps), len(tent) // 2
        padded = [window(x, range(-reach, x.shape[2] + reach), range(-reach, widest + reach), wrap) for x in maps]
        spread = [F.pad(mass, (reach, reach + widest - mass.shape[3], reach, reach)) for mass in masses]
        return cls(torch.cat(padded, 2), torch.cat(spread, 2), tent)

    @property
    def reach(self) -> int:
        return len(self.tent) // 2

    def described(self, x: Tensor, wrap: Wrap) -> Tensor:
        """A row (cells, side x side x C) for each neighbourhood of a map."""
        return cells_of(neighbourhoods(x, len(self.tent), wrap)).flatten(0, 1)

    def gather(self, field: Tensor, wrap: Wrap) -> Tensor:
        """Lay the neighbourhood of each place in a field (B, 1, h, w) on the canvas, and blend where they overlap."""
        (height, width), cells, reach = size_of(field), cells_of(self.map)[0], self.reach
        around = bordered(field.float(), reach, wrap)[:, 0].long()
        # Past an edge that does not wrap, the field goes on as it was going.
        steps = (torch.arange(-reach, side + reach, device=field.device) for side in (height, width))
        down, right = (
            (i - i.clamp(0, len(i) - 2 * reach - 1)) * (not wraps) for i, wraps in zip(steps, wrap, strict=True)
        )
        around += down[:, None] * self.map.shape[3] + right
        total = cells.new_zeros(len(field), height, width, cells.shape[1])
        for dy, dx in product(range(-reach, reach + 1), repeat=2):
            # The neighbour above says what lies below its own place, and so on.
            theirs = around[:, reach - dy : reach - dy + height, reach - dx : reach - dx + width]
            weight = self.tent[reach + dy] * self.tent[reach + dx]
            total.add_(F.embedding(theirs + (dy * self.map.shape[3] + dx), cells), alpha=weight)
        return total.permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Search:
    """Compares neighbourhoods with all of an atlas, or with a sample of a large one."""

    keys: Tensor
    places: Tensor
    offsets: Tensor
    """Sinkhorn's potentials, which turn cells away from the places that are most in demand."""

    def best(self, queries: Tensor, barred: Tensor | None = None) -> Tensor:
        """For each query, the index of a cell of the atlas in reading order, if possible not its `barred` one."""
        if barred is not None:
            nearest = torch.searchsorted(self.places, barred).clamp_max(len(self.places) - 1)
            barred = nearest.where(self.places[nearest] == barred, -1)
        return self.places[strongest(queries, self.keys, self.offsets, barred)]

    def with_prices(self, share: float) -> Self:
        """With that share of its prices. At 0, it finds the nearest."""
        return replace(self, offsets=(self.keys.square().sum(1) / -2).lerp(self.offsets, share))

    @property
    def prices(self) -> Tensor:
        """What demand adds to the squared distance to each of the places."""
        prices = -2 * self.offsets - self.keys.square().sum(1)
        return prices - prices.mean()


def sampled(mass: Tensor, most: int = MOST_KEYS) -> Tensor:
    """The indices of up to `most` of the cells that have mass, or of any cells if none has."""
    counted = mass.flatten().cpu()
    indices = (counted >= 1e-3 * counted.max()).nonzero()[:, 0]
    return indices[seeded_sample(len(indices), most, 0)].to(mass.device)


def fit_search(queries: Tensor, keys: Tensor, weights: Tensor, mass: Tensor, scalings: int = SCALINGS) -> Search:
    """A search in which each key gets about its share of the `mass`, from the queries that have `weights`."""
    places = sampled(mass)
    queries, keys = queries[sampled(weights, MOST_QUERIES)], keys[places]
    epsilon = SOFTNESS * float(keys.square().sum(1).mean()) + 1e-6
    supply = F.normalize(mass.flatten()[places].float() + 1e-12, 1, 0)
    solve = sinkhorn(uniform(queries), supply, squared_distances(queries, keys), epsilon, scalings=scalings)
    return Search(keys, places, solve.offsets(keys))


@dataclass(frozen=True)
class Components:
    """The strongest principal components of a Gaussian."""

    centre: Tensor
    axes: Tensor

    @classmethod
    def of(cls, space: Gaussian, count: int) -> Self:
        return cls(space.mean[0], torch.linalg.eigh(space.cov[0])[1][:, -count:])

    def apply(self, x: Tensor) -> Tensor:
        x = x.float()
        return ((x.permute(0, 2, 3, 1) - self.centre.to(x)) @ self.axes.to(x)).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Matcher:
    """Finds the field of any map that is like the one it was fitted on."""

    atlas: Atlas
    components: Components
    search: Search

    def field(self, x: Tensor, wrap: Wrap) -> Tensor:
        """(B, 1, h, w): the index of a cell of the atlas, in reading order."""
        return self.search.best(self.atlas.described(self.components.apply(x), wrap)).view(len(x), 1, *size_of(x))

    def partners(self, x: Tensor, wrap: Wrap) -> Tensor:
        return self.atlas.gather(self.field(x, wrap), wrap).to(x)


def fit_matcher(x: Tensor, weights: Tensor, atlas: Atlas, space: Gaussian, wrap: Wrap) -> Matcher:
    """Match a map (B, C, h, w) to an atlas, so that each place gets about its share of the mass.

    `weights` (B, 1, h, w) say which cells count, and `space` is the Gaussian of both sides.
    """
    components = Components.of(space, COMPONENTS)
    queries, keys = atlas.described(components.apply(x), wrap), atlas.described(components.apply(atlas.map), NO_WRAP)
    search = fit_search(queries, keys, weights, atlas.mass)
    # Places that just one cell wants are priced to a tie, which rounding would break. Lower prices favour the nearest.
    return Matcher(atlas, components, search.with_prices(0.9))
