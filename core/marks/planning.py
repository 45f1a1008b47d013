"""Where the steps that lay a style's marks come in a painting."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import chain, pairwise

import torch

from ..engine import Marking, Step, base_size, larger_sizes, octaves
from ..media import Size
from .flattening import fit_flattening
from .gamut import fit_gamut
from .lettering import fit_lettering
from .members import Source
from .textons import fit_textons


def _scales(source: Source, canvas: Size, size: Size, seed: int) -> list[list[Step]]:
    to_gamut, flatten = partial(fit_gamut, source=source), partial(fit_flattening, source=source, base=canvas)
    steps = [octaves(*pair) for pair in pairwise([canvas, *larger_sizes(canvas, size)])]

    def textons(source: Source, scale: int, step: float) -> Step:
        return partial(fit_textons, source=source, scale=scale, step=step, seed=seed + scale)

    if not steps:
        return [[to_gamut, flatten, textons(source.only(flat=True), 0, 1)]]
    # Flat art is drawn once, at the last scale, so that its edges are clean at any size.
    between = [[textons(source.only(flat=False), scale, step)] for scale, step in enumerate(steps[:-1])]
    return [[to_gamut], *between, [flatten, textons(source, len(between), steps[-1]), to_gamut]]


def marking(sources: Sequence[tuple[list[Step], Source]], canvas: Size, size: Size, seed: int) -> Marking:
    """For a picture of `size` whose strokes are laid on that `canvas`. Each source follows steps that set its mask."""
    stages = []
    for masking, source in sources:
        lettering: Step = partial(fit_lettering, source=source, base=base_size(size))
        stages.append([[*masking, *steps] for steps in (*_scales(source, canvas, size, seed), [lettering])])
    *scales, last = (list(chain(*each)) for each in zip(*stages, strict=True))
    share = reduce(torch.minimum, (source.share for _, source in sources))
    return Marking(share, reduce(torch.minimum, (source.flatness for _, source in sources)), scales, last)
