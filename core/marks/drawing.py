"""Flat art in one style's manner: fills in the content's shapes, with lines on them."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..engine import FlatArt
from ..media import (
    Wrap,
    cells_of,
    dilated,
    drawn,
    gaussian_blur,
    luma,
    map_of,
    ramp,
    resized_bilinear,
    resized_planes,
    size_of,
)
from ..transport import AffineMap, chunk_length, squared_distances
from .fills import PRIOR, SAME_FILL, chosen_fills, evened, fills_in, hardened, shades_of
from .lines import depths, line_strengths
from .members import Member

# The step in lightness from a fill to the marks on it.
SHADE = 0.13
# The shares of a picture that dark and light marks cover: the least, and as a multiple of the style's own.
FEWEST_MARKS, STYLES_MARKS, MOST_MARKS = (0.035, 0.008), (0.75, 0.1), 0.12
# Weaker marks are a plain picture's grain.
FAINTEST = (0.02, 0.04)
# In outlined art, the say that the painting's own marks have beside the content's.
OWN_MARKS = 0.3
# How much more lines there are where the painting is darker than its fill, as hatching would be.
HATCHING = 0.04
# On skin, the odds of the style's own fills against those of the complexion.
OFF_SKIN = 0.02
# At this hardness, fills meet over about a pixel.
HARDNESS = 3
# Over this range of its share a fill is the plain ground. It loses odds, or a subject would sink into it.
GROUND, SPARED = (0.3, 0.55), 0.85
SAMPLE = 1024


class Sheets(NamedTuple):
    """Maps of the frames in hand. The first two have the size that lines are found at, and the others the base size."""

    painting: Tensor
    lightness: Tensor
    """The content's."""
    content: Tensor
    weights: Tensor
    skin: Tensor


def _mixed(shares: Tensor, colors: Tensor) -> Tensor:
    return (colors.T @ shares.flatten(2)).unflatten(2, size_of(shares))


@dataclass(frozen=True)
class Pen:
    """How one picture of a mix sees a painting."""

    to_own: AffineMap
    outlined: float
    coarseness: float

    def own_colors(self, painting: Tensor) -> Tensor:
        return map_of(self.to_own.apply(cells_of(painting, 1)), painting)

    def strengths(self, sheets: Sheets, painting: Tensor) -> Tensor:
        lightness = sheets.lightness.lerp(luma(painting), OWN_MARKS * self.outlined)
        return line_strengths(lightness, sheets.content, self.outlined, self.coarseness)


@dataclass(frozen=True)
class Drawing:
    """How one picture of a mix draws a group of frames."""

    weight: float
    pen: Pen
    colors: Tensor
    """(K, 9): each fill, and the dark and the light marks on it."""
    odds: Tensor
    """(2, K): of each fill, off skin and on it."""
    thresholds: Tensor

    def shapes(self, sheets: Sheets) -> tuple[Tensor, Tensor]:
        """The shares of the fills, and the depths inside dark and light marks. Both are smooth, so any size will do."""
        painting = self.pen.own_colors(sheets.painting).clamp(0, 1)
        small = resized_bilinear(painting, size_of(sheets.content)).contiguous()
        # The painting's own lines would darken its fills.
        unlined = -dilated(-dilated(small, 1), 1)
        colors = evened(small.lerp(unlined, self.pen.outlined), sheets.content, sheets.weights)
        odds = torch.lerp(self.odds[0, :, None, None], self.odds[1, :, None, None], sheets.skin)
        shares = chosen_fills(colors, sheets.content, sheets.weights, self.colors[:, :3], odds, self.pen.coarseness)
        strengths, too_light = self.pen.strengths(sheets, painting), luma(_mixed(shares, self.colors[:, :3]) - colors)
        hatching = gaussian_blur(too_light * (1 - sheets.skin), 2) * (HATCHING * self.pen.outlined)
        strengths[:, :1] += resized_bilinear(hatching, size_of(painting))
        return shares, depths(strengths, self.thresholds)

    def draw(self, shares: Tensor, inside: Tensor, painting: Tensor, onto: Tensor, wrap: Wrap) -> None:
        """Adds the change from `painting` to those shapes. It works in strips, since a print is large."""
        height, width = size_of(painting)
        shares, inside = (resized_planes(x, (height, x.shape[3]), wrap) for x in (shares, inside))
        hardness, steepness = HARDNESS * width / shares.shape[3], width / inside.shape[3]
        step = chunk_length(cells_of(shares[:1, :, :1])) // width + 1
        for strips in zip(*(x.split(step, 2) for x in (shares, inside, painting, onto)), strict=True):
            votes, depth = (resized_planes(x, size_of(strips[2]), wrap) for x in strips[:2])
            fill, darker, lighter = _mixed(hardened(votes, hardness), self.colors).split(3, 1)
            dark, light = (depth * steepness).add_(0.5).clamp_(0, 1).split(1, 1)
            made = fill.lerp_(lighter, light).lerp_(darker, dark)
            strips[3].add_(made.sub_(self.pen.own_colors(strips[2])), alpha=self.weight)


def _with_skin(
    fills: Tensor, odds: Tensor, painting: Tensor, sheets: Sheets, is_one_ink: bool
) -> tuple[Tensor, Tensor]:
    """The painting's few main tones of skin join the fills, for skin alone. In one ink, light skin is bare paper."""
    tones, shares = fills_in(drawn(gaussian_blur(painting, 2), sheets.skin**4 * sheets.weights, 1, SAMPLE)[0])
    if is_one_ink:
        distances, nearest = squared_distances(tones, fills).min(1)
        tones = fills[nearest].where(distances[:, None] < SAME_FILL**2, tones)
    is_main = shares >= shares.amax() / 8
    own_odds = torch.stack([1e-9 * shares, shares**PRIOR])[:, is_main]
    return torch.cat([fills, tones[is_main]]), torch.cat([odds * torch.tensor([[1], [OFF_SKIN]]), own_odds], 1)


def _thresholds(strengths: Tensor, weights: Tensor, flat: FlatArt) -> Tensor:
    """Those that give about as many dark and light marks as the style has."""
    covered = torch.stack([flat.lines, flat.highlights]) * torch.tensor(STYLES_MARKS)
    covered = covered.maximum(torch.tensor(FEWEST_MARKS)).clamp_max(MOST_MARKS)
    found = drawn(strengths, weights, 1, 16 * SAMPLE)[0].quantile(1 - covered, 0).diagonal()
    return found.maximum(torch.tensor(FAINTEST))


def fit_drawing(member: Member, amount: float, sheets: Sheets, is_one_ink: bool) -> Drawing:
    """On sheets of the base size."""
    flat, ink = member.marks.flat, member.marks.extremes[0]
    pen = Pen(member.to_own, float(flat.outlined), float(flat.coarseness))
    painting = pen.own_colors(sheets.painting).clamp(0, 1)
    fills, odds = flat.fills, (flat.shares**PRIOR * (1 - SPARED * ramp(flat.shares, GROUND))).expand(2, -1)
    if sheets.skin.amax() > 0.5:
        fills, odds = _with_skin(fills, odds, painting, sheets, is_one_ink)
    among = torch.cat([flat.fills, ink[None]])
    colors = [fills, shades_of(fills, among, -SHADE).lerp(ink, pen.outlined), shades_of(fills, among, SHADE)]
    thresholds = _thresholds(pen.strengths(sheets, painting), sheets.weights, flat)
    return Drawing(amount**2 * member.weight * float(flat.flatness), pen, torch.cat(colors, 1), odds, thresholds)
