"""The render: one decode for each frame, with contrast restored at every level on the way down."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..checks import Schedule, Weights, batch_size, mixing_weights, schedule
from ..engine import (
    CellMove,
    Detail,
    Features,
    Move,
    Plan,
    RefineLoss,
    Step,
    check_refinable,
    descend,
    gaussian_of,
    placed,
    refined,
)
from ..media import Source, carried_over, cells_of, on_grid, resize_mask, size_of
from ..motion import chunks, joined
from ..runtime import Device, Progress
from ..transport import BlendedMap, Gaussian, fit_map, frechet_mean
from . import path
from .matching import Layout, Match, Matching, unit_normals

# Under a mask, contrast is fitted at this many even values of t, and interpolated between them.
KNOTS = 9


def _weighted_sum(shares: Sequence[Tensor], maps: Sequence[Tensor]) -> Tensor:
    (first_share, first), *rest = ((share, x) for share, x in zip(shares, maps, strict=True) if share.any())
    total = first * on_grid(first_share, first)
    for share, x in rest:
        total.addcmul_(x.to(total), on_grid(share, total))
    return total


def _layout_shares(match: Match, weights: Tensor) -> list[Tensor]:
    if match.priority is None:
        return [torch.ones(1, 1, 1, 1)]
    arrived = path.handed_over(resize_mask(weights[1:], size_of(match.priority)), match.priority)
    return [1 - arrived, arrived] if arrived.any() else [torch.ones(1, 1, 1, 1), torch.zeros(1, 1, 1, 1)]


def _detail(layout: Layout, weights: Tensor, share: Tensor, fade: tuple[float, float]) -> Tensor:
    """How much of the anchor's residual to give back."""
    away = 1 - weights[layout.anchor]
    unlike = (weights * layout.novelties.view(-1, 1, 1, 1).to(weights)).sum(0) / away.clamp_min(1e-6)
    kept = (1 - unlike * path.ramp(away, *fade))[None]
    return kept * share if share.numel() == 1 else resize_mask(kept, size_of(share)) * share


def _blended(match: Match, weights: Tensor) -> Features:
    """The features for weights (J, 1, H, W) or (J, 1, 1, 1), with the detail of the layouts that show."""
    shown = [x for x in zip(match.layouts, _layout_shares(match, weights), match.path.fades, strict=True) if x[1].any()]
    blends = [_weighted_sum(weights.split(1), layout.partners) for layout, _, _ in shown]
    details = tuple(Detail(layout.residuals, _detail(layout, weights, share, fade)) for layout, share, fade in shown)
    return replace(match.layouts[0].features, map=_weighted_sum([x[1] for x in shown], blends), details=details)


def _targets(match: Match, weights: Tensor) -> dict[int, Gaussian]:
    """The textures' Bures mean at each level. Colour follows the weights exactly."""
    ahead = path.leading_weights(weights, match.layouts[0].anchor)
    return {
        level: frechet_mean([style.at(level) for style in match.styles], (ahead if level > 1 else weights)[None])
        for level in match.styles[0].gaussians
    }


def _at_every_level(match: Match, step: Step) -> Plan:
    return {level: [step] for level in range(match.canvases[0].level, 0, -1)}


def _even(match: Match, weights: Tensor) -> tuple[Features, dict[int, list[Move]]]:
    """The result for the same weights (J,) everywhere, and the moves that restored its contrast."""
    targets, everywhere = _targets(match, weights), weights.float().view(-1, 1, 1, 1)
    visible = _alpha(match, everywhere)

    def restore(x: Features) -> Move:
        return CellMove(fit_map(gaussian_of(x.map, visible), targets[x.level], ridge=x.codec.ridge(x.level)))

    return descend(_blended(match, everywhere), _at_every_level(match, restore))


def _varying(match: Match, t: Tensor) -> Tensor:
    knots = torch.linspace(0, 1, KNOTS, dtype=torch.float64)
    hats = [(1 - (t - float(knot)).abs() * (KNOTS - 1)).clamp_min(0) for knot in knots]
    used = [index for index, hat in enumerate(hats) if hat.any()]
    with runtime.share(0, 0.9):
        fits = runtime.each(lambda i: _even(match, torch.stack([1 - knots[used[i]], knots[used[i]]]))[1], len(used))

    def restore(x: Features) -> Move:
        shares = [cells_of(on_grid(hats[index], x.map)) for index in used]
        maps = [move.transport for moves in fits for move in moves[x.level] if isinstance(move, CellMove)]
        return CellMove(BlendedMap(maps, shares))

    with runtime.share(0.9, 1):
        return descend(_blended(match, torch.cat([1 - t, t])), _at_every_level(match, restore))[0].map


