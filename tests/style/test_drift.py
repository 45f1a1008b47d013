import math
import random

import pytest
import torch
from torch.testing import assert_close

from ot_style.core import repair_drift
from tests.pictures import left_half, panning, psnr, sample

SIDE = 128
DOWN, ACROSS = torch.meshgrid(*[torch.linspace(-1, 1, SIDE)] * 2, indexing="ij")
PHOTOS = ("astronaut", "coffee", "chelsea", "rocket", "starry_night")


def levels(a, b):
    return float((a - b).abs().mean() * 255)


def in_bytes(image):
    return (image.clamp(0, 1) * 255).round() / 255


def hue_turn(degrees):
    cross = torch.tensor([[0.0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / 3**0.5
    return torch.linalg.matrix_exp(cross * math.radians(degrees))


def background(kind, chooser):
    color = torch.rand(3) * 0.6 + 0.2
    if kind == "photo":
        return sample(chooser.choice(PHOTOS), SIDE) * 0.8 + 0.1
    slope = 0.15 * DOWN[..., None] if kind == "sky" else 0
    grain = {"wall": 0, "sky": 0.5, "plaster": 3}[kind] / 255 * torch.randn(1, SIDE, SIDE, 3)
    return color + slope + grain


def drifted_by(kind, image):
    if kind == "gamma":
        return image ** (1 + 0.1 * torch.randn(3).sign())
    if kind == "uneven":
        return image + 0.02 * torch.randn(3).sign() * (1 + ACROSS - DOWN**2)[..., None]
    matrix = hue_turn(4 * torch.randn(()).item()) * (1 + 0.03 * torch.randn(3))
    return image @ matrix.T + 0.02 * torch.randn(3)


@pytest.mark.sweep
@pytest.mark.parametrize("drift", ["affine", "gamma", "uneven"])
@pytest.mark.parametrize("ground", ["photo", "wall", "sky", "plaster"])
def test_repair_is_never_worse_than_none(ground, drift):
    chooser = random.Random(0)
    for _ in range(18):
        original = in_bytes(background(ground, chooser))
        mask = (((DOWN - chooser.uniform(-0.5, 0.5)) ** 2 + ACROSS**2).sqrt() < chooser.uniform(0.2, 0.6)).float()[None]
        wanted = original.lerp(sample(chooser.choice(PHOTOS), SIDE).flip(1) * 0.8 + 0.1, mask[..., None])
        noise = chooser.choice([0, 2 / 255]) * torch.randn_like(wanted)
        drifted = in_bytes(drifted_by(drift, wanted + noise))
        repaired = repair_drift(drifted, original, inpaint_mask=mask)
        assert levels(repaired, wanted + noise) < levels(drifted, wanted + noise)
        # Only colours that vary can tell a slope.
        if (ground, drift) == ("photo", "affine"):
            assert levels(repaired, wanted + noise) < 0.5


@pytest.mark.parametrize(("before", "after"), [(0, 0), (2, 0), (0, 2), (2, 2)], ids=str)
def test_an_object_on_a_plain_wall_gets_a_plain_shift(photo, before, after):
    wall, mask = torch.full_like(photo, 0.6), left_half(SIDE, SIDE)
    wanted = wall.lerp(photo * 0.9, mask[..., None])
    original = wall + before / 255 * torch.randn_like(wall)
    drifted = wanted * 1.03 + after / 255 * torch.randn_like(wall) * (1 - mask[..., None])
    repaired = repair_drift(drifted, original, inpaint_mask=mask)[:, :, :64]
    assert levels(repaired, drifted[:, :, :64] - 0.018) < 1.5
    assert levels(repaired, wanted[:, :, :64]) < levels(drifted[:, :, :64], wanted[:, :, :64])


def test_inpainting_drift_is_fitted_outside_the_mask(photo, shapes):
    mask = left_half(128, 128)
    wanted = torch.lerp(photo, shapes[:, :128, :128], mask[..., None])
    assert psnr(repair_drift(wanted * 0.85 + 0.1, photo, inpaint_mask=mask), wanted) > 60


@pytest.mark.parametrize("ground", ["photo", "wall"])
def test_a_change_that_no_mask_covers_is_left_out(shapes, ground):
    original = background(ground, random.Random(1))
    wanted = original.clone()
    wanted[:, 30:90, 30:90] = shapes[:, :60, :60] * 0.9
    assert levels(repair_drift(wanted + 0.03, original), wanted) < 0.3


def test_uneven_drift_leaves_no_seam(photo, shapes):
    original, mask = photo * 0.8 + 0.1, (DOWN**2 + (ACROSS - 0.3) ** 2 < 0.16).float()[None]
    wanted = original.lerp(shapes[:, :SIDE, :SIDE] * 0.8, mask[..., None])
    drifted = wanted * 0.95 + 0.04 * (ACROSS + (2 * DOWN).cos())[..., None]
    assert (repair_drift(drifted, original, inpaint_mask=mask) - wanted)[mask > 0].abs().max() < 1 / 255


def test_a_white_backdrop_stays_white(photo):
    original = torch.nn.functional.pad(photo * 0.9, (0, 0, 40, 40), value=1)
    mask = left_half(128, 208)
    assert levels(repair_drift((original * 1.05).clamp(0, 1), original, inpaint_mask=mask), original) < 0.1


def test_a_hue_turn_is_undone_from_the_overlap():
    clip = panning(8, (64, 96)) * 0.8 + 0.1
    assert levels(repair_drift(clip[3:] @ hue_turn(8).T, clip[:5], overlap=2), clip[3:]) < 0.05


def test_video_drift_is_fitted_on_the_overlap():
    clip = torch.randn(2, 16, 8, 12, 12) * torch.linspace(1, 2, 8).view(8, 1, 1)
    drifted = clip[:, :, 3:] * torch.tensor([1.2, 0.9]).view(2, 1, 1, 1, 1) + 0.3
    repaired = repair_drift({"samples": drifted}, {"samples": clip[:, :, :5]}, overlap=2)
    assert_close(repaired["samples"], clip[:, :, 3:], atol=0.01, rtol=0)
    frames = torch.rand(8, 12, 12, 3) * torch.linspace(0.5, 1, 8).view(8, 1, 1, 1)
    assert_close(repair_drift(frames[3:] * 0.8 + 0.1, frames[:5], overlap=2), frames[3:], atol=0.002, rtol=0)


def test_growing_drift_is_undone_between_the_first_and_the_last_frame():
    clip, growth = panning(9, (64, 96)) * 0.8 + 0.1, torch.linspace(0, 1, 9).view(9, 1, 1, 1)
    drifted, between = clip * (1 - 0.15 * growth) + growth * torch.tensor([0.08, 0.02, 0]), torch.ones(9, 8, 8)
    between[[0, -1]] = 0
    assert (
        levels(repair_drift(drifted, clip.where(between[:, :1, :1, None] == 0, 0.5), inpaint_mask=between), clip) < 0.05
    )
    assert levels(repair_drift(drifted, clip[[0, -1]]), clip) < 0.05


def test_an_original_of_another_size_is_lined_up():
    whole = sample("coffee", 133, 198) * 0.9
    cropped, halved = whole[:, 2:130, 3:195], sample("coffee", 66, 99) * 0.9
    assert levels(repair_drift(cropped * 0.9 + 0.03, whole), cropped) < 0.05
    assert levels(repair_drift(halved * 0.9 + 0.03, whole), halved) < 0.3


def test_another_picture_is_not_copied_in(photo):
    grey = torch.full_like(photo, 0.5)
    assert repair_drift(grey, photo).std((1, 2)).max() < 1 / 255


def test_light_above_white_is_kept(photo):
    bright = photo * 3
    bright[0, 5, 5] = 12
    assert_close(repair_drift(bright * 0.9 + 0.02, bright), bright, atol=0.005, rtol=0)


def test_strength_goes_part_of_the_way(photo):
    repaired = repair_drift(photo * 0.8, photo, strength=[0, 0.5, 1])
    assert torch.equal(repaired[0], photo[0] * 0.8) and psnr(repaired[1:], torch.cat([photo * 0.9, photo])) > 60


def test_what_cannot_be_paired_names_the_cause(photo):
    with pytest.raises(ValueError, match=r"original has 12 frames and drifted has 10.*overlap"):
        repair_drift(photo.expand(10, -1, -1, -1), photo.expand(12, -1, -1, -1))
    with pytest.raises(ValueError, match="inpaint_mask covers all"):
        repair_drift(photo, photo, inpaint_mask=torch.ones(1, 8, 8))
    with pytest.raises(ValueError, match="original is not one"):
        repair_drift({"samples": torch.randn(1, 4, 8, 8)}, photo)
