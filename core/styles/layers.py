"""One style on some frames: `fit` finds its maps, and `render` paints with them."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from .. import runtime
from ..checks import pick, pick_optional
from ..codecs import NOISE_VARIANCE
from ..engine import (
    Canvas,
    CellMove,
    Enlarging,
    Features,
    Move,
    Plan,
    RefineLoss,
    Style,
    contrast_for,
    descend,
    enlarged,
    fit_grading,
    gaussian_of,
    graded,
    refined,
)
from ..media import Picture, Subject, carried_over, per_item
from ..motion import Sharing
from ..transport import ColorTable, diagonal, trace
from .level import level_steps, seeding_step
from .motifs import MOTIF_LEVEL, motif_steps
from .options import GRAIN_LEVEL, PaintOptions


@dataclass(frozen=True)
class Fit:
    """Everything that painting measures on the content. With it, frames are painted alike wherever they are."""

    passes: tuple[Plan, ...]
    enlarging: Enlarging | None = None
    table: ColorTable | None = None
    """A grade has only this, and it serves any strength."""


@dataclass(frozen=True)
class Layer:
    """A style, where it goes, and how strongly. Each has one item, or one for each frame."""

    subject: Subject
    style: Style
    strength: Tensor
    fit: Fit | None = None
    """Maps for all frames to share. Without them, each frame is fitted as it is painted."""
    encoded: Features | None = None
    """The first pass's features, where one picture serves many frames."""

    def __getitem__(self, items: slice) -> Self:
        return replace(self, subject=self.subject[items], style=self.style[items], strength=pick(self.strength, items))

    @property
    def is_scheduled(self) -> bool:
        return len(self.style) > 1 or len(self.strength) > 1

    @property
    def settings(self) -> Tensor:
        """A row for each frame, in which a distance of about 1 is a change from one look to another."""
        parts = [self.strength[:, None], (self.strength[:, None] > 0).double()]
        for gaussian in self.style.gaussians.values():
            spread = diagonal(gaussian.cov).clamp_min(0).sqrt()
            parts.append(torch.cat([gaussian.mean, spread], 1) / (spread.norm(dim=1).mean() + 1e-3) / 2)
        return torch.cat([part.expand(max(map(len, parts)), -1) for part in parts], 1)

    def during(self, shot: range) -> Self:
        """With no schedule, if its settings stay the same throughout the shot."""
        if not self.is_scheduled or self.settings[shot.start : shot.stop].diff(dim=0).any():
            return self
        return replace(self, style=self.style[[shot.start]], strength=pick(self.strength, [shot.start]))

    def shows(self, shot: range | None) -> bool:
        items = slice(shot.start, shot.stop) if shot else slice(None)
        mask = pick_optional(self.subject.mask, items)
        return bool(pick(self.strength, items).any() and (mask is None or mask.any()))


def fit(layer: Layer, sample: Subject | None, options: PaintOptions) -> Layer:
    """The layer with the maps that paint `sample`, if there is one."""
    if sample is None:
        return layer
    if options.grades:
        return replace(layer, fit=Fit((), table=_table(sample, layer.style, options)))
    if options.by_scales:
        # Other frames must pass through as many scales as these will.
        sample = replace(sample, picture=sample.picture.resized(layer.subject.picture.size, options.wrap))
    with runtime.share(0, 0):
        _, found = _paint(Layer(sample, layer.style, layer.strength), replace(options, refine=0), only_fits=True)
    return replace(layer, fit=found)


def prepare(layer: Layer, sharing: Sharing, options: PaintOptions) -> Layer:
    """Do once what all of the layer's frames have in common."""
    picture, mask = layer.subject.picture, layer.subject.measured_mask
    if options.grades and not layer.fit and len(layer.style) == 1:
        is_still = len(picture) == 1 and (mask is None or len(mask) == 1)
        return fit(layer, sharing.sample(layer.subject) or (layer.subject if is_still else None), options)
    if layer.is_scheduled and len(picture) == 1 and not options.grades:
        return replace(layer, encoded=_common_start(layer, options))
    return layer if layer.is_scheduled or layer.fit else fit(layer, sharing.sample(layer.subject), options)


def render(layer: Layer, options: PaintOptions) -> Tensor:
    """The layer's pixels (B, C, H, W), not yet masked or clipped."""
    if options.grades:
        table = (layer.fit and layer.fit.table) or _table(layer.subject, layer.style, options)
        return graded(layer.subject.picture, table, layer.strength * options.strength_at(1))
    pixels, _ = _paint(layer, options)
    if layer.fit and layer.subject.picture.latent is None and options.top_level > options.bottom_level:
        return _calmed(pixels, layer.subject.picture.in_range())
    return pixels


def _table(subject: Subject, style: Style, options: PaintOptions) -> ColorTable:
    return fit_grading(subject, style, options.codec, options.method, options.color_map)


def _start(picture: Picture, canvas: Canvas) -> Features:
    """A canvas with a brush is encoded only once it has its noise."""
    return Features.of(picture, canvas, level=1 if canvas.brush else None)


