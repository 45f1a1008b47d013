"""Paints one style over the frames of a picture, a few frames at a time."""

from dataclasses import dataclass

import torch
from torch import Tensor

from . import runtime
from .cascade import Aim, Cascade
from .checks import pick, pick_mask
from .codecs.codec import NOISE_VARIANCE
from .features import Features, gaussian_of
from .fitting import Fit
from .grids import carried_over, per_item
from .moves import Move, contrast_for
from .picture import Picture
from .refine import Goal, refined
from .style import Style
from .transport.linalg import trace


@dataclass(frozen=True)
class Layer:
    """A style, where it goes, and how strongly. Each has one item, or one for each frame."""

    style: Style
    mask: Tensor | None
    strength: Tensor

    def __getitem__(self, items: slice) -> "Layer":
        return Layer(self.style[items], pick_mask(self.mask, items), pick(self.strength, items))

    @property
    def is_scheduled(self) -> bool:
        return len(self.style) > 1 or len(self.strength) > 1


def _calmed(pixels: Tensor, frames: Picture) -> Tensor:
    """A map fitted on other frames would paint the noise of a blank one, such as the end of a fade."""
    source = frames.pixels()
    variance = trace(gaussian_of(source).cov)
    if (variance >= NOISE_VARIANCE).all():
        return pixels
    kept = per_item(contrast_for(variance, NOISE_VARIANCE).sqrt(), pixels)
    return torch.lerp(source + (pixels - source).mean((2, 3), keepdim=True), pixels, kept)


class Painter:
    def __init__(self, picture: Picture, cascade: Cascade, layer: Layer, fit: Fit, refine: int = 0) -> None:
        self.picture, self.cascade, self.layer, self.refine = picture, cascade, layer, refine
        self.fit_mask = layer.mask if fit.mask is None else fit.mask
        self._shared = fit.sample(picture, layer.mask, few=layer.is_scheduled)
        self._moves: list[Move] = []
        self._encoded: Features | None = None

    @property
    def fits_each_frame_apart(self) -> bool:
        """The finer levels' maps depend on how the coarser ones moved, so each setting needs its own shared fit."""
        return self._shared is not None and self.layer.is_scheduled

    def __call__(self, items: slice) -> Tensor:
        frames, layer = self.picture[items], self.layer[items]
        if self._shared and (self.layer.is_scheduled or not self._moves):
            sample, fit_mask, mask = self._shared
            aim = Aim(layer.style, layer.strength, sample.weights(fit_mask), sample.fitted_mask(mask), groups=1)
            if aim.weights is not None and not aim.weights.any():
                raise ValueError("The mask is empty on the frames that the shared map is fitted on. Fit on others.")
            with runtime.share(0, 0):
                _, self._moves = self.cascade.run(sample, aim)
        if len(self.picture) == 1 and self.layer.is_scheduled and self._encoded is None:
            self._encoded = self.cascade.encode(frames.pixels(), frames, self.cascade.passes[0])
        weights = frames.weights(layer.mask if self._shared else pick_mask(self.fit_mask, items))
        aim = Aim(layer.style, layer.strength, weights, frames.fitted_mask(layer.mask))
        with runtime.share(0, 4 / (4 + self.refine)):
            pixels, moves = self.cascade.run(frames, aim, self._moves, self._encoded)
        if self._shared and frames.latent is None and len(moves) > 1:
            pixels = _calmed(pixels, frames)
        if not self.refine:
            return pixels
        with runtime.share(4 / (4 + self.refine), 1):
            return self._refined(frames, pixels, moves, aim)

    def _refined(self, frames: Picture, pixels: Tensor, moves: list[Move], aim: Aim) -> Tensor:
        levels = [level for step in self.cascade.passes for level in step.levels]
        targets = {level: move.target for level, move in zip(levels, moves, strict=True)}
        change = 1 - torch.stack(torch.broadcast_tensors(*(move.keep for move in moves))).amin(0)
        canvas, layout = (self.cascade.canvas(x, self.cascade.passes[0]) for x in (pixels, frames.pixels()))
        goal = Goal(self.cascade.codec, targets, layout, aim.weights, self.cascade.wrap)
        result = refined(canvas, goal, self.refine, change, self.picture.latent is None)
        return carried_over(result, canvas, pixels, self.cascade.wrap)
