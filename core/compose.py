"""Puts painted layers together over the content, chunk by chunk."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from . import runtime
from .cascade import Cascade, Pass
from .checks import batch_size, pick_mask
from .frames import chunks
from .painter import Fit, Layer, Painter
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
        clips = _clips(picture, layers, fit)
        return torch.cat([composed(p, cascade, own, f, keep_colors, colors, refine) for p, own, f in clips])
    count = _frame_count(picture, layers, fit, colors)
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
        made = []
        for index, paint in enumerate(paints):
            with runtime.part(index, len(paints)):
                made.append(paint(items))
        return picture[items].finished(*_merged(picture, made, [layer[items] for layer in layers]))

    if len(pieces) == 1:
        return frames(pieces[0])
    out = picture.frames.new_empty(count, *picture.size, picture.frames.shape[1]).permute(0, 3, 1, 2)
    for index, items in enumerate(pieces):
        with runtime.part(index, len(pieces)):
            out[items] = frames(items)
    return out


def _frame_count(picture: Picture, layers: Sequence[Layer], fit: Fit, colors: Style | None) -> int:
    counts = {"content": len(picture), "color_style": len(colors) if colors else 1}
    if fit.mask is not None:
        fitted = picture if fit.picture is None else fit.picture
        if len(fit.mask) not in (1, len(fitted)):
            raise ValueError(
                f"fit_mask has a batch of {len(fit.mask)} for {len(fitted)} frames. Give one, or one each."
            )
    for index, layer in enumerate(layers):
        where = f" of region {index + 1}" if len(layers) > 1 else ""
        counts[f"the style{where}"], counts[f"the strength{where}"] = len(layer.style), len(layer.strength)
        counts[f"the mask{where}"] = 1 if layer.mask is None else len(layer.mask)
    return batch_size(counts)


def _clips(picture: Picture, layers: Sequence[Layer], fit: Fit) -> list[tuple[Picture, list[Layer], Fit]]:
    """The clips of a video latent, which are independent. Styles pair with clips, and schedules with their frames."""
    count, parts = picture.clips or 1, []
    batch_size({"content": count, "the style": max(len(layer.style) for layer in layers)})
    for clip in range(count):
        items = slice(clip * len(picture) // count, (clip + 1) * len(picture) // count)
        own = [Layer(layer.style[[clip]], pick_mask(layer.mask, items), layer.strength) for layer in layers]
        parts.append((replace(picture[items], clips=1), own, replace(fit, mask=pick_mask(fit.mask, items))))
    return parts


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
