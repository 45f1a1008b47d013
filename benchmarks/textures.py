"""Picture quality of texture interpolation."""

import random
from collections.abc import Iterator
from statistics import mean

import torch
from torch import Tensor

from ot_style import core
from ot_style.core.image_files import read_image, write_image
from ot_style.core.transport.rules import RULES
from tests.pictures import likeness, sharpness, style_gap

from .material import Material
from .measuring import heading, row

FIGURES = ("kid", "balance", "detail", "ghost")
SUBSET = 30


def pairs(material: Material, count: int | None = None) -> Iterator[tuple[str, Tensor, Tensor]]:
    for a, b in material.judge.texture_pairs(material.images / "textures")[:count]:
        yield f"{a.stem}__{b.stem}.png", read_image(a), read_image(b)


def judged(material: Material, name: str) -> list[float]:
    with torch.inference_mode():
        scores = material.judge.score_texture(material.results(name), material.images / "textures")
    return [scores[figure] for figure in FIGURES]


def rules(material: Material) -> None:
    heading("Rule", *FIGURES, "Gap at t = 1", "Drift on a shift")
    for rule in RULES:
        for file, a, b in pairs(material):
            write_image(material.results(f"rule {rule}") / file, core.interpolate(a, b, rule=rule))
        gaps, drifts, chooser = [], [], random.Random(0)
        for _, a, b in pairs(material, SUBSET):
            shifted, apart = a.roll((chooser.randrange(32, 224), chooser.randrange(32, 224)), (1, 2)), style_gap(a, b)
            gaps.append(style_gap(core.interpolate(a, b, 1, rule=rule, path="a_layout"), b) / apart)
            drifts.append(style_gap(core.interpolate(a, shifted, rule=rule, path="a_layout"), a) / apart)
        row(rule, *judged(material, f"rule {rule}"), mean(gaps), mean(drifts))


def path(material: Material) -> None:
    pops, ghosts, details = [], [], []
    for _, a, b in pairs(material, SUBSET):
        frames = core.interpolate(a, b, torch.linspace(0, 1, 33))
        steps = frames.diff(dim=0).abs().mean((1, 2, 3))
        pops.append(float(steps.max() / steps.quantile(0.5)))
        ghosts.append([min(abs(likeness(frame, a)), abs(likeness(frame, b))) for frame in frames])
        details.append([2 * sharpness(frame[None]) / (sharpness(a) + sharpness(b)) for frame in frames])
    ghost, detail = torch.tensor(ghosts), torch.tensor(details)
    heading(f"33 frames, {SUBSET} pairs", "Mean of the pairs", "Worst pair")
    row("Largest change over the median", mean(pops), max(pops))
    row("ghost at its worst t", float(ghost.mean(0).max()), float(ghost.max()))
    row("detail at its worst t", float(detail.mean(0).min()), float(detail.min()))
