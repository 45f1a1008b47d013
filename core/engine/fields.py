"""Fields of correspondences: for each cell of a canvas, a place in some source pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from ..codecs import neighbourhoods
from ..media import NO_WRAP, Wrap, bordered, cells_of, size_of, window
from ..transport import Gaussian, sinkhorn, strongest

# Cells are compared together with their 3 x 3 neighbours, by their strongest principal components.
SIDE, COMPONENTS = 3, 64
TENT = (0.15, 0.7, 0.15)
# A few scalings spread the matches over all of a source. Converged ones would force its rarest parts in.
SCALINGS, SOFTNESS = 3, 0.02
MOST_QUERIES, MOST_KEYS = 3000, 6000


@dataclass(frozen=True)
class Atlas:
    """Source maps in one (1, C, h, w), one below another, each with a border of one cell."""

    map: Tensor
    mass: Tensor
    """How much of a canvas each cell should supply. The borders supply nothing."""

    @classmethod
    def of(cls, maps: Sequence[Tensor], masses: Sequence[Tensor]) -> "Atlas":
        widest = max(x.shape[3] for x in maps)
        padded = [window(x, range(-1, x.shape[2] + 1), range(-1, widest + 1), NO_WRAP) for x in maps]
        spread = [F.pad(mass, (1, 1 + widest - mass.shape[3], 1, 1)) for mass in masses]
        return cls(torch.cat(padded, 2), torch.cat(spread, 2))

    def gather(self, field: Tensor, wrap: Wrap) -> Tensor:
        """Lay the neighbourhood of each place in a field (B, 1, h, w) on the canvas, and blend where they overlap."""
        (height, width), cells = size_of(field), cells_of(self.map)[0]
        around = bordered(field.float(), 1, wrap)[:, 0].long()
        total = cells.new_zeros(len(field), height, width, cells.shape[1])
        for dy, dx in product((-1, 0, 1), repeat=2):
            # The neighbour above says what lies below its own place, and so on.
            places = around[:, 1 - dy : 1 - dy + height, 1 - dx : 1 - dx + width] + (dy * self.map.shape[3] + dx)
            total.add_(F.embedding(places, cells), alpha=TENT[dy + 1] * TENT[dx + 1])
        return total.permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Matcher:
    """Finds the field of any map that is like the one it was fitted on."""

    atlas: Atlas
    centre: Tensor
    axes: Tensor
    keys: Tensor
    places: Tensor
    offsets: Tensor
    """Sinkhorn's potentials, which turn cells away from the places that are most in demand."""

    def field(self, x: Tensor, wrap: Wrap) -> Tensor:
        """(B, 1, h, w): the index of a cell of the atlas, in reading order."""
        queries = _described(x, self.centre, self.axes, wrap).flatten(0, 1)
        return self.places[strongest(queries, self.keys, self.offsets)].view(len(x), 1, *size_of(x))

    def partners(self, x: Tensor, wrap: Wrap) -> Tensor:
        return self.atlas.gather(self.field(x, wrap), wrap).to(x)


def _described(x: Tensor, centre: Tensor, axes: Tensor, wrap: Wrap) -> Tensor:
    x = x.float()
    components = (x.permute(0, 2, 3, 1) - centre.to(x)) @ axes.to(x)
    return cells_of(neighbourhoods(components.permute(0, 3, 1, 2), SIDE, wrap))


def _sampled(mass: Tensor, most: int) -> Tensor:
    """The indices of up to `most` of the cells that have mass, or of any cells if none has."""
    counted = mass.flatten().cpu()
    indices = (counted >= 1e-3 * counted.max()).nonzero()[:, 0]
    order = torch.randperm(len(indices), generator=torch.Generator().manual_seed(0))
    return indices[order[:most].sort().values].to(mass.device)


def fit_matcher(x: Tensor, weights: Tensor, atlas: Atlas, space: Gaussian, wrap: Wrap) -> Matcher:
    """Match a map (B, C, h, w) to an atlas, so that each place gets about its share of the mass.

    `weights` (B, 1, h, w) say which cells count, and `space` is the Gaussian of both sides.
    """
    centre, axes = space.mean[0], torch.linalg.eigh(space.cov[0])[1][:, -COMPONENTS:]
    places = _sampled(atlas.mass, MOST_KEYS)
    queries = _described(x, centre, axes, wrap).flatten(0, 1)[_sampled(weights, MOST_QUERIES)]
    keys = _described(atlas.map, centre, axes, NO_WRAP)[0, places]
    epsilon = SOFTNESS * float(keys.square().sum(1).mean()) + 1e-6
    solve = sinkhorn(queries, keys, epsilon, mass=atlas.mass.flatten()[places].float(), scalings=SCALINGS)
    return Matcher(atlas, centre, axes, keys, places, solve.columns * solve.temperature)
