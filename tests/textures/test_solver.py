import pytest
import torch

from ot_style.core.codecs.bundled import bundled
from ot_style.core.engine import Canvas
from ot_style.core.matching import PatchSolver, exemplar_of, patch_grids_of
from ot_style.core.media import NO_WRAP
from tests.pictures import left_half, sample


@pytest.mark.parametrize("is_top", [True, False])
def test_a_guide_chooses_which_part_of_the_source_goes_where(is_top):
    pixels, size = sample("gravel", 96).movedim(3, 1), (96, 96)
    exemplar = exemplar_of(pixels, None, size, NO_WRAP)
    source = patch_grids_of([pixels], None, [exemplar], Canvas(bundled(), 4, size))[0][0]
    weight, left = 10 * source.atlas.map.std(), left_half(96, 96)[None]
    source = source.guided(weight * left)
    solver = PatchSolver(source, 0.1, guide=weight * (left.mT if is_top else 1 - left.mT))
    shifts = torch.zeros(*source.grid, 2)
    for _ in range(3):
        shifts = solver.improved(shifts, source.layer(shifts), searches=True)
    top, _, bottom = ((source.centres + shifts)[..., 1] < 48).chunk(3)
    assert (top == is_top).all() and (bottom != is_top).all()
