"""The render: one decode for each frame, with contrast restored at every level on the way down."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..checks import Schedule, Weights, batch_size, mixing_weights, pick, schedule
from ..features import gaussian_of
from ..grids import averaged, carried_over, cells_of, map_of, size_of
from ..refine import Goal, check_refinable, refined
from ..transport.gaussian import Gaussian
from ..transport.maps import AffineMap, fit_map
from ..transport.means import frechet_mean
from . import path
from .matching import Layout, Match, Matching, unit_normals

# Under a mask, contrast is fitted at this many even values of t, and interpolated between them.
KNOTS = 9


def _on_grid(share: Tensor, like: Tensor) -> Tensor:
    """A share (1, 1, h, w), or a single number of that form, ready to multiply a map."""
    return (share if share.numel() == 1 else averaged(share, size_of(like))).to(like)


def _weighted_sum(shares: Sequence[Tensor], maps: Sequence[Tensor], start: Tensor | None = None) -> Tensor:
    """Adds to `start` in place."""
    for share, x in zip(shares, maps, strict=True):
        if share.any():
            start = x * _on_grid(share, x) if start is None else start.addcmul_(x.to(start), _on_grid(share, start))
    assert start is not None
    return start


def _layout_shares(match: Match, weights: Tensor) -> list[Tensor]:
    if match.priority is None:
        return [torch.ones(1, 1, 1, 1)]
    arrived = path.handed_over(averaged(weights[1:], size_of(match.priority)), match.priority)
    return [1 - arrived, arrived] if arrived.any() else [torch.ones(1, 1, 1, 1), torch.zeros(1, 1, 1, 1)]


def _detail(layout: Layout, weights: Tensor, share: Tensor, fade: tuple[float, float]) -> Tensor:
    """How much of the anchor's residual to give back."""
    away = 1 - weights[layout.anchor]
    unlike = (weights * layout.novelties.view(-1, 1, 1, 1).to(weights)).sum(0) / away.clamp_min(1e-6)
    kept = (1 - unlike * path.ramp(away, *fade))[None]
    return kept * share if share.numel() == 1 else averaged(kept, size_of(share)) * share


def _decoded(match: Match, weights: Tensor, restore: Callable[[Tensor, int], Tensor]) -> Tensor:
    """The pixels for weights (J, 1, H, W) or (J, 1, 1, 1)."""
    shares, like = _layout_shares(match, weights), match.layouts[0].features
    blends = [
        _weighted_sum(weights.split(1), layout.partners) if share.any() else like.map
        for layout, share in zip(match.layouts, shares, strict=True)
    ]
    fades = (path.DETAIL_FADE, path.ARRIVAL_FADE)
    details = [
        _detail(layout, weights, share, fade) for layout, share, fade in zip(match.layouts, shares, fades, strict=False)
    ]
    x = _weighted_sum(shares, blends)
    for level in range(like.level, 0, -1):
        x = like.codec.decode(restore(x, level), level, level - 1, like.sizes, like.wrap)
        if not like.codec.is_exact(level):
            x = _weighted_sum(details, [layout.residuals[level] for layout in match.layouts], x)
    return x


def _targets(match: Match, weights: Tensor) -> dict[int, Gaussian]:
    """The textures' Bures mean at each level. Colour follows the weights exactly."""
    ahead = path.led(weights, match.layouts[0].anchor)
    return {
        level: frechet_mean([style.at(level) for style in match.styles], (ahead if level > 1 else weights)[None])
        for level in match.styles[0].gaussians
    }


def _even(match: Match, weights: Tensor) -> tuple[Tensor, dict[int, AffineMap]]:
    """The pixels for the same weights (J,) everywhere, and the maps that restored their contrast."""
    targets, like, fitted = _targets(match, weights), match.layouts[0].features, {}
    visible = _alpha(match, weights.float().view(-1, 1, 1, 1))

    def restore(x: Tensor, level: int) -> Tensor:
        fitted[level] = fit_map(gaussian_of(x, visible), targets[level], ridge=like.codec.ridge(level))
        return map_of(fitted[level](cells_of(x)), x)

    return _decoded(match, weights.float().view(-1, 1, 1, 1), restore), fitted


