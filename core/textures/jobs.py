"""Whole texture jobs: a solve, then a render."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import runtime
from ..checks import Schedule, Weights, mixing_weights, schedule
from ..grids import cells_of
from ..picture import Picture, Source, SourceT
from ..runtime import Progress
from ..sheets import Palette, contact_sheet, weight_grid
from .blending import blend, blend_many
from .matching import Matching, match_textons

Device = torch.device | str | None


def _job(
    textures: Sequence[Source],
    render: Callable[[Matching], Any],
    device: Device,
    progress: Progress | None,
    **options: Any,
) -> Any:
    def job() -> Any:
        with runtime.share(0, 0.4):
            matching = match_textons(textures, **options)
        with runtime.share(0.4, 1):
            return render(matching)

    if not textures:
        raise ValueError("There are no textures. Give at least two.")
    return runtime.run(job, Picture.of(textures[0], "texture A").frames, device, progress)


def interpolate(
    a: SourceT,
    b: Source,
    t: Schedule = 0.5,
    *,
    rule: str = "soft",
    refine: int = 0,
    device: Device = None,
    progress: Progress | None = None,
    **options: Any,
) -> SourceT:
    """The material `t` of the way from `a` to `b`. `t` is a number, a list of them or a mask.

    `options` are those of `match_textons`.
    """
    if not isinstance(t, Tensor):
        schedule(t, "t")
    return _job([a, b], lambda matching: blend(matching, t, refine=refine), device, progress, rule=rule, **options)


def mix_textures(
    textures: Sequence[SourceT],
    weights: Weights | None = None,
    *,
    refine: int = 0,
    device: Device = None,
    progress: Progress | None = None,
    **options: Any,
) -> SourceT:
    """A mixture of any number of textures, on the layout of the first."""
    mixing_weights(weights, len(textures), "textures")
    return _job(textures, lambda m: blend_many(m, weights, refine=refine), device, progress, path="a_layout", **options)


def texture_palette(
    corners: Sequence[Tensor],
    steps: int = 5,
    *,
    device: Device = None,
    progress: Progress | None = None,
    **options: Any,
) -> Palette:
    """A line, triangle or square of mixtures, all on the layout of the first corner."""
    grid = weight_grid(len(corners), steps)
    if max(len(Picture.of(corner, "A corner")) for corner in corners) > 1:
        raise ValueError("A palette takes one texture at each corner, not batches.")
    images = mix_textures(corners, grid.weights.T, device=device, progress=progress, **options)
    return Palette(images, contact_sheet(images, grid), grid.weights)


def sparse_code(
    texture: Source, atoms: Sequence[Source], *, device: Device = None, progress: Progress | None = None, **options: Any
) -> list[float]:
    """The weights, not negative and with a sum of one, with which `atoms` best rebuild `texture` on its own layout."""

    def weights(matching: Matching) -> list[float]:
        if len(matching.items) > 1:
            raise ValueError("Sparse coding takes single textures, not batches.")
        own, *partners = (cells_of(x).flatten().cpu().double() for x in matching.items[0].layouts[0].partners)
        return _nearest_in_hull(torch.stack(partners) - own).tolist()

    return _job([texture, *atoms], weights, device, progress, path="a_layout", **options)


def _nearest_in_hull(points: Tensor) -> Tensor:
    """The simplex weights of the point of least norm among mixtures of `points`, by pairwise Frank-Wolfe steps."""
    gram = points @ points.T
    weights = torch.zeros(len(points), dtype=gram.dtype)
    weights[gram.diagonal().argmin()] = 1
    for _ in range(10_000):
        slopes = gram @ weights
        gainer, loser = slopes.argmin(), slopes.where(weights > 0, -torch.inf).argmax()
        gap = slopes[loser] - slopes[gainer]
        if gap <= 1e-9 * gram.max():
            break
        step = (gap / (gram[gainer, gainer] + gram[loser, loser] - 2 * gram[gainer, loser])).minimum(weights[loser])
        weights[gainer] += step
        weights[loser] -= step
    return weights
