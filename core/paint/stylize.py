"""Style transfer from start to finish."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import torch
from torch import Tensor

from .. import runtime
from ..checks import Schedule, Weights, batch_size, choose, mixing_weights, pick, schedule
from ..codecs import Codec, codec_for
from ..engine import Features, Style, batched, check_refinable, color_style_of, mix
from ..media import WRAPS, MaskedPicture, Picture, Source, resized_bilinear, without_bars
from ..motion import SharedFit
from ..runtime import Device, Progress
from .batch import paint_batch
from .by_scales import KEEP_TONES, MARKS, MATCH, VARIATION, Brush
from .motifs import check_motifs
from .options import PaintOptions, measuring_for
from .recipe import Grading, Recipe
from .references import Measuring, Reference, References, measured, style_from, with_parts

# A fit_on below this, and below a quarter of the content, gives maps that blow up on the content.
SMALLEST_FIT_ON = 256**2


@dataclass(frozen=True)
class Region:
    """A part of the content with a style of its own. The mask is (B, H, W), and white selects."""

    style: Reference
    mask: Tensor
    strength: Schedule = 1.0
    style_mask: Tensor | None = None
    """The part of its style to use, in place of the job's own `style_mask`."""


def stylize[S: Source](
    content: S,
    styles: References | Sequence[Region],
    *,
    weights: Weights | None = None,
    strength: Schedule = 1.0,
    mask: Tensor | None = None,
    refine: int = 0,
    brush_size: float = 1.0,
    seed: int = 0,
    variation: float = VARIATION,
    motifs: float = 0.0,
    keep_tones: float = KEEP_TONES,
    match: float = MATCH,
    marks: float = MARKS,
    keep_colors: bool = False,
    color_style: Reference | None = None,
    photographic: bool = False,
    color_map: str = "smooth",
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
    device: Device = None,
    progress: Progress | None = None,
) -> S:
    """Paint `content` in a style or a mix of styles. The result has the content's size, type and device.

    Images are (B, H, W, C) in [0, 1], masks are (B, H, W), and latents are ComfyUI's dicts. A `Schedule` is one
    number, or one for each frame. The paper's loops, latents and other codecs paint at the picture's own scale,
    where `seed`, `variation`, `keep_tones`, `match` and `marks` have no part.

    Args:
        styles: A picture or a `Style`, a list of them to mix, or a list of regions.
        weights: One for each style. They are equal by default.
        strength: 0 returns the content, and 1 is the full effect.
        mask: Where to paint. Other pixels are unchanged.
        refine: Gradient steps after the fast result.
        brush_size: The size of the strokes relative to the picture, from 0.25 to 16.
        seed: Chooses the take.
        variation: From 0 to 1: how much the seed paints into smooth areas.
        motifs: From 0 to 1: how much of the style's own swirls and dabs to lay, as far as its pictures are given.
        keep_tones: From 0 to 1: how closely light and dark follow the content.
        match: From 0 to 1: how closely each part takes the paint of its like in the style, as skin that of skin.
            At 0, one map serves the whole picture.
        marks: From 0 to 1: how far the paint is the style's own colours, fills, lines and textons. At 0 it is
            the networks' alone.
        keep_colors: Take only the strokes from the style.
        color_style: Take the colours from this one.
        photographic: Change colour and tone without painting.
        color_map: Where colour alone changes: "smooth", or the paper's "affine" map.
        style_mask: Where to measure the style pictures.
        content_weight: Mixes the content in as one more style.
        metric: "bures", "fisher_rao", "arithmetic" or "harmonic": how styles are averaged.
        method: "monge", "wct" or "adain": the map at each level.
        top_level: The coarsest level, from 1 to 5. By default it is 4.
        bottom_level: The finest level that is moved.
        level_strengths: Factors of `strength`, from level 1 up.
        order: "single_pass", or the paper's loops, "coarse_to_fine" and "fine_to_coarse".
        source_stats: By default each shot in the batch shares one fit. "uniform" and "target_frame" make one for
            all frames. Strokes follow the motion, except under "per_frame", which paints each frame alone.
        target_index: The frame for "target_frame".
        fit_on: Other frames to fit the maps on.
        fit_mask: Fit the maps on this part, and apply them everywhere.
        wrap: "none", "x", "y" or "both": the edges along which a tile stays tileable.
        codec: By default the bundled one for images, and neighbourhoods of cells for latents.
    """
    picture = Picture.of(content, "content")
    picture = without_bars(picture) if wrap == "none" else picture
    codec = codec_for(picture, codec, "content")
    if keep_colors and (photographic or color_style is not None):
        raise ValueError("keep_colors leaves nothing for photographic or color_style to change. Use one of them.")
    if photographic and bottom_level != 1:
        raise ValueError(
            f"photographic changes level 1 alone, but bottom_level is {bottom_level}. "
            "Set bottom_level to 1, or turn photographic off."
        )
    by_level = schedule(level_strengths, "level_strengths").tolist() if len(level_strengths) else []
    options = PaintOptions(
        codec,
        top_level=min(codec.top(top_level, "top_level"), 1 if photographic else codec.depth),
        bottom_level=bottom_level,
        order=order,
        method=method,
        brush_size=brush_size,
        level_strengths=tuple(by_level),
        wrap=choose(WRAPS, wrap, "wrap"),
        refine=refine,
        brush=Brush(seed, variation, keep_tones, match, marks),
        motifs=motifs,
        keep_colors=keep_colors,
        color_map=color_map,
    )
    masked, strengths = MaskedPicture(picture, picture.checked_mask(mask, "mask")), schedule(strength, "strength")
    # What a fit_mask selects is one Gaussian for the whole picture.
    options = options.as_far_as_possible(masked) if fit_mask is None else options.as_a_whole()
    blank = options.recipe_without_style(masked)
    check_refinable(refine, blank.canvas.size, codec)
    if not blank.keeps_range:
        picture.tell_of_clipping("content")
    shared = SharedFit(source_stats, target_index, math.prod(blank.canvas.size), blank.lays_strokes)
    masked, shared = _with_fit(masked, shared, fit_on, fit_mask, codec)
    given = list(styles) if isinstance(styles, Sequence) else [styles]
    regions = [item for item in given if isinstance(item, Region)]
    if regions and (len(regions) < len(given) or weights is not None):
        raise ValueError("Regions are not mixed by weight. Give only regions, each with its own style and strength.")

    def style_of(
        references: Sequence[Reference], weights: Weights | None, part: MaskedPicture, where: Tensor | None
    ) -> Style:
        names = ["style"] if len(references) == 1 else [f"style {i + 1}" for i in range(len(references))]
        found = [measured(r, measuring_for(blank), n, where) for r, n in zip(references, names, strict=True)]
        if schedule(content_weight, "content_weight", torch.inf).any():
            if weights is not None:
                # Refuses a wrong number of weights, before the content's own is added.
                mixing_weights([1.0] * len(weights), len(found))
            weights = [*([1.0] * len(found) if weights is None else weights), content_weight]
            found.append(_own_style(replace(blank, content=part), shared))
        return mix(found, weights, metric)

    def job() -> S:
        with runtime.share(0, 0.1):
            colors = None if color_style is None else measured(color_style, Measuring(codec, 1), "color_style")
            recipes = []
            for region in regions:
                part, own_strengths = _region_of(region, masked, strengths)
                where = style_mask if region.style_mask is None else region.style_mask
                recipes.append(options.recipe(part, style_of([region.style], None, part, where), own_strengths, colors))
            if not regions:
                style = style_of([x for x in given if not isinstance(x, Region)], weights, masked, style_mask)
                recipes.append(options.recipe(masked, style, strengths, colors))
        if motifs and blank.canvas.level > 1:
            check_motifs([recipe.maps[0].style for recipe in recipes], codec, blank.canvas.level)
        with runtime.share(0.1, 1):
            return cast(S, picture.returned(paint_batch(recipes, shared)))

    return runtime.run(job, picture.frames, device, progress)


