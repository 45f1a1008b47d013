"""The solve, which any number of renders can share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..checks import Weights, batch_size, choose, mixing_weights, one_of, pick_optional, whole
from ..codecs import Codec, codec_for
from ..engine import Canvas, check_same_codec
from ..media import MAX_PIXELS, WRAPS, Picture, Size, Source, check_size
from ..paint.steps import Chain
from ..runtime import Device, Progress
from .anchored import Anchored, anchored_on
from .key_mixtures import shares_of
from .kinds import MAP_KINDS, Kind
from .morph import Morph, morph_of
from .rules import SOFTNESS, Report, Rule

PATHS = {"handover": None, "a_layout": 0, "b_layout": 1}
"""The texture whose layout each path keeps, if it keeps one."""
MIX_PATHS = ("handover", "a_layout")
WHOLE_PATH = (torch.linspace(1, 0, 65), torch.linspace(0, 1, 65))


@dataclass(frozen=True)
class Matching:
    """Where every texton goes, for each of the B items of a batch of textures. `blend` and `blend_many` render it."""

    picture: Picture
    """Whose type, device and kind the results have."""
    sizes: tuple[Size, ...]
    """Of the textures, as they were given."""
    items: Sequence[Morph | Anchored]
    weights: Weights | None = None
    """What `blend_many` renders by default."""

    @property
    def reports(self) -> list[Report]:
        return [report for item in self.items for report in item.reports]


def _checked(
    textures: Sequence[Source | Chain], codec: Codec | None, level: int | None
) -> tuple[dict[str, Picture], Codec, int]:
    """The pictures by their names in messages, with the codec and the level that they share."""
    if not textures:
        raise ValueError("There are no textures. Give at least one.")
    names = {1: ["the texture"], 2: ["texture A", "texture B"]}.get(len(textures))
    names = names or [f"texture {index + 1}" for index in range(len(textures))]
    pictures = {
        name: texture.picture if isinstance(texture, Chain) else Picture.of(texture, name)
        for name, texture in zip(names, textures, strict=True)
    }
    for features in (texture for texture in textures if isinstance(texture, Chain)):
        codec, level = codec or features.recipe.canvas.codec, level or features.level
        check_same_codec(features.recipe.canvas.codec.id, codec.id, "the other texture")
        if features.level != level or features.recipe.maps:
            raise ValueError("Textures are matched straight from Encode, all at the same level.")
    for name, picture in pictures.items():
        codec = codec_for(picture, codec, name)
    assert codec
    return pictures, codec, codec.top(level)


def _canvas_size(size: Sequence[int] | None, own: Size) -> Size:
    if size is None:
        return own
    if not isinstance(size, Sequence) or len(size) != 2:
        raise ValueError(f"size must be a height and a width, but is {size!r}.")
    for side, name in zip(size, ("height", "width"), strict=True):
        whole(side, name, 0, MAX_PIXELS)
    height, width = size[0] or own[0], size[1] or own[1]
    check_size(height, width, "The canvas")
    return height, width


def match_textons(
    textures: Sequence[Source | Chain],
    *,
    rule: str = "soft",
    softness: float = SOFTNESS,
    seed: int = 0,
    path: str = "handover",
    wrap: str = "none",
    size: Sequence[int] | None = None,
    mask: Tensor | None = None,
    weights: Weights | None = None,
    level: int | None = None,
    codec: Codec | None = None,
    device: Device = None,
    progress: Progress | None = None,
) -> Matching:
    """Solve once for `blend` and `blend_many` (Madar, Oren and Avidan, Texture Interpolation as Texton Matching).

    Args:
        textures: Images (B, H, W, C), latents, or features, which bring their own codec and level. One alone is
            grown, as `synthesize` describes.
        rule: "soft", "exact", "gaussian", "nearest", "mean", "positional" or "random": how cells find partners.
        softness: The soft rule's epsilon, as a share of the median cost.
        seed: Chooses the samples, and the arrangement of whatever is grown.
        path: "handover" changes shapes, and reaches every texture. "a_layout" and "b_layout" keep one layout.
        wrap: "none", "x", "y" or "both": the edges along which the result tiles.
        size: The height and width of the result on the path "handover". A side of 0 is the first texture's.
        mask: For one texture, a hole (B, H, W) in it.
        weights: The only mixtures to solve now, which `blend_many` then renders by default. Without them, that is
            the whole path of a pair, or the even mixture of more. A render solves whatever else it needs.
        level: The size of the textons, from 1 to 5. By default it is 4.
    """
    solver, anchor, wraps = Rule(rule, softness, seed), choose(PATHS, path, "path"), choose(WRAPS, wrap, "wrap")
    named, codec, level = _checked(textures, codec, level)
    pictures = list(named.values())
    lead = pictures[anchor or 0] if len(pictures) > 1 else pictures[0]
    canvas, hole = Canvas(codec, level, _canvas_size(size, lead.size), wraps), lead.checked_mask(mask, "The mask")
    if anchor is not None and (len(pictures) < 2 or (anchor and len(pictures) > 2)):
        raise ValueError(f"There are {len(pictures)} textures. Give two, or any more with the path a_layout.")
    if anchor is not None and canvas.size != lead.size:
        raise ValueError(f"The path {path} keeps a texture's layout and size. For another size, choose handover.")
    if hole is not None and len(pictures) > 1:
        raise ValueError(f"A mask marks a hole in one texture, but there are {len(pictures)}. Mix them first.")
    count = batch_size({**named, "the mask": hole})
    ready = mixing_weights(WHOLE_PATH if weights is None and len(pictures) == 2 else weights, len(pictures), "textures")

    def item(index: int) -> Morph | Anchored:
        if anchor is not None:
            given = [x[[index]] for x in pictures]
            return anchored_on(anchor, given, [replace(canvas, size=x.size) for x in pictures], solver)
        is_alone = len(pictures) == 1
        with runtime.share(0, 1 if is_alone else 0.3):
            morph = morph_of([x[[index]] for x in pictures], canvas, solver, pick_optional(hole, [index]), is_alone)
        with runtime.share(1 if is_alone else 0.3, 1):
            return morph.solved(mixture for row in ready for mixture in shares_of(row[morph.order]))

    items = runtime.run(lambda: runtime.each(item, count), pictures[0].frames, device, progress)
    return Matching(lead, tuple(x.size for x in pictures), items, weights)


def carry_map(
    matching: Matching,
    maps: Sequence[Tensor],
    kind: str = "data",
    *,
    device: Device = None,
    progress: Progress | None = None,
) -> Matching:
    """The same matching for another map (B, H, W, C) of each material. `kind` is "normal", or "data" for any other."""
    one_of(MAP_KINDS, kind, "kind")
    first = matching.items[0]
    if len(maps) != len(matching.sizes):
        raise ValueError(f"The matching has {len(matching.sizes)} textures, but {len(maps)} maps came. Give one each.")
    pictures = [Picture.of(x, f"map {index + 1}") for index, x in enumerate(maps)]
    for picture in pictures:
        codec_for(picture, first.canvas.codec, "the map")
    count = batch_size({"the matching": matching.items} | {f"map {i + 1}": p for i, p in enumerate(pictures)})

    def item(index: int) -> Morph | Anchored:
        own = [picture[[index]] for picture in pictures]
        return matching.items[index % len(matching.items)].carried(own, Kind.of(own, kind))

    items = runtime.run(lambda: runtime.each(item, count), pictures[0].frames, device, progress)
    return replace(matching, picture=pictures[first.anchor if isinstance(first, Anchored) else 0], items=items)
