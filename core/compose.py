"""Puts painted layers together over the content, chunk by chunk."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from . import runtime
from .cascade import Cascade, Pass
from .checks import batch_size, pick_mask
from .fitting import Fit
from .frames import chunks
from .painter import Layer, Painter
from .picture import Picture
from .style import Style

LUMA = torch.tensor([0.299, 0.587, 0.114]).view(1, 3, 1, 1)


def composed(
    picture: Picture,
    cascade: Cascade,
    layers: Sequence[Layer],
    fit: Fit,
    keep_colors: bool,
    colors: Style | None,
    refine: int,
) -> Tensor:
    """The finished frames. Where masks add up to more than one, the layers share the pixel in proportion."""
    if picture.clips and picture.clips > 1:
        clips = [_clip(index, picture, layers, fit, colors) for index in range(picture.clips)]
        return torch.cat([composed(p, cascade, own, f, keep_colors, c, refine) for p, own, f, c in clips])
    count = _frame_count(picture, layers, colors)
    layers = [layer for layer in layers if layer.strength.any() and (layer.mask is None or layer.mask.any())]
    if not layers:
        return picture.frames.expand(count, -1, -1, -1).clone()
    if keep_colors and cascade.codec.plain_first_level:
        cascade = replace(cascade, level_strengths=[0.0, *cascade.level_strengths[1:]])
    painters = [Painter(picture, cascade, _recolored(layer, colors, cascade), fit, refine) for layer in layers]
    paints: Sequence[Callable[[slice], Tensor]] = painters
    if (keep_colors or colors) and picture.latent is None:
        paints = [_in_other_colors(painter, colors, fit) for painter in painters]
    apart = any(painter.fits_each_frame_apart for painter in painters)
    pieces = [slice(frame, frame + 1) for frame in range(count)] if apart else chunks(count, picture.size)

    def frames(items: slice) -> Tensor:
        made = runtime.each(lambda index: paints[index](items), len(paints))
        return picture[items].finished(*_merged(picture, made, [layer[items] for layer in layers]))

    if len(pieces) == 1:
        return frames(pieces[0])
    out = picture.frames.new_empty(count, *picture.size, picture.frames.shape[1]).permute(0, 3, 1, 2)
    for index, items in enumerate(pieces):
        with runtime.part(index, len(pieces)):
            out[items] = frames(items)
    return out


def _frame_count(picture: Picture, layers: Sequence[Layer], colors: Style | None) -> int:
    counts = {"content": len(picture), "color_style": len(colors) if colors else 1}
    for index, layer in enumerate(layers):
        where = f" of region {index + 1}" if len(layers) > 1 else ""
        counts[f"the style{where}"], counts[f"the strength{where}"] = len(layer.style), len(layer.strength)
        counts[f"the mask{where}"] = 1 if layer.mask is None else len(layer.mask)
    return batch_size(counts)


def _clip(
    index: int, picture: Picture, layers: Sequence[Layer], fit: Fit, colors: Style | None
) -> tuple[Picture, list[Layer], Fit, Style | None]:
    """One of a video latent's clips, which are independent. A style for each clip pairs with them."""
    length = len(picture) // (picture.clips or 1)
    items = slice(index * length, (index + 1) * length)

    def own(style: Style) -> Style:
        return style[[index]] if len(style) == picture.clips else style[items] if len(style) == len(picture) else style

    parts = [Layer(own(layer.style), pick_mask(layer.mask, items), layer.strength) for layer in layers]
    fit = replace(fit, mask=pick_mask(fit.mask, items)) if fit.picture is None else fit
    return replace(picture[items], clips=1), parts, fit, own(colors) if colors else None


def _recolored(layer: Layer, colors: Style | None, cascade: Cascade) -> Layer:
    if colors is None or not cascade.codec.plain_first_level:
        return layer
    return replace(layer, style=replace(layer.style, gaussians={**layer.style.gaussians, 1: colors.at(1)}))


def _in_other_colors(painter: Painter, colors: Style | None, fit: Fit) -> Callable[[slice], Tensor]:
    """The strokes as light and shade only, over the content's colours or over a grade of them."""
    grading = replace(painter.cascade, passes=[Pass([1])])
    grade = Painter(painter.picture, grading, replace(painter.layer, style=colors), fit) if colors else None

    def paint(items: slice) -> Tensor:
        with runtime.share(0, 0):
            base = grade(items).clamp(0, 1) if grade else painter.picture[items].pixels()
        return base + ((painter(items) - base) * LUMA.to(base)).sum(1, keepdim=True)

    return paint


def _merged(picture: Picture, made: list[Tensor], layers: list[Layer]) -> tuple[Tensor, Tensor | None]:
    """The layers' pixels as one, and how much of the content they replace."""
    if len(layers) == 1 and layers[0].mask is None and layers[0].strength.all():
        return made[0], None
    masks = []
    for layer in layers:
        mask, active = picture.fitted_mask(layer.mask), (layer.strength > 0).to(made[0]).view(-1, 1, 1, 1)
        masks.append(active if mask is None else active * mask)
    if len(layers) == 1:
        return made[0], masks[0]
    total = sum(masks[1:], masks[0])
    made = [x.clamp(0, 1) for x in made] if picture.latent is None else made
    shares = [x * (mask / total.clamp_min(1e-30)) for x, mask in zip(made, masks, strict=True)]
    return sum(shares[1:], shares[0]), total.clamp_max(1)
