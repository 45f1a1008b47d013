"""Style transfer from start to finish."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from . import runtime
from .cascade import Cascade, plan_passes
from .checks import Schedule, Weights, batch_size, choose, mixing_weights, one_of, schedule, within
from .codecs.codec import Codec
from .codecs.stage import WRAPS
from .compose import composed
from .features import codec_for
from .fitting import Fit, own_style
from .grids import averaged
from .painter import Layer
from .picture import Picture, Source, SourceT
from .references import Reference, References, measured
from .refine import check_refinable
from .runtime import Progress
from .style import Style, mix
from .transport.maps import METHODS

SMALLEST_BRUSH, LARGEST_BRUSH = 0.25, 16


@dataclass(frozen=True)
class Region:
    """A part of the content with a style of its own."""

    style: Reference
    mask: Tensor
    strength: Schedule = 1.0


def stylize(
    content: SourceT,
    styles: References | Sequence[Region],
    *,
    weights: Weights | None = None,
    strength: Schedule = 1.0,
    mask: Tensor | None = None,
    refine: int = 0,
    brush_size: float = 1.0,
    keep_colors: bool = False,
    color_style: Reference | None = None,
    photographic: bool = False,
    style_mask: Tensor | None = None,
    content_weight: Schedule = 0.0,
    metric: str = "bures",
    method: str = "monge",
    top_level: int | None = None,
    bottom_level: int = 1,
    level_strengths: Sequence[float] = (),
    order: str = "single_pass",
    source_stats: str | None = None,
    target_index: int = 0,
    fit_on: Source | None = None,
    fit_mask: Tensor | None = None,
    wrap: str = "none",
    codec: Codec | None = None,
    device: torch.device | str | None = None,
    progress: Progress | None = None,
) -> SourceT:
    """Paint `content` in a style or a mix of styles. The result has the content's size, type and device.

    Images are (B, H, W, C) in [0, 1], masks are (B, H, W), and latents are ComfyUI's dicts.
    docs/api.md describes every argument.
    """
    picture = Picture.of(content, "content")
    codec = codec_for(picture, codec, "content")
    top = 1 if photographic else codec.top(top_level)
    within(5 if top_level is None else top_level, "top_level", 1, 5)
    within(bottom_level, "bottom_level", 1, top)
    within(brush_size, "brush_size", SMALLEST_BRUSH, LARGEST_BRUSH)
    check_refinable(refine, picture.size, codec)
    one_of(list(METHODS), method, "method")
    if keep_colors and (photographic or color_style is not None):
        raise ValueError("keep_colors leaves nothing for photographic or color_style to change. Use one of them.")
    by_level = [*(schedule(level_strengths, "level_strengths").tolist() if len(level_strengths) else []), *[1.0] * 5]
    passes = plan_passes(top, bottom_level, order, brush_size)
    cascade = Cascade(codec, passes, method, choose(WRAPS, wrap, "wrap"), by_level)
    mask, strengths = picture.checked_mask(mask, "mask"), schedule(strength, "strength")
    fit = Fit.of(picture, codec, source_stats, target_index, fit_on, fit_mask)
    given = list(styles) if isinstance(styles, Sequence) else [styles]
    regions = [item for item in given if isinstance(item, Region)]
    if regions and (len(regions) < len(given) or weights is not None):
        raise ValueError("Regions are not mixed by weight. Give only regions, each with its own style and strength.")

    def style_of(references: Sequence[Reference], weights: Weights | None) -> Style:
        names = ["style"] if len(references) == 1 else [f"style {i + 1}" for i in range(len(references))]
        found = [measured(r, codec, top, n, style_mask, picture.size) for r, n in zip(references, names, strict=True)]
        if not schedule(content_weight, "content_weight", torch.inf).any():
            return mix(found, weights, metric)
        if weights is not None:
            mixing_weights([1.0] * len(weights), len(found))
        own = own_style(picture, cascade, fit, mask)
        return mix([*found, own], [*([1.0] * len(found) if weights is None else weights), content_weight], metric)

    def job() -> SourceT:
        with runtime.share(0, 0.1):
            if regions:
                layers = [_region_layer(r, style_of([r.style], None), picture, mask, strengths) for r in regions]
            else:
                layers = [Layer(style_of([g for g in given if not isinstance(g, Region)], weights), mask, strengths)]
            colors = None if color_style is None else measured(color_style, codec, 1, "color_style")
        with runtime.share(0.1, 1):
            return picture.returned(composed(picture, cascade, layers, fit, keep_colors, colors, refine))

    return runtime.run(job, picture.frames, device, progress)


def _region_layer(region: Region, style: Style, picture: Picture, mask: Tensor | None, strengths: Tensor) -> Layer:
    area, own = picture.checked_mask(region.mask, "a region's mask"), schedule(region.strength, "A region's strength")
    batch_size({"strength": len(strengths), "a region's strength": len(own)})
    if mask is not None and area is not None:
        batch_size({"mask": len(mask), "a region's mask": len(area)})
        area = averaged(area.float(), picture.size) * averaged(mask.float(), picture.size)
    return Layer(style, area, strengths * own)