def _varying(match: Match, t: Tensor) -> Tensor:
    knots = torch.linspace(0, 1, KNOTS, dtype=torch.float64)
    hats = [(1 - (t - float(knot)).abs() * (KNOTS - 1)).clamp_min(0) for knot in knots]
    used = [index for index, hat in enumerate(hats) if hat.any()]
    maps = runtime.each(lambda i: _even(match, torch.stack([1 - knots[used[i]], knots[used[i]]]))[1], len(used))

    def restore(x: Tensor, level: int) -> Tensor:
        total = torch.zeros_like(x)
        for index, fitted in zip(used, maps, strict=True):
            total.addcmul_(map_of(fitted[level](cells_of(x)), x), _on_grid(hats[index], x))
        return total

    return _decoded(match, torch.cat([1 - t, t]), restore)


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
        pixels = carried_over(
            pixels, canvas, _weighted_sum(shares, [end.picture.pixels() for end in ends]), ends[0].wrap
        )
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
        t = averaged(weights.cpu().float(), like.picture.size).clamp(0, 1)
        return _finished(match, torch.cat([1 - t, t]), _varying(match, t))
    everywhere = weights.float().view(-1, 1, 1, 1)
    if any(weights[layout.anchor] == 1 for layout in match.layouts):
        return _finished(match, everywhere, like.originals[0])
    pixels, _ = _even(match, weights)
    if refine:
        own = match.layouts[0]
        change = 2 * min(1 - weights[layout.anchor] for layout in match.layouts) * own.novelties.max()
        goal = Goal(like.codec, _targets(match, weights), pixels, None, like.wrap)
        pixels = refined(pixels, goal, refine, change.clamp_max(1)[None], like.picture.latent is None)
    return _finished(match, everywhere, pixels)


def _rendered(matching: Matching, table: Tensor, name: str, refine: int) -> Any:
    picture, like = matching.picture, matching.items[0].layouts[0].features
    count = batch_size({"the matching": len(matching.items), name: len(table)})
    check_refinable(refine, like.picture.size, like.codec)

    def job() -> Tensor:
        out, items = None, matching.to(runtime.current().storage).items
        for index in range(count):
            with runtime.part(index, count):
                row = pick(table, [index])
                frame = _frame(items[index % len(items)], row[0] if row.ndim == 2 else row, refine)
            if out is None:
                out = picture.frames.new_empty(count, *size_of(frame), frame.shape[1]).permute(0, 3, 1, 2)
            out[index] = frame[0]
        assert out is not None
        return out

    return picture.returned(runtime.run(job, like.map))


def blend(matching: Matching, t: Schedule = 0.5, *, refine: int = 0) -> Any:
    """Between two textures: `t` is a number, a list with one for each frame, or a mask (B, H, W)."""
    if len(matching.items[0].styles) != 2:
        raise ValueError("t moves between two textures. For more, give weights to blend_many.")
    if isinstance(t, Tensor) and t.ndim > 1:
        mask = matching.picture.checked_mask(t, "The mask of t")
        if refine:
            raise ValueError(
                "Refining aims at one mix for the whole picture, so it cannot follow a mask. Set refine to 0."
            )
        assert mask is not None
        return _rendered(matching, mask, "the mask", 0)
    values = schedule(t, "t")
    return _rendered(matching, torch.stack([1 - values, values], 1), "t", refine)


def blend_many(matching: Matching, weights: Weights | None = None, *, refine: int = 0) -> Any:
    """A mixture with a weight for each texture. A weight may be a list, with a value for each frame."""
    return _rendered(
        matching, mixing_weights(weights, len(matching.items[0].styles), "textures"), "the weights", refine
    )
