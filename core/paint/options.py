"""Turns the options of `stylize` into a recipe. The kind of job is chosen here, once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from torch import Tensor

from ..checks import one_of, whole, within
from ..codecs import DEEPEST_LEVEL, DETAIL_LEVEL, STROKE_LEVEL, Codec
from ..engine import COLOR_MAPS, Canvas, Style, base_size, octaves
from ..media import NO_WRAP, MaskedPicture, Wrap, scaled
from ..parts import has_model
from ..transport import METHODS
from .by_scales import Brush, ByScales
from .recipe import Grading, MongeMap, Recipe
from .references import Measuring

# Each order splits the levels, given from the top down, into passes. A pass starts by encoding the picture so far.
ORDERS: dict[str, Callable[[list[int]], list[list[int]]]] = {
    "single_pass": lambda levels: [levels],
    "coarse_to_fine": lambda levels: [[level] for level in levels],
    "fine_to_coarse": lambda levels: [[level] for level in reversed(levels)],
}
SMALLEST_BRUSH, LARGEST_BRUSH = 0.25, 16


def measuring_for(recipe: Recipe) -> Measuring:
    """What the recipe needs of a style."""
    picture, canvas = recipe.content.picture, recipe.canvas
    if isinstance(recipe, ByScales):
        return Measuring(
            recipe.codec.plain,
            canvas.level,
            picture,
            max(0, math.ceil(octaves(canvas.size, picture.size))),
            recipe.brush.match > 0,
            recipe.brush.marks > 0,
        )
    return Measuring(canvas.codec, canvas.level, picture)


@dataclass(frozen=True)
class PaintOptions:
    """`stylize` describes them."""

    codec: Codec
    top_level: int = 1
    bottom_level: int = 1
    order: str = "single_pass"
    method: str = "monge"
    brush_size: float = 1.0
    level_strengths: tuple[float, ...] = ()
    wrap: Wrap = NO_WRAP
    refine: int = 0
    brush: Brush = field(default_factory=Brush)
    motifs: float = 0.0
    keep_colors: bool = False
    color_map: str = "smooth"

    def __post_init__(self) -> None:
        whole(self.bottom_level, "bottom_level", 1, DEEPEST_LEVEL)
        if self.bottom_level > self.top_level:
            limit = "the codec's deepest level" if self.top_level == self.codec.depth else "top_level"
            raise ValueError(
                f"bottom_level is {self.bottom_level}, above {limit}, which is {self.top_level}. Lower it."
            )
        within(self.brush_size, "brush_size", SMALLEST_BRUSH, LARGEST_BRUSH)
        within(self.motifs, "motifs", 0, 1)
        one_of(METHODS, self.method, "method")
        one_of(COLOR_MAPS, self.color_map, "color_map")
        one_of(ORDERS, self.order, "order")

    def as_far_as_possible(self, content: MaskedPicture) -> Self:
        """Without the model that finds parts, the picture is painted as a whole."""
        needs_model = self.brush.match and isinstance(self.recipe_without_style(content), ByScales)
        return self.as_a_whole() if needs_model and not has_model() else self

    def as_a_whole(self) -> Self:
        return replace(self, brush=replace(self.brush, match=0.0))

    def _strength_at(self, level: int) -> float:
        if level == 1 and self.keep_colors and self.codec.plain_first_level:
            return 0.0
        return self.level_strengths[level - 1] if level <= len(self.level_strengths) else 1.0

    @property
    def _levels(self) -> list[int]:
        """From the coarsest that has any strength, down."""
        active = [level for level in range(self.bottom_level, self.top_level + 1) if self._strength_at(level)]
        return list(range(max(active, default=self.bottom_level), self.bottom_level - 1, -1))

    def recipe_without_style(self, content: MaskedPicture) -> Recipe:
        """A recipe of the right kind and canvas, with no style yet. A smaller canvas makes for larger strokes."""
        codec, top, size = self.codec, self._levels[0], content.picture.size
        if codec.grades_from(top):
            return Grading(content, Canvas(codec, 1, size, self.wrap), color_map=self.color_map)
        if codec.brushes and self.order == "single_pass":
            canvas = Canvas(codec.brushes, top, scaled(base_size(size), 1 / self.brush_size), self.wrap)
            fine_paint = self._strength_at(DETAIL_LEVEL) if self.bottom_level <= DETAIL_LEVEL else 0.0
            return ByScales(content, canvas, refine=self.refine, brush=self.brush, fine_paint=fine_paint)
        canvas = Canvas(codec, top, scaled(size, 1 / self.brush_size) if top > 1 else size, self.wrap)
        return Recipe(content, canvas, refine=self.refine)

    def _passes(self, blank: Recipe) -> list[tuple[Canvas, list[int]]]:
        levels = self._levels
        passes = [(replace(blank.canvas, level=group[0]), group) for group in ORDERS[self.order](levels)]
        if self.brush_size > 1 and not isinstance(blank, ByScales) and DETAIL_LEVEL in levels:
            # A large brush blurs at one scale, so the finest levels are painted again at full size.
            full_size = Canvas(self.codec, DETAIL_LEVEL, blank.content.picture.size, self.wrap)
            passes.append((full_size, levels[levels.index(DETAIL_LEVEL) :]))
        return passes

    def recipe(self, content: MaskedPicture, style: Style, strength: Tensor, colors: Style | None = None) -> Recipe:
        """`colors` is the style to take the colours from, if that is another."""
        blank, paint = self.recipe_without_style(content), style
        if colors and isinstance(blank, Grading):
            return self.recipe(content, colors, strength)
        if colors and self.codec.plain_first_level:
            paint = replace(style, gaussians={**style.gaussians, 1: colors.at(1)}, colors=None, parts=(), marks=())
        motif_level = max(min(blank.canvas.level, STROKE_LEVEL), self.bottom_level)
        maps = [
            MongeMap(
                level,
                paint if level == 1 else style,
                strength * self._strength_at(level),
                self.method,
                self.motifs if level == motif_level else 0.0,
                canvas=canvas if level == levels[0] else None,
                is_in_later_pass=number > 0,
            )
            for number, (canvas, levels) in enumerate(self._passes(blank))
            for level in levels
        ]
        recipe = replace(blank, maps=tuple(maps))
        if content.picture.latent is not None or isinstance(blank, Grading):
            return recipe
        share = 0.0 if colors or self.keep_colors else self._strength_at(1) if blank.lays_strokes else 1.0
        if share == 1 or self.keep_colors or not self._strength_at(1):
            return replace(recipe, color_share=share)
        level_one = replace(self, top_level=1, bottom_level=1, refine=0, motifs=0.0)
        return replace(recipe, color_share=share, colors=level_one.recipe(content, colors or style, strength))
