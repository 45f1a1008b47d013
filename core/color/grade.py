"""Colour grades: one map of colours for all frames, which can be written as a `.cube` LUT."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from .. import runtime
from ..checks import Weights, batch_size, choose, schedule, within
from ..codecs import COLOR_SPACES, codec_for
from ..engine import Style, mix
from ..files.writing import written
from ..media import Picture, Subject, without_bars
from ..motion import Sharing
from ..runtime import Device, Progress
from ..styles.composition import compose
from ..styles.layers import Fit, Layer, fit, render
from ..styles.options import PaintOptions
from ..styles.references import References, measured

LUT_SIZE = 65


class NoSingleGrade(ValueError):
    """The settings are valid for `stylize`, but do not describe one map of colours."""


@dataclass(frozen=True)
class Grade:
    """A fitted map of colours, for any images (B, H, W, C)."""

    options: PaintOptions
    style: Style
    strength: Tensor
    fit: Fit | None

    def _layer(self, content: Tensor, mask: Tensor | None = None) -> Layer:
        picture = without_bars(Picture.of(content, "content"))
        codec_for(picture, self.options.codec, "content")
        return Layer(Subject(picture, picture.checked_mask(mask, "mask")), self.style, self.strength, self.fit)

    def apply(
        self, content: Tensor, mask: Tensor | None = None, *, device: Device = None, progress: Progress | None = None
    ) -> Tensor:
        """Grade images (B, H, W, C) where the mask (B, H, W) is white."""
        layer = self._layer(content, mask)
        frames = runtime.run(
            lambda: compose([layer], Sharing("per_frame"), self.options), layer.subject.picture.frames, device, progress
        )
        return frames.permute(0, 2, 3, 1).contiguous()

    def save_cube(self, path: Path | str, size: int = LUT_SIZE) -> None:
        """Values may lie outside [0, 1]: a reader that clips after interpolating is then right at the gamut's edge."""
        within(size, "The LUT's size", 2, 129)
        steps = torch.linspace(0, 1, size)
        red_fastest = torch.cartesian_prod(steps, steps, steps).flip(1)
        graded = render(self._layer(red_fastest[None, None]), self.options)[0, :, 0].T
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
    device: Device = None,
    progress: Progress | None = None,
) -> Grade:
    """The map that `stylize` applies to images (B, H, W, C) with `codec=COLOR_SPACES[space]` and the same arguments.

    It is one map for the whole clip, whatever its shots.
    """
    picture, strengths = without_bars(Picture.of(content, "content")), schedule(strength, "strength")
    options = PaintOptions(codec_for(picture, choose(COLOR_SPACES, space, "space"), "content"))
    subject = Subject(picture, fit_mask=picture.checked_mask(mask if fit_mask is None else fit_mask, "The mask"))
    frame_count = batch_size({"content": picture, "the mask": subject.fit_mask})
    if subject.fit_mask is not None and not subject.fit_mask.any():
        raise NoSingleGrade("The mask is empty, so there is nothing to fit a LUT on. Paint it or disconnect it.")

    def job() -> Grade:
        sample = Sharing(source_stats or "uniform", target_index).sample(subject)
        listed = references if isinstance(references, Sequence) else [references]
        style = mix([measured(x, options.measuring(picture), "the reference", style_mask) for x in listed], weights)
        layer = Layer(subject, style, strengths)
        if layer.is_scheduled or (sample is None and frame_count > 1):
            raise NoSingleGrade(
                "A LUT is one grade for all frames. Give one reference and one strength, "
                "and set source_stats to anything but per_frame."
            )
        return Grade(options, style, strengths, fit(layer, sample or subject, options).fit)

    return runtime.run(job, picture.frames, device, progress)
