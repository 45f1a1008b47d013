"""Renders a morph: each knot is laid and blended once, and frames are dissolves between knots."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from .. import runtime
from ..engine import Features, gaussian_of, novelty
from ..media import (
    EVEN_LIGHT,
    Bands,
    Lighting,
    Wrap,
    dissolved,
    energies_of,
    filled,
    fit_lighting,
    resize_mask,
    resized,
    weighted_sum,
)
from ..transport import AffineMap, Gaussian, fit_map, frechet_mean, w2_squared
from .kinds import with_alpha
from .knots import Knot, corner, shares_of
from .laying import laid
from .morph import Morph, source_pixels, visible_part
from .refining import refined_mixture

# A layer takes the mixture's colours before blending. The ridge keeps a nearly flat one from turning into its noise.
TONE_RIDGE = 0.03
# The most that a band is amplified in one place, and as a whole.
LOCAL_GAIN, WHOLE_GAIN = 2.0, 3.0
KEPT_KNOTS = 9
# Another texture's outline shows once its weight is this near the strongest.
OUTLINE_FADE = 0.19


@dataclass(frozen=True)
class Layer:
    pixels: Tensor
    wrap: Wrap
    is_color: bool

    @cached_property
    def energies(self) -> list[Tensor]:
        return energies_of(self.pixels, self.wrap, self.is_color)

    @cached_property
    def colors(self) -> Gaussian:
        return gaussian_of(self.pixels)

    def strength(self, level: int) -> Tensor:
        """Of one band, or of the broadest that the picture has."""
        return self.energies[min(level, len(self.energies) - 1)].mean().sqrt()


def _toned(pixels: Tensor, tone: AffineMap) -> Tensor:
    """`tone.apply` for a picture whose channels are planes."""
    offset = tone.end[..., None] - tone.matrix @ tone.start[..., None]
    return torch.baddbmm(offset.to(pixels), tone.matrix.to(pixels), pixels.flatten(2)).view(pixels.shape)


class MorphFrames:
    """Keeps the sources and the latest knots, for the length of one render."""

    def __init__(self, morph: Morph) -> None:
        self.morph, self.wrap, self.is_color = morph, morph.canvas.wrap, morph.kind.name == "color"
        self.sources = [self._source(index) for index in range(len(morph.pictures))]
        self._knots: dict[Knot, Layer] = {}

    def knot(self, knot: Knot) -> Layer:
        latest = self._knots.pop(knot, None) or self._knot(knot)
        self._knots = dict([*self._knots.items(), (knot, latest)][-KEPT_KNOTS:])
        return latest

    def _source(self, index: int) -> tuple[Layer, Lighting]:
        morph, picture, swatch = self.morph, self.morph.pictures[index], self.morph.swatches[index]
        pixels = source_pixels(picture, swatch.size, morph.canvas, morph.hole)
        lighting, visible = EVEN_LIGHT, visible_part(morph.hole, swatch.size)
        if trust := morph.unevenness[index]:
            lighting = replace(fit_lighting(pixels, visible, swatch.lattice, self.is_color), trust=trust)
        return Layer(lighting.removed(pixels), swatch.tiles, self.is_color), lighting

    def _layer(self, index: int, shifts: Tensor) -> Layer:
        source, swatch = self.sources[index][0], self.morph.swatches[index]
        return Layer(laid(source.pixels, swatch, shifts), self.wrap, self.is_color)

    def _knot(self, knot: Knot) -> Layer:
        layers = [self._layer(index, shifts) for index, shifts in self.morph.layouts[knot].shifts.items()]
        if len(layers) == 1:
            return layers[0]
        sources = [self.sources[index][0] for index in knot.members]
        weights = torch.tensor([knot.weights[index] for index in knot.members], dtype=torch.float64)
        shares = list(weights.float().view(-1, 1, 1, 1, 1))
        colors = frechet_mean([source.colors for source in sources], weights[None])
        toned = []
        for layer in layers:
            tone = fit_map(layer.colors, colors, ridge=TONE_RIDGE)
            toned.append(replace(layer, pixels=_toned(layer.pixels, tone)))
        blend, gains = Bands.of(weighted_sum(shares, [layer.pixels for layer in toned]), self.wrap, self.is_color), []
        for level, energy in enumerate(blend.energies):
            # The layers say where the detail is, and the textures themselves how strong it should be in all.
            local = weighted_sum(shares, [layer.energies[level] for layer in toned])
            parts = [w * x.strength(level) for w, x in zip(weights.tolist(), sources, strict=True) if x.energies]
            gain = (local / energy).sqrt().clamp_max(LOCAL_GAIN)
            gains.append(gain * (sum(parts) / (energy * gain.square()).mean().sqrt()).clamp(1 / WHOLE_GAIN, WHOLE_GAIN))
        return Layer(blend.amplified(gains), self.wrap, self.is_color)

    def _on_own_layout(self, values: Tensor, index: int) -> Tensor:
        swatch, layout = self.morph.swatches[index], self.morph.layouts[corner(index, len(self.morph.order))]
        return laid(resized(values, swatch.size, swatch.tiles), swatch, layout.shifts[index])

    def on_canvas(self, values: Tensor) -> Tensor:
        """A map (1, 1, h, w) of the first texture, as that texture lies on the canvas."""
        return self._on_own_layout(values, self.morph.order.index(0))

    def _with_alpha(self, pixels: Tensor, weights: Tensor) -> Tensor:
        """An outline is no texton. It is that of the strongest texture, and fades over where another is as strong."""
        alphas = [picture.alpha for picture in self.morph.pictures]
        if all(alpha is None for alpha in alphas):
            return pixels
        weights = weights if weights.ndim == 4 else weights.view(-1, 1, 1, 1)
        shares = (weights - weights.amax(0) + OUTLINE_FADE).clamp_min(0).float()
        opaque = torch.ones_like(pixels[:, :1])
        outlines = [opaque if x is None else self._on_own_layout(x, index) for index, x in enumerate(alphas)]
        return torch.cat([pixels, weighted_sum((shares / shares.sum(0)).split(1), outlines).clamp(0, 1)], 1)

    def _mended(self, layer: Layer, hole: Tensor) -> Tensor:
        """The original around the hole. In it lies the layer, in the original's light and meeting its rim."""
        picture, (source, lighting) = self.morph.pictures[0], self.sources[0]
        size, visible = self.morph.canvas.size, visible_part(hole, self.morph.canvas.size)
        assert visible is not None
        made = lighting.restored(layer.pixels + filled(source.pixels - layer.pixels, visible))
        made = self._with_alpha(self.morph.kind.finished(made), torch.ones(1))
        original = picture.frames.to(made)
        if picture.size != size:
            original = self._with_alpha(self.morph.kind.finished(resized(picture.pixels(), size)), torch.ones(1))
        return original.lerp(made, resize_mask(hole, size).clamp(0, 1))

    def _refined(self, pixels: Tensor, weights: Tensor, steps: int) -> Tensor:
        canvas, members = self.morph.canvas, weights.nonzero()[:, 0].tolist()
        styles = []
        for index in members:
            own = replace(canvas, size=self.morph.swatches[index].size, wrap=self.morph.swatches[index].tiles)
            styles.append(Features.of(self.morph.pictures[index], own, self.sources[index][0].pixels).gaussians(None))
        targets = {k: frechet_mean([style[k] for style in styles], weights[None, members]) for k in styles[0]}
        main = styles[int(weights[members].argmax())][canvas.level]
        change = novelty(w2_squared(main, targets[canvas.level]), main, targets[canvas.level])
        return refined_mixture(pixels, canvas, targets, steps, change)

    def _dissolved(self, shares: dict[Knot, Tensor]) -> Tensor:
        layers, masks = [self.knot(knot) for knot in shares], list(shares.values())
        pixels = layers[0].pixels
        if len(layers) > 1:
            pixels = dissolved(
                masks, [x.pixels for x in layers], [x.energies for x in layers], self.wrap, self.is_color
            )
        return self.morph.kind.finished(pixels)

    def _with_exact_ends(self, pixels: Tensor, weights: Tensor) -> Tensor:
        """A texture of the canvas's size is itself where it has all the weight, unless that seams a transition."""
        morph = self.morph
        for picture, swatch, weight in zip(morph.pictures, morph.swatches, weights, strict=True):
            is_seamed = weights.ndim == 4 and any(swatch.seams)
            if morph.keeps_ends and picture.size == morph.canvas.size and not is_seamed and weight.max() == 1:
                pixels = with_alpha(picture.frames, pixels).where(weight.to(pixels) == 1, pixels)
        return pixels

    def __call__(self, weights: Tensor, refine: int) -> Tensor:
        """One frame, for weights (J,) or masks (2, 1, H, W), in the order in which the textures were given."""
        weights = weights[self.morph.order]
        shares = shares_of(weights)
        with runtime.share(0, 0.2):
            morph = self.morph = self.morph.solved(shares)
        with runtime.share(0.2, 0.2):
            if morph.hole is not None and morph.swatches[0].size == morph.canvas.size:
                return self._mended(self.knot(corner(0, 1)), morph.hole)
            pixels = self._dissolved(shares)
        if refine and weights.max() < 1:
            with runtime.share(0.2, 1):
                pixels = morph.kind.finished(self._refined(pixels, weights, refine))
        with runtime.share(1, 1):
            return self._with_exact_ends(self._with_alpha(pixels, weights), weights)
