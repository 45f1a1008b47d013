"""Puts painted layers together over the content, chunk by chunk."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from .. import runtime
from ..checks import Batches, batch_size
from ..engine import Style
from ..media import Picture, luma
from ..motion import Sharing, chunks, joined
from .layers import Layer, fit, prepare, render
from .options import PaintOptions

# Frames that a schedule makes of one picture: 12 GiB of float32.
MOST_PIXELS_MADE = 2**30


def compose(layers: Sequence[Layer], sharing: Sharing, options: PaintOptions, colors: Style | None = None) -> Tensor:
    """The finished frames. Where masks add up to more than one, the layers share the pixel in proportion."""
    picture = layers[0].subject.picture
    if picture.clips and picture.clips > 1:
        return torch.cat([_clip(index, layers, sharing, options, colors) for index in range(picture.clips)])
    count = _frame_count(picture, layers, colors)
    layers = [x for x in layers if x.strength.any() and (x.subject.mask is None or x.subject.mask.any())]
    if not layers:
        return picture.frames.expand(count, -1, -1, -1).clone()
    if colors and options.codec.plain_first_level:
        layers = [replace(layer, style=_in_colors(layer.style, colors)) for layer in layers]
    color_share = 1.0 if picture.latent is not None else _color_share(options, colors)
    grading = PaintOptions(options.codec, method=options.method, level_strengths=options.level_strengths)
    is_graded = color_share < 1 and options.strength_at(1) > 0 and not options.keep_colors
    grades = [prepare(replace(x, style=colors or x.style), sharing, grading) for x in layers if is_graded]
    layers = [prepare(layer, sharing, options) for layer in layers]

    def rendered(layer: Layer, items: slice, how: PaintOptions) -> Tensor:
        # The finer levels' maps depend on how the coarser ones moved, so each setting needs its own shared fit.
        sample = sharing.sample(layer.subject, few=True) if layer.is_scheduled else None
        return render(fit(layer[items], sample, how), how)

    def painted(index: int, items: slice) -> Tensor:
        made = rendered(layers[index], items, options)
        if color_share == 1:
            return made
        with runtime.share(1, 1):
            base = rendered(grades[index], items, grading).clamp(0, 1) if grades else picture[items].pixels()
        return torch.lerp(base + luma(made - base), made, color_share)

    def frames(items: slice) -> Tensor:
        made = runtime.each(lambda index: painted(index, items), len(layers))
        return picture[items].finished(*_merged(made, [layer[items] for layer in layers]))

    singly = any(layer.is_scheduled and sharing.sample(layer.subject) for layer in [*layers, *grades])
    largest = max(picture.size, options.canvas(picture.size, options.top_level).size, key=math.prod)
    return joined(frames, chunks(count, largest, singly), picture.frames)


def _in_colors(style: Style, colors: Style) -> Style:
    return replace(style, gaussians={**style.gaussians, 1: colors.at(1)}, colors=None)


def _color_share(options: PaintOptions, colors: Style | None) -> float:
    """How much of the strokes' own colour shows. Over other colours it would fringe, so only their shading does."""
    if colors or options.keep_colors:
        return 0.0
    return options.strength_at(1) if options.top_level > 1 else 1.0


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


def _merged(made: list[Tensor], layers: list[Layer]) -> tuple[Tensor, Tensor | None]:
    """The layers' pixels as one, and how much of the content they replace."""
    if len(layers) == 1 and layers[0].subject.mask is None and layers[0].strength.all():
        return made[0], None
    actives = [(layer.strength > 0).to(made[0]).view(-1, 1, 1, 1) for layer in layers]
    masks = [on if x.subject.area is None else on * x.subject.area for x, on in zip(layers, actives, strict=True)]
    if len(layers) == 1:
        return made[0], masks[0]
    total = sum(masks[1:], masks[0])
    made = [x.clamp(0, 1) for x in made] if layers[0].subject.picture.latent is None else made
    shares = [x * (mask / total.clamp_min(1e-30)) for x, mask in zip(made, masks, strict=True)]
    return sum(shares[1:], shares[0]), total.clamp_max(1)
