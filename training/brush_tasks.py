"""Trains the networks that paint by scales, on the frozen encoder."""

import random
import shutil
from argparse import Namespace
from dataclasses import dataclass
from typing import override

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from ot_style.core.codecs.brush_network import DETAIL_LEVEL, STROKE_LEVEL, Brushes
from ot_style.core.codecs.bundled import BRUSHES, WEIGHTS
from ot_style.core.codecs.codec import cropped
from ot_style.core.codecs.network import Pyramid
from ot_style.core.engine import Atlas, fit_matcher
from ot_style.core.engine.noise import grain, stroke_noise
from ot_style.core.media import LUMA, NO_WRAP, blurred, cells_of, luma, resized, size_of
from ot_style.core.transport import RIDGE, Gaussian, diagonal

from . import losses
from .examples import Content, Pool
from .losses import StyleTarget
from .passes import autocast, encode, gaussian, step_down, transport
from .task import Losses, Task
from .teacher import Maps

TONE_CROPS = 200
# The weights of lightness in the transport's cost that keep_tones spans.
TONE_WEIGHTS = (0, 0.01, 0.03, 0.03, 0.1, 0.1, 0.5, 2)
USUAL_NOISE, USUAL_TONE_WEIGHT = 0.1, 0.03


@dataclass(frozen=True)
class Measured:
    pixels: Tensor
    top: Tensor
    gaussians: list[Gaussian]
    """From level 1 up."""


class BrushTask(Task):
    network: Brushes
    file = BRUSHES.name

    def __init__(self, options: Namespace) -> None:
        super().__init__(options, "resnet50")
        self.codec = Pyramid().requires_grad_(False).to(options.device).to(memory_format=torch.channels_last)
        self.codec.load_state_dict(load_file(WEIGHTS))
        shutil.copyfile(WEIGHTS, options.run / WEIGHTS.name)
        self.network = Brushes().to(options.device).to(memory_format=torch.channels_last)
        if options.start:
            self.network.load_state_dict(load_file(options.start))
        else:
            self._start_from_codec()

    @torch.no_grad()
    def _start_from_codec(self) -> None:
        """The new layers add nothing at first, so the brushes paint as the codec does."""
        network, decoder, rng = self.network, self.codec.decoder, random.Random(0)
        network.decoder.load_state_dict(decoder[: len(network.decoder)].state_dict())
        detour, *to_pixels = network.detail.children()
        nn.Sequential(*to_pixels).load_state_dict(decoder[0].state_dict())
        for weight in (*network.shaper.shape[-1].parameters(), *[*detour.children()][-1].parameters()):
            weight.zero_()
        crops = [encode(self.codec, self.any_crop(128, rng), 5, self.dtype) for _ in range(TONE_CROPS)]
        for level, axis in enumerate(network.tones, 1):
            pairs = [torch.cat([x[level].float(), F.avg_pool2d(luma(x[0]) / 2, 2**level)], 1) for x in crops]
            cov = cells_of(torch.cat(pairs), 1)[0].T.cov().double()
            ridge = RIDGE * diagonal(cov).mean() * torch.eye(len(axis)).to(cov)
            axis.copy_(torch.linalg.solve(cov[:-1, :-1] + ridge, cov[:-1, -1]))

    def measured(self, pixels: Tensor) -> Measured:
        levels = encode(self.codec, pixels, STROKE_LEVEL, self.dtype)
        return Measured(pixels, levels[-1], [gaussian(x) for x in levels])

    def targets(self, pixels: Tensor) -> dict[str, StyleTarget]:
        return {name: StyleTarget.of(x) for name, x in losses.style_layers(pixels, self.teacher(pixels)).items()}

    def paint(
        self, content: Tensor, style: Measured, noise: float, tones: float, motifs: float, rng: random.Random
    ) -> tuple[Tensor, Tensor]:
        """The painting, and its pixels before the last map."""
        axes = [F.normalize(axis.to(content).double(), dim=0) * tones**0.5 for axis in (LUMA, *self.network.tones)]
        target = style.gaussians[-1]
        with torch.no_grad():
            # A sheet that wraps has the crop's own size, and is quick to make.
            sheet = stroke_noise(size_of(content), (True, True), rng.randrange(2**31), content.device)
            levels = encode(self.codec, content + noise * content.std() * sheet, STROKE_LEVEL, self.dtype)
            x = transport(levels[-1], target, axes[STROKE_LEVEL - 1])
            if motifs:
                atlas = Atlas.of([style.top], [torch.ones_like(style.top[:, :1])])
                partners = fit_matcher(x, torch.ones_like(x[:, :1]), atlas, target, NO_WRAP).partners(x, NO_WRAP)
                x = transport(x.lerp(partners, motifs), target, axes[STROKE_LEVEL - 1])
        with autocast(x, self.dtype):
            shaper = self.network.shaper
            strokes = shaper.shape.run(shaper.inputs(x, levels[-1], target.mean, diagonal(target.cov).sqrt()))
        x = x + cropped(strokes, size_of(x))
        for level in range(STROKE_LEVEL - 1, 0, -1):
            decoded = cropped(step_down(self.network.decoder, x, level + 1, self.dtype), size_of(levels[level - 1]))
            x = transport(decoded, style.gaussians[level - 1], axes[level - 1])
        return x, decoded


