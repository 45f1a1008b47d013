"""Painting like with like."""

from dataclasses import replace

import pytest
import torch
from PIL import Image, ImageDraw

from ot_style import core
from ot_style.core import stylize
from ot_style.core.engine.match import Match
from ot_style.core.media import LUMA
from ot_style.core.parts import Outline, plan_between, tint_of
from ot_style.core.transport import AffineMap, Gaussian, from_moments, measure, merged, moments_of_parts, w2_squared
from tests.pictures import exactly, left_half, psnr, sample, shrunk, tensor_of

SKY, GRASS, GROUND = (0.95, 0.55, 0.75), (0.15, 0.2, 0.55), (0.98, 0.85, 0.4)
# In `portrait`.
CHEEKS, TEETH = (slice(150, 180), slice(110, 205)), (slice(199, 204), slice(146, 166))


def portrait(shade=1.0):
    """The astronaut's head, at 320 px. `shade` darkens what has the hue of skin, and leaves the highlights."""
    head = sample("astronaut", 768)[:, 20:340, 180:500]
    is_skin = ((head[..., :1] - head[..., 2:]) / 0.08).clamp(0, 1)
    return head * (1 - is_skin * (1 - shade))


def skin_color(picture):
    return picture[0][CHEEKS].flatten(0, 1).median(0).values


def is_near(painted, own):
    """A pale style may lighten skin a little, and dark skin least."""
    return -0.08 < (painted - own) @ LUMA < min(0.18, 0.5 * own @ LUMA)


def landscape(horizon, colors=None, flipped=False):
    """Clouds over grass, in their own colours or in others."""
    clouds = shrunk(sample("gravel", 16), 2).mean(3, keepdim=True).movedim(3, 1)
    clouds = torch.nn.functional.interpolate(clouds, (256, 384), mode="bicubic").movedim(1, 3)
    sky, grass = colors or ((0.45, 0.65, 0.95), (0.25, 0.5, 0.15))
    sky = torch.lerp(torch.tensor(sky), torch.ones(3), ((clouds - clouds.mean()) * 6).clamp(0, 0.6))
    blades = sample("grass", 256, 384).mean(3, keepdim=True)
    picture = torch.cat([sky[:, :horizon], (torch.tensor(grass) * blades / blades.mean())[:, horizon:]], 1).clamp(0, 1)
    return picture.flip(2) if flipped else picture


def small_figure():
    """Most illustrations are a figure on a plain ground."""
    picture = torch.tensor(GROUND).repeat(1, 320, 512, 1)
    picture[:, 110:230, 200:300] = sample("shapes", 120, 100)
    picture[:, :40, :60] = torch.tensor(GROUND) * 0.97
    return picture


def ink_drawing():
    page = Image.new("L", (768, 768), 255)
    pen = ImageDraw.Draw(page)
    for index in range(14):
        pen.ellipse(
            (50 * index - 60, 37 * index % 500, 50 * index + 120, 37 * index % 500 + 260),
            0 if index % 5 == 0 else None,
            0,
            7,
        )
    return tensor_of(page.reduce(2).convert("RGB"))


def test_sky_takes_the_styles_sky_whatever_its_share_and_lightness():
    content, style = landscape(190), landscape(50, (SKY, GRASS), flipped=True)

    def errors(result):
        sky, grass = (
            (x.mean((0, 1, 2)) - y.mean((0, 1, 2))).norm()
            for x, y in ((result[:, :170], style[:, :45]), (result[:, 205:], style[:, 60:]))
        )
        return float(sky), float(grass)

    by_parts, whole = errors(stylize(content, style)), errors(stylize(content, style, match=0))
    assert max(by_parts) < 0.12 and whole[0] > 3 * by_parts[0]


def test_parts_meet_without_a_rim():
    shade = (stylize(landscape(128), landscape(80, (SKY, GRASS), flipped=True)) @ LUMA)[0].mean(1)
    sky, grass = shade[60:110].mean(), shade[146:200].mean()
    assert (shade[116:125] - sky).abs().max() < 0.15 * (sky - grass) > (shade[132:140] - grass).abs().max()


