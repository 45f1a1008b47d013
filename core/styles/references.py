"""From reference pictures to styles."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .. import runtime
from ..checks import Weights, batch_size
from ..codecs import Codec, codec_for
from ..engine import Canvas, Features, Style, batched, check_same_codec, mix
from ..media import Picture, Size, Source, Subject, cells_of, scaled
from ..motion import chunks
from ..runtime import Device, Progress

Reference = Source | Style
References = Reference | Sequence[Reference]

# A reference up to this area is measured as it is, however small the content.
ALWAYS_KEPT = 768**2
# A style that is measured before its content is known is sized for a picture like this.
USUAL_CONTENT = (1024, 1024)
# ComfyUI's Load Image gives a mask of 1/255 for an opaque GIF.
EMPTY_MASK = 1.5 / 255


def encode_reference(picture: Picture, codec: Codec, level: int, content: Size | None) -> Features:
    """A reference much larger than the content is shrunk, or its strokes would be too large to be seen as strokes."""
    most = max(math.prod(content), ALWAYS_KEPT) if content and picture.latent is None and level > 1 else math.inf
    shrink = min(1, most / math.prod(picture.size)) ** 0.5
    return Features.of(picture, Canvas(codec, level, scaled(picture.size, shrink)))


def statistics(features: Features, subject: Subject, name: str) -> Style:
    """The features as a style, refusing a mask or an alpha that leaves nothing to measure."""
    weights, groups = subject.weights, subject.groups
    if weights is not None and cells_of(weights, min(groups or len(weights), len(weights))).amax(1).min() < EMPTY_MASK:
        raise ValueError(
            f"{name} is fully transparent, so there is nothing to measure."
            if subject.mask is None
            else f"The mask on {name} is empty. Load Image inverts alpha, and gives an empty mask for a file without "
            "any: paint the mask, invert it or disconnect it."
        )
    return Style(features.codec.id, features.gaussians(weights, groups))


def measured(
    reference: Reference, codec: Codec, level: int, name: str, mask: Tensor | None = None, content: Size | None = None
) -> Style:
    """The reference as a style with levels 1 to `level`: one for each image (B, H, W, C), or each clip of a latent."""
    if isinstance(reference, Style):
        check_same_codec(reference.codec, codec.id, "the content")
        if mask is not None:
            raise ValueError(f"{name} is already measured, so a mask has no effect. Mask it where it is measured.")
        return reference.up_to(level)
    picture = Picture.of(reference, name)
    codec_for(picture, codec, name)
    mask = picture.checked_mask(mask, f"the mask on {name}")
    count = batch_size({name: picture, "its mask": mask})
    subject = Subject(picture, mask, groups=picture.clips)
    parts = [subject] if picture.clips else [subject[items] for items in chunks(count, picture.size)]

    def style_of(index: int) -> Style:
        return statistics(encode_reference(parts[index].picture, codec, level, content), parts[index], name)

    return batched(runtime.each(style_of, len(parts)))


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

    Scans are shrunk, so that each shows its strokes.
    There is a weight for each reference. One that is a list of B numbers gives a batch of B mixes.
    """

    def style_of(index: int) -> Style:
        reference, name = references[index], f"style {index + 1}"
        if isinstance(reference, Style):
            return reference
        used = codec_for(Picture.of(reference, name), codec, name)
        return measured(reference, used, used.depth, name, content=USUAL_CONTENT)

    pictures = (Picture.of(x, f"style {i + 1}").frames for i, x in enumerate(references) if not isinstance(x, Style))
    first = next(pictures, torch.empty(0))
    return runtime.run(lambda: mix(runtime.each(style_of, len(references)), weights, metric), first, device, progress)
