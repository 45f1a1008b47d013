import pytest
import torch

from ot_style import core
from ot_style.core import interpolate
from tests.pictures import left_half, psnr, sharpness


@pytest.mark.parametrize("path", ["handover", "a_layout"])
def test_a_mask_paints_t(a, b, path):
    t, matching = ((torch.arange(128) - 16) / 96).clamp(0, 1).expand(1, 128, 128), core.match_textons([a, b], path=path)
    result = core.blend(matching, t)
    assert torch.equal(result[:, :, :17], a[:, :, :17]) and psnr(result[:, :, 17:20], a[:, :, 17:20]) > 25
    assert path == "a_layout" or torch.equal(result[:, :, 112:], b[:, :, 112:])
    assert psnr(core.blend(matching, torch.full((1, 9, 9), 0.75)), core.blend(matching, 0.75)) > 35


def test_a_hard_edge_becomes_a_band_of_the_width_asked_for(a, b):
    matching, mask = core.match_textons([a, b]), left_half(128, 128)
    for settings, pixels in (({}, 32), ({"edge_width": 0.5}, 64), ({"edge_width": 0}, 0)):
        result = core.blend(matching, mask, **settings)
        mixed = ((result != a).any(3) & (result != b).any(3)).any(1)[0].nonzero()
        assert len(mixed) == pytest.approx(pixels, abs=2)
        assert not pixels or mixed.float().mean() == pytest.approx(63.5, abs=1)
    middle = core.blend(matching, mask)[:, :, 56:72]
    assert sharpness(middle) > 0.85 * (sharpness(a) + sharpness(b)) / 2


@pytest.mark.sweep(cases=0)
def test_a_long_mask_or_a_size_sets_the_canvas(a, b):
    result = interpolate(a, b, left_half(96, 480), edge_width=0)
    assert result.shape == (1, 96, 480, 3)
    for part, texture in ((result[:, :, :240], b), (result[:, :, 240:], a)):
        assert sharpness(part) == pytest.approx(sharpness(texture), rel=0.1)
        assert (part.mean((1, 2)) - texture.mean((1, 2))).abs().max() < 0.03
    assert interpolate(a, b, left_half(256, 256), edge_width=0).shape == a.shape
    assert interpolate(a, b, left_half(9, 9) / 50, size=(150, 0)).shape == (1, 150, 128, 3)


@pytest.mark.sweep
@pytest.mark.parametrize("size", [None, (150, 220)])
def test_the_second_material_fills_the_lowest_parts_first(a, size):
    snow, heights = torch.ones_like(a), a.mean(3)
    matching = core.match_textons([a * 0.5, snow], size=size)
    bare, *frames, white = core.blend(matching, [0, 0.25, 0.6, 1], height_map=heights).mean(3)
    for t, frame in zip((0.25, 0.6), frames, strict=True):
        covered = frame > 0.6
        assert covered.float().mean() == pytest.approx(t, abs=0.07)
        assert bare[covered].quantile(0.95) < bare[~covered].quantile(0.1)
    assert white.min() > 0.999