def _with_fit(
    content: MaskedPicture, shared: SharedFit, fit_on: Source | None, fit_mask: Tensor | None, codec: Codec
) -> tuple[MaskedPicture, SharedFit]:
    """`fit_mask` lies on the frames of `fit_on` if there are any, and otherwise on the content."""
    fitted = content.picture if fit_on is None else without_bars(Picture.of(fit_on, "fit_on"))
    codec_for(fitted, codec, "fit_on")
    if math.prod(fitted.size) < min(math.prod(content.picture.size) / 4, SMALLEST_FIT_ON):
        sizes = [f"{x.size[1]} x {x.size[0]}" for x in (fitted, content.picture)]
        raise ValueError(f"fit_on is {sizes[0]}, too small to stand for content of {sizes[1]}. Give whole frames.")
    is_shared, mask = shared.frames(content) or fit_on is not None, fitted.checked_mask(fit_mask, "fit_mask")
    if mask is not None:
        if len(mask) not in (1, len(fitted)):
            raise ValueError(f"fit_mask has a batch of {len(mask)} for {len(fitted)} frames. Give one, or one each.")
        if not (mask.any() if is_shared else mask.flatten(1).any(1).all()):
            raise ValueError("fit_mask is empty, so there is nothing to fit on. Paint, invert or disconnect it.")
    if fit_on is None:
        return replace(content, fit_mask=mask), shared
    return content, replace(shared, fit_on=MaskedPicture(fitted, fit_mask=mask))


def _own_style(blank: Recipe, shared: SharedFit) -> Style:
    """The content as a style, measured just as painting will see it, so that moving to it changes nothing."""
    content = blank.content

    def style(part: MaskedPicture) -> Style:
        if isinstance(blank, Grading):
            return color_style_of(part, blank.canvas.codec)
        recipe = blank.for_sample(part, slice(None))
        features = Features.of(recipe.content, recipe.canvas)
        return with_parts(style_from(features), features) if measuring_for(blank).parts else style_from(features)

    runs, styles = shared.runs(content.picture, len(content.picture)), []
    for run in runs:
        is_shown = content.mask is None or pick(content.mask, slice(run.frames.start, run.frames.stop)).any()
        if sample := run.shared.sample(content if is_shown else replace(content, mask=None)):
            if len(runs) == 1 or not run.shared.shot:
                return style(sample)
            styles += [style(sample)] * len(run.frames)
        else:
            styles += [style(content[index : index + 1]) for index in run.frames]
    return batched(styles)


def _region_of(region: Region, content: MaskedPicture, strengths: Tensor) -> tuple[MaskedPicture, Tensor]:
    """The content under the region's mask, and the strength there."""
    picture, mask = content.picture, content.mask
    area, own = picture.checked_mask(region.mask, "a region's mask"), schedule(region.strength, "A region's strength")
    batch_size({"strength": strengths, "a region's strength": own})
    if mask is not None and area is not None:
        batch_size({"mask": mask, "a region's mask": area})
        area = resized_bilinear(area.float(), picture.size) * resized_bilinear(mask.float(), picture.size)
    return replace(content, mask=area), strengths * own
