import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

from ot_style import core
from ot_style.cli import main
from ot_style.core.files.image_reading import read_clip
from ot_style.core.image_files import read_image, write_image
from ot_style.core.media.sheets import to_pil
from tests.images import swapped_profile
from tests.pictures import left_half, likeness, psnr, sample

pytestmark = pytest.mark.usefixtures("small_canvas")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, photo, painting):
    monkeypatch.chdir(tmp_path)
    to_pil(photo[0, :96]).save("photo.png")
    to_pil(painting[0]).save("painting.png")
    return tmp_path


def run(line):
    assert main(line.split()) == 0
    return read_image(line.split("-o ")[1].split()[0]) if ".safetensors" not in line.split("-o ")[1] else None


@pytest.mark.sweep(cases=0)
def test_stylize_is_the_api(folder):
    photo, painting = read_image("photo.png"), read_image("painting.png")
    write_image(folder / "mask.png", left_half(96, 128)[..., None].expand(-1, -1, -1, 3))
    result = run("stylize photo.png painting.png photo.png --weights 3 1 --strength 0.8 --mask mask.png -o out.png")
    assert (
        psnr(result, core.stylize(photo, [painting, photo], weights=[3, 1], strength=0.8, mask=left_half(96, 128))) > 55
    )
    assert torch.equal(run("stylize photo.png painting.png --regions mask.png -o out.png")[:, :, 64:], photo[:, :, 64:])
    take = run("stylize photo.png painting.png --seed 4 --variation 1 --motifs 0.3 --keep-tones 0.9 -o out.png")
    assert psnr(take, core.stylize(photo, painting, seed=4, variation=1, motifs=0.3, keep_tones=0.9)) > 55
    run("measure painting.png -o house.safetensors")
    assert psnr(run("stylize photo.png house.safetensors -o out.png"), core.stylize(photo, painting)) > 55


@pytest.mark.sweep(cases=0)
def test_the_other_commands(folder):
    photo = read_image("photo.png")
    strip = run("interpolate photo.png painting.png -t 0 0.5 1 --map data photo.png painting.png map.png -o strip.png")
    assert strip.shape == (1, 96, 384, 3) and torch.equal(strip[:, :, :128], photo)
    matching = core.carry_map(
        core.match_textons([photo, read_image("painting.png")]), [photo, read_image("painting.png")]
    )
    assert psnr(read_image("map.png"), torch.cat(core.blend(matching, [0, 0.5, 1]).split(1), 2)) > 55
    assert run("interpolate photo.png painting.png --frames 4 -o clip.webp").shape == (4, 96, 128, 3)
    assert torch.equal(run("mix photo.png painting.png painting.png --weights 1 0 0 -o out.png"), photo)
    assert torch.equal(run("mix photo.png painting.png --steps 2 -o out.png")[:, 6:102, 6:134], photo)
    assert torch.equal(run("palette photo.png photo.png painting.png --steps 2 -o out.png")[:, 6:102, 6:134], photo)
    graded = run("grade photo.png painting.png --lut look.cube -o out.png")
    assert psnr(graded, core.stylize(photo, read_image("painting.png"), photographic=True)) > 55
    assert (folder / "look.cube").read_text().startswith("LUT_3D_SIZE")


@pytest.mark.sweep(cases=0)
def test_synthesize_and_transitions_are_the_api(folder):
    photo, painting = read_image("photo.png"), read_image("painting.png")
    tile = run("synthesize photo.png --width 200 --height 150 --seed 3 --map data photo.png map.png -o tile.png")
    assert psnr(tile, core.synthesize(photo, (150, 200), seed=3)) > 55 and likeness(read_image("map.png"), tile) > 0.9
    write_image(folder / "mask.png", left_half(40, 200)[..., None].expand(-1, -1, -1, 3))
    assert torch.equal(run("synthesize photo.png --mask mask.png -o out.png")[:, :, 65:], photo[:, :, 65:])
    made = run("interpolate photo.png painting.png --mask mask.png --edge-width 0 -o out.png")
    assert psnr(made, core.interpolate(photo, painting, left_half(40, 200), edge_width=0)) > 55


