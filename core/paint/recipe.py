"""A recipe says what to paint and how. `stylize`, the single nodes and training all write one.

Its class is the kind of job, and `plan` spells it out as the renderer's steps.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import ClassVar, Self, override

from torch import Tensor

from .. import engine
from ..checks import pick, pick_optional
from ..engine import Canvas, Features, Fit, Plan, Step, Style, plan_of
from ..media import MaskedPicture, scaled
from .compositing import Fade, Recolor, SetAside, UseMask
from .motifs import fit_motifs

type Frames = slice | list[int]


@dataclass(frozen=True)
class MongeMap:
    """A request for one level's map, as a Monge Map node makes it. Each batch has one item, or one for each frame."""

    level: int
    style: Style
    strength: Tensor
    method: str = "monge"
    motifs: float = 0.0
    mask: Tensor | None = None
    """Its own mask, in a chain whose maps have different ones."""
    origin: Style | None = None
    """The statistics that a partial strength is measured from."""
    canvas: Canvas | None = None
    """If it starts a pass: the picture so far is encoded anew on this canvas. The paper's loops have several."""
    is_in_later_pass: bool = False


@dataclass(frozen=True)
class Recipe:
    """Painting at one scale, as in the paper: encode, and then map and decode level by level."""

    keeps_range: ClassVar[bool] = False
    """Whether light above white comes through."""

    content: MaskedPicture
    canvas: Canvas
    maps: tuple[MongeMap, ...] = ()
    refine: int = 0
    color_share: float = 1.0
    """How much of the strokes' own colour shows. The rest of them only shades `colors`, or else the content."""
    colors: "Recipe | None" = None
    encoded: Features | None = None
    """The result of `opening`, where one picture serves many frames."""
    fit: Fit | None = None
    """A fit that was made beforehand, as a LUT's is."""

    def plan(self) -> Plan:
        """Every step from the content's pixels to the painting's."""
        opening = [] if self.encoded else self.opening()
        return [*plan_of([*opening, *self.descent(0)]), *self._finishing(), *self._coloring()]

    def opening(self) -> list[Step]:
        canvas = self.maps[0].canvas or self.canvas
        return [engine.ToCanvas(canvas), engine.Encode(canvas.level)]

    def descent(self, stop: int) -> list[Step]:
        """The maps, with the way from each to the next, and from the last down to the level `stop`."""
        steps: list[Step] = []
        for map_, following in zip_longest(self.maps, self.maps[1:]):
            if any(x.mask is not None for x in self.maps):
                steps.append(UseMask(map_.mask))
            steps += self._mapping(map_)
            below = following.level if following else stop
            if following and following.canvas:
                steps += [*self._decoding(map_.level, 0), *self._next_pass(following.canvas)]
            elif below < map_.level:
                steps += self._decoding(map_.level, below)
        return steps

    def _next_pass(self, canvas: Canvas) -> list[Step]:
        clip = [engine.Clip()] if self.content.picture.latent is None else []
        return [engine.ToFullSize(), *clip, engine.ToCanvas(canvas), engine.Encode(canvas.level)]

    def _kept_axis(self, level: int) -> Tensor | None:
        """A direction of the features along which the Monge map is to keep the cells in order."""
        return None

    def _mapping(self, map_: MongeMap) -> list[Step]:
        """The steps of one level, up to its decoding."""
        kept = self._kept_axis(map_.level)

        def fit_monge(features: Features) -> engine.CellMove:
            origin = map_.origin.at(map_.level) if map_.origin else None
            if map_.is_in_later_pass and (map_.strength < 1).any():
                # Strength counts from the untouched content, which a later pass no longer sees.
                untouched = Features.of(features.content, replace(features.canvas, level=map_.level))
                origin = features.measure(untouched.map)
            return engine.fit_monge(features, map_.style.at(map_.level), map_.strength, map_.method, origin, kept)

        if not (map_.motifs and map_.style.pictures):
            return [fit_monge]
        # Blending in the style's patches loses contrast, which the last step restores.
        motifs = partial(fit_motifs, style=map_.style, amount=map_.motifs)
        return [fit_monge, motifs, partial(engine.fit_restoring, kept=kept)]

    def _decoding(self, level: int, stop: int) -> list[Step]:
        return [partial(engine.fit_decode, stop=stop)]

    def _finishing(self) -> Plan:
        return [*plan_of([engine.ToFullSize()], 0.01), *self._refining()]

    def _refining(self) -> Plan:
        refine = partial(engine.fit_refining, canvas=self.canvas, steps=self.refine)
        return plan_of([refine], 2 * self.refine) if self.refine else []

    def _coloring(self) -> Plan:
        if self.color_share == 1:
            return []
        colors = replace(self.colors, content=self.content).plan() if self.colors else []
        return plan_of(
            [SetAside((self.colors or self).canvas), *(step for step, _ in colors), Recolor(self.color_share)], 0.2
        )

    @property
    def lays_strokes(self) -> bool:
        return self.canvas.level > 1 and self.content.picture.latent is None

    @property
    def all_maps(self) -> tuple[MongeMap, ...]:
        return (*self.maps, *(self.colors.maps if self.colors else ()))

    @property
    def fit_varies(self) -> bool:
        """Whether a schedule asks for a fit of each frame's own."""
        return any(max(len(x.style), len(x.strength), len(x.origin or x.style)) > 1 for x in self.all_maps)

    def with_maps(self, change: Callable[[MongeMap], MongeMap]) -> Self:
        return replace(self, maps=tuple(map(change, self.maps)), colors=self.colors and self.colors.with_maps(change))

    def with_content(self, content: MaskedPicture, frames: Frames) -> Self:
        """For other content, which is those `frames` of this one as far as masks go."""
        masks = {id(x.mask): pick_optional(x.mask, frames) for x in self.all_maps}
        return replace(self, content=content).with_maps(lambda x: replace(x, mask=masks[id(x.mask)]))

    def for_sample(self, sample: MaskedPicture, frames: Frames) -> Self:
        """To be fitted on frames that may have another size. They keep their own scale, as the content does."""

        def rescaled(canvas: Canvas) -> Canvas:
            return replace(canvas, size=scaled(sample.picture.size, canvas.size[1] / self.content.picture.size[1]))

        recipe = self.with_content(sample, frames)
        if sample.picture.size == self.content.picture.size:
            return recipe
        recipe = replace(recipe, canvas=rescaled(self.canvas))
        return recipe.with_maps(lambda x: replace(x, canvas=x.canvas and rescaled(x.canvas)))

    def with_settings_of(self, frames: Frames) -> Self:
        """With the styles and strengths that a schedule gives those frames."""
        # Maps that share a style go on sharing it, and so share its match.
        styles = {id(x.style): x.style for x in self.all_maps}
        styles = {key: style[frames] for key, style in styles.items()}
        return self.with_maps(
            lambda x: replace(
                x, style=styles[id(x.style)], strength=pick(x.strength, frames), origin=x.origin and x.origin[frames]
            )
        )

    def __getitem__(self, frames: Frames) -> Self:
        return self.with_content(self.content[frames], frames).with_settings_of(frames)


@dataclass(frozen=True)
class Grading(Recipe):
    """Colour alone, through one table. It has one map, of level 1."""

    keeps_range: ClassVar[bool] = True

    color_map: str = "smooth"

    @override
    def plan(self) -> Plan:
        (map_,) = self.maps
        table = partial(engine.fit_grading, style=map_.style, method=map_.method, color_map=self.color_map)
        return plan_of([table] if (map_.strength == 1).all() else [table, Fade(map_.strength)])

    @property
    @override
    def fit_varies(self) -> bool:
        """One table serves any strength."""
        return len(self.maps[0].style) > 1
