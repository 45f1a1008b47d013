"""Paints the layers of some frames that share their fits, and puts them together over the content."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from .. import runtime
from ..engine import Style
from ..media import luma
from ..motion import Sharing
from .layers import Layer, fit, prepare, render
from .options import PaintOptions


def _in_colors(style: Style, colors: Style) -> Style:
    return replace(style, gaussians={**style.gaussians, 1: colors.at(1)}, colors=None)


def _color_share(options: PaintOptions, colors: Style | None) -> float:
    """How much of the strokes' own colour shows. Over other colours it would fringe, so only their shading does."""
    if colors or options.keep_colors:
        return 0.0
    return options.strength_at(1) if options.top_level > 1 else 1.0


class Coat:
    """One layer with its options. Under a schedule, each setting needs its own shared fit."""

    def __init__(self, layer: Layer, sharing: Sharing, options: PaintOptions) -> None:
        layer = layer.during(sharing.within.frames) if sharing.within else layer
        self.layer, self.options = prepare(layer, sharing, options), options
        self.sample = sharing.sample(layer.subject, few=True) if layer.is_scheduled and not self.layer.fit else None
        self._fitted: dict[int, Layer] = {}

    def pixels(self, items: slice, key: int) -> Tensor:
        if self.sample is None:
            return render(self.layer[items], self.options)
        if key not in self._fitted:
            # The frames of a span take the fits of its two keys.
            latest = dict([*self._fitted.items()][-1:])
            self._fitted = latest | {key: fit(self.layer[key : key + 1], self.sample, self.options)}
        return render(replace(self._fitted[key], subject=self.layer.subject[items]), self.options)


class Painter:
    def __init__(self, layers: Sequence[Layer], sharing: Sharing, options: PaintOptions, colors: Style | None) -> None:
        self.picture, self.keeps_range = layers[0].subject.picture, options.grades
        self.layers = [layer for layer in layers if layer.shows(sharing.within.frames if sharing.within else None)]
        if colors and options.grades:
            self.layers, colors = [replace(layer, style=colors) for layer in self.layers], None
        if colors and options.codec.plain_first_level:
            self.layers = [replace(layer, style=_in_colors(layer.style, colors)) for layer in self.layers]
        self.color_share = 1.0 if self.picture.latent is not None else _color_share(options, colors)
        grading = replace(options, top_level=1, bottom_level=1, refine=0, motifs=0.0)
        is_graded = self.color_share < 1 and options.strength_at(1) > 0 and not options.keep_colors
        self.grades = [Coat(replace(x, style=colors or x.style), sharing, grading) for x in self.layers if is_graded]
        self.coats = [Coat(layer, sharing, options) for layer in self.layers]

    @property
    def refits(self) -> bool:
        return any(coat.sample for coat in [*self.coats, *self.grades])

    @property
    def settings(self) -> Tensor | None:
        """A row of numbers for each frame, if there is a schedule."""
        rows = [coat.layer.settings for coat in [*self.coats, *self.grades] if coat.layer.is_scheduled]
        return torch.cat(rows, 1) if rows else None

    def _coat(self, index: int, items: slice, key: int) -> Tensor:
        made = self.coats[index].pixels(items, key)
        if self.color_share == 1:
            return made
        with runtime.share(1, 1):
            base = self.grades[index].pixels(items, key).clamp(0, 1) if self.grades else self.picture[items].in_range()
        return torch.lerp(base + luma(made - base), made, self.color_share)

    def painted(self, items: slice, key: int) -> tuple[Tensor, Tensor | None]:
        """The layers' pixels as one, and how much of the content they replace. Shared fits are those of frame `key`.

        Where masks add up to more than one, the layers share the pixel in proportion.
        """
        made = runtime.each(lambda index: self._coat(index, items, key), len(self.layers))
        if len(made) == 1 and self.layers[0].subject.mask is None and self.layers[0].strength.all():
            return made[0], None
        layers = [layer[items] for layer in self.layers]
        actives = [(layer.strength > 0).to(made[0]).view(-1, 1, 1, 1) for layer in layers]
        masks = [on if x.subject.area is None else on * x.subject.area for x, on in zip(layers, actives, strict=True)]
        if len(layers) == 1:
            return made[0], masks[0]
        total = sum(masks[1:], masks[0])
        if self.picture.latent is None and not (self.keeps_range and self.picture.is_hdr):
            made = [x.clamp(0, 1) for x in made]
        shares = [x * (mask / total.clamp_min(1e-30)) for x, mask in zip(made, masks, strict=True)]
        return sum(shares[1:], shares[0]), total.clamp_max(1)

    def finished(self, items: slice) -> Tensor:
        if not self.layers:
            return self.picture[items].frames.expand(items.stop - items.start, -1, -1, -1).clone()
        return self.picture[items].finished(*self.painted(items, items.start), self.keeps_range)
