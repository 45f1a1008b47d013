import pytest
import torch

from ot_style.core import Region, engine, stylize
from tests.pictures import left_half, likeness, panning, psnr, sample, sharpness

SIZE, SMALL = (128, 192), {"brush_size": 2.5}


def boiling(clip, speed):
    """The change between frames that the pan does not explain."""
    return float((clip[1:, :, : clip.shape[2] - speed] - clip[:-1, :, speed:]).abs().mean())


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"source_stats": "uniform", "motifs": 0.5},
        {"source_stats": "target_frame", "refine": 3},
        {"order": "coarse_to_fine"},
    ],
    ids=str,
)
def test_strokes_follow_a_pan_and_stay_sharp(painting, settings):
    clip = panning(11, SIZE, 3)
    steady = stylize(clip, painting, **SMALL, **settings)
    apart = stylize(clip, painting, **SMALL, **settings | {"source_stats": "per_frame"})
    assert boiling(steady, 3) < 0.3 * boiling(apart, 3)
    assert min(map(sharpness, steady.split(1))) > 0.88 * sharpness(steady[[0, -1]])


@pytest.mark.sweep(cases=0)
def test_a_locked_shot_changes_no_more_than_its_grain(painting):
    clip = sample("rocket", *SIZE) + torch.randn(17, *SIZE, 3) * 0.7 / 255
    assert boiling(stylize(clip, painting, **SMALL), 0) < boiling(clip, 0)


@pytest.mark.sweep(cases=0)
def test_a_fast_object_gets_fresh_paint_and_the_sky_stays_still(painting):
    clip = sample("rocket", *SIZE).repeat(9, 1, 1, 1)
    for index in range(9):
        clip[index, 96:120, 20 * index : 20 * index + 12] = 1
    steady, apart = (stylize(clip, painting, source_stats=mode, **SMALL) for mode in (None, "per_frame"))
    assert boiling(steady[:, :40], 0) < 0.3 / 255
    for index in range(9):
        shapes = [x[index, 92:124].mean((0, 2)) for x in (steady, apart)]
        assert torch.corrcoef(torch.stack(shapes))[0, 1] > 0.9


@pytest.mark.sweep(cases=0)
def test_masks_regions_and_faint_paint_keep_their_pixels(painting, shapes):
    clip, masks = panning(6, SIZE), torch.zeros(6, *SIZE)
    for index in range(6):
        masks[index, :, : 40 + 20 * index] = 1
    result = stylize(clip, painting, mask=masks, **SMALL)
    assert torch.equal(result[masks == 0], clip[masks == 0]) and psnr(result[2, :, 62:78], clip[2, :, 62:78]) < 20
    left = left_half(*SIZE)
    both = stylize(clip, [Region(painting, left), Region(shapes, 1 - left)], **SMALL)
    assert likeness(both[2, :, :70], stylize(clip, painting, mask=left, **SMALL)[2, :, :70]) > 0.9
    grainy = clip + torch.randn_like(clip) * 0.02
    assert psnr(stylize(grainy, painting, strength=0.02, **SMALL), grainy.clamp(0, 1)) > 40


@pytest.mark.sweep(cases=0)
def test_a_schedule_is_steady_costs_few_fits_and_keeps_a_flash(painting, monkeypatch):
    clip, painted, start = panning(17, (64, 96)), [], engine.Features.start
    monkeypatch.setattr(
        engine.Features, "start", lambda x, canvas: (painted.append(len(x.picture)), start(x, canvas))[1]
    )
    ramp = stylize(clip, painting, strength=torch.linspace(0.7, 1, 17), brush_size=5)
    assert len(clip) < sum(painted) < 1.3 * len(clip)
    assert boiling(ramp, 2) < 0.4 * boiling(stylize(clip, painting, source_stats="per_frame", brush_size=5), 2)
    flash = stylize(clip, painting, strength=[1] * 5 + [0] + [1] * 11, brush_size=5)
    assert torch.equal(flash[5], clip[5]) and max(psnr(flash[index], clip[index]) for index in (4, 6)) < 20


def test_hidden_pixels_of_a_clip_change_nothing(painting):
    clip, alpha = panning(4, (64, 96)), left_half(64, 96)[..., None].expand(4, -1, -1, -1)
    clean, junk = (stylize(torch.cat([clip.where(alpha > 0, x), alpha], 3), painting, brush_size=5) for x in (0.0, 1.0))
    assert torch.equal(clean[:, :, :48], junk[:, :, :48]) and torch.equal(junk[..., 3:], alpha)
