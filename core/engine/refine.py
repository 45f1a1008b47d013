"""Gradient steps on the pixels, down the W2 distance to a style."""

import random
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..checks import whole
from ..codecs import NOISE_VARIANCE, AutoencoderCodec, BrushCodec, Codec
from ..media import MaskedPicture, Size, Wrap, box_mean, carried_over, cells_of, per_item, resized_bilinear, size_of
from ..transport import Gaussian, fit_map, trace
from .borders import mirrored
from .canvas import Canvas
from .features import Aim, Features, gaussian_of
from .monge import contrast_for
from .renderer import Move

# Gradients hold every layer of the whole picture at once: about 400 bytes a pixel in the bundled codec.
MAX_REFINE_PIXELS = 4096**2
MOST_STEPS = 2000
RATE = 0.018
SCALES = (1, 4)
COLOR_WEIGHT = 0.3
LAYOUT_WEIGHT = 0.6
# Each step sees the picture at another offset, which keeps it from fitting patterns to the encoder's own grid.
JITTER = 8
PREVIEW_EVERY = 5
# On a flat or unstyled frame the distance is rounding alone, whose gradient would overflow half precision.
LARGEST_SCALE = 100

type Shift = tuple[int, int]


def check_refinable(steps: int, size: Size, codec: Codec) -> None:
    """`size` is that of the canvas."""
    whole(steps, "refine", 0, MOST_STEPS)
    if steps and isinstance(codec, AutoencoderCodec):
        raise ValueError("Refining needs gradients, which a VAE codec does not give. Set refine to 0.")
    if steps and size[0] * size[1] > MAX_REFINE_PIXELS:
        raise ValueError(
            f"A canvas of {size[1]} x {size[0]} is over the {MAX_REFINE_PIXELS // 10**6} megapixels for refining. "
            "Scale down, raise brush_size or set refine to 0."
        )


@dataclass(frozen=True)
class _Loss:
    canvas: Canvas
    targets: Mapping[int, Gaussian]
    layout: Tensor
    """Pixels whose arrangement is to be kept. W2 alone does not care where things are."""
    weights: Tensor | None

    def _shifted(self, x: Tensor, shift: Shift) -> Tensor:
        """A mirrored margin keeps every pixel in view, and away from the encoder's false border."""
        for axis, by, wraps in zip((2, 3), shift, self.canvas.wrap, strict=True):
            x = x.roll(by, axis) if wraps else mirrored(x, axis, -JITTER - by, x.shape[axis] + 3 * JITTER - by, 1)
        return x

    def __call__(self, pixels: Tensor, shift: Shift) -> Tensor:
        """A sum with the gradient of W2 at each level, which is x - T(x) with the Monge map T held fixed."""
        with torch.no_grad():
            layout = self.canvas.maps(self._shifted(self.layout, shift))[-1]
        maps, top = self.canvas.maps(self._shifted(pixels, shift)), self.canvas.level
        weights = (
            None if self.weights is None else self._shifted(resized_bilinear(self.weights, size_of(pixels)), shift)
        )
        terms = [(cells_of(maps[k]) * self._gradient(maps[k].detach(), k, weights)).sum().float() for k in self.targets]
        made, wanted = (cells_of(x).float() for x in (maps[top], layout))
        likeness = F.cosine_similarity(made - made.mean(1, True), wanted - wanted.mean(1, True), 2, eps=1e-3).sum()
        return torch.stack(terms).sum() - LAYOUT_WEIGHT * self._area(top) * likeness

    def _area(self, level: int) -> float:
        """Of one cell. Adam ignores the common scale, and this one keeps gradients within half precision's range."""
        return (self.canvas.codec.stride(level) / self.canvas.codec.stride(self.canvas.level)) ** 2 * 4

    @torch.no_grad()
    def _gradient(self, x: Tensor, level: int, weights: Tensor | None) -> Tensor:
        source, target, cells = gaussian_of(x, weights), self.targets[level], cells_of(x)
        affine = fit_map(source, target, ridge=self.canvas.codec.ridge(level))
        spread = trace(target.cov) + trace(source.cov) + 1e-3
        weight = COLOR_WEIGHT if level == 1 else 1
        scale = weight * self._area(level) / (spread * (affine.cost(source) + 1e-3 * spread)).sqrt()
        gradient = (cells - affine.apply(cells)) * scale.clamp_max(LARGEST_SCALE).to(cells).view(-1, 1, 1)
        return gradient if weights is None else gradient * cells_of(resized_bilinear(weights, size_of(x))).to(cells)