class Paint(BrushTask):
    """Paint at the base size as users do, with noise, kept tones and motifs, and ask the teacher what it sees."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.network.detail.requires_grad_(False)
        self.contents = Pool(
            lambda rng: Content.of(self.content(options.content_side, rng), self.teacher, rng), 6, 1000
        )
        self.styles = Pool(self._style, 10, 800)

    def _style(self, rng: random.Random) -> tuple[Measured, dict[str, StyleTarget]]:
        pixels = self.style(self.options.style_side, rng)
        return self.measured(pixels), self.targets(pixels)

    @override
    def losses(self, rng: random.Random) -> Losses:
        content, (style, targets) = self.contents.draw(rng), self.styles.draw(rng)
        noise = USUAL_NOISE * rng.uniform(0.6, 1.5) * (rng.random() < 0.9)
        tones, motifs = rng.choice(TONE_WEIGHTS), rng.uniform(0.2, 0.8) * (rng.random() < 0.2)
        made, decoded = self.paint(content.pixels, style, noise, tones, motifs, rng)
        maps = self.teacher(made[content.window])
        return {
            "style": losses.style_loss(made[content.window], maps, targets),
            "layout": self.options.layout * (0.4 if motifs else 1) * losses.layout_loss(maps, content.maps),
            "halo": 0.4 * losses.halo_loss(made, content.pixels, style.pixels),
            "range": losses.range_loss(made) + 0.1 * F.l1_loss(decoded, made.detach()),
            "tone": 0.1 * tones / (tones + 0.1) * losses.tone_loss(made, content.pixels),
        }


@dataclass(frozen=True)
class Enlargement:
    start: Tensor
    """The enlarged painting, with the content's new octave."""
    preview: Tensor
    style: Tensor
    gaussians: list[Gaussian]
    targets: dict[str, StyleTarget]
    maps: Maps
    """What the teacher sees in `start`, or in the true picture if there is one."""


class Enlarge(BrushTask):
    """Add the style's paint to an enlarged painting, and keep what its preview shows."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.network.requires_grad_(False).detail.requires_grad_(True)
        self.examples = Pool(self._example, 6, 1000)

    def _detailed(self, start: Tensor, style: list[Gaussian], rng: random.Random) -> Tensor:
        start = start + rng.uniform(0.005, 0.03) * start.std() * grain(
            size_of(start), rng.randrange(2**31), start.device
        )
        moved = transport(encode(self.codec, start, DETAIL_LEVEL, self.dtype)[-1], style[DETAIL_LEVEL - 1])
        with autocast(moved, self.dtype):
            x = cropped(self.network.detail.run(moved), size_of(start)) * 2 - 1
        return x - blurred(x - start, NO_WRAP)

    def _example(self, rng: random.Random) -> Enlargement:
        side, style_side = self.options.content_side, self.options.style_side
        ratio = rng.choice([2, 2, 2, rng.uniform(1.2, 2.2)])
        size, small = (side, side), (round(side / ratio),) * 2
        # Large scans are softer than the small pictures that there are to train on.
        zoomed = round(style_side * (rng.uniform(1, 1.7) if rng.random() < 0.5 else 1))
        style = resized(self.style(style_side, rng), (zoomed, zoomed))[..., :style_side, :style_side].clamp(-1, 1)
        if rng.random() < 0.15:
            # A real painting, shrunk, shows what its edges should become.
            style = style[..., :side, :side].contiguous(memory_format=torch.channels_last)
            start = preview = resized(resized(style, (small[0], small[1])), size)
            maps = self.teacher(style)
        else:
            start, preview = self._painted(self.content(side, rng), style, ratio, rng)
            maps = self.teacher(start)
        gaussians = self.measured(style).gaussians
        return Enlargement(start, preview, style, gaussians, self.targets(style), {"vgg3": maps["vgg3"]})

    def _painted(self, content: Tensor, style: Tensor, ratio: float, rng: random.Random) -> tuple[Tensor, Tensor]:
        """A painting of the shrunk content, enlarged: with the content's new octave, and without."""
        steps = rng.choice([1, 1, 2])
        sides = [round(content.shape[2] / ratio**step) for step in range(steps, -1, -1)]
        contents = [resized(content, (side, side)) for side in sides]
        # Beyond the style's own size, one scale follows another with the same statistics.
        style_side = round(style.shape[2] / rng.choice([1, ratio, ratio]))
        smaller = self.measured(resized(style, (style_side, style_side)))
        made = self.paint(contents[0], smaller, USUAL_NOISE, USUAL_TONE_WEIGHT, 0, rng)[0].clamp(-1, 1)
        gain = rng.uniform(0.3, 0.9) * min(1.5, float(made.std() / (content.std() + 0.05)))
        for step in range(1, steps + 1):
            size = size_of(contents[step])
            start = resized(made - gain * luma(contents[step - 1]), size) + gain * luma(contents[step])
            made = self._detailed(start, smaller.gaussians, rng) if step < steps else made
        return start, resized(made, size)

    @override
    def losses(self, rng: random.Random) -> Losses:
        example = self.examples.draw(rng)
        made = self._detailed(example.start, example.gaussians, rng)
        maps, shift = self.teacher(made), F.avg_pool2d(made - example.preview, 2)
        return {
            "style": losses.style_loss(made, maps, example.targets),
            "layout": self.options.layout * losses.unlikeness(maps["vgg3"], example.maps["vgg3"]),
            "preview": 0.35 * shift.abs().mean() / (example.preview.std() + 0.1),
            "crisp": 0.07 * (losses.sharpness(made) / losses.sharpness(example.style)).log().abs(),
            "speckle": 0.5 * losses.speckle_loss(made, example.style),
            "range": losses.range_loss(made),
        }
