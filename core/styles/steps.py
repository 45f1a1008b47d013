"""Style transfer one step at a time, as the single nodes wire it."""

from dataclasses import replace

from torch import Tensor

from .. import runtime
from ..checks import Batches, Schedule, batch_size, schedule
from ..codecs import Codec, codec_for
from ..engine import Features, Style, apply_move, check_same_codec, decode_to, fit_move, placed
from ..media import Picture, Source, Subject, carried_over, per_item
from ..motion import Sharing
from ..runtime import Device, Progress
from .references import USUAL_CONTENT, encode_reference, statistics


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

    With `fit_to`, a style is shrunk for that content as `stylize` shrinks it.
    """
    picture, content = Picture.of(source, "source"), None if fit_to is None else Picture.of(fit_to, "fit_to").size
    used = codec_for(picture, codec, "source")
    top = used.top(level)
    return runtime.run(lambda: encode_reference(picture, used, top, content), picture.frames, device, progress)


def gaussian_stats(
    source: Features | Source,
    mask: Tensor | None = None,
    *,
    pool: bool = False,
    device: Device = None,
    progress: Progress | None = None,
) -> Style:
    """A style for each of B frames, or with `pool` one for all, measured where the mask (B, H, W) is white.

    Images (B, H, W, C) and latents are first encoded at every level.
    """
    picture = source.picture if isinstance(source, Features) else Picture.of(source, "source")
    subject = Subject(picture, picture.checked_mask(mask, "mask"), groups=1 if pool else picture.clips)

    def job() -> Style:
        features = source
        if not isinstance(features, Features):
            codec = codec_for(picture, None, "source")
            features = encode_reference(picture, codec, codec.depth, USUAL_CONTENT)
        batch_size({"the picture": features, "the mask": subject.mask})
        return statistics(placed(features), subject, "the style")

    return runtime.run(job, source.map if isinstance(source, Features) else picture.frames, device, progress)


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
    strengths, level, sharing = schedule(strength, "strength"), features.level, Sharing(source_stats, target_index)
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

    def job() -> Features:
        there, start = placed(features), origin.at(level) if origin else None
        fitted = there[sharing.frames(subject) or []] if sample else there
        move = fit_move(fitted, sample or subject, style.at(level), strengths, method, start)
        moved = apply_move(there, move, subject.area)
        amount = per_item(strengths > 0, moved.map).float() * (1.0 if subject.area is None else subject.area)
        if features.is_moved:
            amount = amount if features.amount is None else amount.maximum(features.amount.to(amount))
        return replace(moved, amount=amount)

    return runtime.run(job, features.map, device, progress)


def step_down(features: Features, *, device: Device = None, progress: Progress | None = None) -> Features:
    """Decode the map (B, C, h, w) to the next finer level."""
    if features.level == 1:
        raise ValueError("The features are at level 1, which has no finer level. Decode them to the picture.")
    return runtime.run(lambda: decode_to(placed(features), features.level - 1), features.map, device, progress)


def decode(features: Features, *, device: Device = None, progress: Progress | None = None) -> Source:
    """The images (B, H, W, C) or the latent, with the size, type and device of what was encoded."""
    picture = features.picture

    def job() -> Tensor:
        if not features.is_moved:
            return picture.frames.clone()
        decoded = decode_to(placed(features), 0)
        made = carried_over(decoded.map, decoded.originals[0], picture.pixels(), features.canvas.wrap)
        return picture.finished(made.clone(), features.amount)

    return picture.returned(runtime.run(job, features.map, device, progress))
