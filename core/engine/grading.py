"""Grades: the table that gives a picture the colours of a style."""

from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor

from ..checks import pick
from ..codecs import Codec
from ..media import NO_WRAP, MaskedPicture, cells_of, drawn, map_of
from ..transport import (
    AffineMap,
    ColorTable,
    Gaussian,
    bounded,
    fit_map,
    fit_table,
    lattice,
    measure,
    quantiles_of,
    shape_of,
    sliced_pull,
    trace,
    within_span,
)
from .features import Features
from .monge import contrast_for
from .renderer import Move
from .style import Style

COLOR_MAPS = ("smooth", "affine")
COLORS = 4096
# How many times a step between two colours may grow. Beyond it, the steps of an 8-bit sky show as stripes.
STEEPEST = 3.45
# What is left for contrast when exposure has used that up, and where exposure may put the content's highlights.
AFTER_EXPOSURE, HIGHLIGHTS = 1.6, 0.85
# Going past the sliced distance's own step makes up for the directions that pull against each other.
OVERSHOOT = 1.4


def _in_space(colors: Tensor, codec: Codec) -> Tensor:
    """Colours (B, N, 3) as the codec's first level."""
    return cells_of(codec.up(colors.mT[:, :, None], 1, NO_WRAP))


def _in_rgb(cells: Tensor, codec: Codec) -> Tensor:
    return cells_of(codec.decode(cells.mT[:, :, None], 1, 0, [(1, cells.shape[1])], NO_WRAP))


def _sample(content: MaskedPicture, weights: Tensor | None) -> Tensor:
    """Light above white is neither measured nor graded."""
    return drawn(content.picture.pixels(), weights, content.groups, COLORS).clamp(0, 1)


def color_style_of(content: MaskedPicture, codec: Codec) -> Style:
    """Measured just as a grade measures its content, so that a picture is its own grade."""
    cells = _in_space(_sample(content, content.weights), codec)
    return Style(codec.id, {1: measure(cells)}, colors=shape_of(cells))


def _smooth(colors: Tensor, codec: Codec, affine: AffineMap, quantiles: Tensor, contrast: float) -> ColorTable:
    def first(some: Tensor) -> Tensor:
        return _in_rgb(affine.apply(_in_space(some[None], codec)), codec)[0]

    def aim(graded: Tensor) -> Tensor:
        moved = _in_space(graded[None], codec)
        return _in_rgb(moved + OVERSHOOT * sliced_pull(moved[0], quantiles), codec)[0]

    wanted, room = first(colors).norm() / (colors.norm() + 1e-6), HIGHLIGHTS / colors.amax(1).quantile(0.99)
    # The noise of a flat picture is not amplified at all.
    exposure = 1 + contrast * (max(1, min(float(wanted), float(room))) - 1)
    steepest = 1 + contrast * (max(STEEPEST / exposure, AFTER_EXPOSURE) - 1)
    return fit_table(colors, first, aim, exposure, steepest)


def _fit_table(content: MaskedPicture, style: Style, codec: Codec, method: str, color_map: str) -> ColorTable:
    """A table for each group of the content's frames, or for each style. Colours are matched in the codec's space."""
    samples = _sample(content, content.weights)
    cells = _in_space(samples, codec)
    source, target = measure(cells), style.at(1)
    contrast = contrast_for(trace(source.cov), codec.flat_variance(1, trace(target.cov)))
    target = Gaussian(target.mean.expand(len(contrast), -1), target.cov * contrast[:, None, None])
    if color_map == "affine" or method != "monge":
        affine = fit_map(source, target, method, codec.ridge(1))
        if content.fit_mask is not None:
            affine = bounded(affine, measure(_in_space(_sample(content, content.shown_weights), codec)), target)
        return ColorTable(_in_rgb(affine.apply(_in_space(lattice()[None], codec)), codec))

    def table(index: int) -> Tensor:
        affine = fit_map(source[[index]], target[[index]], ridge=codec.ridge(1))
        affine = within_span(affine, target[[index]])
        # A style that has only a Gaussian leaves the content's colours their own shape.
        shape = shape_of(affine.apply(pick(cells, [index]))) if style.colors is None else pick(style.colors, [index])
        quantiles = quantiles_of(target[[index]], shape)
        return _smooth(pick(samples, [index])[0], codec, affine, quantiles, float(contrast[index])).colors

    return ColorTable(torch.cat([table(index) for index in range(len(target))]))


@dataclass(frozen=True)
class ApplyTable(Move):
    """It grades the content's own pixels, and gives them back whatever they had outside [0, 1]."""

    table: ColorTable

    @override
    def apply(self, features: Features) -> Features:
        pixels = features.content.picture.pixels()
        made = map_of(self.table.apply(cells_of(pixels)), pixels)
        if features.content.picture.is_hdr:
            made = made.clamp_(0, 1).add_(pixels - pixels.clamp(0, 1))
        return replace(features, map=made)


def fit_grading(features: Features, style: Style, method: str, color_map: str) -> ApplyTable:
    return ApplyTable(_fit_table(features.content, style, features.canvas.codec, method, color_map))
