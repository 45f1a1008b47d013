"""Painted clips and key frames."""

import runpy
import sys
import tempfile
from fractions import Fraction
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ot_style import core
from ot_style.core.image_files import read_image, write_image
from ot_style.core.media import resized
from tests.comfy.server import running
from tests.videos import write_video

from .interfaces import command_cost
from .material import Material, tensor
from .measuring import duration, heading, memory, once, reset_peak, row, seconds

STYLES = ("vangogh_starry_night", "hokusai_great_wave", "renoir_moulin_de_la_galette")
SIZE, FRAMES = (360, 640), 40


def _filmed(material: Material, name: str) -> Tensor:
    clip = torch.cat([read_image(path) for path in sorted((material.images / "video" / name).glob("*.jpg"))])
    return clip if clip.shape[1] < SIZE[0] else resized(clip.movedim(3, 1), SIZE).clamp(0, 1).movedim(1, 3)


def _panned(
    material: Material, speed: float, grain: float, size: tuple[int, int] = SIZE, count: int = FRAMES
) -> Tensor:
    """`speed` is in pixels a frame, and `grain` in levels of 255."""
    photo = material.photo(2 * size[1], 2 * size[0]).movedim(3, 1)
    motion = torch.tensor([[[0.5, 0, speed * i / size[1]], [0, 0.5, 0.3 * speed * i / size[0]]] for i in range(count)])
    grid = F.affine_grid(motion, [count, 3, *size], align_corners=False)
    clip = F.grid_sample(photo.expand(count, -1, -1, -1), grid, "bicubic", "reflection", False).movedim(1, 3)
    return (clip + torch.randn(clip.shape, generator=torch.Generator().manual_seed(0)) * grain / 255).clamp(0, 1)


def _style(material: Material, name: str) -> Tensor:
    return tensor(material.judge.fitted(material.images / "styles" / f"{name}.jpg"))


def steadiness(material: Material) -> None:
    sys.path.append(str(material.root / "judge"))
    score = runpy.run_path(str(material.root / "judge" / "clips.py"))["score_clip"]
    clips = {name: _filmed(material, name) for name in ("blackswan", "tennis")} | {"pan": _panned(material, 0.7, 1.5)}
    relative = ("limbs", "structure", "style_gap")
    heading("Clip", "Style", "flicker", "One by one", "pop", *relative)
    for name, clip in clips.items():
        for style_name in STYLES:
            style = _style(material, style_name)
            steady, apart = (score(core.stylize(clip, style, source_stats=x), clip, style) for x in (None, "per_frame"))
            ratios = (steady[figure] / apart[figure] for figure in relative)
            row(name, style_name.split("_")[0], steady["flicker"], apart["flicker"], steady["pop"], *ratios)


def still_and_keys(material: Material) -> None:
    locked = _panned(material, 0, 0.7, count=17)
    heading("A locked shot", "Change between frames, of 255")
    shots = {"The footage": locked} | {name: core.stylize(locked, _style(material, name)) for name in STYLES}
    for name, clip in shots.items():
        row(name, float(clip.diff(dim=0).abs().mean()) * 255)
    heading("Recoloured keys, 15 frames apart", "Error over a cross-fade's")
    for name in ("blackswan", "tennis"):
        clip = _filmed(material, name)[:31]
        wanted, steps = clip.roll(1, 3) ** torch.tensor([0.6, 1.0, 1.8]), torch.arange(15).view(-1, 1, 1, 1) / 15
        made = core.propagate(clip, {index: wanted[index : index + 1] for index in (0, 15, 30)})
        fade = torch.cat([wanted[index].lerp(wanted[index + 15], steps) for index in (0, 15)])
        row(name, float((made - wanted)[:30].abs().mean() / (fade - wanted[:30]).abs().mean()))


def speed(material: Material) -> None:
    style = _style(material, STYLES[0])
    heading("A frame of 33", "A still", "In a clip", "Stills", "With a ramp of strength", "From one key frame")
    for size in (SIZE, (1080, 1920)):
        clip = _panned(material, 2, 1.5, size, 33)
        still = seconds(partial(core.stylize, clip[:1], style), 8)
        jobs = (partial(core.stylize, clip, style, strength=x) for x in (1, torch.linspace(0.5, 1, 33)))
        frame, ramp, keyed = (once(job) / 33 for job in (*jobs, partial(core.propagate, clip, {0: 1 - clip[:1]})))
        row(f"{size[1]} x {size[0]}", duration(still), duration(frame), frame / still, duration(ramp), duration(keyed))


def memory_of_command(material: Material) -> None:
    heading("The command, 320 x 180 at brush size 2", "Time, peak MiB")
    there_and_back = torch.cat([clip := _panned(material, 1, 1.5, (180, 320), 50), clip.flip(0)])
    with tempfile.TemporaryDirectory() as name:
        write_image(Path(name, "style.png"), _style(material, STYLES[0]))
        for count in (100, 1000):
            write_video(Path(name, "in.mp4"), there_and_back.repeat(count // 100, 1, 1, 1))
            row(f"{count} frames", command_cost("stylize in.mp4 style.png --brush-size 2", Path(name), "out.mp4"))


def memory_in_comfyui(material: Material) -> None:
    """Load Video, a job and Save Video, each on a fresh server."""
    heading("tennis, there and back", "Job", "Peak MiB above the idle host")
    tennis = _filmed(material, "tennis")
    for size, length in (((240, 432), 2), ((240, 432), 20), ((1080, 1920), 30)):
        frames = list(resized(tennis.movedim(3, 1), size).clamp(0, 1).movedim(1, 3))
        looped = list(islice(cycle(frames + frames[-2:0:-1]), 24 * length))
        for job in ("Coarse to Fine", "Color Grade", "Propagate Key Frames"):
            with tempfile.TemporaryDirectory() as name, running(Path(name)) as server:
                options = {"crf": "18", "preset": "ultrafast"}
                write_video(Path(name, "input", "in.mp4"), looped, options=options, sample_aspect_ratio=Fraction(4, 3))
                g = server.graph()
                video, style = g.LoadVideo(file="in.mp4"), g.OTSample(name="starry_night")
                if job == "Coarse to Fine":
                    made = g.OTCoarseToFine(content=video, style=style)
                elif job == "Color Grade":
                    made = g.OTColorGrade(content=video, references={"reference_1": style})[2]
                else:
                    made = g.OTPropagate(frames=video, keys={"key_1": 1 - frames[0][None]})[1]
                g.SaveVideo(video=made, codec="auto")
                idle = memory("VmRSS", server.pid)
                reset_peak(server.pid)
                server.wait(server.queue(g.nodes), patience=7200)
                row(f"{size[1]} x {size[0]}, {length} s", job, round(memory("VmHWM", server.pid) - idle))
