"""The single nodes. Each adds to a recipe, and `decode` paints it just as `stylize` would."""

import math
from dataclasses import dataclass, replace
from functools import reduce

import torch
from torch import Tensor

from .. import engine, runtime
from ..checks import Schedule, batch_size, choose, one_of, schedule, within
from ..codecs import Codec, codec_for
from ..engine import Canvas, Features, Style, check_same_codec, plan_of
from ..media import WRAPS, MaskedPicture, Picture, Source, resized_bilinear, size_of, without_bars
from ..motion import SOURCE_STATS, SharedFit
from ..runtime import Device, Progress
from ..transport import METHODS
from .batch import paint_batch
from .by_scales import KEEP_TONES, MARKS, MATCH, VARIATION, Brush, ByScales
from .motifs import check_motifs
from .options import PaintOptions
from .recipe import MongeMap, Recipe
from .references import Measuring, measured, shrunk_for, statistics


@dataclass(frozen=True)
class Chain:
    """The steps so far, and the level that they have reached. Features (B, C, h, w) are made only when asked for."""

    recipe: Recipe
    level: int
    device: Device = None
    progress: Progress | None = None
    """Like `device`, the last that a step named."""
    source_stats: str | None = None
    target_index: int = 0

    def on(self, device: Device, progress: Progress | None) -> "Chain":
        return replace(self, device=device or self.device, progress=progress or self.progress)

    @property
    def picture(self) -> Picture:
        return self.recipe.content.picture

    def features(self, content: MaskedPicture) -> Features:
        """With each frame fitted for itself, and ready to be measured under the mask of `content`."""
        recipe = self.recipe
        if not recipe.maps:
            return Features.of(content, recipe.canvas)
        plan = plan_of([*recipe.opening(), *recipe.descent(self.level)])
        return replace(engine.follow(plan, Features.start(recipe.content, recipe.canvas))[0], content=content)

    @property
    def map(self) -> Tensor:
        content = self.recipe.content
        return runtime.run(lambda: self.features(content).map, self.picture.frames, self.device, self.progress)


def encode(
    source: Source,
    level: int | None = None,
    *,
    codec: Codec | None = None,
    fit_to: Source | None = None,
    device: Device = None,
    progress: Progress | None = None,
) -> Chain:
    """Start a chain at one scale, from images (B, H, W, C) or a latent, at `level` (by default 4).

    With `fit_to`, a style is shrunk for that content as the paper's loops in `stylize` shrink it.
    """
    picture = Picture.of(source, "source")
    codec = codec_for(picture, codec, "source")
    top = codec.top(level)
    size = picture.size if fit_to is None else shrunk_for(picture, Picture.of(fit_to, "fit_to").size, top)
    picture.tell_of_clipping("source")
    return Chain(Recipe(MaskedPicture(picture), Canvas(codec, top, size)), top, device, progress)


def canvas(
    content: Tensor,
    level: int | None = None,
    *,
    brush_size: float = 1.0,
    seed: int = 0,
    variation: float = VARIATION,
    keep_tones: float = KEEP_TONES,
    match: float = MATCH,
    marks: float = MARKS,
    wrap: str = "none",
    device: Device = None,
    progress: Progress | None = None,
) -> Chain:
    """Like `encode`, for painting images (B, H, W, C) by scales. The arguments are those of `stylize`."""
    picture = Picture.of(content, "content")
    picture = without_bars(picture) if wrap == "none" else picture
    codec = codec_for(picture, None, "content")
    if picture.latent is not None or codec.top(level) == 1:
        raise ValueError("A canvas is for painting images, from level 2 up. Use Encode for a latent or for colours.")
    brush, wraps = Brush(seed, variation, keep_tones, match, marks), choose(WRAPS, wrap, "wrap")
    options = PaintOptions(codec, codec.top(level), brush_size=brush_size, wrap=wraps, brush=brush)
    options = options.as_far_as_possible(MaskedPicture(picture))
    picture.tell_of_clipping("content")
    return Chain(options.recipe_without_style(MaskedPicture(picture)), options.top_level, device, progress)


def gaussian_stats(
    source: Chain | Source,
    mask: Tensor | None = None,
    *,
    pool: bool = False,
    device: Device = None,
    progress: Progress | None = None,
) -> Style:
    """A style for each of B frames, or with `pool` one for all, measured where the mask (B, H, W) is white.

    A chain gives its own scale. Images (B, H, W, C) and latents are measured at every level and scale.
    """
    if not isinstance(source, Chain):
        picture = Picture.of(source, "source")
        how = Measuring.for_any_use(codec_for(picture, None, "source"))
        return runtime.run(lambda: measured(source, how, "the style", mask, pool), picture.frames, device, progress)
    chain, picture = source.on(device, progress), source.picture
    content = MaskedPicture(picture, picture.checked_mask(mask, "mask"), groups=1 if pool else picture.clips)
    batch_size({"the picture": picture, "the mask": content.mask})
    return runtime.run(
        lambda: statistics(chain.features(content), "the style"), picture.frames, chain.device, chain.progress
    )


