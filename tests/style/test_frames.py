import gc

import pytest
import torch

from ot_style import core
from ot_style.core import runtime, stylize
from ot_style.core.codecs.stage import Stage
from tests.pictures import by_hand, exactly, left_half, psnr, sample

pytestmark = pytest.mark.usefixtures("small_canvas")


@pytest.fixture
def clip():
    wide = sample("coffee", 96, 160)
    return torch.cat([wide[:, :, shift : shift + 96] for shift in range(0, 60, 12)])


@pytest.mark.sweep(cases=0)
def test_batches_broadcast_or_pair(clip, painting):
    styles, masks = torch.cat([painting * gain for gain in (1, 0.9, 0.8, 0.7, 0.6)]), torch.rand(5, 96, 96)
    with exactly():
        assert psnr(stylize(clip, painting, source_stats="per_frame")[3], stylize(clip[3:4], painting)) > 60
        assert (
            psnr(
                stylize(clip, styles, mask=masks, source_stats="per_frame")[3],
                stylize(clip[3:4], styles[3:4], mask=masks[3:4]),
            )
            > 60
        )
        assert psnr(stylize(clip[:1], styles)[3], stylize(clip[:1], styles[3:4])) > 60
    for mismatch in (
        {"styles": styles[:3]},
        {"styles": painting, "mask": masks[:3]},
        {"styles": painting, "strength": [1, 1, 1]},
    ):
        with pytest.raises(ValueError, match=r"batch of 5, but .* has 3"):
            stylize(clip, **mismatch)


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("source_stats", ["uniform", "target_frame"])
def test_shared_statistics_keep_distant_pixels_still(painting, source_stats, monkeypatch):
    # On a small canvas, no pixel is distant.
    monkeypatch.undo()
    frames = sample("astronaut", 192).repeat(8, 1, 1, 1)
    frames[1::2, :8, :8] = 1

    def flicker(mode, match):
        return stylize(frames, painting, source_stats=mode, match=match)[:, 150:, 150:].diff(dim=0).abs().max()

    assert flicker(source_stats, 0) == 0 < flicker("per_frame", 0)
    # The model that finds parts sees a whole frame at once, so a trace gets through: under one step of 12 bits.
    assert flicker(source_stats, 0.5) < 2**-12 < flicker("per_frame", 0.5)


@pytest.mark.parametrize("source_stats", ["per_frame", "uniform"])
def test_a_fade_to_white_ends_without_noise(photo, painting, source_stats):
    frames = torch.lerp(photo, torch.ones(1), torch.linspace(0, 1, 8).view(8, 1, 1, 1))
    result = stylize(frames + torch.randn_like(frames) / 255, painting, source_stats=source_stats)
    assert result[-1].std((0, 1)).max() < 2 / 255
    assert result.diff(dim=0).abs().mean((1, 2, 3)).max() < 0.16


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("source_stats", ["per_frame", "uniform", "target_frame"])
def test_chunks_and_tiles_do_not_change_the_result(clip, painting, source_stats):
    with exactly(tile=2**30):
        whole = stylize(clip, painting, source_stats=source_stats, target_index=2)
    with exactly(tile=1):
        assert psnr(stylize(clip, painting, source_stats=source_stats, target_index=2), whole) > 70


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("wrap", ["none", "both"])
def test_tiles_leave_no_seams(painting, wrap):
    image = sample("rocket", 601, 1203)
    with exactly(tile=2**30):
        whole = stylize(image, painting, top_level=5, wrap=wrap)
    with exactly(tile=1):
        assert (stylize(image, painting, top_level=5, wrap=wrap) - whole).abs().max() < 1 / 255


@pytest.mark.parametrize("source_stats", [None, "uniform", "target_frame"])
def test_single_steps_share_statistics_alike(clip, painting, source_stats):
    shared = {"source_stats": source_stats, "target_index": 1, "motifs": 0.4}
    # With a large brush, these small frames are enlarged too.
    with exactly():
        result = by_hand(core.canvas(clip, 3, brush_size=8), core.gaussian_stats(painting), **shared)
        assert psnr(result, stylize(clip, painting, top_level=3, brush_size=8, **shared)) > 70


