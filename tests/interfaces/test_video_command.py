import os
import shutil
import signal
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import torch

from ot_style import core
from ot_style.cli import main
from ot_style.core.files.image_reading import read_clip
from ot_style.core.files.video_reading import Video
from ot_style.core.image_files import read_image, write_image
from tests.images import png
from tests.pictures import panning, psnr
from tests.videos import BT709, read_video, write_video

SIZE = (64, 96)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, painting):
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / "style.png", painting)
    return tmp_path


def run(line):
    assert main(line.split()) == 0


def frames_in(folder):
    return torch.cat([read_image(file) for file in sorted(folder.iterdir())])


@pytest.mark.parametrize(
    ("source", "output", "settings"),
    [
        ("in.mp4", "out.mp4", {"rate": Fraction(30000, 1001), "rotation": -90, **BT709}),
        ("in.mov", "out.mp4", {"sound": "pcm_s16le", "colorspace": 5, "color_range": 2}),
        ("in.mp4", "out.webm", {"rate": 25, **BT709}),
        (
            "in.mkv",
            "out.mkv",
            {"layout": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_trc": 18, "color_range": 1},
        ),
        ("in.mp4", "out.mov", {"stamps": [0, 1, 2, 5, 6, 7, 8, 11, 12, 13, 14, 15], "sound": None, **BT709}),
        ("a:b é.MP4", "c:d é.mp4", BT709),
    ],
)
def test_a_video_keeps_its_look_timing_sound_and_tags(folder, source, output, settings):
    write_video(folder / source, panning(12, SIZE), **settings)
    assert main(["grade", source, "style.png", "--strength", "0", "-o", output]) == 0
    before, after = read_video(folder / source), read_video(folder / output)
    assert (
        psnr(after.frames, before.frames) > 32
        and (after.frames - before.frames).mean((0, 1, 2)).abs().max() < 1.5 / 255
    )
    assert after.times == pytest.approx(before.times, abs=0.008) and after.rate == before.rate
    assert after.tags == before.tags and after.layout == before.layout
    assert len(after.sound) == pytest.approx(len(before.sound), abs=1100)
    if source.endswith("mp4") and output.endswith("mp4"):
        assert np.array_equal(after.sound, before.sound)


@pytest.mark.sweep(cases=0)
def test_a_film_is_painted_as_the_batch_is_and_parts_are_the_whole(folder):
    write_video(folder / "in.mp4", torch.cat([panning(22, SIZE), panning(5, SIZE, name="astronaut")]), **BT709)
    run("stylize in.mp4 style.png --brush-size 6 -o whole")
    whole = frames_in(folder / "whole")
    clip = Video(folder / "in.mp4").read(list(range(27)))
    assert psnr(whole, core.stylize(clip, read_image(folder / "style.png"), brush_size=6)) > 55
    for part in ("0 6", "7 16", "17 17", "18 23", "24 26"):
        run(f"stylize in.mp4 style.png --brush-size 6 --frames {part} -o parts")
    assert torch.equal(frames_in(folder / "parts"), whole)


def test_a_part_has_its_own_stretch_of_sound(folder):
    write_video(folder / "in.mp4", panning(48, SIZE, 1), **BT709)
    run("grade in.mp4 style.png --strength 0 --frames 24 35 -o out.mp4")
    before, after = read_video(folder / "in.mp4"), read_video(folder / "out.mp4")
    assert after.times[0] == 0 and psnr(after.frames, before.frames[24:36]) > 32
    assert len(after.sound) == pytest.approx(24000, abs=1100)
    assert np.abs(after.sound[2000:22000] - before.sound[50000:70000]).max() < 0.05


def test_a_still_is_graded_under_each_frame_of_a_mask(folder):
    write_image(folder / "masks.png", torch.stack([torch.zeros(8, 8, 3), torch.ones(8, 8, 3)]))
    write_image(folder / "still.png", panning(1, SIZE))
    run("grade still.png style.png --mask masks.png -o out.png")
    still, (bare, graded) = read_image(folder / "still.png"), read_image(folder / "out.png").split(1)
    assert (
        torch.equal(bare, still)
        and psnr(graded, core.stylize(still, read_image(folder / "style.png"), photographic=True)) > 55
    )


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi", "in.ts", "in.flv"])
def test_frames_are_read_in_any_order(folder, name):
    write_video(folder / name, panning(60, SIZE, 1), **BT709)
    expected, order = Video(folder / name).read(list(range(60))), [59, 3, 40, 39, 0, 25, 58]
    assert torch.equal(Video(folder / name).read(order), expected[order]) and psnr(expected, panning(60, SIZE, 1)) > 32
    run(f"grade {name} style.png --strength 0 -o out.mp4")
    made = read_video(folder / "out.mp4")
    assert psnr(made.frames, expected) > 32 and made.rate == 24 and len(made.sound) == pytest.approx(120_000, abs=2100)


def test_a_folder_in_natural_order_becomes_a_video_or_keeps_its_names(folder):
    clip = panning(11, (63, 95))
    for number, frame in enumerate(clip.split(1)):
        write_image(folder / "frames" / f"shot {number}.png", frame)
    (folder / "frames" / "._shot 1.png").write_bytes(b"a resource fork")
    (folder / "frames" / "notes.txt").write_text("no frame")
    write_image(folder / "key.png", 1 - clip[4:5])
    run("propagate frames --key 4 key.png --fps 30 -o out.mp4")
    made = read_video(folder / "out.mp4")
    assert made.rate == 30 and made.layout == "yuv420p" and psnr(made.frames[:, :63, :95], 1 - clip) > 30
    assert made.frames.shape[1:3] == (64, 96) and psnr(made.frames[:, 63:, :95], 1 - clip[:, 62:]) > 28
    run("propagate frames --key 4 key.png --frames 9 10 -o out")
    assert sorted(file.name for file in (folder / "out").iterdir()) == ["shot 10.png", "shot 9.png"]
    assert psnr(read_image(folder / "out" / "shot 10.png"), 1 - clip[10:]) > 35


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stylize missing.mp4 style.png -o out.mp4", "missing.mp4 cannot be read as a video: No such file"),
        ("stylize notes.mp4 style.png -o out.mp4", "notes.mp4 cannot be read as a video"),
        ("stylize cut.mp4 style.png -o out.mp4", "cut.mp4"),
        ("stylize empty style.png -o out.mp4", "empty has no pictures"),
        ("stylize in.mp4 style.png -o in.mp4", "also an input"),
        ("stylize 000001.png style.png -o painted", "does not end in an image type"),
        ("stylize in.mp4 style.png -o out.jpg", "cannot hold 3 frames"),
        ("stylize in.mp4 style.png --frames 1 3 -o out.mp4", "last of --frames must be a whole number from 1 to 2"),
        ("stylize in.mp4 style.png --strength 1 0.5 -o out.mp4", "batch of 3"),
        ("propagate in.mp4 --key first style.png -o out.mp4", "--key takes a frame's number"),
        ("propagate in.mp4 --key 0 000001.png -o .", "also an input"),
        ("grade frames style.png -o frames/f1.png", "also an input"),
        ("grade frames style.png --frames 0 0 -o empty/../frames/f2.png", "also an input"),
        ("grade frames style.png -o frames/", "also an input"),
        ("grade frames style.png -o linked", "also an input"),
        ("grade in.mp4 style.png -o frames", "holds frames that this clip lacks, such as f1.png"),
        ("grade in.mp4 style.png -o out.avi", "Use .mp4, .mov"),
        ("measure style.png -o style.safetensors/", "is a folder"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(folder, capsys, line, message):
    write_video(folder / "in.mp4", panning(3, SIZE))
    write_image(folder / "000001.png", panning(1, SIZE))
    (folder / "notes.mp4").write_text("no video")
    (folder / "out.mp4").write_text("an older result")
    (folder / "cut.mp4").write_bytes((folder / "in.mp4").read_bytes()[:3000])
    (folder / "empty").mkdir()
    for name in ("f1.png", "f2.png"):
        write_image(folder / "frames" / name, panning(1, SIZE))
    shutil.copytree(folder / "frames", folder / "linked", copy_function=os.link)
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    assert main(line.split()) == 1
    (printed,) = capsys.readouterr().err.splitlines()
    assert message in printed and {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before


def test_a_shorter_render_does_not_end_in_the_frames_of_a_longer_one(folder, capsys):
    for name, count in (("long.mp4", 5), ("short.mp4", 3)):
        write_video(folder / name, panning(count, SIZE))
    run("grade short.mp4 style.png -o out")
    run("grade long.mp4 style.png -o out")
    run("grade long.mp4 style.png --frames 1 2 -o out")
    assert main(["grade", "short.mp4", "style.png", "-o", "out"]) == 1 and "000003.png" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["out_v1.2/", "out_v1.2", "take.final/", "out.mp4/"])
def test_a_folder_may_have_a_dot_in_its_name(folder, name):
    write_video(folder / "in.mp4", panning(2, SIZE))
    run(f"grade in.mp4 style.png -o {name}")
    assert len(frames_in(folder / name)) == 2


def test_a_folder_has_the_depth_and_the_alpha_of_any_of_its_frames(folder):
    (folder / "frames").mkdir()
    deep = np.random.default_rng(0).integers(1, 65536, (8, 8, 4))
    png(folder / "frames" / "1.png", deep[..., :3] >> 8, bits=8)
    png(folder / "frames" / "2.png", deep)
    run("grade frames style.png --strength 0 -o out")
    made = read_clip(folder / "out" / "2.png")
    assert made.origin.bits == 16 and np.array_equal((made.frames[0] * 65535).round(), deep)


@pytest.mark.sweep(cases=0)
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGHUP")
@pytest.mark.parametrize("is_ignored", [False, True])
def test_a_hangup_leaves_nothing_behind_and_under_nohup_changes_nothing(folder, is_ignored):
    write_video(folder / "in.mp4", panning(60, (256, 256), 1))
    line = [sys.executable, "-m", "ot_style.cli", "grade", "in.mp4", "style.png", "-o", "out.mp4"]
    process = subprocess.Popen(
        line, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN if is_ignored else signal.SIG_DFL)
    )
    while process.poll() is None and not list(folder.glob(".writing-*")):
        time.sleep(0.005)
    process.send_signal(signal.SIGHUP)
    assert process.wait() == (0 if is_ignored else 128 + signal.SIGHUP)
    assert {path.name for path in folder.iterdir()} == {
        "in.mp4",
        "style.png",
        *["out.mp4"] * is_ignored,
    }


def test_a_render_is_kept_when_a_player_holds_the_old_file(folder, monkeypatch, capsys):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    write_video(folder / "in.mp4", panning(3, SIZE))
    for name in ("out.mp4", "out_2.mp4"):
        (folder / name).write_text("older")
    monkeypatch.setattr(Path, "replace", refuse)
    assert main(["grade", "in.mp4", "style.png", "-o", "out.mp4"]) == 1
    assert "The result is in out_3.mp4" in capsys.readouterr().err and len(read_video(folder / "out_3.mp4").frames) == 3
    assert (folder / "out.mp4").read_text() == (folder / "out_2.mp4").read_text() == "older"


def test_propagate_says_that_it_clips_hdr_frames(folder, caplog):
    for number, frame in enumerate(panning(2, SIZE).split(1)):
        write_image(folder / "frames" / f"{number}.exr", frame * (1 + number))
    write_image(folder / "key.png", 1 - panning(2, SIZE)[:1])
    run("propagate frames --key 0 key.png -o out")
    assert "The footage has light above white, which painting clips" in caplog.text
