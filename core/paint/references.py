"""From reference pictures to styles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import torch
from torch import Tensor

from .. import runtime
from ..checks import Weights, batch_size
from ..codecs import DETAIL_LEVEL, Codec, codec_for
from ..engine import (
    Canvas,
    Features,
    Style,
    StylePicture,
    base_size,
    batched,
    check_same_codec,
    color_shape,
    color_style_of,
    follow,
    grid_of,
    mix,
    octaves,
    parts_of,
    plan_of,
    splitting,
)
from ..marks import marks_of
from ..media import MaskedPicture, Picture, Size, Source, cells_of, filled, resized, scaled, without_margins
from ..parts import has_model
from ..runtime import Device, Progress

type Reference = Source | Style
type References = Reference | Sequence[Reference]

# At one scale, a reference up to this area is measured as it is, however small the content.
ALWAYS_KEPT = 768**2
# A style that is measured at one scale before its content is known is sized for a picture like this.
USUAL_CONTENT = (1024, 1024)
# A style gives textons at up to this many doublings of the base size, and Gaussians at the first few of them.
MOST_SCALES, MOST_DETAILS = 3, 2
MOST_POOLED_PICTURES = 4
# ComfyUI's Load Image gives a mask of 1/255 for an opaque GIF.
EMPTY_MASK = 1.5 / 255


@dataclass(frozen=True)
class Measuring:
    """What a style is measured for."""

    codec: Codec
    level: int
    content: Picture | None = None
    scales: int | None = None
    """For painting by scales, how many larger ones are needed."""
    parts: bool = False
    marks: bool = False

    @classmethod
    def for_any_use(cls, codec: Codec) -> Self:
        if not codec.brushes:
            return cls(codec, codec.depth)
        return cls(codec, codec.depth, scales=MOST_SCALES, parts=has_model(), marks=True)

    def is_content(self, picture: Picture) -> bool:
        content = self.content.frames if self.content else picture.frames[:0]
        return content.shape == picture.frames.shape and torch.equal(content.to(picture.frames), picture.frames)

    def size(self, picture: Picture) -> Size:
        """A style is shrunk as far as the canvas is, but never enlarged, which would blur its strokes."""
        if self.scales is None:
            return shrunk_for(picture, self.content.size if self.content else USUAL_CONTENT, self.level)
        base = base_size(picture.size)
        return base if self.is_content(picture) else min(base, picture.size, key=math.prod)


def shrunk_for(picture: Picture, content: Size, level: int) -> Size:
    """At one scale, the strokes of a reference much larger than the content would be too large to be seen as such."""
    if picture.latent is not None or level == 1:
        return picture.size
    return scaled(picture.size, min(1, max(math.prod(content), ALWAYS_KEPT) / math.prod(picture.size)) ** 0.5)


def _pictures(features: Features) -> tuple[tuple[StylePicture, ...], ...]:
    source = features.content

    def frame(index: int, share: float = 1.0) -> StylePicture:
        one = source[index : index + 1]
        return StylePicture(one.picture, one.mask, features.canvas.size, share)

    count = max(len(source.picture), 1 if source.mask is None else len(source.mask))
    if not source.groups:
        return tuple((frame(index),) for index in range(count))
    shown = [i for i in range(count) if (weights := source[[i]].weights) is None or weights.any()]
    chosen = shown[:: math.ceil(len(shown) / MOST_POOLED_PICTURES)]
    return (tuple(frame(index, 1 / len(chosen)) for index in chosen),)


def style_from(features: Features) -> Style:
    style = Style(features.canvas.codec.id, features.gaussians())
    if features.is_moved or features.content.picture.latent is not None or features.level == 1:
        return style
    return replace(style, colors=color_shape(features), pictures=_pictures(features))


def with_parts(style: Style, features: Features, larger: Sequence[dict[int, Tensor]] = ()) -> Style:
    """The style of these features, and of their maps at any `larger` scales, with its parts."""
    with runtime.share(0, 0):
        split, _ = follow(plan_of(splitting(grid_of(features.content.picture.size), is_style=True)), features)
    return replace(style, parts=(parts_of(split, larger),))


def _measurable(source: MaskedPicture, name: str) -> MaskedPicture:
    """Refuses a mask or an alpha that leaves nothing to measure."""
    weights, groups = source.weights, source.groups
    if weights is not None and cells_of(weights, min(groups or len(weights), len(weights))).amax(1).min() < EMPTY_MASK:
        raise ValueError(
            f"{name} is fully transparent, so there is nothing to measure."
            if source.mask is None
            else f"The mask on {name} is empty. Load Image inverts alpha, and gives an empty mask for a file without "
            "any: paint the mask, invert it or disconnect it."
        )
    return source


def statistics(features: Features, name: str) -> Style:
    _measurable(features.content, name)
    return style_from(features)


def _style_of(source: MaskedPicture, how: Measuring, name: str) -> Style:
    picture, alpha = source.picture, source.picture.alpha
    is_selected = source.mask is not None or (alpha is not None and alpha.min() < 1)
    if picture.latent is None and not is_selected and not how.is_content(picture):
        picture = without_margins(picture)
        source = replace(source, picture=picture)
    if how.codec.grades_from(how.level):
        return color_style_of(_measurable(source, name), how.codec)
    size, pixels = how.size(picture), picture.in_range()
    features = Features.of(source, Canvas(how.codec, how.level, size), pixels)
    style, own = statistics(features, name), octaves(size, picture.size)
    sizes = [
        scaled(picture.size, 2 ** min(0, n + 1 - own)) for n in range(min(how.scales or 0, MOST_SCALES, math.ceil(own)))
    ]
    canvases = [Canvas(how.codec, DETAIL_LEVEL, each) for each in sizes[:MOST_DETAILS]]
    larger = [{DETAIL_LEVEL: canvas.maps(canvas.pixels(pixels))[-1]} for canvas in canvases]
    style = replace(style, scales=tuple({k: features.measure(x) for k, x in maps.items()} for maps in larger))
    if not (how.parts or how.marks):
        return style
    # Patches and the parts model see past the edge of a mask, but what it leaves out must have no say.
    shown = pixels if source.area is None or how.is_content(picture) else filled(pixels, source.area)
    # The content lends no marks to itself, just as under `content_weight`.
    if how.marks and (source.mask is not None or not how.is_content(picture)):
        base, *copies = (resized(shown, each) for each in (size, *sizes))
        style = replace(style, marks=(marks_of(base, copies, source.weights, style.at(1)),))
    return with_parts(style, replace(features, full_size=shown), larger) if how.parts else style


def measured(reference: Reference, how: Measuring, name: str, mask: Tensor | None = None, pool: bool = False) -> Style:
    """The reference as a style: one for each image or each clip of a latent, or with `pool` one for all."""
    if isinstance(reference, Style):
        check_same_codec(reference.codec, how.codec.id, "the content")
        if mask is not None:
            raise ValueError(f"{name} is already measured, so a mask has no effect. Mask it where it is measured.")
        return replace(reference.up_to(how.level), scales=reference.scales[: how.scales or 0])
    picture = Picture.of(reference, name)
    codec_for(picture, how.codec, name)
    source = MaskedPicture(
        picture, picture.checked_mask(mask, f"the mask on {name}"), groups=1 if pool else picture.clips
    )
    count = batch_size({name: picture, "its mask": source.mask})
    if source.groups:
        return _style_of(source, how, name)

    def item(index: int) -> Style:
        content = how.content[[index]] if how.content and len(how.content) == len(picture) else how.content
        return _style_of(source[index : index + 1], replace(how, content=content), name)

    return batched(runtime.each(item, count))


def mix_references(
    references: Sequence[Reference],
    weights: Weights | None = None,
    metric: str = "bures",
    codec: Codec | None = None,
    *,
    device: Device = None,
    progress: Progress | None = None,
) -> Style:
    """One style from a mood board of styles and pictures (B, H, W, C).

    There is a weight for each reference. One that is a list of B numbers gives a batch of B mixes.
    """

    how = cache(Measuring.for_any_use)

    def style_of(index: int) -> Style:
        reference, name = references[index], f"style {index + 1}"
        if isinstance(reference, Style):
            return reference
        return measured(reference, how(codec_for(Picture.of(reference, name), codec, name)), name)

    pictures = (Picture.of(x, f"style {i + 1}").frames for i, x in enumerate(references) if not isinstance(x, Style))
    first = next(pictures, torch.empty(0))
    return runtime.run(lambda: mix(runtime.each(style_of, len(references)), weights, metric), first, device, progress)
