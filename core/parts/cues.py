"""What each cell of a coarse grid shows and how it looks: the cues that parts are found and matched by."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from ..media import LUMA, NO_WRAP, Size, bordered, box_mean, cells_of, map_of, ramp, resized_bilinear, size_of
from ..transport import squared_distances
from .dinov2 import PATCH, WIDTH
from .model_file import parts_model
from .people import people_in

# A mean step between pixels that is lost in a file's rounding and grain.
FAINT_STEP = 0.004
# Differences within which two cells look alike: in RGB, in busyness, and in cells.
SAME_COLOR, SAME_BUSYNESS, SAME_PLACE = 0.07, 0.6, 4
# A cell stops being flat over this range of busyness. Flat cells within this of each other have one colour.
FLAT, ONE_COLOR = (-5.3, -4.9), 0.03
# A line is over this many pixels to each side, with steps whose logarithm is in this range above the mean.
LINE_REACH, LINE = 3, (0.4, 1.3)
# In the content, the mean counts as no more than this.
CALM = -4.2
RIM = 3
CUE_WIDTHS = (WIDTH, 3, 1, 1)


class Cues(NamedTuple):
    """The fields of vectors (..., 389), which describe cells or are the means over parts."""

    token: Tensor
    color: Tensor
    busyness: Tensor
    """The logarithm of the mean step between neighbouring pixels."""
    border: Tensor
    """1 along the top and the sides, where a picture shows its ground. A figure often stands on the lower edge."""

    @classmethod
    def of(cls, vectors: Tensor) -> Self:
        return cls(*vectors.split(CUE_WIDTHS, -1))

    @property
    def lightness(self) -> Tensor:
        return self.color @ LUMA.to(self.color)[:, None]

    @property
    def chroma(self) -> Tensor:
        return self.color - self.lightness


@dataclass(frozen=True)
class Survey:
    """Maps of a picture: its `pixels` as the model saw them, and the `cues` of its cells."""

    pixels: Tensor
    cues: Tensor
    people: Tensor
    """How much each pixel is skin, and how much hair."""
    lines: Tensor
    """How much each pixel lies on a line or an edge, and not in a fill."""


def _steps(pixels: Tensor) -> Tensor:
    padded = F.pad(pixels, (0, 1, 0, 1), "replicate")
    steps = (padded[..., 1:, :-1] - pixels).abs() + (padded[..., :-1, 1:] - pixels).abs()
    return steps.mean(1, keepdim=True) / 2 + FAINT_STEP


def _lines(steps: Tensor, weights: Tensor | None, is_style: bool) -> Tensor:
    """Where steps are far larger than usual. A style that is all strokes has few lines, but a busy photograph many."""
    near = box_mean(steps, LINE_REACH, NO_WRAP).log()
    shown = torch.ones_like(steps) if weights is None else resized_bilinear(weights, size_of(steps)) + 1e-9
    usual = (steps.log() * shown).sum((2, 3), keepdim=True) / shown.sum((2, 3), keepdim=True)
    above = near - (usual if is_style else usual.clamp_max(CALM))
    # With a little of every pixel, a part that has no lines lends its fill for them.
    return ramp(above, LINE).clamp(0.01, 0.99)


def _evened(tokens: Tensor, colors: Tensor, busyness: Tensor) -> Tensor:
    """Tokens wander over a flat ground, and would cut it into patches. So all flat cells of one colour share theirs."""
    is_flat, looks = cells_of(1 - ramp(busyness, FLAT)), cells_of(colors / ONE_COLOR)
    weights = ((is_flat.mT + 1e-6).log() - squared_distances(looks, looks)).softmax(2)
    return torch.lerp(tokens, weights @ tokens, is_flat)


def _smoothed(tokens: Tensor, colors: Tensor, busyness: Tensor) -> Tensor:
    """The same on a small scale: near cells that look alike share their tokens."""
    places = torch.stack(torch.meshgrid(*(torch.arange(n).to(colors) for n in size_of(colors)), indexing="ij"))
    places = (places - places.mean((1, 2), keepdim=True)).expand(len(colors), -1, -1, -1)
    looks = cells_of(torch.cat([colors / SAME_COLOR, busyness / SAME_BUSYNESS, places / SAME_PLACE], 1))
    return F.normalize(squared_distances(looks, looks).neg_().softmax(2) @ tokens, dim=2)


@torch.no_grad()
def survey(pixels: Tensor, weights: Tensor | None, grid: Size, is_style: bool) -> Survey:
    """Of pixels (B, 3, H, W), on a grid of that many cells. `weights` say which pixels count."""
    pixels = resized_bilinear(pixels, (grid[0] * PATCH, grid[1] * PATCH))
    # The thin dark edge of a scan is no part of the picture.
    pixels = bordered(pixels[..., RIM:-RIM, RIM:-RIM], RIM, NO_WRAP)
    colors, tokens = F.avg_pool2d(pixels, PATCH), parts_model()(pixels)
    border = torch.ones_like(colors[:, :1])
    border[..., 1:, 1:-1] = 0
    steps = _steps(pixels)
    busyness = F.avg_pool2d(steps, PATCH).log()
    tokens = _evened(tokens, colors, busyness)
    cues = torch.cat([_smoothed(tokens, colors, busyness), *map(cells_of, (colors, busyness, border))], 2)
    return Survey(
        pixels, map_of(cues, colors), people_in(pixels, map_of(tokens, colors)), _lines(steps, weights, is_style)
    )
