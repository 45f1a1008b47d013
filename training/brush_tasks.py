"""Trains the networks that paint by scales, on the frozen encoder and through the product's own renderer."""

import random
import shutil
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import override

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from ot_style.core.codecs import DETAIL_LEVEL, STROKE_LEVEL, BrushCodec
from ot_style.core.codecs.brush_network import Brushes
from ot_style.core.codecs.bundled import BRUSHES, WEIGHTS, bundled
from ot_style.core.codecs.network import Pyramid
from ot_style.core.codecs.placed import loaded
from ot_style.core.codecs.stage import Stage
from ot_style.core.engine import Canvas, Features, Plan, Style, follow, plan_of
from ot_style.core.engine.monge import FULL_STRENGTH
from ot_style.core.engine.scales import Enlarge as EnlargeStep
from ot_style.core.media import MaskedPicture, Picture, Size, cells_of, luma, resized, scaled, size_of
from ot_style.core.paint.by_scales import VARIATION, Brush, ByScales
from ot_style.core.paint.recipe import MongeMap
from ot_style.core.paint.references import style_from
from ot_style.core.transport import RIDGE, diagonal

from . import losses
from .examples import Content, Pool
from .losses import StyleTarget
from .passes import autocast
from .task import Losses, Task
from .teacher import Maps

TONE_CROPS = 200
KEEP_TONES = (0, 0.15, 0.2, 0.2, 0.3, 0.3, 0.55, 0.9)


def _masked(pixels: Tensor) -> MaskedPicture:
    """The renderer's pixels are in [0, 1], and the teachers' in [-1, 1]."""
    return MaskedPicture(Picture(pixels / 2 + 0.5))


def _signed(features: Features) -> Tensor:
    return features.map * 2 - 1


def _in_precision(forward: Callable[[Tensor], Tensor], dtype: torch.dtype, x: Tensor) -> Tensor:
    with autocast(x, dtype):
        return forward(x)


@torch.no_grad()
def _encoded(pixels: Tensor, level: int = STROKE_LEVEL) -> Features:
    return Features.of(_masked(pixels), Canvas(bundled(), level, size_of(pixels)))


class BrushTask(Task):
    network: Brushes
    file = BRUSHES.name

    def __init__(self, options: Namespace) -> None:
        super().__init__(options, "resnet50")
        shutil.copyfile(WEIGHTS, options.run / WEIGHTS.name)
        self.network = Brushes().to(options.device).to(memory_format=torch.channels_last)
        if options.start:
            self.network.load_state_dict(load_file(options.start))
        else:
            self._start_from_codec()
        # Only the networks run in half precision. Covariances must not.
        for stage in (x for x in self.network.modules() if isinstance(x, Stage)):
            stage.forward = partial(_in_precision, stage.forward, self.dtype)  # type: ignore[method-assign]
        self.codec = BrushCodec(bundled(), self.network, lambda: self.network)

    @torch.no_grad()
    def _start_from_codec(self) -> None:
        """The new layers add nothing at first, so the brushes paint as the codec does."""
        network, decoder, rng = self.network, loaded(Pyramid, WEIGHTS).decoder, random.Random(0)
        network.decoder.load_state_dict(decoder[: len(network.decoder)].state_dict())
        detour, *to_pixels = network.detail.children()
        nn.Sequential(*to_pixels).load_state_dict(decoder[0].state_dict())
        for weight in (*network.shaper.shape[-1].parameters(), *[*detour.children()][-1].parameters()):
            weight.zero_()
        crops = [_encoded(self.any_crop(128, rng), 5).originals[1:] for _ in range(TONE_CROPS)]
        for level, axis in enumerate(network.tones, 1):
            pairs = [torch.cat([x[level].float(), F.avg_pool2d(luma(x[0]), 2**level)], 1) for x in crops]
            cov = cells_of(torch.cat(pairs), 1)[0].T.cov().double()
            ridge = RIDGE * diagonal(cov).mean() * torch.eye(len(axis)).to(cov)
            axis.copy_(torch.linalg.solve(cov[:-1, :-1] + ridge, cov[:-1, -1]))

    def targets(self, pixels: Tensor) -> dict[str, StyleTarget]:
        return {name: StyleTarget.of(x) for name, x in losses.style_layers(pixels, self.teacher(pixels)).items()}

    def recipe(self, content: Tensor, canvas: Size, style: Style, brush: Brush, motifs: float = 0) -> ByScales:
        levels = range(STROKE_LEVEL, 0, -1)
        maps = tuple(MongeMap(k, style, FULL_STRENGTH, motifs=motifs * (k == STROKE_LEVEL)) for k in levels)
        return ByScales(_masked(content), Canvas(self.codec, STROKE_LEVEL, canvas), maps, brush=brush)


