import shutil
from functools import partial

import pytest
import torch

from ot_style import core
from ot_style.core import stylize
from ot_style.core.choices import ORDERS
from ot_style.core.codecs.bundled import WEIGHTS
from ot_style.core.transport.maps import METHODS
from ot_style.core.transport.means import METRICS
from tests.pictures import by_hand, exactly, left_half, psnr, sample, seam, sharpness, shrunk, small_text, style_gap


@pytest.mark.usefixtures("small_canvas")
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("method", METHODS)
def test_the_result_is_nearer_the_style(photo, painting, order, method):
    result = stylize(photo, painting, order=order, method=method)
    assert style_gap(result, painting) < 0.7 * style_gap(photo, painting)


@pytest.mark.parametrize("strength", [1.0, 0.4])
def test_single_steps_give_the_single_pass(photo, painting, strength):
    # The statistics of features are those of the whole picture, with no marks.
    for source, amount in ((painting, 0.8), (core.encode(painting), 0)):
        brush = {"seed": 3, "brush_size": 2, "keep_tones": 0.7, "match": amount, "marks": amount}
        made = by_hand(core.canvas(photo, **brush), core.gaussian_stats(source), strength)
        assert torch.equal(made, stylize(photo, painting, strength=strength, **brush))


@pytest.mark.parametrize("strength", [1.0, 0.4])
def test_encode_paints_at_one_scale_as_a_codec_without_brushes_does(photo, painting, strength, tmp_path):
    plain = core.BundledCodec(shutil.copy(WEIGHTS, tmp_path))
    expected = stylize(photo, painting, strength=strength, codec=plain)
    assert torch.equal(by_hand(core.encode(photo), core.gaussian_stats(core.encode(painting)), strength), expected)


@pytest.mark.parametrize("strength", [1.0, 0.4])
def test_single_steps_give_the_papers_loop(photo, painting, strength):
    with exactly():
        style, origin, image = core.gaussian_stats(painting), core.gaussian_stats(photo), photo
        for level in (4, 3, 2, 1):
            image = core.decode(core.monge_map(core.encode(image, level), style, strength, origin=origin))
        assert psnr(image, stylize(photo, painting, strength=strength, order="coarse_to_fine")) > 60


@pytest.mark.usefixtures("small_canvas")
def test_a_large_style_is_shrunk_alike_by_both_routes(photo):
    large = sample("starry_night", 800, 1000)
    assert torch.equal(stylize(photo, large), stylize(photo, core.gaussian_stats(large)))
    loop, at_one_scale = {"order": "coarse_to_fine"}, core.gaussian_stats(core.encode(large, fit_to=photo))
    assert torch.equal(stylize(photo, large, **loop), stylize(photo, at_one_scale, **loop))


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("order", ORDERS)
def test_the_strength_slider_moves_evenly(photo, painting, order):
    frames = stylize(photo, painting, strength=torch.linspace(0, 1, 9).tolist(), order=order)
    steps = (frames[1:] - frames[:-1]).abs().mean((1, 2, 3))
    assert torch.equal(frames[:1], photo)
    assert steps.max() < 2.5 * steps.min()
    assert 0.35 < (frames[4] - frames[0]).abs().mean() / (frames[8] - frames[0]).abs().mean() < 0.65


@pytest.mark.sweep(cases=0)
def test_small_text_survives(painting):
    text = small_text()
    assert torch.equal(stylize(text, painting, strength=0), text)
    assert psnr(stylize(text, painting, strength=0.01), text) > 38
    assert psnr(stylize(text, painting, strength=0.02), text) > 33
    assert psnr(stylize(text, text), text) > 40
    assert psnr(stylize(text, text, refine=3), text) > 40


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("size", [(274, 414), (333, 491), (17, 17), (1, 1), (8, 2000)])
def test_any_size_comes_back_unshifted(size, painting):
    image = sample("coffee", *size)
    result = stylize(image, painting, top_level=5)
    assert result.shape == image.shape and result.min() >= 0 and result.max() <= 1
    if min(size) > 100:
        # A style that changes only the colours, so that the decoder's own output can be compared with the input.
        tinted = stylize(image, image * 0.6 + 0.3)
        errors = {(y, x): psnr(tinted.roll((y, x), (1, 2)), image * 0.6 + 0.3) for y in (-1, 0, 1) for x in (-1, 0, 1)}
        assert max(errors, key=errors.get) == (0, 0)


