"""Measures a picture's gamut, its fills and lines, and its textons."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..engine import FlatArt, Marks
from ..media import (
    LUMA,
    dilated,
    drawn,
    gaussian_blur,
    luma,
    ramp,
    resized_bilinear,
    ridges,
    size_of,
    slope,
)
from ..transport import Gaussian, squared_distances
from .clusters import textons_of
from .fills import SAME_COLOR, SAME_FILL, fills_in
from .gamut import gamut_of

COLORS, EXTREME, FILL_COLORS = 20_000, 40, 1500
# Ranges of slope: from which a pixel is near an edge, and over which it stops being in a fill.
EDGE, IN_FILL = (0.15, 0.3), (0.08, 0.2)
# The ranges of depth over which a ridge becomes a line, and of slope over which plain ground becomes worked.
LINE = (0.15, 0.35)
WORKED, PLAIN_GROUND = (0.03, 0.08), 0.04
# Each range leads from a picture that is not flat art to one that may be. Its colours must cluster, and its figure be
# made of those colours. It must have little shading between its edges, and little grain.
CLUSTERED, CLEAN, SHADED, GRAINY = (0.36, 0.43), (0.6, 0.72), (0.11, 0.075), (0.035, 0.029)
BUSY, DOUBT = (0.55, 0.75), 0.15
# Over this range of lines to edges, shapes have outlines.
OUTLINED = (0.085, 0.125)
# Over this range of the share near edges a picture turns simple, and its lines get this much broader.
SIMPLE, COARSEST = (0.35, 0.1), 0.4


def _flat_art(pixels: Tensor, weights: Tensor, ink: Tensor) -> FlatArt:
    slopes, lightness = slope(pixels), luma(pixels)
    edges, dark = ramp(dilated(slopes, 2), EDGE), ridges(-lightness, 3)
    # A plain ground counts little, or it would hide how its figure is painted.
    is_worked = PLAIN_GROUND + ramp(dilated(slopes, 5), WORKED)
    in_fills = weights * is_worked * (1.001 - ramp(dilated(slopes, 1), IN_FILL))
    calm = drawn(pixels, in_fills, 1, FILL_COLORS)[0]
    fills, shares = fills_in(calm)

    broad = slope(gaussian_blur(pixels, 1))
    maps = [edges, ramp(dark, LINE), ramp(ridges(lightness, 3), LINE), broad, broad * (1 - dilated(edges, 1))]
    edge, lines, highlights, change, shading = drawn(torch.cat(maps, 1), weights, 1, COLORS)[0].mean(0) + 1e-9
    distances = squared_distances(calm, calm)
    clustered = ((distances < SAME_COLOR**2).sum(1) / (distances < (3 * SAME_COLOR) ** 2).sum(1)).mean()
    # Pixels on a slope blend two colours. All others should have one of the fills, or the ink.
    contrast = (dilated(pixels, 2) + dilated(-pixels, 2)).norm(dim=1, keepdim=True)
    is_ground = (pixels - fills[0, :, None, None].to(pixels)).norm(dim=1, keepdim=True) < SAME_FILL
    figure = drawn(pixels, weights * ((slopes < 0.3 * contrast + 0.03) * ~is_ground + 1e-6), 1, FILL_COLORS)[0]
    clean = (squared_distances(figure, torch.cat([fills, ink[None]])).amin(1) < (2 * SAME_COLOR) ** 2).float().mean()
    # Where edges are everywhere, shading cannot be told, so its colours must say more.
    clean -= DOUBT * ramp(edge, BUSY)
    grain = drawn(slopes, in_fills, 1, FILL_COLORS).median()
    signs = [(clustered, CLUSTERED), (clean, CLEAN), (shading / change, SHADED), (grain, GRAINY)]
    flatness = torch.stack([ramp(value, limits) for value, limits in signs]).amin()
    coarseness = 1 + COARSEST * ramp(edge, SIMPLE)
    return FlatArt(fills, shares, flatness, ramp(lines / edge, OUTLINED), coarseness, lines, highlights)


def marks_of(base: Tensor, larger: Sequence[Tensor], weights: Tensor | None, colors: Gaussian) -> Marks:
    """Of frames (B, 3, h, w) taken together: at the base size, and at each larger scale. `colors` is their level 1."""
    base = base.clamp(0, 1).contiguous()
    weights = torch.ones_like(base[:, :1]) if weights is None else resized_bilinear(weights, size_of(base)) ** 4
    sample = drawn(base, weights, 1, COLORS)[0]
    by_lightness = sample[(sample @ LUMA).argsort()]
    extremes = torch.stack([by_lightness[:EXTREME], by_lightness[-EXTREME:]]).median(1).values
    textons = tuple(textons_of(x, weights) for x in larger or [base])
    return Marks(
        torch.ones(1, dtype=torch.float64),
        colors,
        gamut_of(sample),
        extremes,
        _flat_art(base, weights, extremes[0]),
        textons,
    )
