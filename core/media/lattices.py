"""Finds the lattice of a regular texture, such as stripes, checks or bricks, from its likeness to itself."""

import math
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from .grids import Size, Wrap, size_of
from .resampling import resized_bilinear, scaled

SIDE, SMALLEST_SIDE = 512, 16
# A shift counts if this share of the picture still overlaps itself.
OVERLAP = 0.2
# The likeness that a regular texture keeps across its whole width, and that stripes keep along theirs.
REGULAR, STRIPED = 0.45, 0.5
# Along a course of bricks the likeness comes back at every joint. Along a stripe it does not.
REBOUND = 0.04
# To close a tile, a pattern is stretched or sheared. These are equally noticeable, and five times them is too much.
STRETCH, SHEAR, MOST_STRAIN = 0.05, math.radians(1), 5.0


@dataclass(frozen=True)
class Lattice:
    waves: Tensor
    """(1 or 2, 2) in float64, as cycles for each pixel in y and x. A shift by whole cycles of all changes nothing."""

    def snapped(self, shifts: Tensor) -> Tensor:
        """The shifts (..., 2) of the lattice that are near the given ones."""
        cycles = shifts @ self.waves.T.to(shifts)
        return shifts - (cycles - cycles.round()) @ self.waves.pinverse().T.to(shifts)

    def closes(self, size: Size, axis: int) -> bool:
        cycles = self.waves[:, axis] * size[axis]
        return bool(((cycles - cycles.round()).abs() <= self.waves.norm(dim=1)).all())

    def closing(self, size: Size, wrap: Wrap) -> Tensor | None:
        """A mild matrix from canvas to texture that fits whole cycles along the sides that wrap, if there is one."""
        sides, count = torch.tensor(size), len(self.waves)
        steps = torch.tensor(list(product((0, -1, 1), repeat=2 * count))).view(-1, count, 2)
        wanted = torch.where(torch.tensor(wrap), ((self.waves * sides).round() + steps) / sides, self.waves)
        changes = self.waves.pinverse() @ (wanted - self.waves)
        y, x = F.normalize(self.waves, dim=1)[0].tolist() if count == 1 else (1.0, 0.0)
        frame = self.waves.new_tensor([[y, x], [-x, y]])
        strains = frame @ changes @ frame.T / self.waves.new_tensor([[STRETCH, SHEAR], [SHEAR, STRETCH]])
        best = strains.square().sum((1, 2)).argmin()
        return torch.eye(2) + changes[best] if changes[best].abs().max() < MOST_STRAIN * STRETCH else None


def _likeness(x: Tensor, visible: Tensor) -> Tensor:
    """(2 h, 2 w): the correlation of the picture with itself under each shift, with no shift in the centre."""
    size = size_of(x)
    broad = resized_bilinear(resized_bilinear(x, scaled(size, 8 / max(size))), size)
    detail = F.avg_pool2d(F.pad(x - broad, (0, 1, 0, 1), "replicate"), 2, 1) * visible
    doubled = (2 * size[0], 2 * size[1])
    both, squares, cover = (torch.fft.rfft2(y[0], doubled) for y in (detail, detail.square().sum(1, True), visible))
    shared, first, second, overlap = (
        torch.fft.fftshift(torch.fft.irfft2((a * b.conj_physical()).sum(0), doubled))
        for a, b in ((both, both), (squares, cover), (cover, squares), (cover, cover))
    )
    # The floor keeps a flat picture from being like itself.
    likeness = shared / ((first * second).clamp_min(0).sqrt() + 1e-6 * overlap.abs() + 1e-6)
    return likeness.where(overlap > OVERLAP * overlap.max(), -1).cpu().double()


def _at(likeness: Tensor, shifts: Tensor) -> Tensor:
    sides = torch.tensor(likeness.shape)
    grid = ((2 * shifts + 1) / sides).flip(-1).view(1, 1, -1, 2)
    return F.grid_sample(likeness[None, None], grid, "bicubic", "border", False).view(shifts.shape[:-1])


def _summit(before: Tensor, peak: Tensor, after: Tensor) -> Tensor:
    """How far the top of a parabola through three values lies from the middle one."""
    return ((after - before) / (4 * peak - 2 * before - 2 * after).clamp_min(1e-9)).clamp(-0.5, 0.5)


def _among_the_best(heights: Tensor) -> Tensor:
    return heights >= heights.max() - 0.04 - 0.15 * (1 - heights.max())


