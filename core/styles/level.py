"""What happens to the features of one level, whether by `stylize` or by a single Monge Map."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from ..engine import (
    Brush,
    Canvas,
    Features,
    Seeding,
    Step,
    Style,
    fit_colors,
    fit_move,
    fit_seeding,
    fit_tones,
)
from ..media import Subject
from ..transport import Gaussian


def seeding_step(brush: Brush, subject: Subject, style: Style, strength: Tensor) -> Callable[[Features], Seeding]:
    # Noise is light and dark too, so holding the tones closely calms it.
    variation = strength * brush.variation * min(1, 1.25 - brush.keep_tones / 2)
    return partial(fit_seeding, subject=subject, style=style, variation=variation, seed=brush.seed)


def level_steps(
    canvas: Canvas, level: int, subject: Subject, style: Style, strength: Tensor, method: str, origin: Gaussian | None
) -> list[Step]:
    """The move to the style's Gaussian. With a brush, noise comes before the first one, and colours and tones last."""
    steps: list[Step] = [
        partial(fit_move, subject=subject, style=style.at(level), strength=strength, method=method, origin=origin)
    ]
    if canvas.brush and level == canvas.level:
        steps.insert(0, seeding_step(canvas.brush, subject, style, strength))
    if canvas.brush and level == 1 and style.colors is not None:
        steps.append(partial(fit_colors, subject=subject, shape=style.colors, strength=strength))
    if canvas.brush and level == 1 and canvas.brush.keep_tones:
        steps.append(partial(fit_tones, subject=subject, keep_tones=canvas.brush.keep_tones))
    return steps