def test_a_busy_subject_does_not_sink_into_the_styles_ground():
    def swallowed(**settings):
        subject = stylize(sample("astronaut", 384), small_figure(), **settings)[:, 160:, 40:260]
        return float(((subject - torch.tensor(GROUND)).norm(dim=3) < 0.2).float().mean())

    assert swallowed() < min(0.3, swallowed(match=0) / 2)


@pytest.mark.sweep
@pytest.mark.parametrize("style", ["starry_night", "shapes", "hubble_deep_field", "a face of the other complexion"])
@pytest.mark.parametrize("shade", [1.0, 0.4])
def test_a_face_keeps_its_complexion_and_is_painted(shade, style):
    sitter = portrait(shade)
    style = portrait(1.4 - shade).flip(2) if " " in style else sample(style, 384)
    result = stylize(sitter, style)
    own, painted = skin_color(sitter), skin_color(result)
    assert is_near(painted, own) and painted[0] > painted[1] > painted[2]
    broad = tint_of(shrunk(result[0][CHEEKS][None], 5)) - tint_of(painted)
    assert (broad.norm(dim=3) > 0.15).float().mean() < 0.05
    assert psnr(result[0][CHEEKS], sitter[0][CHEEKS]) < 30


def test_the_whole_pictures_map_loses_a_complexion():
    painted = skin_color(stylize(portrait(), sample("starry_night", 384), match=0))
    assert painted[0] - painted[2] < 0.5 * (skin_color(portrait())[0] - skin_color(portrait())[2])


def test_teeth_stay_lighter_and_whiter_than_the_skin():
    result = stylize(portrait(0.5), sample("starry_night", 384))
    teeth, skin = result[0][TEETH].mean((0, 1)), skin_color(result)
    assert (teeth - skin) @ LUMA > 0.1 and tint_of(teeth).norm() < 0.75 * tint_of(skin).norm()


def test_each_of_several_faces_keeps_its_own_complexion():
    sitters = portrait(), portrait(0.4)
    results = stylize(torch.cat(sitters, 2), sample("starry_night", 384)).chunk(2, 2)
    assert all(is_near(skin_color(a), skin_color(b)) for a, b in zip(results, sitters, strict=True))


def test_a_small_face_is_skin_too():
    scene = sample("rocket", 512, 768)
    scene[:, 300:460, 60:220] = shrunk(portrait(), 2)
    result = stylize(scene, sample("starry_night", 384))
    red, green, blue = result[0, 375:390, 115:162].flatten(0, 1).median(0).values
    assert red > green > blue and red - blue > 0.1


@pytest.mark.sweep(cases=0)
def test_a_dim_photograph_does_not_give_a_dim_face():
    night = sample("starry_night", 384)
    usual, dim = (skin_color(stylize(portrait() * exposure, night)) @ LUMA for exposure in (1, 0.45))
    assert dim > 0.75 * usual


@pytest.mark.sweep(cases=0)
def test_in_one_ink_skin_is_drawn_in_that_ink():
    light, dark = (stylize(portrait(shade), ink_drawing()) for shade in (1, 0.4))
    assert all((x[0][CHEEKS].amax(2) - x[0][CHEEKS].amin(2)).mean() < 0.02 for x in (light, dark))
    assert skin_color(light) @ LUMA > max(0.85, skin_color(dark) @ LUMA + 0.1)


def test_match_leaves_the_whole_pictures_map_without_a_jump(photo, painting):
    whole = stylize(photo, replace(core.gaussian_stats(painting), parts=()), brush_size=2)
    none, slight, usual = (stylize(photo, painting, match=x, brush_size=2) for x in (0, 0.002, 0.5))
    assert torch.equal(none, whole) and psnr(slight, whole) > 30 > psnr(usual, whole) + 6
    with pytest.raises(ValueError, match="match must be"):
        stylize(photo, painting, match=1.5)


