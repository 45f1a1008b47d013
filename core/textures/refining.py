"""Gradient steps toward the statistics of a mixture."""

from collections.abc import Mapping

from torch import Tensor

from ..engine import Canvas, RefineLoss, refined
from ..media import carried_over
from ..transport import Gaussian


def refined_mixture(
    pixels: Tensor, canvas: Canvas, targets: Mapping[int, Gaussian], steps: int, change: Tensor
) -> Tensor:
    start = canvas.pixels(pixels)
    return carried_over(
        refined(start, RefineLoss(canvas, targets, start, None), steps, change), start, pixels, canvas.wrap
    )
