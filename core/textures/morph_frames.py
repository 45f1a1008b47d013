"""Renders a morph: each mixture is laid and blended once, and frames are dissolves between mixtures."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from .. import runtime
from ..engine import gaussian_of, novelty, refined
from ..media import (
    EVEN_LIGHT,
    Bands,
    Lighting,
    Wrap,
    dissolved,
    energies_of,
    filled,
    fit_lighting,
    resized,
    resized_bilinear,
    weighted_sum,
)
from ..transport import AffineMap, Gaussian, fit_map, frechet_mean, w2_squared
from .key_mixtures import KeyMixture, corner, shares_of
from .kinds import with_alpha
from .morph import Morph, source_pixels, visible_part
from .stitching import stitched

# A layer takes the mixture's colours before blending. The ridge keeps a nearly flat one from turning into its noise.
TONE_RIDGE = 0.03
# The most that a band is amplified in one place, and as a whole.
LOCAL_GAIN, WHOLE_GAIN = 2.0, 3.0
KEPT_MIXTURES = 9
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
    """Keeps the sources and the latest mixtures, for the length of one render."""

    def __init__(self, morph: Morph) -> None:
        self.morph, self.wrap, self.is_color = morph, morph.canvas.wrap, morph.kind.name == "color"
        self.sources = [self._source(index) for index in range(len(morph.pictures))]
        self._mixtures: dict[KeyMixture, Layer] = {}

    def mixture(self, mixture: KeyMixture) -> Layer:
        latest = self._mixtures.pop(mixture, None) or self._mixture(mixture)
        self._mixtures = dict([*self._mixtures.items(), (mixture, latest)][-KEPT_MIXTURES:])
        return latest

    def _source(self, index: int) -> tuple[Layer, Lighting]:
        morph, picture, exemplar = self.morph, self.morph.pictures[index], self.morph.exemplars[index]
        pixels = source_pixels(picture, exemplar.size, morph.canvas, morph.hole)
        lighting, visible = EVEN_LIGHT, visible_part(morph.hole, exemplar.size)
        if trust := morph.unevenness[index]:
            lighting = replace(fit_lighting(pixels, visible, exemplar.lattice, self.is_color), trust=trust)
        return Layer(lighting.removed(pixels), exemplar.tiles, self.is_color), lighting

    def _layer(self, index: int, shifts: Tensor) -> Layer:
        source, exemplar = self.sources[index][0], self.morph.exemplars[index]
        return Layer(stitched(source.pixels, exemplar, shifts), self.wrap, self.is_color)

    def _mixture(self, mixture: KeyMixture) -> Layer:
        layers = [self._layer(index, shifts) for index, shifts in self.morph.layouts[mixture].shifts.items()]
        if len(layers) == 1:
            return layers[0]
        sources = [self.sources[index][0] for index in mixture.members]
        weights = torch.tensor([mixture.weights[index] for index in mixture.members], dtype=torch.float64)
        shares = list(weights.float().view(-1, 1, 1, 1, 1))
        colors = frechet_mean([source.colors for source in sources], weights[None])
        toned = []
        for layer in layers:
            tone = fit_map(layer.colors, colors, ridge=TONE_RIDGE)
            toned.append(replace(layer, pixels=_toned(layer.pixels, tone)))
        blend, gains = Bands.of(weighted_sum(shares, [layer.pixels for layer in toned]), self.wrap, self.is_color), []
        for level, energy in enumerate(blend.energies):
            # A blend is dull, so each band gets back the layers' local energy, scaled to the textures' overall energy.
            local = weighted_sum(shares, [layer.energies[level] for layer in toned])
            parts = [w * x.strength(level) for w, x in zip(weights.tolist(), sources, strict=True) if x.energies]
            gain = (local / energy).sqrt().clamp_max(LOCAL_GAIN)
            gains.append(gain * (sum(parts) / (energy * gain.square()).mean().sqrt()).clamp(1 / WHOLE_GAIN, WHOLE_GAIN))
        return Layer(blend.amplified(gains), self.wrap, self.is_color)

    def _on_own_layout(self, values: Tensor, index: int) -> Tensor:
        exemplar, layout = self.morph.exemplars[index], self.morph.layouts[corner(index, len(self.morph.order))]
        return stitched(resized(values, exemplar.size, exemplar.tiles), exemplar, layout.shifts[index])

    def on_canvas(self, values: Tensor) -> Tensor:
        """A map (1, 1, h, w) of the first texture, as that texture lies on the canvas."""
        return self._on_own_layout(values, self.morph.order.index(0))

    def _with_alpha(self, pixels: Tensor, weights: Tensor) -> Tensor:
        """Blending alphas would make cut-outs see-through, so the result takes that of the strongest texture."""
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
        return original.lerp(made, resized_bilinear(hole, size).clamp(0, 1))

    def _refined(self, pixels: Tensor, weights: Tensor, steps: int) -> Tensor:
        canvas, members = self.morph.canvas, weights.nonzero()[:, 0].tolist()
        styles = []
        for index in members:
            own = replace(canvas, size=self.morph.exemplars[index].size, wrap=self.morph.exemplars[index].tiles)
            maps = own.maps(own.pixels(self.sources[index][0].pixels))[1:]
            styles.append(dict(enumerate(map(gaussian_of, maps), 1)))
        targets = {k: frechet_mean([style[k] for style in styles], weights[None, members]) for k in styles[0]}
        main = styles[int(weights[members].argmax())][canvas.level]
        change = novelty(w2_squared(main, targets[canvas.level]), main, targets[canvas.level])
        return refined(pixels, canvas, targets, steps, change)

    def _dissolved(self, shares: dict[KeyMixture, Tensor]) -> Tensor:
        layers, masks = [self.mixture(mixture) for mixture in shares], list(shares.values())
        pixels = layers[0].pixels
        if len(layers) > 1:
            pixels = dissolved(
                masks, [x.pixels for x in layers], [x.energies for x in layers], self.wrap, self.is_color
            )
        return self.morph.kind.finished(pixels)

    def _with_exact_ends(self, pixels: Tensor, weights: Tensor) -> Tensor:
        """A texture of the canvas's size is itself where it has all the weight, unless that seams a transition."""
        morph = self.morph
        for picture, exemplar, weight in zip(morph.pictures, morph.exemplars, weights, strict=True):
            is_seamed = weights.ndim == 4 and any(exemplar.seams)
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
            if morph.hole is not None and morph.exemplars[0].size == morph.canvas.size:
                return self._mended(self.mixture(corner(0, 1)), morph.hole)
            pixels = self._dissolved(shares)
        if refine and weights.max() < 1:
            with runtime.share(0.2, 1):
                pixels = morph.kind.finished(self._refined(pixels, weights, refine))
        with runtime.share(1, 1):
            return self._with_exact_ends(self._with_alpha(pixels, weights), weights)