@pytest.mark.sweep(cases=0)
def test_a_mix_changes_smoothly_and_ends_at_its_styles(photo, painting, shapes):
    t = torch.tensor([0, 0.01, 0.25, 0.5, 0.75, 0.99, 1])
    with exactly():
        frames = stylize(photo, [painting, shapes], weights=[1 - t, t], brush_size=3)
        first, last = (stylize(photo, style, brush_size=3) for style in (painting, shapes))
    assert psnr(frames[:1], first) > 50 and psnr(frames[-1:], last) > 50
    steps = frames.diff(dim=0).abs().mean((1, 2, 3))
    assert steps[[0, -1]].max() < 0.15 * steps[1:-1].min() and steps[1:-1].max() < 2 * steps[1:-1].min()


@pytest.mark.sweep(cases=0)
def test_a_mix_averages_sky_with_sky():
    styles = landscape(60, ((0.9, 0.2, 0.2), GRASS)), landscape(200, ((0.9, 0.9, 0.2), GRASS), flipped=True)
    wanted = sum(x[:, :55].mean((0, 1, 2)) for x in styles) / 2
    assert (stylize(landscape(128), styles)[:, :110].mean((0, 1, 2)) - wanted).norm() < 0.12


@pytest.mark.sweep(cases=0)
def test_a_batch_of_styles_paints_as_each_does_alone(photo):
    styles = torch.cat([sample(name, 96) for name in ("starry_night", "shapes")])
    with exactly():
        together = stylize(photo, styles, brush_size=4)
        assert psnr(together, torch.cat([stylize(photo, x, brush_size=4) for x in styles.split(1)])) > 50


def test_a_region_names_the_part_of_its_style(photo):
    style, left = landscape(128, (SKY, GRASS)), left_half(128, 128)
    top = left_half(384, 256).mT
    regions = [core.Region(style, left, style_mask=top), core.Region(style, 1 - left, style_mask=1 - top)]
    halves = stylize(sample("gravel", 128), regions, brush_size=4).chunk(2, 2)
    for half, part in zip(halves, style.chunk(2, 1), strict=True):
        assert (half.mean((0, 1, 2)) - part.mean((0, 1, 2))).abs().max() < 0.05
    with pytest.raises(ValueError, match="The mask on style is empty"):
        stylize(photo, [core.Region(style, left, style_mask=0 * top)])


@pytest.mark.sweep(cases=0)
def test_a_face_keeps_its_paint_through_a_pan():
    wide = sample("astronaut", 288)[:, :160]
    clip = torch.cat([wide[:, :, 6 * index : 6 * index + 240] for index in range(6)])
    result = stylize(clip, sample("starry_night", 256), brush_size=2)
    faces = torch.stack([x[60:78, 112 - 6 * index : 142 - 6 * index].mean((0, 1)) for index, x in enumerate(result)])
    assert (faces - faces[0]).abs().max() < 0.03 and (faces[:, 0] - faces[:, 2]).min() > 0.1


def test_a_schedule_may_hold_at_full_strength_with_or_without_parts(photo, painting):
    for match in (0, 0.5):
        frames = stylize(photo, painting, strength=[1, 1], match=match, brush_size=8)
        assert psnr(frames, stylize(photo, painting, match=match, brush_size=8)) > 45


def test_a_fit_mask_paints_as_a_whole_on_other_frames_too(photo, painting):
    settings = {"fit_on": photo.flip(2), "fit_mask": left_half(128, 128), "brush_size": 8}
    assert torch.equal(stylize(photo, painting, **settings), stylize(photo, painting, match=0, **settings))


def test_an_oil_painting_is_not_drawn_under_a_mask_and_ink_is():
    night, mask = sample("starry_night", 192), left_half(192, 192)
    styles = (night, None), (night, mask), (torch.cat([night, mask[..., None]], 3), None), (ink_drawing(), None)
    assert [float(core.gaussian_stats(*x).parts[0].outline.is_drawn) for x in styles] == [0, 0, 0, 1]