def test_no_band_runs_along_the_border(painting):
    image = torch.full((1, 331, 333, 3), 0.7)
    image[:, 134:198, 134:198] = sample("astronaut", 64)
    result = stylize(image, painting, variation=0)[0]
    frame = torch.cat(
        [
            result[:24].flatten(0, 1),
            result[-24:].flatten(0, 1),
            result[:, :24].flatten(0, 1),
            result[:, -24:].flatten(0, 1),
        ]
    )
    assert frame.std(0).max() < 1.5 / 255


def stray_colour(image):
    """The most that a side's outer pixels vary along the axis of colour where the inside varies least, over that."""
    colors = torch.nn.functional.avg_pool2d(image.movedim(3, 1), 4, 1)[0].movedim(0, 2)
    inside = colors[16:-16, 16:-16].flatten(0, 1)
    variances, axes = torch.linalg.eigh(inside.T.cov())
    stray = ((colors - inside.mean(0)) @ axes[:, 0]).square() / variances[0]
    return max(float(side.mean().sqrt()) for side in (stray[0], stray[-1], stray[:, 0], stray[:, -1]))


@pytest.mark.sweep
@pytest.mark.parametrize(("start", "height"), [(core.canvas, 304), (core.canvas, 299), (core.encode, 299)])
def test_a_landscape_has_no_coloured_band_along_any_side(painting, start, height):
    landscape = sample("rocket", 320, 512)
    landscape[:, 130:] = sample("grass", 512)[:, :190] * torch.tensor([0.5, 0.45, 0.25])
    assert stray_colour(by_hand(start(landscape[:, :height]), core.gaussian_stats(painting))) < 1.8


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("metric", METRICS)
def test_flat_and_grey_pictures_give_no_noise(photo, painting, metric):
    flat, grey = torch.full((1, 32, 32, 3), 0.5), painting.mean(3, keepdim=True)
    noisy = flat + torch.randn(1, 32, 32, 3) / 255
    for content, styles in [
        (flat, [painting, grey, flat]),
        (flat, [flat] * 3),
        (noisy, [painting] * 3),
        (photo, [flat] * 3),
    ]:
        result = stylize(content, styles, metric=metric, top_level=5)
        assert result.std((1, 2)).max() < 4 / 255
    assert stylize(photo, [grey, grey * 0.8], metric=metric).std(3).mean() < 2 / 255


@pytest.mark.sweep(cases=0)
@pytest.mark.usefixtures("small_canvas")
def test_weights_are_normalised_and_zero_drops_a_style(photo, painting, shapes):
    three = [painting, shapes, photo]
    assert torch.equal(stylize(photo, three, weights=[2, 1, 1]), stylize(photo, three, weights=[0.5, 0.25, 0.25]))
    assert torch.equal(stylize(photo, three, weights=[0, 3, 0]), stylize(photo, shapes))
    assert torch.equal(stylize(photo, [painting, shapes], content_weight=1), stylize(photo, three))


@pytest.mark.sweep(cases=0)
def test_refining_closes_the_gap_in_inference_mode_and_shows_previews(painting):
    previews, photo = [], sample("astronaut", 256, 512)
    with torch.inference_mode():
        result = stylize(photo.clone(), painting, refine=15, progress=lambda done, preview: previews.append(preview))
    assert style_gap(result, painting) < 0.85 * style_gap(stylize(photo, painting), painting)
    assert {preview.shape for preview in previews if preview is not None} == {photo.shape}


def test_the_papers_grade_is_one_affine_map_of_colours(photo, painting):
    result = stylize(photo, painting, photographic=True, color_map="affine").view(-1, 3)
    unclipped = ((result > 0) & (result < 1)).all(1)
    colors = torch.nn.functional.pad(photo.view(-1, 3), (0, 1), value=1)[unclipped].double()
    assert psnr(colors @ torch.linalg.lstsq(colors, result[unclipped].double()).solution, result[unclipped]) > 70
    assert (result.mean(0) - painting.mean((0, 1, 2))).abs().max() < 0.02


