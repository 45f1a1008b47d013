"""Coarse to fine: the order in which levels are moved, and the loop that moves them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from . import runtime
from .checks import choose
from .codecs.codec import Codec
from .codecs.stage import Wrap
from .features import Features, descend, encode_pixels, gaussian_of
from .grids import carried_over, resized, scaled, size_of, whole_cells
from .moves import Move, apply_move, fit_move
from .picture import Picture, check_size
from .style import Style

# Each order splits the levels, given from the top down, into passes. A pass starts by encoding the picture so far.
ORDERS: dict[str, Callable[[list[int]], list[list[int]]]] = {
    "single_pass": lambda levels: [levels],
    "coarse_to_fine": lambda levels: [[level] for level in levels],
    "fine_to_coarse": lambda levels: [[level] for level in reversed(levels)],
}
# After painting with a large brush, these levels are painted again at full size to make the strokes crisp.
GRAIN_LEVEL = 2


@dataclass(frozen=True)
class Pass:
    levels: list[int]
    brush_size: float = 1.0


def plan_passes(top: int, bottom: int, order: str, brush_size: float) -> list[Pass]:
    levels = list(range(top, bottom - 1, -1))
    brush_size = brush_size if top > 1 else 1.0
    passes = [Pass(group, brush_size) for group in choose(ORDERS, order, "order")(levels)]
    grain = [level for level in levels if level <= GRAIN_LEVEL]
    return [*passes, Pass(grain)] if brush_size > 1 and grain else passes


@dataclass(frozen=True)
class Aim:
    """What some frames are to become, and which of their pixels count."""

    style: Style
    strength: Tensor
    weights: Tensor | None
    mask: Tensor | None
    groups: int | None = None


@dataclass(frozen=True)
class Cascade:
    codec: Codec
    passes: Sequence[Pass]
    method: str
    wrap: Wrap
    level_strengths: Sequence[float]

    def canvas(self, pixels: Tensor, step: Pass) -> Tensor:
        """The pixels at the size where they are painted. A smaller canvas makes for larger strokes."""
        size = scaled(size_of(pixels), 1 / step.brush_size)
        size = whole_cells(size, self.codec.stride(step.levels[0]), self.wrap)
        check_size(*size, "At this brush size, the canvas")
        return resized(pixels, size, self.wrap)

    def encode(self, pixels: Tensor, picture: Picture, step: Pass) -> Features:
        return encode_pixels(self.canvas(pixels, step), picture, self.codec, step.levels[0], self.wrap)

    def run(
        self, picture: Picture, aim: Aim, fitted: Sequence[Move] = (), encoded: Features | None = None
    ) -> tuple[Tensor, list[Move]]:
        """The new pixels and the moves that made them. Moves that are already `fitted` are used as they are."""
        pixels = source = picture.pixels()
        moves: list[Move] = []
        count = sum(len(step.levels) for step in self.passes)
        for step in self.passes:
            features = encoded if encoded is not None and not moves else self.encode(pixels, picture, step)
            canvas, strengths = features.originals[0], [aim.strength * self.level_strengths[k - 1] for k in step.levels]
            is_partial = any((strength < 1).any() for strength in strengths)
            origins = self.encode(source, picture, step).originals if is_partial and moves and not fitted else None
            for level, strength in zip(step.levels, strengths, strict=True):
                with runtime.part(len(moves), count):
                    if fitted:
                        moves.append(fitted[len(moves)])
                    else:
                        origin = gaussian_of(origins[level], aim.weights, aim.groups) if origins else None
                        target = aim.style.at(level)
                        moves.append(fit_move(features, target, strength, self.method, aim.weights, aim.groups, origin))
                    features = apply_move(features, moves[-1], aim.mask)
                    if not is_partial and not features.keep.any():
                        features = replace(features, originals=())
                    features = descend(features, 0 if level == step.levels[-1] else level - 1)
            pixels = carried_over(features.map, canvas, pixels, self.wrap)
            if picture.latent is None and step is not self.passes[-1]:
                pixels = torch.clamp(pixels, 0, 1)
        return pixels, moves