def _descended(pixels: Tensor, loss: _Loss, steps: int, change: Tensor) -> Tensor:
    """`change` scales the steps of each frame, so that a frame that was barely styled is barely refined."""
    if loss.canvas.level == 1 and loss.canvas.codec.plain_first_level:
        return pixels  # The Monge map has matched the colours exactly.
    chooser, is_image = random.Random(0), not loss.canvas.codec.reads_latents
    job = runtime.current()
    # Apple's GPUs have no dependable gradients of convolutions in half precision.
    job = replace(job, dtype=torch.float32) if job.device.type == "mps" else job
    with runtime.using(job), torch.inference_mode(False), torch.enable_grad():
        start, reach = pixels.clone(), per_item(change, pixels).clone()
        if is_image:
            # Adam takes full steps however faint the gradient, so it would draw on a blank picture.
            reach *= contrast_for(start.var((2, 3), correction=0, keepdim=True).sum(1, True), NOISE_VARIANCE).sqrt()
        else:
            reach *= 4 * start.std()
        # Corrections at several scales let broad changes travel as fast as fine ones.
        sizes = [[-(-side // scale) for side in size_of(start)] for scale in SCALES]
        corrections = [F.interpolate(start * 0, size).requires_grad_() for size in sizes]
        optimiser = torch.optim.Adam(corrections, RATE, betas=(0.8, 0.95))

        def current() -> Tensor:
            return start + reach * sum(resized_bilinear(c, size_of(start)) for c in corrections)

        for step in range(steps):
            with runtime.part(step, steps):
                optimiser.param_groups[0]["lr"] = RATE * min(1, (step + 1) / 3, 1.5 * (1 - step / steps))
                x = current()
                if is_image:
                    x = x + (x.clamp(0, 1) - x).detach()
                    if step % PREVIEW_EVERY == 0:
                        runtime.report(x.detach().permute(0, 2, 3, 1))
                optimiser.zero_grad()
                loss(x, (chooser.randrange(JITTER), chooser.randrange(JITTER))).backward()
                optimiser.step()
                if is_image:
                    with torch.no_grad():
                        x = current()
                        corrections[0] += (x.clamp(0, 1) - x) / reach.clamp_min(1e-6)
        return current().detach()


def refined(
    pixels: Tensor,
    canvas: Canvas,
    targets: Mapping[int, Gaussian],
    steps: int,
    change: Tensor,
    content: MaskedPicture | None = None,
) -> Tensor:
    """Pixels of any size, refined on the canvas. They keep the layout of `content`, or else their own."""
    start = canvas.pixels(pixels)
    layout, weights = (canvas.pixels(content.picture.in_range()), content.weights) if content else (start, None)
    made = _descended(start, _Loss(canvas, targets, layout, weights), steps, change)
    return carried_over(made, start, pixels, canvas.wrap)


def _with_grain_of(start: Tensor, made: Tensor, wrap: Wrap) -> Tensor:
    """Calm paint gets back the amount of grain that it had. Adam steps as far there as elsewhere, which roughens it."""
    before, after = (x.clamp(0, 1) - box_mean(x.clamp(0, 1), 1, wrap) for x in (start, made))
    had, has = (box_mean(x.square().mean(1, keepdim=True), 2, wrap) + 1e-8 for x in (before, after))
    is_calm = 1 - had / (had + had.mean((2, 3), keepdim=True))
    return made + after * is_calm * ((had / has).sqrt().clamp_max(2) - 1)


@dataclass(frozen=True)
class Refine(Move):
    """The one move that waits for the device, because each gradient step fits its own Monge maps."""

    canvas: Canvas
    steps: int
    aims: tuple[Aim, ...]

    @override
    def apply(self, features: Features) -> Features:
        targets = {aim.level: aim.target for aim in self.aims if aim.target}
        keep = torch.stack(torch.broadcast_tensors(*(aim.keep for aim in self.aims))).amin(0)
        made = refined(features.map, self.canvas, targets, self.steps, 1 - keep, features.content)
        if isinstance(self.canvas.codec, BrushCodec):
            made = _with_grain_of(features.map, made, self.canvas.wrap)
        return replace(features, map=made)


def fit_refining(features: Features, canvas: Canvas, steps: int) -> Refine:
    return Refine(canvas, steps, features.aims)
