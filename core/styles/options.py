"""How to paint, apart from what and in which style."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from ..checks import one_of, whole, within
from ..codecs import DEEPEST_LEVEL, Codec
from ..engine import COLOR_MAPS, Brush, Canvas, base_size, octaves
from ..media import NO_WRAP, Picture, Size, Wrap, scaled
from ..transport import METHODS
from .references import Measuring

# Each order splits the levels, given from the top down, into passes. A pass starts by encoding the picture so far.
ORDERS: dict[str, Callable[[list[int]], list[list[int]]]] = {
    "single_pass": lambda levels: [levels],
    "coarse_to_fine": lambda levels: [[level] for level in levels],
    "fine_to_coarse": lambda levels: [[level] for level in reversed(levels)],
}
SMALLEST_BRUSH, LARGEST_BRUSH = 0.25, 16
# The finest paint. At one scale, a large brush paints it again at full size, for crisp strokes.
GRAIN_LEVEL = 2


@dataclass(frozen=True)
class PaintOptions:
    """Checked once, and then read wherever they are needed. `stylize` describes them."""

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

    @property
    def by_scales(self) -> bool:
        """The paper's loops, other codecs and changes of colour alone work at one scale."""
        return self.codec.brushes is not None and self.order == "single_pass" and self.top_level > 1

    @property
    def grades(self) -> bool:
        return self.codec.grades_from(self.top_level)

    @property
    def lays_strokes(self) -> bool:
        return self.top_level > 1 and not self.codec.reads_latents

    def strength_at(self, level: int) -> float:
        if level == 1 and self.keep_colors and self.codec.plain_first_level:
            return 0.0
        return self.level_strengths[level - 1] if level <= len(self.level_strengths) else 1.0

    def without_idle_levels(self) -> Self:
        """Start from the coarsest level that has any strength."""
        active = [level for level in range(self.bottom_level, self.top_level + 1) if self.strength_at(level)]
        return replace(self, top_level=max(active, default=self.bottom_level))

    def canvas(self, size: Size, level: int) -> Canvas:
        """A smaller canvas makes for larger strokes."""
        if self.codec.brushes and self.by_scales:
            return Canvas(
                self.codec.brushes, level, scaled(base_size(size), 1 / self.brush_size), self.wrap, self.brush
            )
        return Canvas(self.codec, level, scaled(size, 1 / self.brush_size) if self.top_level > 1 else size, self.wrap)

    def measuring(self, content: Picture) -> Measuring:
        """What these options need of a style."""
        growth = octaves(self.canvas(content.size, self.top_level).size, content.size)
        return Measuring(self.codec, self.top_level, content, max(0, math.ceil(growth)) if self.by_scales else None)

    def passes(self, size: Size) -> list[tuple[Canvas, int]]:
        """The canvas of each pass over a picture of `size`, and the finest level that the pass moves."""
        levels = list(range(self.top_level, self.bottom_level - 1, -1))
        passes = [(self.canvas(size, group[0]), group[-1]) for group in ORDERS[self.order](levels)]
        if self.brush_size > 1 and not self.by_scales and self.top_level >= GRAIN_LEVEL >= self.bottom_level:
            passes.append((Canvas(self.codec, GRAIN_LEVEL, size, self.wrap), self.bottom_level))
        return passes