class Paint(BrushTask):
    """Paint at the base size as users do, with noise, kept tones and motifs, and ask the teacher what it sees."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.network.detail.requires_grad_(False)
        self.contents = Pool(
            lambda rng: Content.of(self.content(options.content_side, rng), self.teacher, rng), 6, 1000
        )
        self.styles = Pool(self._style, 10, 800)

    def _style(self, rng: random.Random) -> tuple[Tensor, Style, dict[str, StyleTarget]]:
        pixels = self.style(self.options.style_side, rng)
        return pixels, style_from(_encoded(pixels)), self.targets(pixels)

    @override
    def losses(self, rng: random.Random) -> Losses:
        content, (style_pixels, style, targets) = self.contents.draw(rng), self.styles.draw(rng)
        variation = VARIATION * rng.uniform(0.5, 1.3) * (rng.random() < 0.9)
        brush = Brush(rng.randrange(2**31), variation, rng.choice(KEEP_TONES))
        motifs = rng.uniform(0.2, 0.8) * (rng.random() < 0.2)
        recipe = self.recipe(content.pixels, size_of(content.pixels), style, brush, motifs)
        # In two parts, to see the networks' own pixels before the last map corrects their colours.
        strokes, colors = replace(recipe, maps=recipe.maps[:-1]), replace(recipe, maps=recipe.maps[-1:])
        start = Features.start(recipe.content, recipe.canvas)
        decoded, _ = follow(plan_of([*strokes.opening(), *strokes.descent(1)]), start)
        made = _signed(follow(plan_of(colors.descent(0)), decoded)[0])
        maps, tones = self.teacher(made[content.window]), brush.keep_tones**3
        return {
            "style": losses.style_loss(made[content.window], maps, targets),
            "layout": self.options.layout * (0.4 if motifs else 1) * losses.layout_loss(maps, content.maps),
            "halo": 0.4 * losses.halo_loss(made, content.pixels, style_pixels),
            "range": losses.range_loss(made) + 0.1 * F.l1_loss(_signed(decoded), made.detach()),
            "tone": 0.1 * tones / (tones + 0.03) * losses.tone_loss(made, content.pixels),
        }


@dataclass(frozen=True)
class Enlargement:
    preview: Features
    last_scale: Plan
    style: Tensor
    targets: dict[str, StyleTarget]
    maps: Maps
    """What the teacher sees before the last scale is painted, or in the true picture if there is one."""


class Enlarge(BrushTask):
    """Add the style's paint to an enlarged painting, and keep what its preview shows."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.network.requires_grad_(False).detail.requires_grad_(True)
        self.examples = Pool(self._example, 6, 1000)

    def _style(self, pixels: Tensor, ratio: float, doublings: int) -> Style:
        """The crop is the style at the last scale. Beyond a style's own size, scales have the same statistics."""
        base = style_from(_encoded(resized(pixels, scaled(size_of(pixels), 1 / ratio))))
        fine = _encoded(pixels, DETAIL_LEVEL)
        return replace(base, scales=(*[base.gaussians] * doublings, {DETAIL_LEVEL: fine.measure(fine.map)}))

    @torch.no_grad()
    def _example(self, rng: random.Random) -> Enlargement:
        side, style_side = self.options.content_side, self.options.style_side
        ratio, doublings = rng.choice([2, 2, 2, rng.uniform(1.2, 2.2)]), rng.choice([0, 0, 1])
        # Large scans are softer than the small pictures that there are to train on.
        zoomed = round(style_side * (rng.uniform(1, 1.7) if rng.random() < 0.5 else 1))
        pixels = resized(self.style(style_side, rng), (zoomed, zoomed))[..., :style_side, :style_side].clamp(-1, 1)
        style, canvas = self._style(pixels, rng.choice([1, ratio, ratio]), doublings), side / ratio / 2**doublings
        recipe = self.recipe(self.content(side, rng), (round(canvas),) * 2, style, Brush(rng.randrange(2**31)))
        plan = recipe.plan()
        last = max(index for index, (step, _) in enumerate(plan) if isinstance(step, EnlargeStep))
        preview, _ = follow(plan[:last], Features.start(recipe.content, recipe.canvas))
        if rng.random() < 0.15 and style_side >= side:
            # A real painting, shrunk, shows what its edges should become. No content guides it.
            shown = pixels[..., :side, :side].contiguous(memory_format=torch.channels_last)
            small, no_guide = resized(shown / 2 + 0.5, size_of(preview.map)), (0 * preview.originals[0],)
            preview = replace(preview, map=small, originals=no_guide, full_size=0 * preview.full_size)
        else:
            shown = _signed(follow(plan[last : last + 1], preview)[0])
        return Enlargement(preview, plan[last:], pixels, self.targets(pixels), {"vgg3": self.teacher(shown)["vgg3"]})

    @override
    def losses(self, rng: random.Random) -> Losses:
        example = self.examples.draw(rng)
        made = _signed(follow(example.last_scale, example.preview)[0])
        preview = resized(_signed(example.preview), size_of(made))
        maps, shift = self.teacher(made), F.avg_pool2d(made - preview, 2)
        return {
            "style": losses.style_loss(made, maps, example.targets),
            "layout": self.options.layout * losses.unlikeness(maps["vgg3"], example.maps["vgg3"]),
            "preview": 0.35 * shift.abs().mean() / (preview.std() + 0.1),
            "crisp": 0.07 * (losses.sharpness(made) / losses.sharpness(example.style)).log().abs(),
            "speckle": 0.5 * losses.speckle_loss(made, example.style),
            "range": losses.range_loss(made),
        }