def test_the_parts_under_a_small_mask_are_measured_on_all_its_cells():
    mask = torch.zeros(1, 512, 512)
    mask[:, 200:240, 200:240] = 1
    style = core.gaussian_stats(sample("starry_night", 512), mask)
    (parts,), whole = style.parts, style.at(2)
    assert w2_squared(merged(parts.paint.at(2), parts.outline.masses[:, None]), whole) < 0.01 * whole.cov[0].trace()


def test_larger_scales_take_the_paints_parts_whatever_gives_the_colours(monkeypatch, photo, painting, shapes):
    asked, detail = [], Match.detail
    monkeypatch.setattr(Match, "detail", lambda match, *given: asked.append(match.members) or detail(match, *given))
    paint, colors = core.gaussian_stats(painting), core.gaussian_stats(shapes)
    chain = core.monge_map(core.canvas(photo, brush_size=8, marks=0.5), paint)
    core.decode(core.monge_map(core.step_down(core.step_down(core.step_down(chain))), colors))
    assert asked and all(members is paint.parts for members in asked)


def test_a_member_without_parts_paints_as_alone_and_leaves_a_mixs_complexion(painting):
    style = core.gaussian_stats(painting)
    whole = replace(style, parts=())
    with exactly():
        frames = stylize(portrait(), [whole, style], weights=[[1, 0.3], [0, 0.7]], brush_size=4)
        assert psnr(frames[:1], stylize(portrait(), whole, brush_size=4)) > 45
    red, green, blue = skin_color(frames[1:])
    assert red > green > blue > 0.4


def test_a_masked_picture_is_its_own_masked_style(photo):
    assert psnr(stylize(photo, photo, mask=left_half(128, 128), style_mask=left_half(128, 128)), photo) > 50


def test_merged_parts_are_the_gaussian_of_all_their_cells():
    clouds = torch.randn(3, 50, 4).double() * torch.rand(3, 1, 4) + torch.randn(3, 1, 4)
    whole, found = measure(clouds.view(1, -1, 4)), merged(measure(clouds), torch.full((1, 1, 3), 1 / 3).double())
    assert (
        isinstance(found, Gaussian) and torch.allclose(found.mean, whole.mean) and torch.allclose(found.cov, whole.cov)
    )


def test_a_plan_finds_shuffled_parts_in_any_proportions_and_at_no_closeness_is_the_styles_own():
    cues, order = torch.zeros(1, 6, 389, dtype=torch.float64), [0, 1, 5, 3, 2, 4]
    cues[..., :384] = torch.nn.functional.normalize(torch.randn(1, 6, 384), dim=2)

    def outline(cues, masses):
        return Outline(cues.repeat_interleave(2, 1), torch.tensor([masses]).double().repeat_interleave(2, 1) / 80)

    ours, theirs = outline(cues, [1, 2, 30, 3, 2, 2]), outline(cues[:, order], [5, 5, 5, 4, 1, 20])
    loose, close = plan_between(ours, theirs, torch.tensor([0.0, 1]).double(), 0.3)
    assert torch.allclose(loose, theirs.masses.expand(12, -1), atol=1e-6)
    assert close[::2].view(6, 6, 2).sum(2)[order].diagonal().min() > 0.9


def test_parts_are_measured_and_moved_as_each_would_be_alone():
    for channels in (3, 8):
        cells, shares = torch.randn(2, 700, channels) + 3, torch.rand(2, 700, 4).softmax(2)
        (found,) = from_moments([moments_of_parts(cells, shares)])
        alone = measure(cells.repeat_interleave(4, 0), shares.mT.flatten(0, 1))
        assert torch.allclose(found.mean, alone.mean, atol=1e-4) and torch.allclose(found.cov, alone.cov, atol=1e-4)
        maps = AffineMap(torch.randn(8, channels, channels), *torch.randn(2, 8, channels))
        each = maps.apply(cells.repeat_interleave(4, 0)).unflatten(0, (2, 4))
        assert torch.allclose(maps.blended(cells, shares), (each * shares.mT[..., None]).sum(1), atol=1e-4)
