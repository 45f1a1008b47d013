"""Files keep their depth, range and credits, and are never left half written."""

import os
import signal
import zlib

import av
import numpy as np
import pillow_heif
import pytest
import torch
from PIL import Image, PngImagePlugin
from torch.testing import assert_close

from ot_style.cli import main
from ot_style.core.files.image_reading import read_clip, read_mask
from ot_style.core.files.origin import Origin
from ot_style.core.files.profiles import from_linear
from ot_style.core.image_files import read_image, to_pil, write_image
from tests.images import grey_profile, png, swapped_profile, tiff
from tests.pictures import panning, psnr, sample
from tests.videos import write_video

DEEP = np.random.default_rng(0).integers(1, 2**16, (24, 32, 4))
COPYRIGHT, ARTIST, GPS = 33432, 315, 34853


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, painting):
    monkeypatch.chdir(tmp_path)
    write_image("style.png", painting)
    return tmp_path


def copied(source, output):
    assert main(["grade", str(source), "style.png", "--strength", "0", "-o", output]) == 0
    return read_clip(output)


def shown(values, white=65535):
    image = torch.from_numpy(values / white).float()[None]
    return image if image.shape[3] > 2 else torch.cat([image[..., :1]] * 2 + [image], 3)


def by_ffmpeg(name):
    with av.open(name) as file:
        return np.atleast_3d(next(file.decode(video=0)).to_ndarray())


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize(("write", "output"), [(png, "out.tif"), (tiff, "out.png")])
def test_16_bits_are_kept_in_and_out(folder, write, output, channels):
    values = DEEP[..., :channels]
    assert_close(copied(write(folder / "in.img", values), output).frames, shown(values), atol=1e-7, rtol=0)
    assert np.array_equal(by_ffmpeg(output), values[..., [0, 0, 0, 1]] if channels == 2 else values)


def test_a_normal_map_and_a_float_height_map_keep_depth_and_range(folder, capsys):
    heights = np.random.default_rng(1).uniform(-0.5, 1.5, (24, 32)).astype(np.float32)
    normals = torch.nn.functional.normalize(torch.rand(24, 32, 3), dim=2).numpy() / 2 + 0.5
    Image.fromarray(heights).save("height.tif")
    png(folder / "normal.png", (normals * 65535).round().astype(int))
    line = "interpolate normal.png style.png -t 0 --map normal normal.png style.png n.png -o out.png"
    for name in ("h.tif", "h.exr"):
        assert main([*line.split(), "--map", "data", "height.tif", "height.tif", name]) == 0
    assert np.array_equal(Image.open("h.tif"), heights) and np.array_equal(by_ffmpeg("h.exr")[..., 0], heights)
    assert np.abs(by_ffmpeg("n.png") / 65535 - normals).max() < 3e-5
    assert main([*line.split(), "--map", "data", "height.tif", "height.tif", "h.png"]) == 1
    assert "h.png cannot hold values from -0.49" in capsys.readouterr().err


@pytest.mark.parametrize(("name", "tolerance"), [("out.exr", 1e-5), ("out.tif", 0), ("out.hdr", 0.03)])
def test_light_above_white_is_kept(folder, name, tolerance):
    values = DEEP[..., :3] / 2**15 + 1
    made = copied(tiff(folder / "in.tif", values, 32), name)
    assert_close(made.frames, shown(values, 1), atol=tolerance, rtol=0)
    stored = torch.from_numpy(by_ffmpeg(name).copy())[None]
    assert_close(stored if name == "out.tif" else from_linear(stored), made.frames)


def test_an_exr_holds_linear_light_times_alpha(caplog):
    write_image("half.exr", torch.tensor([[[[0.7354, 0.7354, 2.0, 0.5]]]]))
    assert by_ffmpeg("half.exr")[0, 0, [0, 3]] == pytest.approx([0.25, 0.5], abs=1e-3)
    assert read_image("half.exr").flatten().tolist() == pytest.approx([0.7354, 0.7354, 2, 0.5], abs=1e-4)
    copied("half.exr", "out.png")
    assert "out.png cannot hold light above white" in caplog.text


