"""The default recipe, which adds noise, the brushes, colours, tones and larger scales to the paper's."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Self, override

from torch import Tensor

from .. import engine, marks
from ..checks import whole, within
from ..codecs import BrushCodec
from ..engine import Plan, Step
from ..media import MaskedPicture
from .compositing import UseMask
from .recipe import Frames, MongeMap, Recipe

VARIATION, KEEP_TONES, MATCH, MARKS = 0.5, 0.3, engine.USUAL_MATCH, 1.0
# With keep_tones at 1, lightness weighs this many times as much in the transport's cost as all else together.
FULL_TONES = 3.0


@dataclass(frozen=True)
class Brush:
    """`stylize` describes the fields."""

    seed: int = 0
    variation: float = VARIATION
    keep_tones: float = KEEP_TONES
    match: float = MATCH
    marks: float = MARKS

    def __post_init__(self) -> None:
        whole(self.seed, "seed", 0, engine.LARGEST_SEED)
        within(self.variation, "variation", 0, 1)
        within(self.keep_tones, "keep_tones", 0, 1)
        within(self.match, "match", 0, 1)
        within(self.marks, "marks", 0, 1)


@dataclass(frozen=True)
class ByScales(Recipe):
    """The default. Strokes are laid on a canvas of the base size, and each larger scale adds sharp paint in them."""

    brush: Brush = field(default_factory=Brush)
    fine_paint: float = 1.0
    """How much the larger scales paint. They leave the rest to the content's own detail."""

    @property
    def codec(self) -> BrushCodec:
        assert isinstance(self.canvas.codec, BrushCodec)
        return self.canvas.codec

    @override
    def for_sample(self, sample: MaskedPicture, frames: Frames) -> Self:
        """Other frames must pass through as many scales as these will."""
        picture = sample.picture.resized(self.content.picture.size, self.canvas.wrap)
        return self.with_content(replace(sample, picture=picture), frames)

    @override
    def opening(self) -> list[Step]:
        (first, *_), brush = self.maps, self.brush
        # Noise shifts light and dark too, so a high keep_tones gets less of it.
        variation = first.strength * brush.variation * min(1, 1.25 - brush.keep_tones / 2)
        noise = partial(engine.fit_noise, style=first.style, variation=variation, seed=brush.seed)
        has_parts = any(map(self._goes_by_parts, self.maps))
        splitting = engine.splitting(engine.grid_of(self.content.picture.size)) if has_parts else []
        return [*splitting, engine.ToCanvas(self.canvas), noise, engine.Encode(self.canvas.level)]

    def _goes_by_parts(self, map_: MongeMap) -> bool:
        """An origin is one Gaussian for the whole picture."""
        return bool(self.brush.match and map_.style.parts and not map_.origin)

    def _matching(self, map_: MongeMap, last: MongeMap | None) -> list[Step]:
        """The match of the `last` map serves on, if it had the same style and mask."""
        if not self._goes_by_parts(map_):
            return [engine.UseMatch(None)]
        if last and last.style is map_.style and last.mask is map_.mask and self._goes_by_parts(last):
            return []
        count, brush = max(len(x.strength) for x in self.maps), self.brush
        return [
            partial(engine.fit_match, style=map_.style, match=brush.match, keep_tones=brush.keep_tones, count=count)
        ]

    @override
    def _kept_axis(self, level: int) -> Tensor:
        """Lightness, so that dark areas get the style's own dark paint."""
        axis = self.codec.tone_axis(level)
        return axis / axis.norm() * (FULL_TONES * self.brush.keep_tones**3) ** 0.5

    @override
    def _mapping(self, map_: MongeMap) -> list[Step]:
        edges = [engine.fit_edges] if map_.level == engine.EDGE_LEVEL and self._goes_by_parts(map_) else []
        last = next((a for a, b in pairwise(self.maps) if b is map_), None)
        steps, keep_tones = [*self._matching(map_, last), *edges, *super()._mapping(map_)], self.brush.keep_tones
        if map_.level == 1 and map_.style.colors is not None:
            steps.append(partial(engine.fit_colors, shape=map_.style.colors, strength=map_.strength))
        if map_.level == 1 and keep_tones:
            steps.append(partial(engine.fit_tones, keep_tones=keep_tones))
        if map_.level == 1 and self._goes_by_parts(map_):
            steps.append(partial(engine.fit_skin, strength=map_.strength, keep_tones=keep_tones))
        return steps

    @override
    def _decoding(self, level: int, stop: int) -> list[Step]:
        strokes: list[Step] = [partial(engine.fit_strokes, codec=self.codec)] if level > 1 else []
        return [*strokes, *super()._decoding(level, stop)]

    def _marks_of(self, level: int) -> list[tuple[list[Step], marks.Source]]:
        """The styles of that level that still show, each with the step that sets its mask if a chain has several."""
        found: list[tuple[list[Step], marks.Source]] = []
        has_masks = any(x.mask is not None for x in self.maps)
        for map_ in (x for x in self.maps if x.level == level):
            colors = [x for x in self.maps if x.mask is map_.mask][-1]
            source = marks.Source(map_.style, colors.style, self.brush.marks * self.fine_paint)
            found = [*(found if map_.mask is not None else []), ([UseMask(map_.mask)] if has_masks else [], source)]
        return found

    @override
    def _finishing(self) -> Plan:
        # The colours of level 1 may come from another style than the paint.
        paint = [x for x in self.maps if x.level > 1][-1]
        size, seed = self.content.picture.size, self.brush.seed
        marking = marks.marking(self._marks_of(paint.level), self.canvas.size, size, seed)
        enlarging = engine.enlarging(self.codec, self.canvas, size, paint.style, seed, self.fine_paint, marking)
        return [*self._refining(), *engine.plan_of(self._matching(paint, self.maps[-1]), 0.01), *enlarging]