def _common_start(layer: Layer, options: PaintOptions) -> Features:
    """The features of one picture under a schedule. They have their noise already, if all frames take the same."""
    subject, (canvas, _) = layer.subject, options.passes(layer.subject.picture.size)[0]
    start = _start(subject.picture, canvas)
    if canvas.brush and (subject.measured_mask is None or len(subject.measured_mask) == 1):
        strength = layer.strength * options.strength_at(canvas.level)
        seeding = seeding_step(canvas.brush, subject, layer.style, strength)(start)
        if not seeding.amount.diff().any():
            return replace(seeding, amount=seeding.amount[:1]).apply(start, None)
    return start


def _paint(layer: Layer, options: PaintOptions, only_fits: bool = False) -> tuple[Tensor, Fit]:
    return _by_scales(layer, options, only_fits) if options.by_scales else _at_one_scale(layer, options)


def _by_scales(layer: Layer, options: PaintOptions, only_fits: bool) -> tuple[Tensor, Fit]:
    subject, ((canvas, bottom),) = layer.subject, options.passes(layer.subject.picture.size)
    work = [1.0, options.refine * 2.0, math.prod(subject.picture.size) / math.prod(canvas.size) / 3]
    with runtime.weighted_part(0, work):
        start = layer.encoded or _start(subject.picture, canvas)
        plan = layer.fit.passes[0] if layer.fit else _plan(canvas, bottom, layer, options)
        painted, moves = descend(start, plan, subject.area)
    with runtime.weighted_part(1, work):
        painted = replace(painted, map=_refined(painted.map, subject, [moves], options))
    with runtime.weighted_part(2, work):
        grain_strength = options.strength_at(GRAIN_LEVEL) if bottom <= GRAIN_LEVEL else 0.0
        keep = 1 - (1 - painted.keep) * grain_strength
        pixels, enlarging = enlarged(
            painted, subject, layer.style, keep, layer.fit.enlarging if layer.fit else None, only_fits
        )
    return pixels, Fit((moves,), enlarging)


def _at_one_scale(layer: Layer, options: PaintOptions) -> tuple[Tensor, Fit]:
    picture, passes = layer.subject.picture, options.passes(layer.subject.picture.size)
    pixels, made, work = picture.in_range(), [], [*(1.0 for _ in passes), options.refine * 2.0]
    for index, (canvas, bottom) in enumerate(passes):
        with runtime.weighted_part(index, work):
            plan = layer.fit.passes[index] if layer.fit else _plan(canvas, bottom, layer, options, index)
            ready = layer.encoded if index == 0 else None
            painted, moves = descend(ready or Features.of(picture, canvas, pixels), plan, layer.subject.area)
        made.append(moves)
        pixels = carried_over(painted.map, painted.originals[0], pixels, canvas.wrap)
        if picture.latent is None and index + 1 < len(passes):
            pixels = pixels.clamp(0, 1)
    with runtime.weighted_part(len(passes), work):
        return _refined(pixels, layer.subject, made, options), Fit(tuple(made))


def _plan(canvas: Canvas, bottom: int, layer: Layer, options: PaintOptions, passes_before: int = 0) -> Plan:
    subject, levels = layer.subject, range(canvas.level, bottom - 1, -1)
    strengths = {level: layer.strength * options.strength_at(level) for level in levels}
    origins = {}
    # A partial strength is measured from the untouched content, which a later pass no longer sees.
    if passes_before and any((strength < 1).any() for strength in strengths.values()):
        origins = Features.of(subject.picture, canvas).gaussians(subject.weights, subject.groups)
    plan = {
        k: level_steps(canvas, k, subject, layer.style, strengths[k], options.method, origins.get(k)) for k in levels
    }
    if options.motifs and (level := min(options.top_level, MOTIF_LEVEL)) in plan:
        plan[level] += motif_steps(subject, layer.style, options.motifs)
    return plan


def _calmed(pixels: Tensor, source: Tensor) -> Tensor:
    """A map fitted on other frames would paint the noise of a blank one, such as the end of a fade."""
    variance = trace(gaussian_of(source).cov)
    if (variance >= NOISE_VARIANCE).all():
        return pixels
    kept = per_item(contrast_for(variance, NOISE_VARIANCE).sqrt(), pixels)
    return torch.lerp(source + (pixels - source).mean((2, 3), keepdim=True), pixels, kept)


def _refined(pixels: Tensor, subject: Subject, passes: list[dict[int, list[Move]]], options: PaintOptions) -> Tensor:
    if not options.refine:
        return pixels
    moves = {level: x for made in passes for level, each in made.items() for x in each if isinstance(x, CellMove)}
    targets = {level: move.target for level, move in moves.items() if move.target}
    kept = torch.stack(torch.broadcast_tensors(*(move.keep for move in moves.values()))).amin(0)
    canvas = options.canvas(subject.picture.size, options.top_level)
    start, layout = canvas.pixels(pixels), canvas.pixels(subject.picture.in_range())
    result = refined(start, RefineLoss(canvas, targets, layout, subject.weights), options.refine, 1 - kept)
    return carried_over(result, start, pixels, canvas.wrap)
