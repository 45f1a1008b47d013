"""One picture under a grid of style mixes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .. import runtime
from ..checks import within
from ..codecs import Codec, codec_for
from ..engine import mix
from ..media import MaskedPicture, Palette, Picture, contact_sheet, weight_grid
from ..runtime import Device, Progress
from .options import PaintOptions, measuring_for
from .references import Reference, measured
from .stylize import stylize


def style_palette(
    content: Tensor,
    corners: Sequence[Reference],
    steps: int = 5,
    *,
    strength: float = 1.0,
    metric: str = "bures",
    codec: Codec | None = None,
    device: Device = None,
    progress: Progress | None = None,
) -> Palette:
    """The content (1, H, W, C) under a line, triangle or square of mixes, with `steps` cells along a side.

    Each of the 2 to 4 corners is a style, a picture (1, H, W, C), or the content itself.
    """
    picture, grid = Picture.of(content, "content"), weight_grid(len(corners), steps)
    if picture.latent is not None:
        raise ValueError("A palette is drawn from images, but content is a latent. Decode it with the VAE first.")
    codec = codec_for(picture, codec, "content")
    within(strength, "strength", 0, 1)
    is_styled = torch.tensor(
        [
            not (isinstance(c, Tensor) and c.shape == content.shape and torch.equal(c.to(content), content))
            for c in corners
        ]
    )
    strengths = grid.weights[:, is_styled].any(1).double() * strength

    def job() -> Palette:
        with runtime.share(0, 0.1):
            options = PaintOptions(codec, codec.top(None)).as_far_as_possible(MaskedPicture(picture))
            how = measuring_for(options.recipe_without_style(MaskedPicture(picture)))
            styles = [measured(corner, how, f"corner {index + 1}") for index, corner in enumerate(corners)]
            if max(len(picture), *map(len, styles)) > 1:
                raise ValueError("A palette takes one content image and one style at each corner, not batches.")
            mixes = mix(styles, grid.weights.T, metric)
        with runtime.share(0.1, 1):
            images = stylize(content, mixes, strength=strengths, match=options.brush.match, codec=codec)
        return Palette(images, contact_sheet(images, grid), grid.weights)

    return runtime.run(job, content, device, progress)
