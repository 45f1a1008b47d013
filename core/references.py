"""From reference pictures to styles."""

from collections.abc import Sequence

from torch import Tensor

from . import runtime
from .checks import batch_size, pick_mask
from .codecs.codec import Codec
from .features import Features, codec_for, encode_pixels
from .frames import chunks
from .grids import Size, cells_of, resized, scaled
from .picture import Picture, Source
from .style import Style, batched, check_same_codec

Reference = Source | Style
References = Reference | Sequence[Reference]

# A reference up to this area is measured as it is, however small the content.
ALWAYS_KEPT = 768**2
# ComfyUI's Load Image gives a mask of 1/255 for an opaque GIF.
EMPTY_MASK = 1.5 / 255


def as_list(references: References) -> list[Reference]:
    return list(references) if isinstance(references, Sequence) else [references]


def encode_reference(picture: Picture, codec: Codec, level: int, content: Size | None) -> Features:
    """A reference much larger than the content is shrunk, or its strokes would be too large to be seen as strokes."""
    pixels = picture.pixels()
    if content and picture.latent is None and level > 1:
        excess = picture.size[0] * picture.size[1] / max(content[0] * content[1], ALWAYS_KEPT)
        pixels = resized(pixels, scaled(picture.size, excess**-0.5)) if excess > 1 else pixels
    return encode_pixels(pixels, picture, codec, level)


def statistics(features: Features, mask: Tensor | None, groups: int | None, name: str) -> Style:
    """The features as a style, refusing a mask or an alpha that leaves nothing to measure."""
    weights = features.picture.weights(mask)
    if weights is not None and cells_of(weights, min(groups or len(weights), len(weights))).amax(1).min() < EMPTY_MASK:
        raise ValueError(
            f"{name} is fully transparent, so there is nothing to measure."
            if mask is None
            else f"The mask on {name} is empty. Load Image inverts alpha, and gives an empty mask for a file without "
            "any: paint the mask, invert it or disconnect it."
        )
    return Style(features.codec.id, features.gaussians(weights, groups))


def measured(
    reference: Reference, codec: Codec, level: int, name: str, mask: Tensor | None = None, content: Size | None = None
) -> Style:
    """The reference as a style with levels 1 to `level`: one for each image of a batch, or each clip of a latent."""
    if isinstance(reference, Style):
        check_same_codec(reference.codec, codec.id, "the content")
        if mask is not None:
            raise ValueError(
                f"{name} is already measured, so a mask cannot select from it. Mask it where it is measured."
            )
        return reference.up_to(level)
    picture = Picture.of(reference, name)
    codec_for(picture, codec, name)
    mask = picture.checked_mask(mask, f"the mask on {name}")
    count = batch_size({name: len(picture), "its mask": 1 if mask is None else len(mask)})
    parts = []
    pieces = [slice(None)] if picture.clips else chunks(count, picture.size)
    for index, items in enumerate(pieces):
        with runtime.part(index, len(pieces)):
            features = encode_reference(picture[items], codec, level, content)
            parts.append(statistics(features, pick_mask(mask, items), picture.clips, name))
    return batched(parts)
