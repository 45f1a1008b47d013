"""Notices when a picture changes. To renew them: `pytest tests/golden --renew`, and look at the difference."""

from pathlib import Path

import pytest
import torch

from ot_style import core
from ot_style.core import Region, stylize
from ot_style.core.image_files import read_image, write_image
from tests.pictures import exactly, left_half, panning, psnr, sample

RELEASED = Path(__file__).parents[1] / "released"
# The canvas has 128 px, so these pictures also pass through a larger scale.
SMALL = {"brush_size": 4}


def photo():
    return sample("astronaut", 144, 192)


def night():
    return sample("starry_night", 160, 200)


def shapes():
    return sample("shapes", 128)


def textures():
    return sample("cobbles", 96), sample("weave", 96)


PICTURES = {
    "default": lambda: stylize(photo(), night()),
    "as_a_whole": lambda: stylize(photo(), night(), match=0, marks=0),
    "flat_art": lambda: stylize(sample("astronaut", 288, 384), sample("shapes", 256), brush_size=2)[:, 20:164, 80:272],
    "print": lambda: stylize(sample("rocket", 400, 1200), sample("starry_night", 600, 800))[:, 100:244, 500:692],
    "mix_under_a_mask": lambda: stylize(photo(), [night(), shapes()], strength=0.6, mask=left_half(8, 8), **SMALL),
    "regions_and_motifs": lambda: stylize(
        photo(),
        [Region(night(), left_half(8, 8)), Region(sample("gravel", 128), 1 - left_half(8, 8))],
        motifs=0.5,
        **SMALL,
    ),
    "other_colours": lambda: stylize(photo(), shapes(), color_style=night(), **SMALL),
    "papers_loop": lambda: stylize(photo(), night(), order="coarse_to_fine", strength=0.8, brush_size=1.5),
    "refined": lambda: stylize(photo(), night(), refine=3, **SMALL),
    "style_file_1": lambda: stylize(photo(), core.load_style(RELEASED / "style_v1.safetensors"), top_level=5, **SMALL),
    "style_file_2": lambda: stylize(photo(), core.load_style(RELEASED / "style_v2.safetensors"), **SMALL),
    "pan": lambda: stylize(panning(5, (96, 128)), night(), brush_size=6)[1:3],
    "grade": lambda: stylize(photo(), night(), photographic=True),
    "key_frame": lambda: core.propagate(panning(4, (96, 128)), {0: 1 - panning(4, (96, 128))[:1]})[3:],
    "morph": lambda: core.interpolate(*textures(), [0.3, 0.5]),
    "kept_layout": lambda: core.interpolate(*textures(), path="a_layout"),
    "tile": lambda: core.synthesize(textures()[0], (128, 160)),
}


@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_is_as_it_was(name, request):
    with exactly():
        made = torch.cat(list(PICTURES[name]()), 1)[None]
    path = Path(__file__).with_name(f"{name}.png")
    if request.config.getoption("--renew"):
        write_image(path, made)
    assert psnr(made, read_image(path)) > 45
