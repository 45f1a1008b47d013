"""Style transfer one step at a time, as the single nodes wire it."""

import math
from dataclasses import fields, replace
from itertools import accumulate

from torch import Tensor

from .. import runtime
from ..checks import Batches, Schedule, batch_size, choose, pick, pick_optional, schedule, within
from ..codecs import Codec, codec_for
from ..engine import (
    KEEP_TONES,
    VARIATION,
    Brush,
    Canvas,
    Features,
    Style,
    check_same_codec,
    decode_to,
    placed,
)
from ..media import WRAPS, Emit, Picture, Source, Subject, per_item, without_bars
from ..motion import Sharing
from ..runtime import Device, Progress
from .level import level_steps
from .motifs import check_motifs, motif_steps
from .moved import Cut, Moved, finished_frames
from .options import PaintOptions
from .references import Measuring, measured, shrunk_for, statistics


def encode(
    source: Source,
    level: int | None = None,
    *,
    codec: Codec | None = None,
    fit_to: Source | None = None,
    device: Device = None,
    progress: Progress | None = None,
) -> Features:
    """The features of images (B, H, W, C) or a latent, at `level` (by default 4) and below.

    With `fit_to`, a style is shrunk for that content as the paper's loops in `stylize` shrink it.
    """
    picture = Picture.of(source, "source")
    used = codec_for(picture, codec, "source")
    size = picture.size if fit_to is None else shrunk_for(picture, Picture.of(fit_to, "fit_to").size, used.top(level))
    picture.tell_of_clipping("source")
    whole = Canvas(used, used.top(level), size)
    return runtime.run(lambda: Features.of(picture, whole), picture.frames, device, progress)


def canvas(
    content: Tensor,
    level: int | None = None,
    *,
    brush_size: float = 1.0,
    seed: int = 0,
    variation: float = VARIATION,
    keep_tones: float = KEEP_TONES,
    wrap: str = "none",
    device: Device = None,
    progress: Progress | None = None,
) -> Features:
    """Like `encode`, for painting images (B, H, W, C) by scales. The arguments are those of `stylize`.

    The features are of the base size. The first `monge_map` adds the seed's noise, and `decode` enlarges.
    """
    picture = Picture.of(content, "content")
    picture = without_bars(picture) if wrap == "none" else picture
    codec = codec_for(picture, None, "content")
    if picture.latent is not None or codec.top(level) == 1:
        raise ValueError("A canvas is for painting images, from level 2 up. Use Encode for a latent or for colours.")
    brush, wraps = Brush(seed, variation, keep_tones), choose(WRAPS, wrap, "wrap")
    options = PaintOptions(codec, codec.top(level), brush_size=brush_size, wrap=wraps, brush=brush)
    picture.tell_of_clipping("content")
    base = options.canvas(picture.size, options.top_level)
    return runtime.run(lambda: Features.of(picture, base), content, device, progress)


