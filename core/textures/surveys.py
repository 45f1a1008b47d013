"""Textures as atlases of features, at each of the scales at which their fields are solved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from ..codecs import DEFAULT_LEVEL, Codec
from ..engine import Atlas, Canvas, Components, gaussian_of
from ..media import NO_WRAP, Size, cells_of, map_of, resize_mask, size_of
from ..transport import fit_map, frechet_mean
from .swatches import Swatch

# The coarsest grid has about this many cells along a texture's side, and the finest has cells of 4 to 8 pixels.
CELLS_ACROSS, SMALL_CELL, LARGE_CELL = 19, 4, 8
FEATURE_LEVEL = 3
# At the coarsest scales each neighbourhood is compared with all others. Finer ones take their candidates from those.
SEARCHED_SCALES = 2
WIDE_TENT, NARROW_TENT = (1 / 9, 2 / 9, 3 / 9, 2 / 9, 1 / 9), (0.25, 0.5, 0.25)
WIDE_COMPONENTS, NARROW_COMPONENTS = 20, 16


@dataclass(frozen=True)
class Survey:
    """One texture at one scale. It turns a field's shifts (h, w, 2) into cells of its atlas, and back."""

    swatch: Swatch
    atlas: Atlas
    grid: Size
    """Of the canvas."""

    @cached_property
    def centres(self) -> Tensor:
        return self.swatch.centres(self.grid, self.atlas.map)

    @cached_property
    def cells(self) -> Size:
        """Of the texture."""
        height, width = size_of(self.atlas.map)
        return height - 2 * self.atlas.reach, width - 2 * self.atlas.reach

    @cached_property
    def pitch(self) -> Tensor:
        return self.centres.new_tensor(self.swatch.size) / self.centres.new_tensor(self.cells)

    def index(self, places: Tensor) -> Tensor:
        """The cell of the atlas that is nearest to each place (..., 2)."""
        ys, xs = (self.swatch.folded(places) / self.pitch).floor().long().unbind(-1)
        ys, xs = ys.clamp(0, self.cells[0] - 1) + self.atlas.reach, xs.clamp(0, self.cells[1] - 1) + self.atlas.reach
        return ys * self.atlas.map.shape[3] + xs

    def usable(self, places: Tensor) -> Tensor:
        """From 1 down to 0 for places that are hidden or outside the texture."""
        return self.atlas.mass.flatten()[self.index(places)] * self.swatch.holds(self.swatch.folded(places))

    def place(self, index: Tensor) -> Tensor:
        width = self.atlas.map.shape[3]
        return (torch.stack([index // width, index % width], -1) + (0.5 - self.atlas.reach)) * self.pitch

    def regridded(self, shifts: Tensor) -> Tensor:
        """The shifts of another grid, on this one."""
        on_map = shifts.to(self.centres).permute(2, 0, 1)[None]
        return F.interpolate(on_map, self.grid, mode="nearest-exact")[0].permute(1, 2, 0)

    def layer(self, shifts: Tensor) -> Tensor:
        """The texture's features on the canvas."""
        return self.atlas.gather(self.index(self.centres + shifts)[None, None], self.swatch.wrap)

    def keys(self) -> Tensor:
        return self.atlas.described(self.atlas.map, NO_WRAP)


def grid_of(size: Size, cell: int) -> Size:
    return max(1, round(size[0] / cell)), max(1, round(size[1] / cell))


def _cell_sizes(swatches: Sequence[Swatch], canvas: Canvas) -> list[int]:
    """In pixels, from coarse to fine. A level that the codec lacks counts as the usual one."""
    side = math.sqrt(min(math.prod(swatch.size) for swatch in swatches))
    steps = 0 if canvas.level == canvas.codec.top(None) else canvas.level - DEFAULT_LEVEL
    coarsest = max(round(math.log2(side / CELLS_ACROSS)) + steps, 1)
    finest = min(coarsest - 2, max(coarsest - 3, math.log2(SMALL_CELL)), math.log2(LARGE_CELL))
    cells = {max(int(2**power), canvas.codec.stride(1)) for power in range(int(finest), coarsest + 1)}
    return sorted(cells, reverse=True)


def _features(pixels: Tensor, swatch: Swatch, codec: Codec, cell: int) -> Tensor:
    """A map with one cell for about `cell` pixels, from a copy that is shrunk as far as that needs."""
    levels = [level for level in range(1, codec.top(FEATURE_LEVEL) + 1) if codec.stride(level) <= cell]
    level = max(levels, key=codec.stride)
    height, width = (cells * codec.stride(level) for cells in grid_of(swatch.size, cell))
    return Canvas(codec, level, (height, width), swatch.tiles).maps(resize_mask(pixels, (height, width)))[-1].float()


def surveyed(
    textures: Sequence[Tensor], visible: Tensor | None, swatches: Sequence[Swatch], canvas: Canvas
) -> list[list[Survey]]:
    """For each scale, each texture's survey. All take their common Gaussian first, so that colour decides no match."""
    scales = []
    for depth, cell in enumerate(_cell_sizes(swatches, canvas)):
        maps = [_features(x, swatch, canvas.codec, cell) for x, swatch in zip(textures, swatches, strict=True)]
        gaussians = [gaussian_of(x, visible) for x in maps]
        common = frechet_mean(gaussians, torch.full((1, len(maps)), 1 / len(maps)))
        tent, count = (WIDE_TENT, WIDE_COMPONENTS) if depth < SEARCHED_SCALES else (NARROW_TENT, NARROW_COMPONENTS)
        components, surveys = Components.of(common, count), []
        for x, own, swatch in zip(maps, gaussians, swatches, strict=True):
            x = map_of(fit_map(own, common).apply(cells_of(x)), x) if len(maps) > 1 else x
            mass = torch.ones_like(x[:, :1]) if visible is None else resize_mask(visible, size_of(x)) ** 4
            atlas = Atlas.of([components.apply(x)], [mass], tent, swatch.tiles)
            surveys.append(Survey(swatch, atlas, grid_of(canvas.size, cell)))
        scales.append(surveys)
    return scales
