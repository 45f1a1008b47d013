"""Whole texture jobs: a solve, then a render."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack, cast

from torch import Tensor

from .. import runtime
from ..checks import Schedule, Weights, one_of, schedule
from ..codecs import Codec
from ..media import Palette, Picture, Source, contact_sheet, weight_grid
from ..runtime import Device, Progress
from .blending import blend, blend_many
from .matching import MIX_PATHS, Matching, match_textons
from .morph import same_shape
from .transitions import EDGE_WIDTH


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


def solve_and_render[T](
    textures: Sequence[Source], options: MatchOptions, render: Callable[[Matching], T], **settings: Any
) -> T:
    """`settings` are further keywords of `match_textons`."""
    if unknown := options.keys() - MatchOptions.__optional_keys__:
        raise TypeError(f"Unknown option {min(unknown)!r}. The options are: {', '.join(MatchOptions.__annotations__)}.")
    if not textures:
        raise ValueError("There are no textures. Give at least one.")
    device, progress = options.pop("device", None), options.pop("progress", None)
    settings |= options

    def job() -> T:
        with runtime.share(0, 0.5):
            matching = match_textons(textures, **settings)
        with runtime.share(0.5, 1):
            return render(matching)

    first = Picture.of(textures[0], "texture A" if len(textures) > 1 else "the texture")
    return runtime.run(job, first.frames, device, progress)


def pair_settings(
    a: Source, t: Schedule, path: str, size: Sequence[int] | None, height_map: Tensor | None
) -> dict[str, Any]:
    """The keywords of `match_textons` that suit one blend of `a` with another texture."""
    if not (isinstance(t, Tensor) and t.ndim > 1):
        values = schedule(t, "t")
        return {"path": path, "size": size, "weights": [1 - values, values] if height_map is None else None}
    if isinstance(a, Tensor) and path == "handover" and (size is None or not any(size)):
        # Stretched over `a`, a long mask of another shape would squash what was drawn on it.
        own, drawn = Picture.of(a, "texture A").size, (t.shape[-2], t.shape[-1])
        size = drawn if min(drawn) and max(drawn) > max(own) and not same_shape(drawn, own) else None
    return {"path": path, "size": size}


def interpolate[S: Source](
    a: S,
    b: Source,
    t: Schedule = 0.5,
    *,
    path: str = "handover",
    refine: int = 0,
    size: Sequence[int] | None = None,
    edge_width: float = EDGE_WIDTH,
    height_map: Tensor | None = None,
    **options: Unpack[MatchOptions],
) -> S:
    """The material `t` of the way from `a` to `b`, which are images (B, H, W, C) or latents.

    `t` is a number, a list with one for each frame, or a mask (B, H, W). This is `match_textons`, then `blend`,
    which describe the other arguments. Unless `size` is given, a mask that is longer than `a` and has another shape
    sets the size of the result.
    """
    render = partial(blend, t=t, refine=refine, edge_width=edge_width, height_map=height_map)
    settings = pair_settings(a, t, path, size, height_map)
    return cast(S, solve_and_render([a, b], options, render, **settings))


def _or_even(weights: Weights | None, textures: Sequence[Source]) -> Weights:
    return [1.0] * len(textures) if weights is None else weights


def mix_textures[S: Source](
    textures: Sequence[S],
    weights: Weights | None = None,
    *,
    path: str = "handover",
    refine: int = 0,
    **options: Unpack[MatchOptions],
) -> S:
    """A mixture of two or more images (B, H, W, C) or latents, at the size of the first.

    On the path "handover" a texture with all the weight is itself. "a_layout" keeps the first one's layout.
    """
    one_of(MIX_PATHS, path, "path")
    if len(textures) == 1:
        raise ValueError("There is one texture. Give at least two to mix.")
    return cast(
        S,
        solve_and_render(
            textures, options, partial(blend_many, refine=refine), path=path, weights=_or_even(weights, textures)
        ),
    )


def texture_palette(
    corners: Sequence[Tensor], steps: int = 5, *, path: str = "handover", **options: Unpack[MatchOptions]
) -> Palette:
    """A line, triangle or square of the mixtures that `mix_textures` makes of 2 to 4 images (1, H, W, C)."""
    grid = weight_grid(len(corners), steps)
    if max(len(Picture.of(corner, "A corner")) for corner in corners) > 1:
        raise ValueError("A palette takes one texture at each corner, not batches.")
    images = mix_textures(corners, grid.weights.T, path=path, **options)
    return Palette(images, contact_sheet(images, grid), grid.weights)


def synthesize[S: Source](
    texture: S | Sequence[S],
    size: Sequence[int] | None = None,
    *,
    mask: Tensor | None = None,
    weights: Weights | None = None,
    **options: Unpack[MatchOptions],
) -> S:
    """More of a texture, which is an image (B, H, W, C) or a latent, or of the mixture of a list of them.

    Here `wrap` is "both" by default, so the result is a tile. At its own size, a photograph keeps its middle.

    Args:
        size: The height and width of the result. By default, and for a side of 0, it is the texture's.
        mask: A hole (B, H, W). At the texture's own size it is filled, and every pixel outside it is kept.
            At another size it is left out of what is grown.
        weights: One for each texture of a list.
    """
    textures: list[Any] = list(texture) if isinstance(texture, list | tuple) else [texture]
    return cast(
        S,
        solve_and_render(
            textures, options, blend_many, wrap="both", size=size, mask=mask, weights=_or_even(weights, textures)
        ),
    )
