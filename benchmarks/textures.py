"""Texture interpolation and synthesis."""

import multiprocessing
import random
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from statistics import mean, median

import torch
from torch import Tensor

from ot_style import core
from ot_style.core.image_files import read_image, to_pil, write_image
from ot_style.core.transport.rules import RULES
from tests.pictures import likeness, style_gap

from .material import Material
from .measuring import duration, heading, memory, once, row

FIGURES = ("kid", "balance", "lean", "leftover", "detail", "ghost")
SUBSET = 30


def pairs(material: Material, count: int | None = None) -> Iterator[tuple[str, Tensor, Tensor]]:
    for a, b in material.judge.texture_pairs(material.images / "textures")[:count]:
        yield f"{a.stem}__{b.stem}.png", read_image(a), read_image(b)


def judged(material: Material, name: str) -> list[float]:
    with torch.inference_mode():
        scores = material.judge.score_texture(material.results(name), material.images / "textures")
    return [scores[figure] for figure in FIGURES]


def midpoints(material: Material) -> None:
    for file, a, b in pairs(material):
        write_image(material.results("midpoints") / file, core.interpolate(a, b))
    heading(*FIGURES)
    row(*judged(material, "midpoints"))


def synthesis(material: Material) -> None:
    folder = material.images / "textures"
    for source in material.judge.synthesis_sources(folder):
        write_image(material.results("tiles") / f"{source.stem}.png", core.synthesize(read_image(source), (512, 512)))
    with torch.inference_mode():
        scores = material.judge.score_synthesis(material.results("tiles"), folder)
    heading(*scores)
    row(*scores.values())


def rules(material: Material) -> None:
    heading("Rule", "Gap at t = 1", "Drift on a shift")
    for rule in RULES:
        gaps, drifts, chooser = [], [], random.Random(0)
        for _, a, b in pairs(material, SUBSET):
            shifted, apart = a.roll((chooser.randrange(32, 224), chooser.randrange(32, 224)), (1, 2)), style_gap(a, b)
            gaps.append(style_gap(core.interpolate(a, b, 1, rule=rule, path="a_layout"), b) / apart)
            drifts.append(style_gap(core.interpolate(a, shifted, rule=rule, path="a_layout"), a) / apart)
        row(rule, mean(gaps), mean(drifts))


def path(material: Material) -> None:
    ts, figures = torch.linspace(0, 1, 33).tolist(), []
    for _, a, b in pairs(material, SUBSET):
        frames = core.interpolate(a, b, ts)
        steps = frames.diff(dim=0).abs().mean((1, 2, 3))
        ghosts = [min(abs(likeness(frame, a)), abs(likeness(frame, b))) for frame in frames]
        sharp = [material.judge.sharpness(to_pil(frame)) for frame in frames]
        details = [own / ((1 - t) * sharp[0] + t * sharp[-1]) for t, own in zip(ts, sharp, strict=True)]
        swapped = float((core.interpolate(b, a) - frames[16]).abs().max()) * 255
        figures.append((float(steps.max() / steps.median()), max(ghosts), min(details), swapped))
    names = ("Largest step over the median", "ghost", "Sharpness over the ends'", "Midpoint when swapped, of 255")
    heading(f"Worst of 33 frames, {SUBSET} pairs", "Mean of the pairs", "Worst pair")
    for name, values, worst in zip(names, zip(*figures, strict=True), (max, max, min, max), strict=True):
        row(name, mean(values), worst(values))


def _timed(material: Material, name: str, side: int) -> None:
    if name == "Midpoint":
        a, b = (material.image("large", index, side, side * 3 // 4) for index in (2, 0))
        job, pixels = partial(core.interpolate, a, b), side * side * 3 // 4
    else:
        job, pixels = partial(core.synthesize, material.image("large", 0, 1024), (side, side)), side * side
    core.interpolate(material.style(), material.style(3))
    taken = median(once(job) for _ in range(3))
    row(f"{name}, {side} px", duration(taken), duration(taken * 1e6 / pixels), round(memory("VmHWM")))


def speed(material: Material) -> None:
    """Each job runs in a process of its own, so that its peak memory is its own."""
    heading("Job", "Time", "For a megapixel", "Peak of the process, MiB")
    jobs = [("Midpoint", side) for side in (400, 1600, 3200)] + [("Tile from 1024 px", 2**k) for k in (10, 11, 12)]
    for job in jobs:
        process = multiprocessing.get_context("spawn").Process(target=_timed, args=(replace(material), *job))
        process.start()
        process.join()