def _with_maps(recipe: Recipe, maps: list[MongeMap]) -> Recipe:
    """The result shows wherever any map's mask does."""
    batch_size(
        {"the content": recipe.content.picture} | {f"the mask of map {i}": x.mask for i, x in enumerate(maps, 1)}
    )
    masks, shown = [x.mask for x in maps if x.mask is not None], None
    if len(masks) == len(maps):
        size = max(map(size_of, masks), key=math.prod)
        shown = reduce(torch.maximum, (resized_bilinear(mask.float(), size) for mask in masks))
    return replace(recipe, content=replace(recipe.content, mask=shown), maps=tuple(maps))


def monge_map(
    features: Chain,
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
) -> Chain:
    """Move the features (B, C, h, w) to the style's Gaussian at their level: T(x) = m_style + A (x - m_content).

    `origin` is the content's statistics, for a partial strength when the picture was styled and encoded again.
    The other arguments are those of `stylize`. A chain has one `source_stats`: the last that a map names.
    """
    chain, recipe = features.on(device, progress), features.recipe
    for given in filter(None, (style, origin)):
        check_same_codec(given.codec, recipe.canvas.codec.id, "the content")
        given.at(chain.level)
    one_of(METHODS, method, "method")
    if source_stats is not None:
        one_of(SOURCE_STATS, source_stats, "source_stats")
        chain = replace(chain, source_stats=source_stats, target_index=target_index)
    area = chain.picture.checked_mask(mask, "mask")
    added = MongeMap(chain.level, style, schedule(strength, "strength"), method, mask=area, origin=origin)
    return replace(chain, recipe=_with_maps(recipe, [*recipe.maps, added]))


def add_motifs(
    features: Chain, motifs: float = 0.5, *, device: Device = None, progress: Progress | None = None
) -> Chain:
    """Lay the style's own textons on features (B, C, h, w) that `monge_map` has just moved. `motifs` is from 0 to 1."""
    within(motifs, "motifs", 0, 1)
    chain, recipe = features.on(device, progress), features.recipe
    if not recipe.maps or recipe.maps[-1].level != chain.level:
        raise ValueError("Motifs follow the style and mask of a Monge Map. Connect one straight before them.")
    *earlier, last = recipe.maps
    if motifs:
        check_motifs([last.style], recipe.canvas.codec, chain.level)
    return replace(chain, recipe=replace(recipe, maps=(*earlier, replace(last, motifs=motifs or last.motifs))))


def step_down(features: Chain, *, device: Device = None, progress: Progress | None = None) -> Chain:
    """Decode the features (B, C, h, w) to the next finer level. Level 1, the finest, stays as it is."""
    recipe, level = features.recipe, max(1, features.level - 1)
    if not recipe.maps:
        # Nothing has moved yet, so the chain simply starts lower. Level 1 alone has no strokes to lay.
        recipe = replace(recipe, canvas=replace(recipe.canvas, level=level))
        if isinstance(recipe, ByScales) and level == 1:
            recipe = Recipe(recipe.content, Canvas(recipe.codec.plain, 1, features.picture.size, recipe.canvas.wrap))
    return replace(features.on(device, progress), recipe=recipe, level=level)


def _on_every_level(maps: tuple[MongeMap, ...]) -> tuple[MongeMap, ...]:
    """A level with no maps takes those of the level above. Without any, the brushes give harsh, clipped colours."""
    filled, above = list[MongeMap](), list[MongeMap]()
    for level in range(maps[0].level, 0, -1):
        inherited = [replace(x, level=level, motifs=0.0) for x in above if level in x.style.gaussians]
        above = [x for x in maps if x.level == level] or inherited
        filled += above
    return tuple(filled)


def decode(features: Chain, *, device: Device = None, progress: Progress | None = None) -> Source:
    """The images (B, H, W, C) or the latent, with the size, type and device of what was encoded.

    On a `canvas`, a level that has no map takes that of the level above, and the painting is enlarged to full size.
    """
    chain, recipe = features.on(device, progress), features.recipe
    if isinstance(recipe, ByScales) and recipe.maps:
        recipe = replace(recipe, maps=_on_every_level(recipe.maps))
    shared = SharedFit(chain.source_stats, chain.target_index, math.prod(recipe.canvas.size), recipe.lays_strokes)
    frames = runtime.run(lambda: paint_batch([recipe], shared), chain.picture.frames, chain.device, chain.progress)
    return chain.picture.returned(frames)
