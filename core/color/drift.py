"""Undoes the colour drift of inpainting and of video extension."""

from dataclasses import replace
from typing import Any, cast

from torch import Tensor

from .. import runtime
from ..checks import Schedule, batch_size, pick_optional, within
from ..codecs import COLOR_SPACES, codec_for
from ..media import Picture, Source, SourceT, Subject
from ..motion import UNIFORM
from ..runtime import Device, Progress
from ..styles.steps import encode, gaussian_stats
from ..styles.stylize import stylize


def repair_drift(
    drifted: SourceT,
    original: Source,
    *,
    inpaint_mask: Tensor | None = None,
    overlap: int = 0,
    strength: Schedule = 1.0,
    device: Device = None,
    progress: Progress | None = None,
) -> SourceT:
    """Fit a map on what the two have in common, and apply it to all of `drifted`: images (B, H, W, C) or a latent.

    That is the pixels outside `inpaint_mask` (B, H, W), and the first `overlap` frames of `drifted`, which repeat
    the last ones of `original`. With no overlap, frames are paired.
    """
    new, old = Picture.of(drifted, "drifted"), Picture.of(original, "original")
    codec = codec_for(new, COLOR_SPACES["rgb"] if new.latent is None else None, "drifted")
    within(overlap, "overlap", 0, min(len(new), len(old)))
    known = new.checked_mask(inpaint_mask, "inpaint_mask")
    if known is not None:
        known = 1 - known.float().clamp(0, 1)
        batch_size({"drifted": new, "inpaint_mask": known})
        seen = known[: overlap or None].flatten(1).any(1)
        if not (seen.any() if new.clips else seen.all()):
            raise ValueError("inpaint_mask covers whole frames, so none can be fitted. Set overlap to the known ones.")
    fit_on = None
    if overlap:
        if max(new.clips or 1, old.clips or 1) > 1:
            raise ValueError("With an overlap, repair one video latent at a time: split the batch.")
        shared = UNIFORM.frames(Subject(new, known)[:overlap]) or []
        fit_on, original = replace(new[shared], may_have_bars=False), old.returned(old.frames[-overlap:][shared])
        known = pick_optional(known, shared)

    def job() -> SourceT:
        style = gaussian_stats(encode(original, 1, codec=codec), known, pool=overlap > 0)
        # Frames are paired, bars and all, so they are neither cropped nor grouped into shots.
        content: Any = replace(new, may_have_bars=False)
        paired = {"source_stats": None if new.clips else "per_frame", "fit_on": fit_on, "fit_mask": known}
        return stylize(content, style, strength=strength, top_level=1, codec=codec, **cast(Any, paired))

    return runtime.run(job, new.frames, device, progress)
