"""Paints one style over the frames of a picture, a few frames at a time."""

from dataclasses import dataclass

import torch
from torch import Tensor

from . import runtime
from .cascade import Aim, Cascade
from .checks import pick, pick_mask
from .features import Features
from .frames import fit_frames
from .grids import carried_over
from .moves import Move
from .picture import Picture
from .refine import Goal, refined
from .style import Style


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


@dataclass(frozen=True)
class Fit:
    """Which frames and pixels the content's statistics are taken from."""

    source_stats: str | None
    target_index: int
    picture: Picture | None
    mask: Tensor | None


class Painter:
    def __init__(self, picture: Picture, cascade: Cascade, layer: Layer, fit: Fit, refine: int = 0) -> None:
        self.picture, self.cascade, self.layer, self.refine = picture, cascade, layer, refine
        self.fit_mask = layer.mask if fit.mask is None else fit.mask
        self._shared = self._shared_frames(fit)
        self._moves: list[Move] = []
        self._encoded: Features | None = None

    def _shared_frames(self, fit: Fit) -> tuple[Picture, Tensor | None, Tensor | None] | None:
        """The frames that one map for the whole clip is fitted on, with their masks for measuring and for moving."""
        if fit.picture is None:
            frames = fit_frames(
                self.picture, fit.source_stats, fit.target_index, self.fit_mask, self.layer.is_scheduled
            )
            if frames is None or len(self.picture) == 1:
                return None
            return self.picture[frames], pick_mask(self.fit_mask, frames), pick_mask(self.layer.mask, frames)
        # A mask that follows the clip's frames says nothing about other frames.
        still = self.layer.mask if self.layer.mask is None or len(self.layer.mask) == 1 else None
        frames = fit_frames(fit.picture, "uniform", 0, few=self.layer.is_scheduled) or []
        return fit.picture[frames], still if fit.mask is None else pick_mask(fit.mask, frames), still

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
