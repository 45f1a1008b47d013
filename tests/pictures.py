"""Pictures for tests, and ways to compare them."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageDraw

from ot_style import core
from ot_style.core import runtime
from ot_style.core.engine.style import total_distance
from ot_style.core.image_files import read_image
from ot_style.core.media import resized
from ot_style.samples import SAMPLES


def sample(name, height, width=None, wrap=(False, False)):
    image = read_image(SAMPLES[name]).permute(0, 3, 1, 2)
    return resized(image, (height, width or height), wrap).clamp(0, 1).permute(0, 2, 3, 1).contiguous()


def panning(count, size, speed=2, name="coffee"):
    """A clip in which everything moves left by `speed` pixels a frame."""
    wide = sample(name, size[0], size[1] + speed * count)
    return torch.cat([wide[:, :, speed * index : speed * index + size[1]] for index in range(count)])


def small_text():
    page = Image.new("RGB", (160, 96), (250, 246, 235))
    ImageDraw.Draw(page).multiline_text((4, 4), "Sphinx of black quartz,\njudge my vow: 0123456789\n" * 3, (20, 20, 60))
    return tensor_of(page)


def tensor_of(image):
    return torch.from_numpy(np.array(image))[None] / 255


def shrunk(image, factor):
    return torch.nn.functional.avg_pool2d(image.movedim(3, 1), factor).movedim(1, 3)


def by_hand(features, style, strength=1.0, motifs=0.0, **settings):
    """A Monge map at every level, as the single nodes wire it."""
    features = core.add_motifs(core.monge_map(features, style, strength, **settings), motifs)
    while features.level > 1:
        features = core.monge_map(core.step_down(features), style, strength, **settings)
    return core.decode(features)


def left_half(height, width):
    return (torch.arange(width) < width // 2).float().expand(1, height, width)


def psnr(a, b):
    return float(-10 * (a.float() - b.float()).square().mean().clamp_min(1e-20).log10())


def style_gap(image, style):
    """The W2 distance in the codec's own features."""
    return float(total_distance(core.distance(*(core.gaussian_stats(core.encode(x)) for x in (image, style)))))


def sharpness(image):
    return float(image.diff(dim=1).square().mean() + image.diff(dim=2).square().mean()) ** 0.5


def distances(picture, colors):
    """From a sample of the picture's pixels to the nearest of the colours (N, 3)."""
    pixels = picture.flatten(0, 2)
    return torch.cdist(pixels[torch.linspace(0, len(pixels) - 1, 2003).long()], colors).amin(1)


def stray(picture, style):
    return float(
        (distances(picture, style.flatten(0, 2)[:: 1 + style[..., 0].numel() // 20_000]) > 0.05).float().mean()
    )


def likeness(x, y):
    """The correlation of the two pictures' edges."""
    edges = [torch.cat([z.mean(-1).diff(dim=-1).flatten(), z.mean(-1).diff(dim=-2).flatten()]) for z in (x, y)]
    return float(torch.cosine_similarity(*edges, dim=0))


def seam(image, axis):
    """The step across the wrapped edge, over the largest usual step inside."""
    steps = (image - image.roll(1, axis)).abs().movedim(axis, 0).flatten(1).mean(1)
    return float(steps[0] / steps[1:].quantile(0.98))


def exactly(**changes):
    """Run in float32, where results can be compared closely."""
    return runtime.using(replace(runtime.on(runtime.CPU), **{"dtype": torch.float32} | changes))
