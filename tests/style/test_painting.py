"""Painting by scales: sizes, seeds, tones and colours."""

import pytest
import torch
from PIL import Image, ImageDraw, ImageFont

from ot_style import core
from ot_style.core import stylize
from ot_style.core.image_files import read_image, write_image
from ot_style.core.media import LUMA, Picture, without_margins
from tests.pictures import by_hand, likeness, psnr, sample, seam, sharpness, shrunk, tensor_of


@pytest.fixture
def night():
    return sample("starry_night", 444, 560)


def block_in():
    """A gradient sky, a disc and a dark mountain."""
    rows, columns = torch.meshgrid(torch.arange(384.0), torch.arange(512.0), indexing="ij")
    image = torch.lerp(torch.tensor([0.3, 0.5, 0.9]), torch.tensor([1.0, 0.8, 0.6]), rows[..., None] / 384)
    image[(rows - 90) ** 2 + (columns - 400) ** 2 < 40**2] = torch.tensor([1.0, 0.95, 0.7])
    image[rows > 170 + (columns - 200).abs() * 0.6] = torch.tensor([0.12, 0.1, 0.15])
    return image[None]


def tone(a, b):
    return float(torch.stack([shrunk(x @ LUMA[:, None], 16).flatten() for x in (a, b)]).corrcoef()[0, 1])


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize(("height", "factor"), [(256, 3), (344, 4)])
def test_a_large_render_is_its_preview_with_sharp_paint(night, height, factor):
    large = sample("coffee", height * factor, height * factor * 3 // 2)
    preview, result = stylize(shrunk(large, factor), night), stylize(large, night)
    assert (shrunk(result, factor) - preview).abs().mean() < 12 / 255
    # A plain enlargement would have 1 / factor.
    assert sharpness(result) > 0.7 * sharpness(preview)


@pytest.mark.sweep(cases=0)
def test_a_canvas_of_one_more_row_gets_the_same_strokes(night):
    assert psnr(stylize(block_in()[:, :383], night)[:, :350], stylize(block_in(), night)[:, :350]) > 28


def test_a_flat_block_in_gets_strokes_throughout_and_no_scanlines(night):
    result = stylize(block_in(), night)
    for sky_or_mountain in (result[:, 20:120, 20:140], result[:, 290:370, 150:250]):
        down, across = (sky_or_mountain.diff(dim=axis).square().mean().sqrt() for axis in (1, 2))
        assert sharpness(sky_or_mountain) > 0.25 * sharpness(night) and 0.5 < down / across < 2


@pytest.mark.sweep(cases=0)
def test_the_seed_paints_for_new_strokes_in_the_same_colours_but_not_for_new_colours_alone():
    photo = sample("rocket", 341, 512)
    shuffled = photo.view(-1, 3)[torch.randperm(341 * 512)].view_as(photo)

    def takes(style, **settings):
        return psnr(*(stylize(photo, style, seed=seed, **settings) for seed in (0, 1)))

    assert takes(shuffled) < 35
    assert takes(photo, color_style=1 - photo) > 70


@pytest.mark.parametrize("order", ["single_pass", "coarse_to_fine"])
def test_refining_draws_nothing_on_a_blank_picture_or_under_a_blank_style(night, order):
    blank = torch.full((1, 96, 128, 3), 0.5)
    for content, style in ((blank, night), (sample("rocket", 96, 128), blank)):
        assert stylize(content, style, order=order, refine=5, brush_size=2).std((1, 2)).max() < 1 / 255


@pytest.mark.sweep(cases=0)
def test_a_seed_is_a_take_and_variation_is_its_amount(night):
    def take(seed, variation):
        return stylize(sample("rocket", 341, 512), night, seed=seed, variation=variation)

    first, second = take(0, 0.5), take(1, 0.5)
    assert torch.equal(first, take(0, 0.5)) and torch.equal(take(0, 0), take(1, 0))
    assert psnr(first, second) < psnr(take(0, 0.1), take(1, 0.1)) - 3
    assert likeness(first[:, :80, 80:220], second[:, :80, 80:220]) < 0.3 and tone(first, second) > 0.9


def test_a_large_blank_frame_stays_calm(night):
    blank = 0.5 + torch.randn(1, 600, 900, 3) / 255
    assert stylize(blank, night, variation=1, motifs=0.5).std((1, 2)).max() < 2 / 255


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("size", [(700, 700), (601, 803)])
def test_a_large_tile_wraps(night, size):
    result = stylize(sample("cobbles", *size, wrap=(True, True)), night, wrap="both", motifs=0.3)
    assert seam(result, 1) < 1.1 and seam(result, 2) < 1.1


def lettering():
    page = Image.new("RGB", (1024, 512), (240, 235, 220))
    words = "Sphinx of black quartz, judge my vow 0123456789 " * 4 + "\n"
    ImageDraw.Draw(page).multiline_text((8, 8), words * 30, (20, 20, 60), ImageFont.load_default(12))
    return tensor_of(page)


@pytest.mark.sweep(cases=0)
def test_large_lettering_is_exact_at_low_strengths_and_comes_back_with_a_small_brush(night):
    page = lettering()
    assert psnr(stylize(page, night, strength=0.01), page) > 38 and psnr(stylize(page, page), page) > 50
    signed, sign = sample("rocket", 683, 1024), (slice(None), slice(60, 76), slice(100, 400))
    signed[sign] = page[:, 8:24, :300]
    usual, small = (likeness(stylize(signed, night, brush_size=x, marks=0)[sign], signed[sign]) for x in (1, 0.25))
    assert small > max(0.7, usual + 0.2) and likeness(stylize(signed, night)[sign], signed[sign]) > 0.9


@pytest.mark.sweep(cases=0)
def test_brush_size_is_relative_and_a_large_brush_stays_sharp(night):
    photo = sample("astronaut", 1024)
    broad = stylize(photo, night, brush_size=3)
    # Compared at the size of their strokes: within those, each adds its own paint.
    assert (shrunk(broad, 8) - shrunk(stylize(shrunk(photo, 4), night, brush_size=3), 2)).abs().mean() < 8 / 255
    usual = stylize(photo, night)
    assert psnr(broad, usual) < 22 and sharpness(broad) > 0.8 * sharpness(usual)


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("style", ["hubble_deep_field", "shapes", "starry_night"])
def test_dark_stays_darker_than_light_and_keep_tones_keeps_the_rest(style):
    photo, style = sample("astronaut", 512), sample(style, 448)
    free, usual, kept = (stylize(photo, style, **given) for given in ({"keep_tones": 0}, {}, {"keep_tones": 1}))
    assert tone(free, photo) < tone(usual, photo) < tone(kept, photo) and tone(kept, photo) > 0.85
    # Parts and flat fills come in the content's proportions, so only the whole picture's map has the style's mean.
    kept = stylize(photo, style, keep_tones=1, match=0, marks=0)
    assert tone(kept, photo) > 0.85 and (kept.mean((0, 1, 2)) - style.mean((0, 1, 2))).abs().max() < 0.03


@pytest.mark.sweep(cases=0)
def test_a_dark_shape_stays_darker_and_loses_its_halo_under_a_dark_style():
    radius = (torch.cartesian_prod(*[torch.arange(512.0)] * 2) - 256).norm(dim=1).view(1, 512, 512)
    content = torch.where(radius[..., None] < 120, sample("gravel", 512) * 0.2, 0.85)
    dark = sample("astronaut", 448) * sample("astronaut", 448).mean(3, keepdim=True) ** 3

    def shades(**settings):
        shade, rings = stylize(content, dark, **settings) @ LUMA, ((0, 110), (124, 140), (180, 999))
        return [shade[(radius > low) & (radius < high)].mean() for low, high in rings]

    for match in (0, 0.5):
        (inside, rim, ground), (_, free_rim, free_ground) = shades(match=match), shades(keep_tones=0, match=match)
        assert inside < ground - 0.1 and rim - ground < min(0.16, 0.4 * (free_rim - free_ground))


@pytest.mark.sweep(cases=0)
def test_the_painting_has_more_of_the_styles_broad_colours_than_their_gaussian_gives():
    photo = sample("astronaut", 512)

    def distance(a, b):
        directions = torch.nn.functional.normalize(
            torch.randn(3, 64, generator=torch.Generator().manual_seed(0)), dim=0
        )
        a, b = ((shrunk(x, 8).reshape(-1, 3) @ directions).quantile(torch.linspace(0.01, 0.99, 50), 0) for x in (a, b))
        return (a - b).abs().mean()

    for name in ("hubble_deep_field", "pencil", "shapes"):
        picture = sample(name, 400)
        style = core.gaussian_stats(picture)
        plain = core.Style(style.codec, style.gaussians)
        shaped, unshaped = (
            distance(stylize(photo, x, keep_tones=0, match=0, marks=0), picture) for x in (style, plain)
        )
        assert shaped < 0.95 * unshaped, name


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("side", [512, 2048])
def test_single_steps_give_the_default_painting(side):
    photo, style = sample("rocket", side * 2 // 3, side), sample("starry_night", 900, 1200)
    assert torch.equal(by_hand(core.canvas(photo), core.gaussian_stats(style)), stylize(photo, style))


@pytest.mark.parametrize("color", [1.0, 0.0, 0.9])
@pytest.mark.parametrize("margins", [(32, 32, 32, 32), (0, 0, 44, 44), (3, 0, 0, 0)])
def test_a_plain_straight_margin_is_not_measured(night, margins, color):
    framed = torch.nn.functional.pad(night, (0, 0, *margins), value=color)
    assert torch.equal(core.gaussian_stats(framed).at(4).cov, core.gaussian_stats(night).at(4).cov)


def test_a_margin_is_found_through_jpeg_but_a_plain_ground_is_no_margin(night, tmp_path):
    write_image(path := tmp_path / "scan.jpg", torch.nn.functional.pad(night, (0, 0, *[29] * 4), value=1))
    assert without_margins(Picture.of(read_image(path), "scan")).size == (444, 560)
    swatch = torch.tensor([[1, 1, 1], [0.9, 0.3, 0.2], [0.2, 0.5, 0.6], [0, 0, 0]]).repeat_interleave(50, 0)
    sky = torch.cat([torch.tensor([0.3, 0.5, 0.9]).expand(1, 100, 560, 3), night], 1)
    for whole in (
        swatch.expand(1, 80, 200, 3),
        sky,
        block_in(),
        lettering(),
        sample("pencil", 400),
        sample("shapes", 448),
        sample("rocket", 427, 640),
    ):
        assert without_margins(Picture.of(whole, "style")).size == whole.shape[1:3]


def test_a_map_fitted_on_a_small_part_is_bounded(night):
    photo, square = sample("astronaut", 512), torch.zeros(1, 512, 512)
    square[:, 110:142, 210:242] = 1
    for settings in ({}, {"photographic": True}):
        result = stylize(photo, night, fit_mask=square, **settings)
        assert ((result == 0) | (result == 1)).any(3).float().mean() < 0.35
    latent, style, cells = torch.randn(1, 4, 64, 64), torch.randn(1, 4, 64, 64), torch.zeros(1, 64, 64)
    latent[..., :8, :8], cells[:, :8, :8] = latent[..., :8, :8] / 20, 1
    assert stylize({"samples": latent}, {"samples": style}, fit_mask=cells)["samples"].abs().max() < 12
    with pytest.raises(ValueError, match="fit_on is 32 x 32, too small"):
        stylize(photo, night, fit_on=photo[:, :32, :32])


@pytest.mark.sweep(cases=0)
def test_frames_of_another_size_can_be_fitted_on(night):
    large = sample("coffee", 600, 900)
    result = stylize(large, night, fit_on=sample("coffee", 300, 450))
    assert (shrunk(result, 3) - shrunk(stylize(large, night), 3)).abs().mean() < 12 / 255


@pytest.mark.sweep(cases=0)
def test_level_1_at_0_keeps_the_contents_colours(photo, painting):
    result = stylize(photo, painting, level_strengths=[0])
    unclipped = ((result > 0) & (result < 1)).all(3)
    assert (result.diff(dim=3) - photo.diff(dim=3))[unclipped].abs().max() < 1e-5 and psnr(result, photo) < 27
    # And the slider leaves 0 and reaches 1 without a jump.
    assert psnr(stylize(photo, painting, level_strengths=[0.01]), result) > 38
    assert psnr(stylize(photo, painting, level_strengths=[0.99]), stylize(photo, painting)) > 38


@pytest.mark.sweep(cases=0)
def test_refining_works_on_the_base_size(painting):
    previews = []
    stylize(sample("rocket", 700, 1400), painting, refine=1, progress=lambda done, x: previews.append(x))
    assert {x.shape for x in previews if x is not None} == {(1, 256, 512, 3)}


def test_endless_work_is_refused_at_once(photo, painting):
    large = torch.zeros(1).expand(1, 2048, 2048, 3)
    for content, settings, message in [
        (large, {"refine": 1, "brush_size": 0.25, "order": "coarse_to_fine"}, "8192 x 8192 is over the 16 megapixels"),
        (photo, {"strength": [1.0] * 100_000}, "100,000 frames, above the limit"),
        (photo, {"weights": [[1.0] * 100_000]}, "100,000 frames, above the limit"),
        (large, {"strength": [1.0] * 1000}, "1,000 frames of 2048 x 2048 are above the limit"),
        (photo, {"refine": 10**9}, "refine must be a whole number from 0 to 2000"),
        (photo, {"refine": 1.5}, "refine must be a whole number"),
    ]:
        with pytest.raises(ValueError, match=message):
            stylize(content, painting, **settings)
