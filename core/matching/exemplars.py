"""A texture as a source for a canvas: whether it tiles, its lattice, and where canvas pixels fall in it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..media import Lattice, Size, Wrap, bordered, find_lattice, size_of

# A wrapped edge is a seam if it is this much stronger than the steps beside it and than the usual one.
SEAM, STRETCHES = 1.6, 16
IDENTITY = torch.eye(2, dtype=torch.float64)


def covers(size: Size, canvas: Size) -> bool:
    return size[0] >= canvas[0] and size[1] >= canvas[1]


@dataclass(frozen=True)
class Exemplar:
    """Under a shift s, the canvas pixel p shows the texture at `linear` p + s. Points and shifts are (..., 2): y, x."""

    size: Size
    tiles: Wrap
    canvas: Size
    wrap: Wrap
    linear: Tensor = IDENTITY
    """The identity, unless a lattice has been stretched to close a tile."""
    lattice: Lattice | None = None
    run: Lattice | None = None
    """A longer period, of all the stripes that the texture shows. Shifts by single stripes would make them wobble."""

    @property
    def covers(self) -> bool:
        return covers(self.size, self.canvas)

    @property
    def seams(self) -> Wrap:
        """The axes along which a crop would not wrap as the canvas must."""
        y, x = (self.wrap[i] and not (self.tiles[i] and self.size[i] == self.canvas[i]) for i in (0, 1))
        return y, x

    def projected(self, ys: Tensor, xs: Tensor) -> Tensor:
        """(len(ys), len(xs), 2): where these rows and columns of the canvas fall, under no shift."""
        linear = self.linear.to(ys)
        return ys[:, None, None] * linear[:, 0] + xs[:, None] * linear[:, 1]

    def centres(self, grid: Size, like: Tensor, border: int = 0) -> Tensor:
        """Where the centres of the canvas's cells fall, under no shift."""
        ys, xs = (
            (torch.arange(-border, cells + border, device=like.device) + 0.5) * (side / cells)
            for cells, side in zip(grid, self.canvas, strict=True)
        )
        return self.projected(ys, xs)

    def around(self, shifts: Tensor) -> Tensor:
        """The shifts (h, w, 2) with a border of one cell. One from the far side goes on from where it was."""
        around = bordered(shifts.permute(2, 0, 1)[None], 1, self.wrap)[0].permute(1, 2, 0).contiguous()
        for axis in (axis for axis in (0, 1) if self.wrap[axis]):
            turn = (self.linear[:, axis] * self.canvas[axis]).to(shifts)
            around.select(axis, 0).add_(turn)
            around.select(axis, -1).sub_(turn)
        return around

    def folded(self, places: Tensor) -> Tensor:
        """Along an axis that tiles, every place is inside the texture."""
        if not any(self.tiles):
            return places
        sides = places.new_tensor(self.size)
        return places - (places / sides).floor() * (sides * places.new_tensor(self.tiles))

    def holds(self, places: Tensor) -> Tensor:
        return ((places >= 0) & (places < places.new_tensor(self.size))).all(-1)

    def on_lattice(self, shifts: Tensor, centres: Tensor) -> Tensor:
        """The nearest shifts that keep the lattice, and that keep the cells at `centres` inside the texture."""
        if self.lattice is None:
            return shifts
        to_middle = shifts.new_tensor(self.size) / 2 - centres
        near, central = self.lattice.snapped(shifts), self.lattice.snapped(to_middle)
        if self.run:
            across = F.normalize(self.lattice.waves, dim=1).to(shifts)
            near = near + (self.run.snapped(to_middle) - near) @ across.T @ across
        return near.where(self.holds(self.folded(centres + near))[..., None], central)


def _tiles(pixels: Tensor, axis: int, lattice: Lattice | None) -> bool:
    lines = pixels[0].movedim(1 + axis, 0)
    steps = lines - lines.roll(1, 0)
    # Grain hides a step in light from single pixels, but not from stretches of the edge.
    broad = F.avg_pool1d(steps, max(1, steps.shape[2] // STRETCHES))
    strengths = torch.stack([steps.abs().mean((1, 2)), broad.abs().mean((1, 2))], 1).cpu()
    if len(lines) < 3 or (lattice and not lattice.closes(size_of(pixels), axis)):
        return len(lines) < 3
    # A pattern's own edge may lie on the border.
    usual = strengths[1:].amax(0) / SEAM * 1.1 if lattice else strengths.median(0).values
    return bool((strengths[0] <= SEAM * torch.stack([strengths[1], strengths[-1], usual]).amax(0) + 0.002).all())


def exemplar_of(pixels: Tensor, visible: Tensor | None, canvas: Size, wrap: Wrap, is_mended: bool = False) -> Exemplar:
    """A texture that `is_mended` in place is never stretched, and wraps only where it tiles already."""
    lattice = find_lattice(pixels, visible)
    tiles = wrap[0] and _tiles(pixels, 0, lattice), wrap[1] and _tiles(pixels, 1, lattice)
    linear, size = IDENTITY, size_of(pixels)
    if is_mended:
        wrap = tiles
    elif lattice and (size != canvas or tiles != wrap):
        closing = lattice.closing(canvas, wrap)
        linear, lattice = (linear, None) if closing is None else (closing, lattice)
    run = None
    if lattice and len(lattice.waves) == 1 and not is_mended:
        widths = torch.tensor(size) * lattice.waves.abs()
        run = Lattice(lattice.waves / max(1, int(widths.max() - widths.min() / 2 + 0.02)))
    return Exemplar(size, tiles, canvas, wrap, linear, lattice, run)