def test_odd_kinds_are_read_right(folder):
    colors, grey, clear = DEEP[..., :3], DEEP[..., :1], DEEP[..., :1] == DEEP[0, 0, 0]
    multiplied = np.concatenate([colors * (DEEP[..., 3:] / 65535), DEEP[..., 3:]], 2) / 65535
    (folder / "deep.ppm").write_bytes(b"P6 32 24 65535\n" + colors.astype(">u2").tobytes())
    for path, expected in {
        tiff(folder / "12.tif", grey // 16, 12): shown(grey // 16, 4095),
        tiff(folder / "mac.tif", colors, order=">"): shown(colors),
        tiff(folder / "negative.tif", grey, t262=[0]): 1 - shown(grey),
        tiff(folder / "turned.tif", np.rot90(colors), t274=[6]): shown(colors),
        tiff(folder / "turned grey.tif", np.rot90(grey, -1), t274=[8]): shown(grey),
        tiff(folder / "mirrored.tif", colors.transpose(1, 0, 2), t274=[5]): shown(colors),
        tiff(folder / "channel.tif", DEEP, t338=[0]): shown(colors),
        tiff(folder / "multiplied.tif", multiplied, 32, t338=[1]): shown(DEEP),
        png(folder / "key.png", grey, tRNS=int(grey[0, 0, 0]).to_bytes(2, "big")): shown(
            np.dstack([grey, 65535 * ~clear])
        ),
        png(folder / "key 2.png", grey % 4, 2, tRNS=b"\0\1"): shown(np.dstack([grey % 4, 3 * (grey % 4 != 1)]), 3),
        png(folder / "key 8.png", colors % 2, 8, tRNS=bytes(6)): shown(
            np.dstack([colors % 2, 255 * (colors % 2).max(2)]), 255
        ),
        folder / "deep.ppm": shown(colors),
    }.items():
        assert_close(read_image(path), expected, atol=1e-6, rtol=0, msg=path.name)


def test_a_deep_file_follows_its_profile_and_stays_deep(folder):
    ramp = np.linspace(0, 65535, 2048).astype(int).reshape(32, 64, 1)
    for gamma in (1, 1.8):
        made = read_image(tiff(folder / "grey.tif", ramp, t34675=grey_profile(gamma)))
        assert_close(made, from_linear(shown(ramp) ** gamma), atol=1.5 / 255, rtol=0)
        assert len(made.unique()) > 2000
    path = png(folder / "colors.png", DEEP[..., :3], iCCP=b"p\0\0" + zlib.compress(swapped_profile()))
    assert_close(read_image(path), shown(DEEP[..., :3]).flip(3), atol=0.1 / 255, rtol=0)
    assert_close(read_clip(path, is_data=True).frames, shown(DEEP[..., :3]))


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (DEEP[..., :1], {"t339": [2]}, "a TIFF of 16-bit signed integers"),
        (DEEP[..., :1], {"bits": 32}, "a TIFF of 32-bit integers"),
        (DEEP[..., :3] / 2**16, {}, "a TIFF of 16-bit floats"),
        (DEEP[..., :3] // 16, {"bits": 12}, "a colour TIFF of 12 bits"),
        (DEEP[..., :3], {"t262": [8]}, "a TIFF of 16 bits in neither RGB nor grey"),
        (DEEP[..., :3], {"t322": [16]}, "a tiled colour TIFF"),
    ],
)
def test_what_would_be_misread_is_refused_by_name(folder, values, settings, message):
    with pytest.raises(ValueError, match=f"odd.tif is {message}"):
        read_image(tiff(folder / "odd.tif", values, **settings))


@pytest.mark.parametrize("settings", [{}, {"tile_size": 128}], ids=["whole", "in tiles, as from a phone"])
def test_a_heic_is_read_upright(settings):
    photo, exif = sample("coffee", 301, 203), Image.Exif()
    exif[274], exif[COPYRIGHT] = 6, "Mine"
    pillow_heif.from_pillow(to_pil(photo[0].rot90())).save("in.HEIC", quality=95, exif=exif.tobytes(), **settings)
    made = copied("in.HEIC", "out.png")
    assert psnr(made.frames, photo) > 33 and made.origin.credits == {"Copyright": "Mine"}


def test_a_video_is_a_picture_or_a_mask_too(folder):
    write_video(folder / "in.mp4", clip := panning(3, (64, 96)))
    assert psnr(read_image("in.mp4"), clip) > 30 and psnr(read_mask("in.mp4"), clip.mean(3)) > 30
    assert main(["grade", "style.png", "in.mp4", "-o", "out.png"]) == 0


@pytest.mark.parametrize("output", ["out.jpg", "out.png", "out.tif", "out.webp", "out.avif"])
@pytest.mark.parametrize("source", ["in.jpg", "in.png", "deep.png", "deep.tif"])
def test_credits_and_dpi_are_kept_but_not_the_place(photo, source, output):
    exif, texts, credits = Image.Exif(), PngImagePlugin.PngInfo(), {"Copyright": "© 2026 Zoë", "Author": "Zoë"}
    exif[COPYRIGHT], exif[ARTIST], exif[GPS] = credits["Copyright"].encode(), "Zoë".encode(), {1: "N"}
    for name, text in credits.items():
        texts.add_text(name, text)
    if source.startswith("deep"):
        write_image(source, photo, origin=Origin(16, credits, (300, 300)))
    else:
        to_pil(photo[0]).save(source, dpi=(300, 300), **({"exif": exif} if source == "in.jpg" else {"pnginfo": texts}))
    origin = copied(source, output).origin
    assert origin.credits == credits and origin.dpi == pytest.approx((300, 300), abs=0.01)
    with Image.open(output) as file:
        assert "2026" in file.getexif()[COPYRIGHT] and GPS not in file.getexif()


