"""Stitches a picture along a field, and levels the joins by screened Poisson blending (Bhat et al., 2008).

No network takes part, so any map keeps its numbers and its depth.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..matching import Exemplar
from ..media import Wrap, bordered, resized_bilinear, scaled, size_of, window

# A step in colour between two pieces is spread over about this share of the texture's side.
LEVELLING = 1 / 12
# Only colour that is broader than this many cells is levelled. A line that ends at a join would else become a smudge.
BROAD = 2


def _membrane(pull: Tensor, reach: float, wrap: Wrap) -> Tensor:
    """Solves (1 / reach^2 - Laplacian) u = pull on a grid (1, C, h, w). An edge that does not wrap is mirrored."""
    height, width = size_of(pull)
    x = pull
    for axis in (axis for axis in (2, 3) if not wrap[axis - 2]):
        x = torch.cat([x, x.flip(axis)], axis)
    ys, xs = torch.fft.fftfreq(x.shape[2], device=x.device), torch.fft.rfftfreq(x.shape[3], device=x.device)
    stiffness = 4 * (torch.pi * ys).sin().square()[:, None] + 4 * (torch.pi * xs).sin().square() + reach**-2
    return torch.fft.irfft2(torch.fft.rfft2(x) / stiffness, size_of(x))[..., :height, :width]


def _sampled(x: Tensor, grid: Tensor, mode: str) -> Tensor:
    return F.grid_sample(x, grid[None], mode, "border", align_corners=False)


def _levels(broad: Tensor, places: Tensor, steps: Tensor, reach: float, wrap: Wrap) -> Tensor:
    """What to add to each cell's piece, so that pieces meet in colour. It is zero where the field is in one piece.

    `places` (h + 2, w + 2, 2) are the cells' own, and `steps` (2, 2) lead to the next row and the next column.
    """
    pulls = []
    for axis, lines in enumerate((places[:, 1:-1], places[1:-1])):
        before, after = (lines.narrow(axis, start, lines.shape[axis] - 1) for start in (0, 1))
        half = steps[axis] / 2
        gaps = _sampled(broad, before + half, "bilinear") - _sampled(broad, after - half, "bilinear")
        pulls.append(-gaps.diff(dim=2 + axis))
    return bordered(_membrane(pulls[0] + pulls[1], reach, wrap), 1, wrap).contiguous()


def _taps(pixels: Tensor, pitch: float) -> list[tuple[Tensor, Tensor]]:
    """The two cells of a bordered grid between which each pixel lies, with their weights."""
    position = pixels / pitch + 0.5
    first = position.floor()
    return [(first.long(), 1 + first - position), (first.long() + 1, position - first)]


def stitched(source: Tensor, exemplar: Exemplar, shifts: Tensor) -> Tensor:
    """The picture (1, C, H, W) on the canvas, under the shifts (h, w, 2) of its cells. Neighbouring pieces overlap."""
    (height, width), grid = exemplar.canvas, (len(shifts), shifts.shape[1])
    if grid == (1, 1) and exemplar.covers and not any(exemplar.seams):
        top, left = shifts[0, 0].long().tolist()
        return source[..., top : top + height, left : left + width]
    shifts, pitch = shifts.to(source.device), (height / grid[0], width / grid[1])
    margins = [math.ceil(1.5 * max(pitch) + 2) * tiles for tiles in exemplar.tiles]
    ys_wide, xs_wide = (range(-m, side + m) for m, side in zip(margins, exemplar.size, strict=True))
    source = window(source, ys_wide, xs_wide, exemplar.tiles)

    # From here on, places are as grid_sample takes them: x first, and from -1 to 1.
    unit = 2 / source.new_tensor(size_of(source))
    centres = exemplar.centres(grid, source, border=1)
    places = ((exemplar.folded(centres + exemplar.around(shifts)) + source.new_tensor(margins)) * unit - 1).flip(-1)
    origins = places - (centres * unit).flip(-1)
    steps = (exemplar.linear.T.to(source) * source.new_tensor(pitch)[:, None] * unit).flip(-1)
    broad = resized_bilinear(source, scaled(size_of(source), 1 / BROAD / max(1, *pitch)))
    reach = LEVELLING * math.sqrt(math.prod(exemplar.size) / math.prod(pitch))
    levels = _levels(broad, places, steps, reach, exemplar.wrap)

    # Only a lattice has shifts between whole pixels.
    mode = "bicubic" if exemplar.lattice else "nearest"
    out = source.new_zeros(1, source.shape[1], height, width)
    xs = torch.arange(width, device=source.device) + 0.5
    strip, across = max(1, runtime.current().tile // 16 // width), _taps(xs, pitch[1])
    for top in range(0, height, strip):
        runtime.report()
        ys = torch.arange(top, min(top + strip, height), device=source.device) + 0.5
        points, down = (exemplar.projected(ys, xs) * unit).flip(-1), _taps(ys, pitch[0])
        band = slice(int(top / pitch[0]), int((top + strip) / pitch[0]) + 3)
        for columns, column_weights in across:
            wide_origins, wide_levels = (
                origins[band].index_select(1, columns),
                levels[:, :, band].index_select(3, columns),
            )
            for rows, row_weights in down:
                piece = _sampled(source, wide_origins.index_select(0, rows - band.start).add_(points), mode)
                piece += wide_levels.index_select(2, rows - band.start)
                out[:, :, top : top + strip].addcmul_(piece, row_weights[:, None] * column_weights)
    return out
