"""Colour grades: one affine map of colours, which can be written as a `.cube` LUT."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from . import runtime
from .checks import Weights, batch_size, choose, pick_mask, schedule, within
from .codecs.pixels import COLOR_SPACES, RGBCodec
from .codecs.stage import NO_WRAP
from .features import codec_for, encode_pixels
from .files import written
from .frames import fit_frames
from .grids import cells_of, map_of
from .moves import fit_move
from .picture import Picture
from .references import References, as_list, measured
from .style import mix
from .transport.maps import AffineMap

LUT_SIZE = 65


@dataclass(frozen=True)
class Grade:
    codec: RGBCodec
    affine: AffineMap

    def save_cube(self, path: Path | str, size: int = LUT_SIZE) -> None:
        """Values may lie outside [0, 1]: a reader that clips after interpolating is then right at the gamut's edge."""
        within(size, "The LUT's size", 2, 129)
        steps = torch.linspace(0, 1, size)
        red_fastest = torch.cartesian_prod(steps, steps, steps).flip(1)
        x = self.codec.up(red_fastest[None, None].permute(0, 3, 1, 2), 1, NO_WRAP)
        graded = cells_of(self.codec.down(map_of(self.affine(cells_of(x)), x), 1, NO_WRAP))[0]
        rows = "".join(f"{red:.5f} {green:.5f} {blue:.5f}\n" for red, green, blue in graded.tolist())
        with written(Path(path)) as scratch:
            scratch.write_text(f"LUT_3D_SIZE {size}\n{rows}", "ascii")


def fit_grade(
    content: Tensor,
    references: References,
    *,
    weights: Weights | None = None,
    strength: float = 1.0,
    space: str = "rgb",
    mask: Tensor | None = None,
    fit_mask: Tensor | None = None,
    style_mask: Tensor | None = None,
    source_stats: str | None = "uniform",
    target_index: int = 0,
) -> Grade:
    """The map that `stylize` applies with `codec=COLOR_SPACES[space]` and the same arguments."""
    picture, codec, strengths = (
        Picture.of(content, "content"),
        choose(COLOR_SPACES, space, "space"),
        schedule(strength, "strength"),
    )
    codec_for(picture, codec, "content")
    fit_mask = picture.checked_mask(mask if fit_mask is None else fit_mask, "The mask")
    if fit_mask is not None:
        batch_size({"content": len(picture), "the mask": len(fit_mask)})
        if not fit_mask.any():
            raise ValueError("The mask is empty, so there is nothing to fit a LUT on. Paint it or disconnect it.")
    frames = fit_frames(picture, source_stats, target_index, fit_mask)

    def job() -> Grade:
        style = mix(
            [measured(reference, codec, 1, "the reference", style_mask) for reference in as_list(references)], weights
        )
        if max(len(style), len(strengths), 1 if frames else len(picture)) > 1:
            raise ValueError(
                "A LUT is one grade for all frames. Give one reference and one strength, "
                "and set source_stats to uniform or target_frame."
            )
        sample = picture[frames or [0]]
        features = encode_pixels(sample.pixels(), sample, codec, 1)
        area = sample.weights(pick_mask(fit_mask, frames or [0]))
        return Grade(codec, fit_move(features, style.at(1), strengths, "monge", area, groups=1).affine)

    return runtime.run(job, content)