def test_credits_come_from_xmp_and_pass_through_video(photo):
    xmp = b'<dc:rights><rdf:Alt><rdf:li xml:lang="x-default">A &amp; B</rdf:li></rdf:Alt></dc:rights>'
    to_pil(photo[0]).save("in.jpg", xmp=xmp)
    copied("in.jpg", "out.mp4")
    assert copied("out.mp4", "out.mkv").origin.credits == {"Copyright": "A & B"}


@pytest.mark.parametrize(("loop", "plays"), [({}, 1), ({"loop": 0}, 0), ({"loop": 2}, 3)])
def test_an_animation_plays_as_often_as_its_source(loop, plays):
    first, *rest = map(to_pil, panning(3, (32, 48)))
    first.save("in.gif", save_all=True, append_images=rest, duration=50, **loop)
    for name in ("out.webp", "out.png", "out.gif"):
        copied("in.gif", name)
        with Image.open(name) as file:
            assert file.info.get("loop") == (loop.get("loop") if name == "out.gif" else plays)
    assert copied("in.gif", "out.avif").durations == copied("out.avif", "again.gif").durations == [50] * 3


def test_a_rate_is_kept_or_refused(capsys):
    for number, frame in enumerate(panning(12, (32, 48)).split(1)):
        write_image(f"frames/{number}.png", frame)
    line = "grade frames style.png --strength 0 --fps"
    assert main(f"{line} 24 -o out.gif".split()) == 0 and sum(read_clip("out.gif").durations) == 500
    assert main(f"{line} 60 -o out.webp".split()) == 0 and sum(read_clip("out.webp").durations) == 200
    assert main(f"{line} 60 -o out.gif".split()) == 1
    assert main(["interpolate", "style.png", "style.png", "--frames", "3", "--fps", "60", "-o", "out.gif"]) == 1
    assert capsys.readouterr().err.count("out.gif cannot hold over 50 frames a second") == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.avif", "b.png", "b.tif", "b.exr", "b.hdr", "b.jpg"])
def test_a_file_that_is_cut_short_is_never_misread(folder, name):
    clip = panning(3 if name[0] == "a" else 1, (32, 48))
    write_image(name, clip, origin=Origin(16))
    whole, data = read_image(name), (folder / name).read_bytes()
    for length in range(0, len(data), len(data) // 40):
        (folder / name).write_bytes(data[:length])
        try:
            frames = read_image(name)
        except ValueError as error:
            assert name in str(error)
        else:
            assert torch.equal(frames, whole[: len(frames)])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on the size of files")
@pytest.mark.parametrize("name", ["out.jpg", "out.tif", "out.bmp", "out.mp4"])
def test_a_disk_that_fills_near_the_end_leaves_the_old_file(folder, capsys, name):
    import resource

    line = f"grade style.png style.png --strength 0 -o {name}".split()
    assert main(line) == 0
    before, limits = {path: path.read_bytes() for path in folder.iterdir()}, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before[folder / name]) - 40, limits[1]))
    try:
        status = main(line)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 1 and name in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without a signal")
def test_a_command_that_fails_or_is_ended_leaves_nothing_behind(folder, monkeypatch):
    assert main(["grade", "style.png", "sample:rocket", "--lut", "a.cube", "-o", "style.png/out.png"]) == 1
    write = type(folder).write_bytes

    def interrupted(path, data):
        write(path, data)
        if path.suffix == ".png":
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(type(folder), "write_bytes", interrupted)
    with pytest.raises(SystemExit, match="143"):
        main(["grade", "style.png", "sample:rocket", "--lut", "a.cube", "-o", "out.png"])
    assert [path.name for path in folder.iterdir()] == ["style.png"]


@pytest.mark.sweep(cases=0)
def test_long_work_shows_its_progress(capsys, monkeypatch):
    monkeypatch.setattr("ot_style.cli.QUIET_SECONDS", 0)
    monkeypatch.setattr("ot_style.cli.REDRAW_SECONDS", 0)
    assert main(["stylize", "style.png", "sample:shapes", "-o", "out.png"]) == 0
    shown_percent = [int(part[:3]) for part in capsys.readouterr().err.split("\r") if "%" in part]
    assert shown_percent == sorted(shown_percent) and shown_percent[0] < 20 < 70 < shown_percent[-1]
