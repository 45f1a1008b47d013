"""The one way from features to pixels: move a level, decode to the next, and give back detail."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from .. import runtime
from ..media import on_grid, per_item
from .features import Features
from .moves import Move, apply_move

Moves = dict[int, Move]
"""By level."""


def decode_to(features: Features, stop: int) -> Features:
    """Decode to the finer level `stop`, where 0 is the pixels."""
    level, originals = features.level, features.originals
    made = features.decoded(features.map, level, stop) if features.is_moved else originals[stop]
    if features.is_moved and level > features.codec.exact_levels:
        if features.keep.any():
            made = torch.addcmul(made, features.residual(level, stop), per_item(features.keep, made))
        for detail in features.details:
            made.addcmul_(detail.residuals[level].to(made), on_grid(detail.share, made))
    return replace(features, sizes=features.sizes[: stop + 1], map=made, originals=originals[: stop + 1])


def descend(
    features: Features, move_for: Callable[[Features], Move], bottom: int = 1, mask: Tensor | None = None
) -> tuple[Features, Moves]:
    """Move each level down to `bottom`, and decode to the pixels. `move_for` fits a move, or looks one up."""
    moves, top = {}, features.level
    for level in range(top, bottom - 1, -1):
        with runtime.part(top - level, top - bottom + 1):
            moves[level] = move_for(features)
            features = apply_move(features, moves[level], mask)
            features = decode_to(features, 0 if level == bottom else level - 1)
    return features, moves
