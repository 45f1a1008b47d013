"""The one way from features to pixels: move a level, decode to the next, and give back detail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from .. import runtime
from ..codecs import STROKE_LEVEL, BrushCodec
from ..media import on_grid, per_item
from .features import Features
from .moves import Move

# Brushes answer a slight move more strongly than the codec does, so such moves are eased in.
EASING = 0.1

type Step = Move | Callable[[Features], Move]
"""A move, or a function that fits one on the features as they are by then."""
type Plan = Mapping[int, Sequence[Step]]
"""The steps of each level, from the top down. Once it has been followed, a plan holds only moves, and is a fit."""


def _stroked(features: Features) -> Tensor:
    """The map to decode. Brushes join its cells into strokes, as far as it has moved."""
    x, codec = features.map, features.codec
    if not (isinstance(codec, BrushCodec) and features.level > 1):
        return x
    change = 1 - features.keep
    if features.level == STROKE_LEVEL and features.target:
        strokes = codec.strokes(x, features.originals[-1], features.target, features.canvas.wrap)
        x = torch.addcmul(x, strokes, per_item(change, x))
    if not features.keep.any():
        return x
    return torch.lerp(features.originals[-1].to(x), x, per_item(change / (change + EASING * features.keep), x))


def decode_to(features: Features, stop: int) -> Features:
    """Decode to the finer level `stop`, where 0 is the pixels."""
    level, originals = features.level, features.originals
    made = features.decoded(_stroked(features), level, stop) if features.is_moved else originals[stop]
    is_lossy = level > features.codec.exact_levels
    if features.is_moved and features.keep.any() and (is_lossy or features.canvas.brush):
        made = torch.addcmul(made, features.residual(level, stop), per_item(features.keep, made))
    for detail in features.details if is_lossy else ():
        made.addcmul_(detail.residuals[level].to(made), on_grid(detail.share, made))
    return replace(features, sizes=features.sizes[: stop + 1], map=made, originals=originals[: stop + 1], target=None)


def take_steps(features: Features, steps: Sequence[Step], mask: Tensor | None) -> tuple[Features, list[Move]]:
    moves = []
    for step in steps:
        moves.append(step if isinstance(step, Move) else step(features))
        features = moves[-1].apply(features, mask)
    return features, moves


def descend(features: Features, plan: Plan, mask: Tensor | None = None) -> tuple[Features, dict[int, list[Move]]]:
    """Follow the plan and decode to the pixels. Gives them, and the moves that were made."""
    moves = {}
    for index, (level, steps) in enumerate(plan.items()):
        with runtime.part(index, len(plan)):
            features, moves[level] = take_steps(features, steps, mask)
            if not features.keep.any() and level < STROKE_LEVEL:
                # Nothing reads this level's own map again, and it is the largest that a picture at one scale holds.
                features = replace(features, originals=(*features.originals[:-1], torch.empty(0)))
            features = decode_to(features, level - 1 if level - 1 in plan else 0)
    return features, moves
