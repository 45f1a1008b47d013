"""The host's VIDEO through painting, grading and key frames."""

import time
from fractions import Fraction

import numpy as np
import pytest
import torch

from ot_style import core
from ot_style.core.image_files import read_image
from tests.comfy.browser import pictures
from tests.comfy.server import GraphError
from tests.pictures import panning, psnr
from tests.videos import BT709, read_video, write_video

SIZE = (96, 128)


@pytest.fixture(scope="module")
def clip(server):
    path = server.base / "input" / "pan.mp4"
    write_video(path, panning(24, SIZE), sample_aspect_ratio=Fraction(4, 3), **BT709)
    return path


def saved(server, g, video):
    g.SaveVideo(video=video, codec="auto")
    g.run()
    return pictures(server, g.history)[-1]


def ours_in_temp(server):
    return list((server.base / "temp").glob("*ot_style_*")) + list((server.base / "temp").glob(".writing-*"))


JOBS = {
    "paint": (
        lambda g, video, x: g.OTCoarseToFine(content=video, style=x, brush_size=8),
        lambda frames, x: core.stylize(frames, x, brush_size=8),
    ),
    "grade": (
        lambda g, video, x: g.OTColorGrade(content=video, references={"reference_1": x})[2],
        lambda frames, x: core.stylize(frames, x, photographic=True),
    ),
    "keys": (
        lambda g, video, x: g.OTPropagate(frames=video, keys={"key_1": x}, at_frames="1")[1],
        lambda frames, x: core.propagate(frames, {1: x}),
    ),
}


@pytest.mark.sweep(cases=0)
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(("start", "length"), [(0, 0), (0.5, 0.25), (-0.25, 0)])
def test_a_video_comes_back_with_its_sound_and_its_trim(server, clip, job, start, length):
    (node, function), g = JOBS[job], server.graph()
    frames = slice(round(start * 24) % 24, round((start + length) * 24) if length else 24)
    footage = read_image(clip)[frames]
    picture = 1 - footage[1:2]
    trimmed = getattr(g, "Video Slice")(video=g.LoadVideo(file=clip.name), start_time=start, duration=length)
    path = saved(server, g, node(g, trimmed, picture))
    made, sound = read_video(path), read_video(clip).sound[frames.start * 2000 : frames.stop * 2000]
    assert psnr(read_image(path), function(footage, picture)) > 30
    assert made.times == pytest.approx(np.arange(len(footage)) / 24) and made.aspect == Fraction(4, 3)
    assert len(made.sound) == pytest.approx(len(sound), abs=1100)
    assert np.abs(made.sound[1100:11000] - sound[1100:11000]).max() < 0.05


def test_a_video_of_images_keeps_every_pixel_and_a_trim_of_it_works(server, painting):
    frames, g = panning(6, SIZE), server.graph()
    video = g.CreateVideo(images=frames, fps=12)
    trimmed = getattr(g, "Video Slice")(video=video, start_time=0.25)
    whole, part = (g.OTColorGrade(content=x, references={"reference_1": painting}) for x in (video, trimmed))
    made, rate, shorter, lut = g.run(
        parts := g.GetVideoComponents(video=whole[2]),
        parts[2],
        g.GetVideoComponents(video=part[2]),
        g.OTSaveLUT(grade=part[1], name="video"),
    )
    assert psnr(made, core.stylize(frames, painting, photographic=True)) > 60 and rate == 12 and len(shorter) == 3
    assert (server.base / "output" / lut).read_text().startswith("LUT_3D_SIZE 33")


def test_a_video_gives_no_frames_to_save(server, clip, painting):
    g = server.graph()
    graded = g.OTColorGrade(content=g.LoadVideo(file=clip.name), references={"reference_1": painting})
    g.SaveImage(images=graded)
    assert saved(server, g, graded[2]).suffix == ".mp4" and len(pictures(server, g.history)) == 1


@pytest.mark.sweep(cases=0)
def test_a_cancelled_video_and_one_that_the_host_forgets_leave_no_file(server, clip, painting):
    g = server.graph()
    saved(server, g, g.OTColorGrade(content=g.LoadVideo(file=clip.name), references={"reference_1": painting})[2])
    before = set(ours_in_temp(server))
    g = server.graph()
    g.SaveVideo(video=g.OTCoarseToFine(content=g.LoadVideo(file=clip.name), style=painting, refine=500), codec="auto")
    prompt = server.queue(g.nodes)
    time.sleep(1)
    server.post("/interrupt", {})
    with pytest.raises(GraphError, match="interrupted"):
        server.wait(prompt, patience=30)
    assert before and set(ours_in_temp(server)) <= before
    server.post("/free", {"free_memory": True})
    # The host acts on that between two prompts.
    for _ in range(2):
        g = server.graph()
        g.run(g.ProbeMemory(value=torch.zeros(1)))
    assert not ours_in_temp(server)
