"""What happens to the features of one level, whether by `stylize` or by a single Monge Map."""

from functools import partial

from torch import Tensor

from ..engine import NOVELTY_LEVEL, Canvas, Step, Style, fit_colors, fit_move, fit_seeding, fit_tones
from ..media import Subject
from ..transport import Gaussian


def level_steps(
    canvas: Canvas, level: int, subject: Subject, style: Style, strength: Tensor, method: str, origin: Gaussian | None
) -> list[Step]:
    """The move to the style's Gaussian. With a brush, noise comes before the first one, and colours and tones last."""
    steps: list[Step] = [
        partial(fit_move, subject=subject, style=style.at(level), strength=strength, method=method, origin=origin)
    ]
    if canvas.brush and level == canvas.level:
        # Noise is light and dark too, so holding the tones closely calms it.
        calm = min(1, 1.25 - canvas.brush.keep_tones / 2)
        variation, seed = strength * canvas.brush.variation * calm, canvas.brush.seed
        steps.insert(
            0, partial(fit_seeding, subject=subject, style=style.at(NOVELTY_LEVEL), variation=variation, seed=seed)
        )
    if canvas.brush and level == 1 and style.colors is not None:
        steps.append(partial(fit_colors, subject=subject, shape=style.colors, strength=strength))
    if canvas.brush and level == 1 and canvas.brush.keep_tones:
        steps.append(partial(fit_tones, subject=subject, keep_tones=canvas.brush.keep_tones))
    return steps
