"""Undoes the colour drift of inpainting and of video extension."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..checks import Schedule, batch_size, pick, pick_optional, schedule, whole
from ..codecs import codec_for
from ..media import NO_WRAP, Emit, MaskedPicture, Picture, Source, cells_of, map_of
from ..runtime import Device, Progress
from ..transport import AffineMap
from .regression import Drift, fit_drift, spread_over

# Pixels are compared as means over cells, which evens out grain and a VAE's own blur: about this many to a side.
CELLS, SMALL_CELL, FEWEST_CELLS = 96, 4, 32
# A latent's range is taken to be this many of its deviations.
LATENT_RANGE = 4
# A VAE crops a picture about its middle, by less than this.
VAE_CROP = 64
# The feathered edge of a mask already shows new content, so it hardly counts.
FEATHER_POWER = 8


def repair_drift[S: Source](
    drifted: S,
    original: Source,
    *,
    inpaint_mask: Tensor | None = None,
    overlap: int = 0,
    strength: Schedule = 1.0,
    device: Device = None,
    progress: Progress | None = None,
) -> S:
    """Measure the drift where the two show the same, and undo it in all of `drifted`: images (B, H, W, C) or a latent.

    That is the pixels outside `inpaint_mask` (B, H, W), and the first `overlap` frames of `drifted`, which repeat
    the last ones of `original`. With no overlap, frames are paired, and an `original` of two frames is the first and
    the last. Frames with nothing known get the drift between that of their neighbours.
    """
    new, old = Picture.of(drifted, "drifted"), Picture.of(original, "original")
    codec_for(old, codec_for(new, None, "drifted"), "original")
    mask, strengths = new.checked_mask(inpaint_mask, "inpaint_mask"), schedule(strength, "strength")
    count = batch_size({"drifted": new, "inpaint_mask": mask, "strength": strengths})
    clips = new.clips or 1
    if (old.clips or 1) not in (1, clips):
        raise ValueError(f"drifted has {clips} clips, but original has {old.clips}. Give one, or one for each.")
    length, old_length = max(len(new), 1 if mask is None else len(mask)) // clips, len(old) // (old.clips or 1)
    pairs = _pairs(length, old_length, overlap)
    is_known = [True] if mask is None else (mask.flatten(1).amin(1) < 1).tolist()
    level = 1 / 255 if old.latent is None else LATENT_RANGE * float(old.frames.float().std(correction=0) + 1e-6) / 255

    def fitted(clip: int) -> dict[int, Drift]:
        fits = {}
        for own, other in pairs.items():
            runtime.report()
            index, old_index = clip * length + own, (clip * old_length + other) % len(old)
            if is_known[index % len(is_known)]:
                fits[index] = _fit(MaskedPicture(new[[index]], pick_optional(mask, [index])), old[[old_index]], level)
        if not fits:
            raise ValueError("inpaint_mask covers all that the two have in common. Invert it, or set overlap.")
        return fits

    def render(emit: Emit) -> None:
        fits = runtime.each(fitted, clips)
        for index in range(count):
            with runtime.part(index, count):
                frame, drift = new[index : index + 1], _at(fits[index // length % clips], index)
                made = _undone(frame, frame.pixels(), drift, level)
                share = pick(strengths, [index]).view(1, 1, 1, 1)
                emit(index, frame.finished(made, None if share == 1 else share, keeps_range=True))

    return cast(S, new.returned(runtime.run(lambda: new.collected(count, render), new.frames, device, progress)))


def _pairs(length: int, old_length: int, overlap: int) -> dict[int, int]:
    """For the frames of a drifted clip that have one, the frame of the original."""
    whole(overlap, "overlap", 0, min(length, old_length))
    if overlap:
        return {index: old_length - overlap + index for index in range(overlap)}
    if old_length in (1, length):
        return {index: index % old_length for index in range(length)}
    if old_length == 2 < length:
        return {0: 0, length - 1: 1}
    raise ValueError(
        f"original has {old_length} frames and drifted has {length}, so they cannot be paired. "
        "Set overlap to the number of frames that they share."
    )


def _at(fits: dict[int, Drift], index: int) -> Drift:
    known = list(fits)
    place = bisect_left(known, index)
    before, after = known[max(place - 1, 0)], known[min(place, len(known) - 1)]
    return fits[before].lerp(fits[after], (index - before) / (after - before) if after > before else 0)


def _aligned(old: Picture, new: Picture) -> Picture:
    extra = [theirs - ours for theirs, ours in zip(old.size, new.size, strict=True)]
    is_scaled = abs(old.size[0] * new.size[1] - old.size[1] * new.size[0]) < max(old.size)
    is_cropped = old.latent is None and all(0 <= x < VAE_CROP for x in extra) and not any(x % 8 for x in new.size)
    if not is_cropped or (is_scaled and max(extra) >= 8):
        return old.resized(new.size, NO_WRAP)
    return replace(old, frames=old.frames.narrow(2, extra[0] // 2, new.size[0]).narrow(3, extra[1] // 2, new.size[1]))


def _clipped(frame: Picture, pixels: Tensor) -> Tensor | None:
    """(2, C, H, W): the values that are just black, and just white, if there are any."""
    low, high = pixels.aminmax()
    if frame.latent is not None or (low > 0 and high < 1):
        return None
    return torch.cat([pixels.clone().eq_(0), pixels.clone().eq_(1)])


def _fit(content: MaskedPicture, old: Picture, level: float) -> Drift:
    new, old = content.picture, _aligned(old, content.picture)
    after, before = new.pixels(), old.pixels()
    known = torch.ones_like(after[:, :1]) if content.area is None else (1 - content.area) ** FEATHER_POWER
    for alpha in (new.alpha, old.alpha):
        known = known if alpha is None else known * alpha
    clipped = _clipped(new, after)
    usable = known if clipped is None else known * (1 - clipped.amax((0, 1), keepdim=True))
    side = math.sqrt(math.prod(new.size))
    cell = max(math.ceil(side / CELLS), min(SMALL_CELL, int(side / FEWEST_CELLS)))
    *sums, mass = (
        F.avg_pool2d(x, cell, ceil_mode=True)[0].cpu().double() for x in (before * usable, after * usable, usable)
    )
    before_cells, after_cells = (x / mass.clamp_min(1e-30) / level for x in sums)
    drift = fit_drift(before_cells, after_cells, mass[0])
    if clipped is None:
        return drift
    # A white backdrop that the drift could not raise must not be lowered with the rest.
    missing, clipped = before - _undone(new, after, drift, level), clipped * known
    return replace(drift, lost=((missing * clipped).sum((2, 3)) / (clipped.sum((2, 3)) + 1e-6)).cpu().double())


def _undone(frame: Picture, pixels: Tensor, drift: Drift, level: float) -> Tensor:
    undo, zero = drift.matrix.inverse(), torch.zeros(1, len(drift.matrix))
    shift = torch.einsum("ij,jhw->ihw", undo, drift.shift * level).to(pixels)
    made = map_of(AffineMap(undo[None], zero, zero).apply(cells_of(pixels)), pixels).sub_(
        spread_over(shift, frame.size)
    )
    if drift.lost.any() and (clipped := _clipped(frame, pixels)) is not None:
        made += (clipped * drift.lost.to(made)[..., None, None]).sum(0)
    return made
