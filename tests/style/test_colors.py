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


@pytest.mark.parametrize("space", COLOR_SPACES)
@pytest.mark.parametrize("reference", ["starry_night", "shapes", "chelsea"])
def test_ffmpeg_applies_our_cube_as_we_do(tmp_path, photo, space, reference):
    settings = {"weights": [3, 1], "strength": 0.9, "fit_mask": left_half(128, 128)}
    references = [sample(reference, 64), sample("rocket", 64)]
    core.fit_grade(photo, references, space=space, **settings).save_cube(cube := tmp_path / "grade.cube")
    ours = core.stylize(photo, references, codec=COLOR_SPACES[space], **settings)
    error = (through_ffmpeg(photo, cube) - ours).abs()
    # No lattice can follow the sRGB curve where a Lab grade drives one channel of a bright colour to zero.
    assert error.max() < 0.1 / 255 if space == "rgb" else error[ours > 0.2].max() < 2 / 255


@pytest.mark.parametrize("space", COLOR_SPACES)
def test_a_cast_is_undone(photo, space):
    cast = photo * torch.tensor([0.8, 0.7, 0.6]) + torch.tensor([0.1, 0.1, 0.2])
    assert psnr(core.stylize(cast, photo, codec=COLOR_SPACES[space]), photo) > (36 if space == "rgb" else 28)


def test_inpainting_drift_is_fitted_outside_the_mask(photo, shapes):
    mask = left_half(128, 128)
    wanted = torch.lerp(photo, shapes[:, :128, :128], mask[..., None])
    assert psnr(core.repair_drift(wanted * 0.85 + 0.1, photo, inpaint_mask=mask), wanted) > 45


def test_video_drift_is_fitted_on_the_overlap():
    clip = torch.randn(1, 16, 8, 12, 12) * torch.linspace(1, 2, 8).view(8, 1, 1)
    repaired = core.repair_drift({"samples": clip[:, :, 3:] * 1.2 + 0.3}, {"samples": clip[:, :, :5]}, overlap=2)
    assert_close(repaired["samples"], clip[:, :, 3:], atol=0.01, rtol=0)
    frames = torch.rand(8, 12, 12, 3) * torch.linspace(0.5, 1, 8).view(8, 1, 1, 1)
    assert_close(core.repair_drift(frames[3:] * 0.8 + 0.1, frames[:5], overlap=2), frames[3:], atol=0.002, rtol=0)


def test_dark_footage_is_graded_in_full_but_noise_is_not(photo):
    assert psnr(core.stylize(photo * 0.07, photo, codec=COLOR_SPACES["rgb"]), photo) > 25
    assert (
        core.stylize(0.5 + torch.randn_like(photo) / 255, photo, codec=COLOR_SPACES["rgb"]).std((1, 2)).max() < 2 / 255
    )