def gaussian_stats(
    source: Features | Source,
    mask: Tensor | None = None,
    *,
    pool: bool = False,
    device: Device = None,
    progress: Progress | None = None,
) -> Style:
    """A style for each of B frames, or with `pool` one for all, measured where the mask (B, H, W) is white.

    Features give their own scale. Images (B, H, W, C) and latents are measured at every level and scale.
    """
    if not isinstance(source, Features):
        picture = Picture.of(source, "source")
        how = Measuring.for_any_use(codec_for(picture, None, "source"))
        return runtime.run(lambda: measured(source, how, "the style", mask, pool), picture.frames, device, progress)
    subject = Subject(
        source.picture, source.picture.checked_mask(mask, "mask"), groups=1 if pool else source.picture.clips
    )
    batch_size({"the picture": source, "the mask": subject.mask})
    return runtime.run(lambda: statistics(placed(source), subject, "the style"), source.map, device, progress)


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
    device: Device = None,
    progress: Progress | None = None,
) -> Features:
    """Move the map (B, C, h, w) to the style's Gaussian at its own level: T(x) = m_style + A (x - m_content).

    `origin` is the content's statistics, for a partial strength when the picture was styled and encoded again.
    The other arguments are those of `stylize`.
    """
    for given in filter(None, (style, origin)):
        check_same_codec(given.codec, features.codec.id, "the content")
    strengths, level = schedule(strength, "strength"), features.level
    canvas_area, lays_strokes = (
        math.prod(features.canvas.size),
        features.canvas.level > 1 and features.picture.latent is None,
    )
    sharing = Sharing(source_stats, target_index, canvas_area=canvas_area, lays_strokes=lays_strokes)
    subject = Subject(features.picture, features.picture.checked_mask(mask, "mask"))
    counts: Batches = {"the content": features, "the mask": subject.mask}
    batch_size(counts)
    sample = sharing.sample(subject)
    settings: Batches = {"the style": style, "the strength": strengths, "origin": origin}
    if sample and any(len(x) not in (1, sample.groups) for x in settings.values() if x is not None):
        raise ValueError(
            "A shared map needs one style and one strength for each clip. "
            "For a schedule, choose per_frame here, or use Coarse to Fine."
        )
    batch_size(counts if sample else counts | settings)

    def moved(part: Features, items: slice) -> Features:
        own, area = sharing, pick_optional(subject.mask, items)
        if source_stats is None and not sample:
            # A schedule, or a mask that shows nothing, leaves a shot with nothing to share.
            is_constant = all(len(x) == 1 for x in settings.values() if x is not None) and (area is None or area.any())
            runs = sharing.runs(part.picture, len(part)) if is_constant else []
            own = replace(sharing, source_stats="uniform" if len(runs) == 1 and runs[0].sharing.within else "per_frame")
        given = {field.name: getattr(part, field.name) for field in fields(Features)}
        target, strength, start = style[items], pick(strengths, items), origin[items].at(level) if origin else None
        # The colours may come from another style than the paint.
        paint = part.style if level == 1 and isinstance(part, Moved) else target
        there = placed(Moved(**given, style=paint, mask=area, sharing=own))
        made = there.stepped(lambda frames: level_steps(part.canvas, level, frames, target, strength, method, start))
        shown = Subject(part.picture, area).area
        amount = per_item(strength > 0, made.map).float() * (1.0 if shown is None else shown)
        if part.is_moved:
            amount = amount if part.amount is None else amount.maximum(part.amount.to(amount))
        return replace(made, amount=amount)

    def job() -> Features:
        cut = features
        if source_stats is None and not isinstance(features, Cut | Moved):
            runs = sharing.runs(features.picture, len(features))
            parts = [features[run.frames.start : run.frames.stop] for run in runs]
            cut = Cut.joined(features, parts) if len(runs) > 1 else features
        if not isinstance(cut, Cut):
            return moved(features, slice(None))
        return Cut.joined(cut, [moved(part, items) for part, items in zip(cut.parts, cut.spans, strict=True)])

    return runtime.run(job, features.map, device, progress)


def add_motifs(
    features: Features, motifs: float = 0.5, *, device: Device = None, progress: Progress | None = None
) -> Features:
    """Lay the style's own textons on a map (B, C, h, w) that `monge_map` has just moved. `motifs` is from 0 to 1."""
    within(motifs, "motifs", 0, 1)
    if isinstance(features, Cut):
        return runtime.run(lambda: features.each(lambda part: add_motifs(part, motifs)), features.map, device, progress)
    if not (isinstance(features, Moved) and features.target):
        raise ValueError("Motifs follow the style and mask of a Monge Map. Connect one straight before them.")
    if not motifs:
        return features
    check_motifs(features.style, features.codec, features.level)

    def job() -> Features:
        return placed(features).stepped(lambda frames: motif_steps(frames, features.style, motifs))

    return runtime.run(job, features.map, device, progress)


def step_down(features: Features, *, device: Device = None, progress: Progress | None = None) -> Features:
    """Decode the map (B, C, h, w) to the next finer level. Level 1, the finest, stays as it is."""
    if features.level == 1:
        return features
    if isinstance(features, Cut):
        return runtime.run(lambda: features.each(step_down), features.map, device, progress)
    return runtime.run(lambda: decode_to(placed(features), features.level - 1), features.map, device, progress)


def decode(features: Features, *, device: Device = None, progress: Progress | None = None) -> Source:
    """The images (B, H, W, C) or the latent, with the size, type and device of what was encoded.

    A `canvas` is enlarged to that size with the paint of the last style above level 1.
    """
    picture, parts = features.picture, features.parts if isinstance(features, Cut) else (features,)

    def render(emit: Emit) -> None:
        for index, start in enumerate(accumulate(map(len, parts[:-1]), initial=0)):
            with runtime.part(index, len(parts)):
                emit(start, finished_frames(parts[index]))

    count = sum(map(len, parts))
    return picture.returned(runtime.run(lambda: picture.collected(count, render), features.map, device, progress))
