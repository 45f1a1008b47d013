import av
import kornia
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from ot_style import core
from ot_style.core import COLOR_SPACES
from tests.pictures import left_half, psnr, sample


def through_ffmpeg(image, cube):
    frame = av.VideoFrame.from_ndarray((image[0] * 65535).round().numpy().astype(np.uint16), "rgb48le")
    graph = av.filter.Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format="rgb48le", time_base=1)
    graph.link_nodes(source, graph.add("lut3d", file=str(cube)), graph.add("buffersink")).configure()
    graph.push(frame)
    return torch.from_numpy(graph.pull().to_ndarray(format="rgb48le") / 65535)[None]


def test_lab_is_cie_lab():
    image = torch.rand(2, 40, 50, 3) ** 3
    lab = COLOR_SPACES["lab"].up(image.movedim(3, 1), 1, (False, False))
    assert_close(lab * 100, kornia.color.rgb_to_lab(image.movedim(3, 1)), atol=0.03, rtol=0)
    assert_close(COLOR_SPACES["lab"].down(lab, 1, (False, False)).movedim(1, 3), image, atol=1e-4, rtol=0)


def graded(content, reference, space="rgb", **settings):
    return core.stylize(content, reference, codec=COLOR_SPACES[space], **settings)


def in_bytes(image):
    return (image * 255).round() / 255


def palette_distance(a, b):
    directions = torch.nn.functional.normalize(torch.randn(3, 64, generator=torch.Generator().manual_seed(1)), dim=0)
    ours, theirs = ((x.reshape(-1, 3) @ directions).quantile(torch.linspace(0.005, 0.995, 100), 0) for x in (a, b))
    return float((ours - theirs).abs().mean())


def grown_steps(before, after):
    """What became of the steps of under 4 levels between neighbours."""
    steps = [[(x * 255).round().diff(dim=axis).abs().amax(3).flatten() for axis in (1, 2)] for x in (before, after)]
    return torch.cat(steps[1])[torch.cat(steps[0]) < 4]


@pytest.mark.sweep
@pytest.mark.parametrize("color_map", ["smooth", "affine"])
@pytest.mark.parametrize("space", COLOR_SPACES)
@pytest.mark.parametrize(
    ("reference", "exposure", "size"), [("starry_night", 1, 33), ("shapes", 1, 65), ("chelsea", 0.1, 33)]
)
def test_ffmpeg_applies_our_cube_as_we_do(tmp_path, photo, space, reference, exposure, size, color_map):
    settings = {"weights": [3, 1], "strength": 0.9, "fit_mask": left_half(128, 128), "color_map": color_map}
    references, content = [sample(reference, 64), sample("rocket", 64)], photo * exposure
    grade = core.fit_grade(content, references, space=space, **settings)
    grade.save_cube(cube := tmp_path / "grade.cube", size)
    assert (through_ffmpeg(content, cube) - graded(content, references, space, **settings)).abs().max() < 0.1 / 255
    any_colors = in_bytes(torch.rand(1, 64, 64, 3))
    assert (through_ffmpeg(any_colors, cube) - grade.apply(any_colors)).abs().max() < 0.1 / 255
    assert grade.cube().startswith(b"LUT_3D_SIZE 33\n") and cube.read_text().count("\n") == 1 + size**3


@pytest.mark.sweep
@pytest.mark.parametrize("space", COLOR_SPACES)
@pytest.mark.parametrize(
    ("content", "reference"), [("chelsea", "astronaut"), ("astronaut", "coffee"), ("coffee", "starry_night")]
)
def test_a_grade_follows_the_palette_without_amplifying_steps(content, reference, space):
    content, reference = in_bytes(sample(content, 256)), sample(reference, 256)
    smooth, affine = (graded(content, reference, space, color_map=name) for name in ("smooth", "affine"))
    assert palette_distance(smooth, reference) < 0.7 * palette_distance(affine, reference)
    assert grown_steps(content, smooth).quantile(0.99) <= 12


@pytest.mark.parametrize("space", COLOR_SPACES)
@pytest.mark.parametrize("reference", ["shapes", "astronaut"])
def test_a_clear_sky_gets_no_stripes(space, reference):
    sky = torch.tensor([0.35, 0.55, 0.85]).lerp(
        torch.tensor([0.6, 0.72, 0.9]), torch.linspace(0, 1, 200).view(200, 1, 1)
    )
    sky = in_bytes(sky.expand(1, 200, 64, 3))
    assert grown_steps(sky, graded(sky, sample(reference, 128), space)).max() < 12


def test_shadows_and_highlights_roll_off():
    content, reference = sample("rocket", 200), sample("astronaut", 200) * 0.96 + 0.02
    smooth, affine = (graded(content, reference, color_map=name) for name in ("smooth", "affine"))
    assert ((affine == 0) | (affine == 1)).any(3).float().mean() > 0.02
    assert ((smooth == 0) | (smooth == 1)).any(3).float().mean() < 0.001
    greys = torch.linspace(0, 1, 64).view(1, 1, 64, 1).expand(-1, -1, -1, 3)
    assert (core.fit_grade(content, reference).apply(greys).diff(dim=2) > 0).all()


@pytest.mark.parametrize("space", COLOR_SPACES)
def test_a_picture_is_its_own_grade_and_a_grey_reference_leaves_no_tint(photo, space):
    assert (graded(photo, photo, space) - photo).abs().max() < 0.5 / 255
    assert graded(photo, sample("gravel", 64)[..., :1], space).diff(dim=3).abs().max() < 1 / 255


def test_every_way_to_change_colour_alone_gives_the_same_grade(photo, painting):
    expected = graded(photo, painting)
    assert torch.equal(core.stylize(photo, painting, photographic=True), expected)
    assert torch.equal(core.fit_grade(photo, painting).apply(photo), expected)
    assert psnr(core.stylize(photo, core.gaussian_stats(painting), photographic=True), expected) > 30
    ramp = graded(photo, painting, strength=[0, 0.5, 1])
    assert_close(ramp, torch.cat([photo, (photo + expected) / 2, expected]))


@pytest.mark.sweep(cases=0)
def test_a_grade_keeps_light_above_white_and_painting_says_that_it_clips(photo, painting, caplog):
    bright = photo.clone()
    bright[0, :8, :64], bright[0, 50, 50] = torch.linspace(1, 3, 64)[:, None], 12
    result = graded(bright, painting)
    assert (result[0, 0, :64].diff(dim=0) > 0).all() and 2.5 < result[0, 0].max() <= 3 and result.max() > 11
    assert psnr(result[:, 60:], graded(bright.clamp(0, 1), painting)[:, 60:]) > 80 and not caplog.text
    assert torch.equal(core.stylize(bright, painting), core.stylize(bright.clamp(0, 1), painting))
    assert caplog.text.count("content has light above white, which painting clips") == 1


@pytest.mark.parametrize("space", COLOR_SPACES)
def test_a_cast_is_undone(photo, space):
    cast = photo * torch.tensor([0.8, 0.7, 0.6]) + torch.tensor([0.1, 0.1, 0.2])
    assert psnr(core.stylize(cast, photo, codec=COLOR_SPACES[space]), photo) > (36 if space == "rgb" else 28)


def test_dark_footage_is_graded_in_full_but_noise_is_not(photo):
    assert psnr(core.stylize(photo * 0.07, photo, codec=COLOR_SPACES["rgb"]), photo) > 25
    assert (
        core.stylize(0.5 + torch.randn_like(photo) / 255, photo, codec=COLOR_SPACES["rgb"]).std((1, 2)).max() < 2 / 255
    )
