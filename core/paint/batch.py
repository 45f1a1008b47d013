"""Paints a whole batch, shot by shot. Every interface ends here, with a recipe for each region."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from .. import runtime
from ..checks import Batches, batch_size
from ..engine import Style
from ..media import Emit
from ..motion import Painted, SharedFit, chunks, in_chunks, key_frames, overlap, steady
from .layers import Layers
from .recipe import MongeMap, Recipe

# Frames that a schedule makes of one picture: 12 GiB of float32.
MOST_PIXELS_MADE = 2**30


def paint_batch(recipes: Sequence[Recipe], shared: SharedFit) -> Tensor:
    """The finished frames (B, C, H, W)."""
    picture, canvas = recipes[0].content.picture, recipes[0].canvas
    if picture.clips and picture.clips > 1:
        return torch.cat([paint_batch([_clip(x, index) for x in recipes], shared) for index in range(picture.clips)])
    count = _frame_count(recipes)
    wanted, largest = picture.wanted(count), max(picture.size, canvas.size, key=math.prod)

    def render(emit: Emit) -> None:
        runs, common = [run for run in shared.runs(picture, count) if overlap(run.frames, wanted)], None
        for index, run in enumerate(runs):
            with runtime.weighted_part(index, [len(overlap(x.frames, wanted)) for x in runs]):
                if run.shared.shot:
                    layers = Layers(recipes, run.shared)
                else:
                    layers = common = common or Layers(recipes, shared)
                if run.is_steadied and layers.layers:
                    steady(picture, key_frames(run.frames, layers.schedule), wanted, partial(_painted, layers), emit)
                else:
                    singly = any(layer.refits for layer in layers.layers)
                    in_chunks(layers.finished, chunks(overlap(run.frames, wanted), largest, singly), emit)

    return picture.collected(count, render)


def _painted(layers: Layers, index: int, key: int) -> Painted:
    return Painted.of(layers.picture[index : index + 1], *layers.painted(slice(index, index + 1), key))


def _frame_count(recipes: Sequence[Recipe]) -> int:
    """Refuses batches that cannot be paired, and schedules that would fill the memory."""
    picture = recipes[0].content.picture
    counts: Batches = {"content": picture}
    for index, recipe in enumerate(recipes):
        where = f" of region {index + 1}" if len(recipes) > 1 else ""
        counts[f"the mask{where}"] = recipe.content.mask
        counts["color_style"] = recipe.colors.maps[0].style if recipe.colors else None
        for number, x in enumerate(recipe.maps):
            place = f"{where} of map {number + 1}" if number else where
            counts |= {f"the style{place}": x.style, f"the strength{place}": x.strength, f"origin{place}": x.origin}
            counts[f"the mask of map {number + 1}"] = x.mask
    count = batch_size(counts)
    if count > len(picture) and count * math.prod(picture.size) > MOST_PIXELS_MADE:
        raise ValueError(
            f"{count:,} frames of {picture.size[1]} x {picture.size[0]} are above the limit of "
            f"{MOST_PIXELS_MADE // 10**6:,} megapixels in all. Shorten the schedule or scale down."
        )
    return count


def _clip(recipe: Recipe, index: int) -> Recipe:
    """For one of a video latent's clips, which are independent. A style for each clip pairs with them."""
    picture = recipe.content.picture
    length = len(picture) // (picture.clips or 1)
    frames = slice(index * length, (index + 1) * length)

    def own[T: (Style, Tensor)](batch: T) -> T:
        return batch[[index]] if len(batch) == picture.clips else batch[frames] if len(batch) == len(picture) else batch

    def paired(x: MongeMap) -> MongeMap:
        strength = x.strength if len(x.strength) == length else own(x.strength)
        return replace(x, style=own(x.style), strength=strength, origin=x.origin and own(x.origin))

    content = replace(recipe.content[frames], picture=replace(picture[frames], clips=1))
    return recipe.with_content(content, frames).with_maps(paired)
