import pytest
import torch
from torch.nn import functional as F

from ot_style.core import propagate
from tests.pictures import likeness, panning, psnr, sample, sharpness

SIZE = (128, 192)


def recoloured(image):
    return image.roll(1, 3) ** torch.tensor([0.6, 1.0, 1.8])


def turning(image, count):
    """The picture under a slow turn, zoom and drift, none of them by whole pixels."""
    steps = torch.arange(count)
    cos, sin = (0.7 * 0.997**steps * x for x in ((0.004 * steps).cos(), (0.004 * steps).sin()))
    motion = torch.stack([cos, -sin, 0.0037 * steps, sin, cos, 0.0011 * steps], 1).view(-1, 2, 3)
    grid = F.affine_grid(motion, (count, 3, 192, 192), align_corners=False)
    return (
        F.grid_sample(image.movedim(3, 1).expand(count, -1, -1, -1), grid, "bicubic", align_corners=False)
        .clamp(0, 1)
        .movedim(1, 3)
    )


def test_keys_come_back_and_the_frames_between_beat_a_cross_fade():
    wanted = recoloured(clip := panning(16, SIZE, 3))
    result = propagate(clip, {15: wanted[15:], 0: wanted[:1]})
    fade = wanted[:1].lerp(wanted[15:], torch.linspace(0, 1, 16).view(-1, 1, 1, 1))
    assert torch.equal(result[[0, 15]], wanted[[0, 15]])
    assert (result - wanted).abs().mean() < 0.1 * (fade - wanted).abs().mean()


@pytest.mark.sweep
@pytest.mark.parametrize("keys", [(0,), (12,), (0, 24)])
def test_marks_that_the_footage_lacks_follow_their_surface_and_stay_sharp(keys):
    scene = sample("chelsea", 274)
    marked = scene.clone()
    for start in range(80, 200, 24):
        marked[:, start : start + 3, 70:210], marked[:, 70:210, start : start + 2] = torch.tensor([1.0, 0, 0]), 0
    clip, wanted = turning(scene, 25), turning(marked, 25)
    result = propagate(clip, {index: wanted[index : index + 1] for index in keys})
    for made, true in zip((result - clip).split(1), (wanted - clip).split(1), strict=True):
        assert likeness(made, true) > 0.9 and sharpness(made) > 0.85 * sharpness(true)


def test_marks_stay_behind_a_passing_object_and_come_out_again():
    clip = sample("chelsea", *SIZE).repeat(14, 1, 1, 1)
    key = clip[:1].clone()
    key[:, 60:64, 80:110] = torch.tensor([0.0, 1, 0])
    for index in range(1, 13):
        clip[index, 40:90, 14 * index - 12 : 14 * index + 30] = sample("gravel", 50, 42)[
            0, :, : SIZE[1] - 14 * index + 12
        ]
    result = propagate(clip, {0: key})
    assert psnr(result[6, 50:80, 80:106], clip[6, 50:80, 80:106]) > 30
    assert psnr(result[13, 50:80, 70:120], key[0, 50:80, 70:120]) > 28


def test_a_key_stays_in_its_shot_at_any_size_and_may_be_a_transparent_layer():
    first, second = panning(4, SIZE), panning(3, SIZE, name="astronaut")
    large = F.interpolate(recoloured(first[1:2]).movedim(3, 1), (256, 376), mode="bicubic").movedim(1, 3)
    result = propagate(torch.cat([first, second]), {1: large})
    assert psnr(result[:4], recoloured(first)) > 28 and torch.equal(result[4:], second)
    layer = torch.zeros(1, *SIZE, 4)
    layer[:, 50:60, 100:110] = 1
    result = propagate(first, {0: layer})
    assert result[3, 52:58, 96:102].min() > 0.9 and psnr(result[:, 70:], first[:, 70:]) > 40


def test_bad_keys_name_their_cause():
    clip = panning(3, SIZE)
    for keys, cause in [
        ({}, "no key frames"),
        ({3: clip[:1]}, "from 0 to 2, but is 3"),
        ({0: clip}, "must be one image"),
        ({0: clip[:1, :, :100]}, "100 x 128, but the frames are 192 x 128"),
    ]:
        with pytest.raises(ValueError, match=cause):
            propagate(clip, keys)
