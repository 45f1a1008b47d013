"""Paints a whole batch: shot by shot, and chunk by chunk."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from .. import runtime
from ..checks import Batches, batch_size
from ..engine import Style
from ..media import Emit, Picture
from ..motion import Painted, Sharing, chunks, in_chunks, key_frames, overlap, steady
from .layers import Layer
from .options import PaintOptions
from .painter import Painter

# Frames that a schedule makes of one picture: 12 GiB of float32.
MOST_PIXELS_MADE = 2**30


def compose(layers: Sequence[Layer], sharing: Sharing, options: PaintOptions, colors: Style | None = None) -> Tensor:
    """The finished frames."""
    picture = layers[0].subject.picture
    if picture.clips and picture.clips > 1:
        return torch.cat([_clip(index, layers, sharing, options, colors) for index in range(picture.clips)])
    count = _frame_count(picture, layers, colors)
    wanted = picture.wanted(count)
    largest = max(picture.size, options.canvas(picture.size, options.top_level).size, key=math.prod)

    def render(emit: Emit) -> None:
        runs, common = [run for run in sharing.runs(picture, count) if overlap(run.frames, wanted)], None
        for index, run in enumerate(runs):
            with runtime.weighted_part(index, [len(overlap(x.frames, wanted)) for x in runs]):
                if run.sharing.within:
                    painter = Painter(layers, run.sharing, options, colors)
                else:
                    painter = common = common or Painter(layers, sharing, options, colors)
                if run.is_steadied and painter.layers:
                    steady(picture, key_frames(run.frames, painter.settings), wanted, partial(_painted, painter), emit)
                else:
                    in_chunks(painter.finished, chunks(overlap(run.frames, wanted), largest, painter.refits), emit)

    return picture.collected(count, render)


def _painted(painter: Painter, index: int, key: int) -> Painted:
    return Painted.of(painter.picture[index : index + 1], *painter.painted(slice(index, index + 1), key))


def _frame_count(picture: Picture, layers: Sequence[Layer], colors: Style | None) -> int:
    counts: Batches = {"content": picture, "color_style": colors}
    for index, layer in enumerate(layers):
        where = f" of region {index + 1}" if len(layers) > 1 else ""
        counts[f"the style{where}"], counts[f"the strength{where}"] = layer.style, layer.strength
        counts[f"the mask{where}"] = layer.subject.mask
    count = batch_size(counts)
    if count > len(picture) and count * math.prod(picture.size) > MOST_PIXELS_MADE:
        raise ValueError(
            f"{count:,} frames of {picture.size[1]} x {picture.size[0]} are above the limit of "
            f"{MOST_PIXELS_MADE // 10**6:,} megapixels in all. Shorten the schedule or scale down."
        )
    return count


def _clip(index: int, layers: Sequence[Layer], sharing: Sharing, options: PaintOptions, colors: Style | None) -> Tensor:
    """One of a video latent's clips, which are independent. A style for each clip pairs with them."""
    picture = layers[0].subject.picture
    length = len(picture) // (picture.clips or 1)
    items = slice(index * length, (index + 1) * length)

    def own(style: Style) -> Style:
        return style[[index]] if len(style) == picture.clips else style[items] if len(style) == len(picture) else style

    clip = replace(picture[items], clips=1)
    parts = [Layer(replace(x.subject[items], picture=clip), own(x.style), x.strength) for x in layers]
    return compose(parts, sharing, options, own(colors) if colors else None)
