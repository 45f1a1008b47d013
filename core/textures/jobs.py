"""Whole texture jobs: a solve, then a render."""

from collections.abc import Callable, Sequence
from typing import TypedDict, TypeVar, cast

import torch
from torch import Tensor
from typing_extensions import Unpack

from .. import runtime
from ..checks import Schedule, Weights, mixing_weights, schedule
from ..codecs import Codec
from ..media import Palette, Picture, Source, SourceT, cells_of, contact_sheet, weight_grid
from ..runtime import Device, Progress
from .blending import blend, blend_many
from .matching import Matching, match_textons

T = TypeVar("T")


class MatchOptions(TypedDict, total=False):
    """The keywords that every texture job takes. `match_textons` describes them, and has their defaults."""

    rule: str
    softness: float
    seed: int
    wrap: str
    level: int | None
    codec: Codec | None
    device: Device
    progress: Progress | None


def _solve_and_render(
    textures: Sequence[Source], path: str, options: MatchOptions, render: Callable[[Matching], T]
) -> T:
    if unknown := options.keys() - MatchOptions.__optional_keys__:
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are: {', '.join(MatchOptions.__annotations__)}.")
    if not textures:
        raise ValueError("There are no textures. Give at least two.")
    device, progress = options.pop("device", None), options.pop("progress", None)

    def job() -> T:
        with runtime.share(0, 0.4):
            matching = match_textons(textures, path=path, **options)
        with runtime.share(0.4, 1):
            return render(matching)

    return runtime.run(job, Picture.of(textures[0], "texture A").frames, device, progress)


def interpolate(
    a: SourceT,
    b: Source,
    t: Schedule = 0.5,
    *,
    path: str = "handover",
    refine: int = 0,
    **options: Unpack[MatchOptions],
) -> SourceT:
    """The material `t` of the way from `a` to `b`, which are images (B, H, W, C) or latents.

    `t` is a number, a list with one for each frame, or a mask (B, H, W). This is `match_textons`, then `blend`.
    """
    if not isinstance(t, Tensor):
        schedule(t, "t")
    return cast(SourceT, _solve_and_render([a, b], path, options, lambda matching: blend(matching, t, refine=refine)))


def mix_textures(
    textures: Sequence[SourceT], weights: Weights | None = None, *, refine: int = 0, **options: Unpack[MatchOptions]
) -> SourceT:
    """A mixture of any number of images (B, H, W, C) or latents, on the layout of the first."""
    mixing_weights(weights, len(textures), "textures")
    mixed = _solve_and_render(textures, "a_layout", options, lambda found: blend_many(found, weights, refine=refine))
    return cast(SourceT, mixed)


def texture_palette(corners: Sequence[Tensor], steps: int = 5, **options: Unpack[MatchOptions]) -> Palette:
    """A line, triangle or square of mixtures of 2 to 4 images (1, H, W, C), all on the layout of the first."""
    grid = weight_grid(len(corners), steps)
    if max(len(Picture.of(corner, "A corner")) for corner in corners) > 1:
        raise ValueError("A palette takes one texture at each corner, not batches.")
    images = mix_textures(corners, grid.weights.T, **options)
    return Palette(images, contact_sheet(images, grid), grid.weights)


def sparse_code(texture: Source, atoms: Sequence[Source], **options: Unpack[MatchOptions]) -> list[float]:
    """The weights, not negative and with a sum of one, with which `atoms` best rebuild `texture` on its own layout.

    All are images (1, H, W, C) or latents.
    """

    def weights(matching: Matching) -> list[float]:
        if len(matching.items) > 1:
            raise ValueError("Sparse coding takes single textures, not batches.")
        own, *partners = (cells_of(x).flatten().cpu().double() for x in matching.items[0].layouts[0].partners)
        return _nearest_in_hull(torch.stack(partners) - own).tolist()

    return _solve_and_render([texture, *atoms], "a_layout", options, weights)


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
