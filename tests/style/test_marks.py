"""Painting in the style's own colours and marks."""

import pytest
import torch
from PIL import Image, ImageDraw, ImageFont
from torch.nn import functional as F

from ot_style import core
from ot_style.core import Region, stylize
from ot_style.core.media import LUMA, dilated, gaussian_blur, mean_of_like, ridges, sharpened
from tests.pictures import (
    distances,
    exactly,
    left_half,
    psnr,
    sample,
    seam,
    sharpness,
    shrunk,
    stray,
    style_gap,
    tensor_of,
)
from tests.style.test_parts import CHEEKS, ink_drawing, is_near, portrait, skin_color, small_figure

FILLS = ((250, 210, 100), (70, 110, 250), (200, 60, 70), (30, 20, 70), (245, 245, 240))


def flat_art(fills=FILLS):
    page = Image.new("RGB", (1024, 768), fills[0])
    for index in range(12):
        left, top = 40 + 240 * (index % 4), 30 + 240 * (index // 4)
        ImageDraw.Draw(page).ellipse((left, top, left + 200, top + 130 + 7 * index), fills[1 + index % 4])
    return tensor_of(page.reduce(2))


def exact_share(picture, fills):
    return float((distances(picture, torch.tensor(fills) / 255) < 0.01).float().mean())


@pytest.mark.sweep
@pytest.mark.parametrize("size", [(341, 512), (600, 900), (1400, 2100)])
def test_flat_art_gives_its_exact_fills_in_the_contents_shapes(size):
    photo = sample("coffee", *size)
    made = stylize(photo, flat_art())
    assert exact_share(made, FILLS) > 0.8 and exact_share(stylize(photo, flat_art(), marks=0), FILLS) < 0.2
    tones = torch.stack([(shrunk(x, size[0] // 20) @ LUMA).flatten() for x in (made, photo)])
    assert tones.corrcoef()[0, 1] > 0.5


def test_the_edges_of_flat_art_are_sharp_and_smooth_in_a_print():
    page = Image.new("L", (2400, 1600), 230)
    ImageDraw.Draw(page).ellipse((700, 300, 1700, 1300), 30)
    two = ((255, 255, 255), *[(0, 0, 0)] * 4)
    grey = stylize(tensor_of(page.reduce(2).convert("RGB")), flat_art(two))[0].mean(2)
    # Along each of these rows, the disc's left edge is where the white ends.
    rows, ys = grey[300:500, 250:500], torch.arange(300, 500) + 0.5
    errors = 250 + rows.sum(1) - (600 - (250**2 - (ys - 400) ** 2).sqrt())
    assert errors.abs().max() < 4 and errors.diff().abs().max() < 0.4
    assert ((rows > 0.05) & (rows < 0.95)).sum(1).max() <= 3


def test_ink_gives_clean_lines_on_clean_paper():
    grey = stylize(sample("coffee", 600, 900), ink_drawing()).mean(3)
    is_grey = ((grey > 0.1) & (grey < 0.9)).float()[:, None]
    # Grey is for the edges of lines, and never fills an area.
    assert (
        is_grey.mean() < 0.12 and F.avg_pool2d(is_grey, 7, 1).max() < 0.95 and 0.03 < (grey < 0.1).float().mean() < 0.5
    )


@pytest.mark.sweep
@pytest.mark.parametrize("size", [(600, 900), (341, 512)])
def test_oil_gets_no_invented_colours_and_is_no_softer(size):
    photo, style = sample("rocket", *size), sample("starry_night", 600, 750)
    made, plain = stylize(photo, style), stylize(photo, style, marks=0)
    assert stray(made, style) < min(0.02, stray(plain, style) / 3) and sharpness(made) > 0.9 * sharpness(plain)


def test_a_print_has_the_grain_of_a_smaller_style_and_no_grid():
    hatched = sample("starry_night", 300, 400) * 0.8 + 0.1 + 0.08 * (torch.arange(400) * 2.2).sin()[:, None]
    made = stylize(sample("rocket", 700, 1400), hatched)[0].mean(2)
    across, down = made.diff(dim=1).square(), made.diff(dim=0).square()
    assert across.mean() > 2 * down.mean() and sharpness(made[None, ..., None]) > 0.6 * sharpness(hatched)
    phases = across[:, :1392].unflatten(1, (-1, 8)).mean((0, 1))
    assert phases.max() < 1.3 * phases.min()


@pytest.mark.sweep
@pytest.mark.parametrize("shade", [0.45, 1.0])
def test_skin_keeps_its_complexion_in_flat_fills(shade):
    cold = ((40, 160, 170), (30, 60, 160), (250, 250, 250), (10, 10, 40), (120, 200, 90))
    sitter = portrait(shade)
    made = stylize(sitter, flat_art(cold))
    color = skin_color(made)
    assert is_near(color, skin_color(sitter)) and color[0] > color[1] > color[2]
    assert ((made[0][CHEEKS] - color).norm(dim=2) < 0.04).float().mean() > 0.5


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("style", "ink", "paper"),
    [
        ("starry_night", "black", "wheat"),
        ("shapes", "white", "navy"),
        ("starry_night", "white", "navy"),
        ("gravel", "darkred", "white"),
    ],
)
def test_lettering_keeps_over_half_of_its_contrast(style, ink, paper):
    page = Image.fromarray((sample("coffee", 680, 1024)[0] * 255).byte().numpy())
    ImageDraw.Draw(page).rectangle((0, 0, 1024, 200), paper)
    masks = []
    for top, height in ((30, 56), (120, 32)):
        masks.append(Image.new("L", page.size))
        for canvas, color in ((page, ink), (masks[-1], 255)):
            ImageDraw.Draw(canvas).text((30, top), "Summer festival 2027", color, ImageFont.load_default(height))
    poster = tensor_of(page)
    both = torch.cat([stylize(poster, sample(style, 512)), poster]) @ LUMA
    for mask in map(tensor_of, masks):
        around = (dilated(mask[None], 4)[0, 0] > 0.5) & (mask[0] < 0.1)
        made, own = both[:, mask[0] > 0.9].mean(1) - both[:, around].mean(1)
        assert made / own > 0.5


def test_no_texton_is_a_piece_of_its_picture():
    picture = sample("astronaut", 192)
    (textons,) = core.gaussian_stats(picture).marks[0].textons
    pieces, textons = F.unfold(picture.movedim(3, 1), 16)[0].T, textons.flatten(1) / 255
    contrast = (textons.view(-1, 3, 256).std(2).mean(1)).clamp_min(1e-6)
    apart = torch.cdist(textons, pieces).amin(1) / 768**0.5
    assert (apart / contrast)[contrast > 0.03].min() > 0.1 and len(textons) * 256 <= 192**2 / 2


@pytest.mark.sweep(cases=0)
def test_the_control_and_the_weights_change_the_look_smoothly():
    photo, styles = (
        sample("coffee", 200, 300),
        [core.gaussian_stats(x) for x in (flat_art(), sample("starry_night", 256))],
    )
    t = torch.linspace(0, 1, 6)
    by_weights = stylize(photo, styles, weights=[1 - t, t], brush_size=3)
    by_marks = torch.cat([stylize(photo, styles[0], marks=float(x), brush_size=3) for x in t])
    for frames in (by_weights, by_marks):
        steps = frames.diff(dim=0).abs().mean((1, 2, 3))
        assert steps.max() < 0.45 * (frames[0] - frames[-1]).abs().mean()
    assert psnr(by_weights[:1], by_marks[-1:]) > 30


@pytest.mark.sweep(cases=0)
def test_regions_and_masks_get_their_own_marks():
    photo, left = sample("coffee", 300, 450), left_half(300, 450)
    night, small = sample("starry_night", 256), {"brush_size": 2}
    made = stylize(photo, [Region(flat_art(), left), Region(night, 1 - left)], **small)
    assert exact_share(made[:, :, :225], FILLS) > 0.7 and stray(made[:, :, 225:], night) < 0.03
    masked = stylize(photo, flat_art(), mask=left, **small)
    assert torch.equal(masked[:, :, :225], made[:, :, :225]) and torch.equal(masked[:, :, 225:], photo[:, :, 225:])


@pytest.mark.parametrize("size", [(200, 200), (333, 410)])
def test_a_tile_of_flat_art_wraps(size):
    made = stylize(sample("cobbles", *size, wrap=(True, True)), flat_art(), wrap="both", brush_size=3)
    assert max(seam(made, 1), seam(made, 2)) < 1.2


def test_what_a_styles_mask_leaves_out_lends_no_marks():
    night, art = sample("starry_night", 384, 512), flat_art()
    made = stylize(sample("coffee", 300, 450), torch.cat([art, night], 2), style_mask=left_half(8, 8), brush_size=2)
    assert exact_share(made, FILLS) > 0.7


@pytest.mark.sweep(cases=0)
def test_refining_invents_no_colours_and_paints_no_band():
    photo, night = sample("rocket", 341, 512), sample("starry_night", 400, 512)
    fast, refined = (stylize(photo, night, refine=steps, brush_size=2) for steps in (0, 15))
    assert style_gap(refined, night) < style_gap(fast, night) and stray(refined, night) < 0.02
    assert stray(refined[:, -8:], night) < 0.02 and stray(refined[:, :, -8:], night) < 0.02


def test_a_painting_on_a_plain_ground_is_no_flat_art():
    page = torch.ones(1, 400, 400, 3)
    page[:, 100:300, 100:300] = sample("starry_night", 200)
    flatness = [float(core.gaussian_stats(x).marks[0].flat.flatness) for x in (page, small_figure())]
    assert flatness == [0, 1]


def test_strips_leave_no_seams(monkeypatch):
    photo, night = sample("rocket", 300, 400), core.gaussian_stats(sample("starry_night", 300))
    with exactly():
        in_strips = stylize(photo, night, brush_size=4)
        monkeypatch.setattr("ot_style.core.marks.textons.STRIP", 1024)
        assert psnr(stylize(photo, night, brush_size=4), in_strips) > 60


def test_filters_keep_steps_and_find_lines():
    step = (torch.arange(40) >= 20).float().expand(1, 1, 30, 40)
    line = (torch.arange(40) == 8).float().expand(1, 1, 30, 40)
    assert torch.equal(ridges(step + line, 2), line)
    noise = torch.rand(1, 2, 30, 40)
    assert torch.equal(dilated(noise, 3), F.max_pool2d(noise, 7, 1, 3))
    evened = mean_of_like(step + 0.2 * noise - 0.1, 10 * step, (1, 2, 4))
    assert (evened - step).abs().max() < 0.04
    soft = gaussian_blur(step, 1.5)
    crisp = sharpened(soft, 3)
    assert crisp.diff().max() > 1.3 * soft.diff().max() and crisp.diff().min() > -1e-6
