"""One style on some frames: `fit` finds its maps, and `render` paints with them."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..checks import pick
from ..codecs import NOISE_VARIANCE
from ..engine import Features, Move, Moves, RefineLoss, Style, contrast_for, descend, fit_move, gaussian_of, refined
from ..media import Subject, carried_over, per_item
from ..motion import Sharing
from ..transport import trace
from .options import PaintOptions

Fit = tuple[Moves, ...]
"""The moves of each pass."""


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

    def __getitem__(self, items: slice) -> "Layer":
        return replace(self, subject=self.subject[items], style=self.style[items], strength=pick(self.strength, items))

    @property
    def is_scheduled(self) -> bool:
        return len(self.style) > 1 or len(self.strength) > 1


def fit(layer: Layer, sample: Subject | None, options: PaintOptions) -> Layer:
    """The layer with the maps that paint `sample`, if there is one."""
    with runtime.share(0, 0):
        return replace(layer, fit=_paint(Layer(sample, layer.style, layer.strength), options)[1]) if sample else layer


def prepare(layer: Layer, sharing: Sharing, options: PaintOptions) -> Layer:
    """Do once what all of the layer's frames have in common."""
    picture = layer.subject.picture
    if layer.is_scheduled and len(picture) == 1:
        return replace(layer, encoded=Features.of(picture, options.passes(picture.size)[0][0]))
    return layer if layer.is_scheduled or layer.fit else fit(layer, sharing.sample(layer.subject), options)


def render(layer: Layer, options: PaintOptions) -> Tensor:
    """The layer's pixels (B, C, H, W), not yet masked or clipped."""
    with runtime.share(0, 4 / (4 + options.refine)):
        pixels, moves = _paint(layer, options)
    if layer.fit and layer.subject.picture.latent is None and options.top_level > options.bottom_level:
        pixels = _calmed(pixels, layer.subject.picture.pixels())
    with runtime.share(4 / (4 + options.refine), 1):
        return _refined(pixels, layer.subject, moves, options) if options.refine else pixels


def _paint(layer: Layer, options: PaintOptions) -> tuple[Tensor, Fit]:
    picture, passes = layer.subject.picture, options.passes(layer.subject.picture.size)
    pixels, made = picture.pixels(), []
    for index, (canvas, bottom) in enumerate(passes):
        with runtime.part(index, len(passes)):
            features = layer.encoded if layer.encoded and index == 0 else Features.of(picture, canvas, pixels)
            result, moves = _one_pass(features, bottom, layer, index, options)
        made.append(moves)
        pixels = carried_over(result.map, result.originals[0], pixels, canvas.wrap)
        if picture.latent is None and index + 1 < len(passes):
            pixels = pixels.clamp(0, 1)
    return pixels, tuple(made)


def _one_pass(start: Features, bottom: int, layer: Layer, index: int, options: PaintOptions) -> tuple[Features, Moves]:
    subject = layer.subject
    strengths = {level: layer.strength * options.strength_at(level) for level in range(bottom, start.level + 1)}
    # A partial strength is measured from the untouched content, which a later pass no longer sees.
    needs_origin = index > 0 and not layer.fit and any((strength < 1).any() for strength in strengths.values())
    untouched = Features.of(subject.picture, start.canvas).originals if needs_origin else None

    def move_for(features: Features) -> Move:
        level = features.level
        if layer.fit:
            return layer.fit[index][level]
        origin = gaussian_of(untouched[level], subject.weights, subject.groups) if untouched else None
        return fit_move(features, subject, layer.style.at(level), strengths[level], options.method, origin)

    return descend(start, move_for, bottom, subject.area)


def _calmed(pixels: Tensor, source: Tensor) -> Tensor:
    """A map fitted on other frames would paint the noise of a blank one, such as the end of a fade."""
    variance = trace(gaussian_of(source).cov)
    if (variance >= NOISE_VARIANCE).all():
        return pixels
    kept = per_item(contrast_for(variance, NOISE_VARIANCE).sqrt(), pixels)
    return torch.lerp(source + (pixels - source).mean((2, 3), keepdim=True), pixels, kept)


def _refined(pixels: Tensor, subject: Subject, made: Fit, options: PaintOptions) -> Tensor:
    targets = {level: move.target for moves in made for level, move in moves.items() if move.target}
    kept = torch.stack(torch.broadcast_tensors(*(move.keep for moves in made for move in moves.values()))).amin(0)
    canvas = options.canvas(subject.picture.size, options.top_level)
    start, loss = (
        canvas.pixels(pixels),
        RefineLoss(canvas, targets, canvas.pixels(subject.picture.pixels()), subject.weights),
    )
    return carried_over(refined(start, loss, options.refine, 1 - kept), start, pixels, canvas.wrap)