@pytest.mark.sweep(cases=0)
def test_colours_can_come_from_the_content_or_another_style(photo, painting):
    pencil = sample("pencil", 128)
    kept = stylize(photo, pencil, keep_colors=True)
    assert (kept.diff(dim=3) - photo.diff(dim=3)).abs().median() < 1e-5 and psnr(kept, photo) < 25
    borrowed = stylize(photo, pencil, color_style=painting)
    assert (borrowed.mean((0, 1, 2)) - painting.mean((0, 1, 2))).abs().max() < 0.04
    assert psnr(borrowed, stylize(photo, painting, photographic=True)) < 28


@pytest.mark.usefixtures("small_canvas")
def test_level_strengths_choose_what_is_taken(photo, painting):
    assert (
        psnr(stylize(photo, painting, level_strengths=[1, 0, 0, 0]), stylize(photo, painting, photographic=True)) > 38
    )
    strokes = stylize(photo, painting, level_strengths=[0])
    assert (strokes.mean((0, 1, 2)) - photo.mean((0, 1, 2))).abs().max() < 0.03 and psnr(strokes, photo) < 25


def test_at_one_scale_brush_size_makes_a_large_render_look_like_its_preview(painting):
    paint = partial(stylize, styles=painting, order="coarse_to_fine")
    large, preview = sample("astronaut", 384), paint(sample("astronaut", 128))
    result = paint(large, brush_size=3)
    assert psnr(shrunk(result, 3), preview) > psnr(shrunk(paint(large), 3), preview) + 4
    assert sharpness(result) > 0.4 * sharpness(preview)


@pytest.mark.parametrize("side", [128, 100])
def test_wrapping_keeps_a_tile_tileable(painting, side):
    result = stylize(sample("cobbles", side, wrap=(True, True)), painting, wrap="both")
    assert seam(result, 1) < 1.1 and seam(result, 2) < 1.1


@pytest.mark.sweep(cases=0)
@pytest.mark.usefixtures("small_canvas")
def test_palette_cells_are_the_single_results(photo, painting, shapes):
    with exactly():
        palette = core.style_palette(photo, [painting, shapes, photo], steps=3)
        assert palette.weights.tolist() == [
            [1, 0, 0],
            [0.5, 0.5, 0],
            [0.5, 0, 0.5],
            [0, 1, 0],
            [0, 0.5, 0.5],
            [0, 0, 1],
        ]
        for cell, weights in zip(palette.images, palette.weights, strict=True):
            assert psnr(cell, stylize(photo, [painting, shapes, photo], weights=weights)) > 55
    assert torch.equal(palette.images[5], photo[0])
    assert psnr(palette.sheet[0, 6:134, 172:300], palette.images[0]) > 50


@pytest.mark.usefixtures("small_canvas")
@pytest.mark.sweep
@pytest.mark.parametrize(("corners", "cells"), [(2, 3), (4, 9)])
def test_lines_and_squares(photo, painting, corners, cells):
    palette = core.style_palette(photo[:, :32, :32], [painting] * corners, steps=3)
    assert len(palette.images) == cells and palette.weights[cells // 2].tolist() == [1 / corners] * corners


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu(photo, painting):
    for job in (
        lambda **on: stylize(photo, painting, mask=left_half(128, 128), strength=0.7, refine=2, **on),
        lambda **on: core.interpolate(photo, painting, [0.3, 0.7], wrap="both", **on),
    ):
        with exactly():
            expected = job()
        assert psnr(job(device="cuda"), expected) > 30


@pytest.mark.usefixtures("small_canvas")
def test_the_content_as_its_only_style_changes_nothing(photo, painting):
    for settings in ({"brush_size": 0.5}, {"wrap": "both"}, {"mask": left_half(128, 128)}):
        assert psnr(stylize(photo, painting, weights=[0], content_weight=1, **settings), photo) > 38


@pytest.mark.usefixtures("small_canvas")
def test_a_frame_at_full_strength_ignores_its_neighbours(photo, painting):
    with exactly():
        assert psnr(stylize(photo, painting, strength=[1, 0.5])[:1], stylize(photo, painting)) > 80
