"""A quick job of each kind. CI also runs these on the oldest Python and libraries that the pack claims."""

from fractions import Fraction

import pillow_heif
import pytest

from ot_style import core
from ot_style.cli import main
from ot_style.core.image_files import read_image, to_pil, write_image
from tests.pictures import likeness, panning, psnr, sample, style_gap
from tests.videos import BT709, read_video, write_video


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("astronaut", "starry_night", "cobbles", "weave"):
        write_image(tmp_path / f"{name}.png", sample(name, 96))
    return tmp_path


def run(line):
    assert main(line.split()) == 0
    return line.split()[-1]


def test_painting_with_a_saved_style_from_a_phones_picture():
    pillow_heif.from_pillow(to_pil(sample("astronaut", 96)[0])).save("photo.heic")
    run("measure starry_night.png -o style.safetensors")
    made = read_image(run("stylize photo.heic style.safetensors --brush-size 4 --refine 2 -o out.png"))
    photo, style = read_image("astronaut.png"), read_image("starry_night.png")
    assert style_gap(made, style) < 0.6 * style_gap(photo, style) and likeness(made, photo) > 0.2


@pytest.mark.sweep(cases=0)
def test_a_palette_a_grade_and_a_repair(folder):
    assert read_image(run("palette astronaut.png cobbles.png weave.png --steps 2 -o out.webp")).shape[2] > 2 * 96
    made = read_image(run("grade astronaut.png starry_night.png --lut out.cube -o out.exr"))
    assert (made - read_image("starry_night.png")).mean((0, 1, 2)).abs().max() < 0.05 and (folder / "out.cube").exists()
    assert psnr(core.repair_drift(made * 0.8, made), made) > 35


def test_textures():
    morph = read_image(run("interpolate cobbles.png weave.png --frames 3 --rule exact -o out.png"))
    assert psnr(morph[:, :, :96], read_image("cobbles.png")) > 45 > psnr(morph[:, :, 96:192], morph[:, :, :96])
    tile = read_image(run("synthesize cobbles.png --width 128 --height 128 -o tile.png"))
    assert tile.shape[1:3] == (128, 128) and 0.8 < tile.std() / read_image("cobbles.png").std() < 1.2


@pytest.mark.parametrize(
    "line",
    [
        "stylize in.mp4 starry_night.png --brush-size 4 -o out.mp4",
        "grade in.mp4 starry_night.png -o out.mov",
        "propagate in.mp4 --key 0 key.png -o out.mkv",
    ],
)
def test_videos(folder, line):
    clip = panning(6, (64, 96))
    write_video(folder / "in.mp4", clip, sample_aspect_ratio=Fraction(4, 3), **BT709)
    write_image(folder / "key.png", clip[:1].flip(3))
    made = read_video(folder / run(line))
    assert likeness(made.frames, clip) > 0.3 and psnr(made.frames, clip) < 20
    assert made.aspect == Fraction(4, 3) and made.sound.std() > 0.3
