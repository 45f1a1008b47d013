"""Colour grades: one map of colours for all frames, which can be written as a `.cube` LUT."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from .. import runtime
from ..checks import Weights, batch_size, choose, schedule, whole
from ..codecs import COLOR_SPACES, codec_for
from ..engine import mix, placed
from ..files.writing import write_bytes
from ..media import Film, MaskedPicture, Picture, without_bars
from ..motion import SharedFit
from ..paint.batch import paint_batch
from ..paint.layers import fit, render
from ..paint.options import PaintOptions
from ..paint.recipe import Recipe
from ..paint.references import Measuring, References, measured
from ..runtime import Device, Progress
from ..transport import TABLE_SIZE, lattice

# The first is the grade's own table. The second holds it exactly too, and the third is for small cameras.
LUT_SIZES = (TABLE_SIZE, 2 * TABLE_SIZE - 1, TABLE_SIZE // 2 + 1)

logger = logging.getLogger(__name__)


class NoSingleGrade(ValueError):
    """The settings are valid for `stylize`, but do not describe one map of colours."""


@dataclass(frozen=True)
class Grade:
    """A fitted map of colours, for any images (B, H, W, C)."""

    recipe: Recipe

    def _for(self, content: Tensor, mask: Tensor | None = None) -> Recipe:
        picture = without_bars(Picture.of(content, "content"))
        codec_for(picture, self.recipe.canvas.codec, "content")
        return replace(self.recipe, content=MaskedPicture(picture, picture.checked_mask(mask, "mask")))

    def apply(
        self, content: Tensor, mask: Tensor | None = None, *, device: Device = None, progress: Progress | None = None
    ) -> Tensor:
        """Grade images (B, H, W, C) where the mask (B, H, W) is white."""
        recipe = self._for(content, mask)
        frames = runtime.run(lambda: paint_batch([recipe], SharedFit("per_frame")), content, device, progress)
        return frames.permute(0, 2, 3, 1).contiguous()

    def cube(self, size: int = TABLE_SIZE) -> bytes:
        """The contents of a `.cube` file, with `size` points along each side."""
        whole(size, "The LUT's size", 2, 129)
        graded = render(self._for(lattice(torch.linspace(0, 1, size))[None, None]), self.recipe.fit or ())[0, :, 0].T
        rows = "".join(f"{red:.5f} {green:.5f} {blue:.5f}\n" for red, green, blue in graded.tolist())
        return f"LUT_3D_SIZE {size}\n{rows}".encode()

    def save_cube(self, path: Path | str, size: int = TABLE_SIZE) -> None:
        """An existing file is never replaced."""
        write_bytes(Path(path), self.cube(size))


def fit_grade(
    content: Tensor,
    references: References,
    *,
    weights: Weights | None = None,
    strength: float = 1.0,
    space: str = "rgb",
    color_map: str = "smooth",
    mask: Tensor | None = None,
    fit_mask: Tensor | None = None,
    style_mask: Tensor | None = None,
    source_stats: str | None = "uniform",
    target_index: int = 0,
    device: Device = None,
    progress: Progress | None = None,
) -> Grade:
    """The map that `stylize` applies to images (B, H, W, C) with `codec=COLOR_SPACES[space]` and the same arguments.

    It is one map for the whole clip, whatever its shots.
    """
    picture, strengths = without_bars(Picture.of(content, "content")), schedule(strength, "strength")
    options = PaintOptions(codec_for(picture, choose(COLOR_SPACES, space, "space"), "content"), color_map=color_map)
    masked = MaskedPicture(picture, picture.checked_mask(mask, "mask"), picture.checked_mask(fit_mask, "fit_mask"))
    frame_count = batch_size({"content": picture, "the mask": masked.measured_mask})
    if masked.measured_mask is not None and not masked.measured_mask.any():
        raise NoSingleGrade("The mask is empty, so there is nothing to fit a LUT on. Paint it or disconnect it.")

    if isinstance(content, Film) and content.is_hdr:
        logger.warning("A LUT is for sRGB colours. Convert HDR or wide-gamut footage before you apply it.")

    def job() -> Grade:
        sample = SharedFit(source_stats or "uniform", target_index).sample(masked)
        listed = references if isinstance(references, Sequence) else [references]
        style = mix(
            [measured(x, Measuring(options.codec, 1, picture), "the reference", style_mask) for x in listed], weights
        )
        if max(len(style), len(strengths)) > 1 or (sample is None and frame_count > 1):
            raise NoSingleGrade(
                "A LUT is one grade for all frames. Give one reference and one strength, "
                "and set source_stats to anything but per_frame."
            )
        recipe = options.recipe(sample or masked, style, strengths)
        # A grade outlives its job, so it holds neither the frames nor the device.
        return Grade(
            replace(recipe, content=MaskedPicture(Picture(torch.empty(0))), fit=placed(fit(recipe), runtime.CPU))
        )

    return runtime.run(job, picture.frames, device, progress)