def _refined(basis: Tensor, peaks: Tensor) -> Tensor:
    """The basis that fits the peaks best. Near ones come first, because they say which multiples the far ones are."""
    for reach in (1.5, 3, 8, 24, 100):
        multiples = peaks @ basis.inverse()
        near = ((multiples - multiples.round()).abs().amax(1) < 0.15) & (multiples.abs().amax(1) < reach)
        if torch.linalg.matrix_rank(multiples[near].round()) == len(basis):
            basis = multiples[near].round().pinverse() @ peaks[near]
    return basis


def _grain(likeness: Tensor) -> tuple[Tensor, Tensor]:
    """The direction in which the picture changes least, and its likeness along that."""
    lengths = torch.linspace(0, min(likeness.shape) / 4, 96, dtype=torch.float64)
    angle = 0.0
    for span, count in ((math.pi / 2, 361), (0.01, 41)):
        angles = angle + torch.linspace(-span, span, count, dtype=torch.float64)
        directions = torch.stack([angles.sin(), angles.cos()], 1)
        rays = _at(likeness, directions[:, None] * lengths[:, None])
        best = rays.mean(1).argmax()
        angle = float(angles[best])
    return directions[best], rays[best]


def _stripes(likeness: Tensor, along: Tensor) -> Tensor | None:
    """Stripes with no true period get the one under which they are most alike, so that they stay straight too."""
    across = torch.stack([along[1], -along[0]])
    lengths = torch.arange(max(likeness.shape) // 2, dtype=torch.float64)
    profile = _at(likeness, lengths[:, None] * across)
    before, here, after = profile[:-2], profile[1:-1], profile[2:]
    is_peak = (here > before) & (here >= after) & (here > profile.cummin(0).values[1:-1] + 0.2) & (after > -0.9)
    if not is_peak.any():
        return None
    peaks = (lengths[1:-1] + _summit(before, here, after))[is_peak][_among_the_best(here[is_peak])]
    if here[is_peak].max() < REGULAR:
        peaks = lengths[1:-1][is_peak][-1:]
    return across / _refined(peaks[:1, None], peaks[:, None])


def _grid(likeness: Tensor) -> Tensor | None:
    ys, xs = (index + 1 for index in (likeness[1:-1, 1:-1] > REGULAR).nonzero().T)
    around = torch.stack([likeness[ys + dy, xs + dx] for dy, dx in product((-1, 0, 1), repeat=2)])
    is_peak = likeness[ys, xs] == around.amax(0)
    ys, xs = ys[is_peak], xs[is_peak]
    heights = likeness[ys, xs]
    down = ys + _summit(likeness[ys - 1, xs], heights, likeness[ys + 1, xs])
    right = xs + _summit(likeness[ys, xs - 1], heights, likeness[ys, xs + 1])
    peaks = torch.stack([down, right], 1) - torch.tensor(likeness.shape) / 2
    # A true peak lies beyond a valley. The others are ripples on the slope of the central one.
    valleys = _at(likeness, peaks[:, None] * torch.linspace(0, 1, 32)[:, None]).amin(1)
    is_true = heights - valleys > REBOUND + 0.2 * (1 - valleys)
    peaks, heights, basis = peaks[is_true], heights[is_true], []
    is_new = torch.ones_like(heights, dtype=torch.bool)
    for _ in range(2):
        if not is_new.any():
            return None
        good = peaks[is_new][_among_the_best(heights[is_new])]
        basis.append(good[good.norm(dim=1).argmin()])
        is_new = F.cosine_similarity(peaks, basis[0][None]).abs() < 0.97
    lattice = _refined(torch.stack(basis), peaks)
    far = peaks.new_tensor(list(product((-0.15, 0, 0.15), repeat=2))) * torch.tensor(likeness.shape)
    reached = _at(likeness, (far @ lattice.inverse()).round() @ lattice)
    return lattice.inverse().T if reached[reached > -0.9].quantile(0.3) > REGULAR else None


def find_lattice(pixels: Tensor, visible: Tensor | None = None) -> Lattice | None:
    """Of a picture (1, C, H, W), of which only the part under the mask `visible` counts."""
    size = scaled(size_of(pixels), min(1, SIDE / max(size_of(pixels))))
    if min(size) < SMALLEST_SIDE:
        return None
    x = resized_bilinear(pixels, size)
    likeness = _likeness(x, torch.ones_like(x[:, :1]) if visible is None else resized_bilinear(visible, size))
    along, ray = _grain(likeness)
    is_striped, rebounds = ray.min() > STRIPED, (ray - ray.cummin(0).values).max() > REBOUND
    waves = _grid(likeness) if rebounds or not is_striped else None
    if waves is None and is_striped:
        waves = _stripes(likeness, along)
    return None if waves is None else Lattice(waves * torch.tensor(size) / torch.tensor(size_of(pixels)))
