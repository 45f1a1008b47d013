"""Textures as atlases of features, at each of the scales at which their fields are solved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from ..codecs import DEFAULT_LEVEL, Codec
from ..engine import Canvas, gaussian_of
from ..media import NO_WRAP, Size, bordered, cells_of, map_of, resized_bilinear, size_of
from ..transport import fit_map, frechet_mean
from .exemplars import Exemplar
from .search import Atlas, Components

# The coarsest grid has about this many cells along a texture's side, and the finest has cells of 4 to 8 pixels.
CELLS_ACROSS, SMALL_CELL, LARGE_CELL = 19, 4, 8
FEATURE_LEVEL = 3
# At the coarsest scales each neighbourhood is compared with all others. Finer ones take their candidates from those.
SEARCHED_SCALES = 2
WIDE_TENT, NARROW_TENT = (1 / 9, 2 / 9, 3 / 9, 2 / 9, 1 / 9), (0.25, 0.5, 0.25)
WIDE_COMPONENTS, NARROW_COMPONENTS = 20, 16


@dataclass(frozen=True)
class PatchGrid:
    """One texture at one scale. It turns a field's shifts (h, w, 2) into cells of its atlas, and back."""

    exemplar: Exemplar
    atlas: Atlas
    grid: Size
    """Of the canvas."""

    @cached_property
    def centres(self) -> Tensor:
        return self.exemplar.centres(self.grid, self.atlas.map)

    @cached_property
    def cells(self) -> Size:
        """Of the texture."""
        height, width = size_of(self.atlas.map)
        return height - 2 * self.atlas.reach, width - 2 * self.atlas.reach

    @cached_property
    def pitch(self) -> Tensor:
        return self.centres.new_tensor(self.exemplar.size) / self.centres.new_tensor(self.cells)

    def index(self, places: Tensor) -> Tensor:
        """The cell of the atlas that is nearest to each place (..., 2)."""
        ys, xs = (self.exemplar.folded(places) / self.pitch).floor().long().unbind(-1)
        ys, xs = ys.clamp(0, self.cells[0] - 1) + self.atlas.reach, xs.clamp(0, self.cells[1] - 1) + self.atlas.reach
        return ys * self.atlas.map.shape[3] + xs

    def usable(self, places: Tensor) -> Tensor:
        """From 1 down to 0 for places that are hidden or outside the texture."""
        return self.atlas.mass.flatten()[self.index(places)] * self.exemplar.holds(self.exemplar.folded(places))

    def place(self, index: Tensor) -> Tensor:
        width = self.atlas.map.shape[3]
        return (torch.stack([index // width, index % width], -1) + (0.5 - self.atlas.reach)) * self.pitch

    def regridded(self, shifts: Tensor) -> Tensor:
        """The shifts of another grid, on this one."""
        on_map = shifts.to(self.centres).permute(2, 0, 1)[None]
        return F.interpolate(on_map, self.grid, mode="nearest-exact")[0].permute(1, 2, 0)

    def layer(self, shifts: Tensor) -> Tensor:
        """The texture's features on the canvas."""
        return self.atlas.gather(self.index(self.centres + shifts)[None, None], self.exemplar.wrap)

    def guided(self, guide: Tensor) -> Self:
        """With a map (1, G, h, w) of the source as further channels. The larger its values, the more it counts."""
        channels = bordered(resized_bilinear(guide, self.cells), self.atlas.reach, self.exemplar.tiles)
        return replace(self, atlas=replace(self.atlas, map=torch.cat([self.atlas.map, channels], 1)))

    def keys(self) -> Tensor:
        return self.atlas.described(self.atlas.map, NO_WRAP)


def grid_of(size: Size, cell: int) -> Size:
    return max(1, round(size[0] / cell)), max(1, round(size[1] / cell))


def _cell_sizes(exemplars: Sequence[Exemplar], canvas: Canvas) -> list[int]:
    """In pixels, from coarse to fine. A level that the codec lacks counts as the usual one."""
    side = math.sqrt(min(math.prod(exemplar.size) for exemplar in exemplars))
    steps = 0 if canvas.level == canvas.codec.top(None) else canvas.level - DEFAULT_LEVEL
    coarsest = max(round(math.log2(side / CELLS_ACROSS)) + steps, 1)
    finest = min(coarsest - 2, max(coarsest - 3, math.log2(SMALL_CELL)), math.log2(LARGE_CELL))
    cells = {max(int(2**power), canvas.codec.stride(1)) for power in range(int(finest), coarsest + 1)}
    return sorted(cells, reverse=True)


def _features(pixels: Tensor, exemplar: Exemplar, codec: Codec, cell: int) -> Tensor:
    """A map with one cell for about `cell` pixels, from a copy that is shrunk as far as that needs."""
    levels = [level for level in range(1, codec.top(FEATURE_LEVEL) + 1) if codec.stride(level) <= cell]
    level = max(levels, key=codec.stride)
    height, width = (cells * codec.stride(level) for cells in grid_of(exemplar.size, cell))
    return (
        Canvas(codec, level, (height, width), exemplar.tiles)
        .maps(resized_bilinear(pixels, (height, width)))[-1]
        .float()
    )


def patch_grids_of(
    textures: Sequence[Tensor], visible: Tensor | None, exemplars: Sequence[Exemplar], canvas: Canvas
) -> list[list[PatchGrid]]:
    """For each scale, each texture's source. All take their common Gaussian first, so that colour decides no match."""
    scales = []
    for depth, cell in enumerate(_cell_sizes(exemplars, canvas)):
        maps = [_features(x, exemplar, canvas.codec, cell) for x, exemplar in zip(textures, exemplars, strict=True)]
        gaussians = [gaussian_of(x, visible) for x in maps]
        common = frechet_mean(gaussians, torch.full((1, len(maps)), 1 / len(maps)))
        tent, count = (WIDE_TENT, WIDE_COMPONENTS) if depth < SEARCHED_SCALES else (NARROW_TENT, NARROW_COMPONENTS)
        components, sources = Components.of(common, count), []
        for x, own, exemplar in zip(maps, gaussians, exemplars, strict=True):
            x = map_of(fit_map(own, common).apply(cells_of(x)), x) if len(maps) > 1 else x
            mass = torch.ones_like(x[:, :1]) if visible is None else resized_bilinear(visible, size_of(x)) ** 4
            atlas = Atlas.of([components.apply(x)], [mass], tent, exemplar.tiles)
            sources.append(PatchGrid(exemplar, atlas, grid_of(canvas.size, cell)))
        scales.append(sources)
    return scales