def _alpha(match: Match, weights: Tensor) -> Tensor | None:
    alphas = [layout.features.picture.alpha for layout in match.layouts]
    known = next((alpha for alpha in alphas if alpha is not None), None)
    if known is None:
        return None
    return _weighted_sum(_layout_shares(match, weights), [torch.ones_like(known) if a is None else a for a in alphas])


def _finished(match: Match, weights: Tensor, pixels: Tensor) -> Tensor:
    """At the anchor's own size and in range, and exactly a texture wherever only that texture is asked for."""
    ends = [layout.features for layout in match.layouts]
    if size_of(pixels) != ends[0].picture.size:
        shares = _layout_shares(match, weights)
        canvas = _weighted_sum(shares, [end.originals[0] for end in ends])
        whole = _weighted_sum(shares, [end.picture.pixels() for end in ends])
        pixels = carried_over(pixels, canvas, whole, ends[0].canvas.wrap)
    if match.is_normal:
        pixels = unit_normals(pixels)
    elif match.is_grey:
        pixels = pixels.mean(1, keepdim=True).expand_as(pixels)
    if ends[0].picture.latent is None:
        pixels = pixels.clamp(0, 1)
    if (alpha := _alpha(match, weights)) is not None:
        pixels = torch.cat([pixels, alpha], 1)
    for layout in match.layouts:
        if (pure := weights[layout.anchor] == 1).any():
            frames = layout.features.picture.frames.to(pixels)
            opaque = F.pad(frames, (0, 0, 0, 0, 0, pixels.shape[1] - frames.shape[1]), value=1)
            pixels = torch.where(pure.to(pixels.device), opaque, pixels)
    return pixels


def _frame(match: Match, weights: Tensor, refine: int) -> Tensor:
    """One frame, for weights (J,) or a mask of t (1, 1, H, W)."""
    like = match.layouts[0].features
    if weights.ndim == 4:
        t = resize_mask(weights.cpu().float(), like.picture.size).clamp(0, 1)
        return _finished(match, torch.cat([1 - t, t]), _varying(match, t))
    everywhere = weights.float().view(-1, 1, 1, 1)
    if any(weights[layout.anchor] == 1 for layout in match.layouts):
        return _finished(match, everywhere, like.originals[0])
    with runtime.share(0, 0):
        pixels = _even(match, weights)[0].map
    if refine:
        own = match.layouts[0]
        change = 2 * min(1 - weights[layout.anchor] for layout in match.layouts) * own.novelties.max()
        loss = RefineLoss(like.canvas, _targets(match, weights), pixels, None)
        pixels = refined(pixels, loss, refine, change.clamp_max(1)[None])
    return _finished(match, everywhere, pixels)


def _rendered(
    matching: Matching, table: Tensor, name: str, refine: int, device: Device, progress: Progress | None
) -> Source:
    picture, like = matching.picture, matching.items[0].layouts[0].features
    count = batch_size({"the matching": matching.items, name: table})
    check_refinable(refine, like.picture.size, like.codec)
    pieces = chunks(count, like.picture.size, singly=True)

    def frame(items: slice) -> Tensor:
        row, match = table[items.start % len(table)], matching.items[items.start % len(matching.items)]
        return _frame(placed(match), row if row.ndim == 1 else row[None], refine)

    return picture.returned(runtime.run(lambda: joined(frame, pieces, picture.frames), like.map, device, progress))


def blend(
    matching: Matching, t: Schedule = 0.5, *, refine: int = 0, device: Device = None, progress: Progress | None = None
) -> Source:
    """Frames (B, H, W, C) or a latent between two textures: (1 - t) x + t T(x), with the contrast restored.

    `t` is a number, a list with one for each frame, or a mask (B, H, W). `refine` adds gradient steps.
    """
    if len(matching.items[0].styles) != 2:
        raise ValueError("t moves between two textures. For more, give weights to blend_many.")
    table = matching.picture.checked_mask(t, "The mask of t") if isinstance(t, Tensor) and t.ndim > 1 else None
    if table is None:
        values = schedule(t, "t")
        return _rendered(matching, torch.stack([1 - values, values], 1), "t", refine, device, progress)
    if refine:
        raise ValueError("Refining aims at one mix for the whole picture, so it cannot follow a mask. Set refine to 0.")
    return _rendered(matching, table, "the mask", 0, device, progress)


def blend_many(
    matching: Matching,
    weights: Weights | None = None,
    *,
    refine: int = 0,
    device: Device = None,
    progress: Progress | None = None,
) -> Source:
    """A mixture (B, H, W, C) with a weight for each texture. A weight may be a list, with a value for each frame."""
    table = mixing_weights(weights, len(matching.items[0].styles), "textures")
    return _rendered(matching, table, "the weights", refine, device, progress)
