"""One picture under a grid of style mixes."""

from collections.abc import Sequence

import torch
from torch import Tensor

from . import runtime
from .checks import within
from .codecs.codec import Codec
from .features import codec_for
from .picture import Picture
from .references import Reference, measured
from .runtime import Progress
from .sheets import Palette, contact_sheet, weight_grid
from .style import batched, mix
from .stylize import stylize


def style_palette(
    content: Tensor,
    corners: Sequence[Reference],
    steps: int = 5,
    *,
    strength: float = 1.0,
    metric: str = "bures",
    codec: Codec | None = None,
    device: torch.device | str | None = None,
    progress: Progress | None = None,
) -> Palette:
    """Everything is encoded once. A corner is a style, or the content itself."""
    picture, grid = Picture.of(content, "content"), weight_grid(len(corners), steps)
    codec = codec_for(picture, codec, "content")
    within(strength, "strength", 0, 1)
    is_styled = torch.tensor([not (isinstance(c, Tensor) and torch.equal(c, content)) for c in corners])

    def job() -> Palette:
        with runtime.share(0, 0.1):
            top = codec.top(None)
            styles = [measured(c, codec, top, f"corner {i + 1}", content=picture.size) for i, c in enumerate(corners)]
            if max(len(picture), *map(len, styles)) > 1:
                raise ValueError("A palette takes one content image and one style at each corner, not batches.")
            # Cell by cell, so that corners and edges get their closed forms.
            mixes = batched([mix(styles, weights, metric) for weights in grid.weights])
        with runtime.share(0.1, 1):
            images = stylize(
                content, mixes, strength=grid.weights[:, is_styled].any(1).double() * strength, codec=codec
            )
        return Palette(images, contact_sheet(images, grid), grid.weights)

    return runtime.run(job, content, device, progress)
