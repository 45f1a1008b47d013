"""Style transfer one step at a time, as the single nodes wire it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch import Tensor

from . import runtime
from .checks import Schedule, Weights, batch_size, pick_mask, schedule, within
from .codecs.codec import Codec
from .features import Features, codec_for, descend
from .frames import fit_frames
from .grids import Size, carried_over, per_item
from .moves import apply_move, fit_move
from .picture import Picture, Source
from .references import Reference, encode_reference, measured, statistics
from .style import Style, check_same_codec, mix

# A style that is measured before its content is known is sized for a picture like this.
USUAL_CONTENT = (1024, 1024)


def encode(
    source: Source, level: int | None = None, *, codec: Codec | None = None, fit_to: Source | None = None
) -> Features:
    """Features at `level` and below. With `fit_to`, a style is shrunk for that content as `stylize` shrinks it."""
    within(1 if level is None else level, "level", 1, 5)
    return _encoded(source, level, codec, None if fit_to is None else Picture.of(fit_to, "fit_to").size)


def _encoded(source: Source, level: int | None, codec: Codec | None, content: Size | None) -> Features:
    picture = Picture.of(source, "source")
    codec = codec_for(picture, codec, "source")
    return runtime.run(lambda: encode_reference(picture, codec, codec.top(level), content), picture.frames)


def gaussian_stats(source: Features | Source, mask: Tensor | None = None, *, pool: bool = False) -> Style:
    """A style for each frame, or with `pool` one for all. A picture is first encoded at every level."""
    features = source if isinstance(source, Features) else _encoded(source, 5, None, USUAL_CONTENT)
    mask = features.picture.checked_mask(mask, "mask")
    batch_size({"the picture": len(features), "the mask": 1 if mask is None else len(mask)})
    groups = 1 if pool else features.picture.clips
    return runtime.run(lambda: statistics(_placed(features), mask, groups, "the style"), features.map)


def mix_references(
    references: Sequence[Reference], weights: Weights | None = None, metric: str = "bures", codec: Codec | None = None
) -> Style:
    """One style from a mood board of styles and pictures. Scans are shrunk, so that each shows its strokes."""

    def style_of(index: int) -> Style:
        reference, name = references[index], f"style {index + 1}"
        if isinstance(reference, Style):
            return reference
        picture = Picture.of(reference, name)
        used = codec_for(picture, codec, name)
        return runtime.run(lambda: measured(reference, used, used.depth, name, content=USUAL_CONTENT), picture.frames)

    return mix(runtime.each(style_of, len(references)), weights, metric)


def monge_map(
    features: Features,
    style: Style,
    strength: Schedule = 1.0,
    *,
    method: str = "monge",
    mask: Tensor | None = None,
    source_stats: str | None = None,
    target_index: int = 0,
    origin: Style | None = None,
) -> Features:
    """Move the features to the style at their own level.

    `origin` is the content's statistics, for a partial strength when the picture was styled and encoded again.
    """
    for given in filter(None, (style, origin)):
        check_same_codec(given.codec, features.codec.id, "the content")
    picture, strengths, level = features.picture, schedule(strength, "strength"), features.level
    mask = picture.checked_mask(mask, "mask")
    frames = fit_frames(picture, source_stats, target_index, mask) if len(picture) > 1 else None
    groups = None if frames is None else picture.clips or 1
    counts = {"the style": len(style), "the strength": len(strengths), "origin": len(origin) if origin else 1}
    if groups and not set(counts.values()) <= {1, groups}:
        raise ValueError(
            "A shared map needs one style and one strength for each clip. "
            "For a schedule, choose per_frame here, or use Coarse to Fine."
        )
    batch_size(
        {"the content": len(features), "the mask": 1 if mask is None else len(mask)} | ({} if groups else counts)
    )

    def job() -> Features:
        placed, area = _placed(features), picture.fitted_mask(mask)
        sample, fit_mask = (placed, mask) if frames is None else (placed[frames], pick_mask(mask, frames))
        start = origin.at(level) if origin else None
        move = fit_move(sample, style.at(level), strengths, method, sample.picture.weights(fit_mask), groups, start)
        moved = apply_move(placed, move, area)
        amount = per_item(strengths > 0, moved.map).float() * (1.0 if area is None else area)
        if features.is_moved:
            amount = amount if features.amount is None else amount.maximum(features.amount.to(amount))
        return replace(moved, amount=amount)

    return runtime.run(job, features.map)


def step_down(features: Features) -> Features:
    """Decode to the next finer level."""
    if features.level == 1:
        raise ValueError("The features are at level 1, which has no finer level. Decode them to the picture.")
    return runtime.run(lambda: descend(_placed(features), features.level - 1), features.map)


def decode(features: Features) -> Any:
    """The image or latent, at its original size."""
    picture = features.picture

    def job() -> Tensor:
        if not features.is_moved:
            return picture.frames.clone()
        placed = _placed(features)
        made = carried_over(descend(placed, 0).map, placed.originals[0], picture.pixels(), features.wrap)
        return picture.finished(made.clone(), features.amount)

    return picture.returned(runtime.run(job, features.map))


def _placed(features: Features) -> Features:
    return features.to(runtime.current().storage)