def test_a_latent_of_another_size_is_fitted_on_as_it_is():
    cells, style = torch.randn(1, 4, 24, 24), {"samples": 1 + 2 * torch.randn(1, 4, 24, 24)}
    part = stylize({"samples": cells[..., :10]}, style, fit_on={"samples": cells}, top_level=1)["samples"]
    assert psnr(part, stylize({"samples": cells}, style, top_level=1)["samples"][..., :10]) > 80


@pytest.mark.sweep(cases=0)
def test_parts_with_one_fit_share_their_end_frame(clip, painting):
    whole = stylize(clip, painting, source_stats="target_frame", target_index=1)
    first, second = (stylize(part, painting, fit_on=clip[1:2]) for part in (clip[:3], clip[2:]))
    assert psnr(first[-1], second[0]) > 60 and psnr(torch.stack([first[0], second[-1]]), whole[[0, -1]]) > 40
    parts = [stylize(part, painting, fit_on=clip[1:2], source_stats="per_frame") for part in (clip, *clip.split(3))]
    assert psnr(torch.cat(parts[1:]), parts[0]) > 40


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("source_stats", ["per_frame", "target_frame"])
def test_each_scheduled_frame_is_that_setting_alone(clip, painting, shapes, source_stats):
    strengths, shares = [0, 0.25, 0.5, 0.75, 1], [1, 0.8, 0.6, 0.3, 0]
    with exactly():
        result = stylize(clip, [painting, shapes], weights=[shares, 0.5], strength=strengths, source_stats=source_stats)
        fit_on = clip[:1] if source_stats == "target_frame" else None
        alone = stylize(clip[3:4], [painting, shapes], weights=[0.3, 0.5], strength=0.75, fit_on=fit_on)
    assert torch.equal(result[0], clip[0]) and psnr(result[3], alone[0]) > 60


def test_a_full_device_is_retried_in_smaller_tiles(painting, monkeypatch):
    image, tile = sample("coffee", 300), Stage.tile

    def small_device(self, x, rows, columns, wrap):
        if len(rows) * len(columns) > 200**2:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")
        return tile(self, x, rows, columns, wrap)

    with exactly(tile=2**26):
        expected = stylize(image, painting)
        monkeypatch.setattr(Stage, "tile", small_device)
        assert psnr(stylize(image, painting), expected) > 70


@pytest.mark.sweep(cases=0)
def test_progress_advances_and_a_cancelled_run_leaves_no_trace(clip, painting):
    class Cancelled(BaseException):
        pass

    def cancel(done, preview):
        if done > 0.5:
            raise Cancelled

    seen = []
    expected = stylize(clip, painting, mask=left_half(96, 96), progress=lambda done, preview: seen.append(done))
    assert seen == sorted(seen) and 0.7 < seen[-1] <= 1
    with pytest.raises(Cancelled):
        stylize(clip, painting, refine=4, progress=cancel)
    assert runtime.current().progress is None
    assert torch.equal(stylize(clip, painting, mask=left_half(96, 96)), expected)


@pytest.mark.sweep(cases=0)
def test_a_4k_image_ten_times_leaves_no_tensors_behind(painting):
    def alive():
        gc.collect()
        return sum(x.numel() for x in gc.get_objects() if type(x) is torch.Tensor)

    image = sample("rocket", 2160, 3840)
    first = stylize(image, painting, top_level=2)
    before = alive()
    for _ in range(9):
        assert torch.equal(stylize(image, painting, top_level=2), first)
    assert alive() == before


@pytest.mark.sweep(cases=0)
def test_a_long_clip_is_fitted_on_frames_where_the_mask_shows(clip, painting, monkeypatch):
    monkeypatch.setattr("ot_style.core.motion.shared_fit.FIT_PIXELS", 0)
    long_clip, masks = clip.repeat(4, 1, 1, 1), torch.zeros(20, 96, 96)
    masks[4] = 1
    result = stylize(long_clip, painting, mask=masks, source_stats="uniform")
    assert torch.equal(result[5:], long_clip[5:]) and psnr(result[4], stylize(clip[4:], painting)) > 35