def test_an_animation_shares_its_statistics_and_keeps_its_timing(folder):
    write_image(folder / "clip.png", torch.cat([sample("coffee", 64) * gain for gain in (1, 0.7, 0.4)]), [50, 120, 80])
    result = run("stylize clip.png painting.png -o out.png")
    assert psnr(result, core.stylize(read_image("clip.png"), read_image("painting.png"))) > 55
    assert read_clip(folder / "out.png").durations == [50, 120, 80]


def test_files_are_read_as_a_viewer_shows_them(folder):
    image = Image.open("photo.png")
    turned, indexed, grey = Image.Exif(), image.quantize(64), image.convert("L")
    turned[0x0112] = 6
    image.rotate(90, expand=True).save("turned.JPG", quality=100, subsampling=0, exif=turned)
    image.convert("CMYK").save("cmyk.tif")
    image.save("été à deux.webp", lossless=True)
    image.convert("RGBA").save("opaque.png")
    image.save("phone.jpg", "MPO", save_all=True, append_images=[image.resize((32, 24))], quality=100, subsampling=0)
    Image.merge("RGB", image.split()[::-1]).save("profiled.png", icc_profile=swapped_profile())
    image.save("bad profile.png", icc_profile=b"junk" * 50)
    indexed.save("indexed.png")
    Image.fromarray(np.array(grey).astype(np.uint16) * 257).save("deep.png")
    shown = {"indexed.png": indexed, "deep.png": grey}
    for path in [p for p in folder.iterdir() if p.name != "painting.png"]:
        assert main(["stylize", path.name, "painting.png", "--strength", "0", "-o", "résultat final.png"]) == 0
        expected = torch.from_numpy(np.array(shown.get(path.name, image).convert("RGB")))[None] / 255
        assert psnr(read_image("résultat final.png"), expected) > 45, path


def huge_png(path, side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"") + chunk(b"IEND", b""))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stylize missing.png painting.png -o out.png", "missing.png cannot be read: No such file"),
        ("stylize notes.png painting.png -o out.png", "notes.png is not an image"),
        ("stylize cut.png painting.png -o out.png", "cut.png cannot be read"),
        ("stylize large.png painting.png -o out.png", "above the limit of 134 megapixels"),
        ("stylize huge.png painting.png -o out.png", "above the limit of 134 megapixels"),
        ("stylize clear.png painting.png -o out.jpg", "cannot hold the picture's transparency"),
        ("stylize photo.png painting.png -o out.txt", "does not end in an image type"),
        ("stylize photo.png painting.png -o photo.png", "also an input"),
        ("stylize photo.png sample:nothing -o out.png", "no sample 'nothing'"),
        ("interpolate photo.png painting.png --map data photo.png photo.png out.png -o out.png", "the same file"),
        ("synthesize photo.png --height 1 --width 100000000 -o out.png", "limit of 2,097,152 for a side"),
        ("synthesize photo.png --map data map.png -o out.png", "a file for each of the 1 textures"),
        ("synthesize photo.png --width -5 -o out.png", "width must be a whole number"),
        ("interpolate photo.png painting.png -t 2 -o out.png", "t must be from 0 to 1"),
        ("interpolate photo.png painting.png --map data photo.png clear.png clear.png -o out.png", "also an input"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(folder, capsys, line, message):
    (folder / "notes.png").write_text("not a picture")
    (folder / "cut.png").write_bytes((folder / "photo.png").read_bytes()[:2000])
    huge_png(folder / "large.png", 12_000)
    huge_png(folder / "huge.png", 50_000)
    Image.new("RGBA", (8, 8)).save("clear.png")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(line.split()) == 1
    (printed,) = capsys.readouterr().err.splitlines()
    assert message in printed and {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_still_with_a_schedule_becomes_a_clip():
    assert len(run("stylize photo.png painting.png --strength 0 0.5 1 -o out.gif")) == 3


def test_a_height_map_keeps_its_16_bits():
    heights = np.random.default_rng(0).integers(0, 2**16, (96, 128), np.uint16)
    Image.fromarray(heights).save("height.png")
    run("interpolate photo.png painting.png -t 0 --map data height.png height.png blended.png -o out.png")
    assert np.array_equal(Image.open("blended.png"), heights)


def test_an_empty_mask_grades_nothing_and_says_so(caplog):
    Image.new("L", (8, 8)).save("black.png")
    assert torch.equal(run("grade photo.png painting.png --mask black.png -o out.png"), read_image("photo.png"))
    assert "black.png is empty" in caplog.text
