"""Picture quality of style transfer."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean
from types import SimpleNamespace

import torch
from torch import Tensor

from ot_style import core
from ot_style.core.image_files import read_image, write_image
from ot_style.core.transport.maps import METHODS
from ot_style.core.transport.means import METRICS
from tests.pictures import psnr, sharpness, shrunk, style_gap

from .material import Material, tensor
from .measuring import heading, row

type Render = Callable[[Tensor, Tensor], Tensor]


FIGURES = ("style_gap", "structure", "tone", "palette", "stray", "marks", "crisp")


def pairs(
    material: Material, every: int = 1, side: int = 512, styles: str = "styles"
) -> Iterator[tuple[str, Tensor, Tensor]]:
    """Above 512 px, the style is its whole file."""
    for content, style in material.judge.style_pairs(material.images / "content", material.images / styles)[::every]:
        fitted = material.judge.fitted
        picture = tensor(fitted(style)) if side == 512 else read_image(style)
        yield f"{content.stem}__{style.stem}.png", tensor(fitted(content, side)), picture


def judged(material: Material, name: str, render: Render, side: int = 512, styles: str = "styles") -> None:
    for file, content, style in pairs(material, side=side, styles=styles):
        write_image(material.results(name) / file, render(content, style))
    with torch.inference_mode():
        found = material.judge.score_style(
            material.results(name), material.images / "content", material.images / styles
        )
    row(name, *(found[figure] for figure in FIGURES))


def scores(material: Material) -> None:
    heading("Setting", *FIGURES)
    for side in (512, 1024, 2048):
        judged(material, f"Default, {side} px", core.stylize, side)
    judged(material, "match and marks 0", partial(core.stylize, match=0, marks=0))
    judged(material, "motifs 0.5", partial(core.stylize, motifs=0.5))
    judged(material, "keep_tones 1", partial(core.stylize, keep_tones=1))


def graphic_scores(material: Material) -> None:
    heading("Graphic styles", *FIGURES)
    for side in (512, 1024):
        judged(material, f"Graphic, {side} px", core.stylize, side, "graphic")


def portrait_scores(material: Material) -> None:
    figures = ("blotch", "complexion", "lightened", "likeness", "style_gap", "face_gap")
    heading("Portraits", *figures)
    for name, render in (("Portraits, default", core.stylize), ("Portraits, match 0", partial(core.stylize, match=0))):
        for sitter, style in material.faces.portrait_pairs():
            result = render(*(tensor(material.judge.fitted(path)) for path in (sitter, style)))
            write_image(material.results(name) / f"{sitter.stem}__{style.stem}.png", result)
        with torch.inference_mode():
            found = material.faces.score_portraits(material.results(name))
        row(name, *(found[figure] for figure in figures))


def other_scores(material: Material) -> None:
    def as_render(peer: SimpleNamespace, weights: object) -> Render:
        return lambda content, style: peer.stylize(weights, content.movedim(3, 1), style.movedim(3, 1)).movedim(1, 3)

    heading("Setting", *FIGURES)
    for name, peer, weights in (
        ("MicroAST", material.micro, material.micro.load()),
        ("WCT-16x", material.wct, material.wct.compact()),
    ):
        judged(material, f"{name}, 1024 px", as_render(peer, weights), 1024)


def refined_scores(material: Material) -> None:
    heading("Setting", *FIGURES)
    judged(material, "refine 50", partial(core.stylize, refine=50))


def fidelity(material: Material) -> None:
    heading("Over 16 pairs at 1024 px", "Least", "Mean", "Most")
    faint, itself, evenness, previews = [], [], [], []
    for _, content, style in pairs(material, 4, 1024):
        content = content[:, : content.shape[1] // 4 * 4, : content.shape[2] // 4 * 4]
        change = shrunk(core.stylize(content, style), 4) - core.stylize(shrunk(content, 4), style)
        previews.append(float(change.abs().mean()) * 255)
        faint.append(psnr(core.stylize(content, style, strength=0.02), content))
        itself.append(psnr(core.stylize(content, content), content))
        steps = core.stylize(content, style, strength=torch.linspace(0, 1, 6)).diff(dim=0).abs().mean((1, 2, 3))
        evenness.append(float(steps.min() / steps.max()))
    for name, values in (
        ("Strength 0.02, dB", faint),
        ("Its own style, dB", itself),
        ("Smallest step over largest", evenness),
        ("Shrunk, from a preview of a quarter the size, of 255", previews),
    ):
        row(name, min(values), mean(values), max(values))


def paper_claims(material: Material) -> None:
    chosen = list(pairs(material, 4))
    heading("Map at level 4", "Squared distance moved, over Monge's", "Squared W2 left, over the start")
    measures: dict[str, list[tuple[float, float]]] = {method: [] for method in METHODS}
    for _, content, style in chosen:
        features, target = core.encode(content), core.gaussian_stats(style)
        for method, found in measures.items():
            moved = core.monge_map(features, target, method=method)
            left, start = (core.distance(core.gaussian_stats(x), target)[4] for x in (moved, features))
            found.append((float((moved.map - features.map).float().square().mean()), float(left / start) ** 2))
    for method, found in measures.items():
        row(method, mean(a[0] / b[0] for a, b in zip(found, measures["monge"], strict=True)), mean(a[1] for a in found))

    heading("Mix of two styles", "Way along at weights 0.25, 0.5, 0.75", "Edge strength halfway, over the ends'")
    t = torch.linspace(0, 1, 5)
    for name in (*METRICS, "sum of two results"):
        along, edges = [], []
        for (_, content, a), (_, _, b) in zip(chosen[:8], chosen[8:], strict=True):
            if sharpness(a) > sharpness(b):
                a, b = b, a
            if name in METRICS:
                frames = core.stylize(content, [a, b], weights=[1 - t, t], metric=name).split(1)
            else:
                frames = torch.lerp(core.stylize(content, a), core.stylize(content, b), t.view(-1, 1, 1, 1)).split(1)
            gaps = torch.tensor([[style_gap(frame, end) for end in (frames[0], frames[4])] for frame in frames[1:4]])
            along.append(gaps[:, 0] / gaps.sum(1))
            edges.append(2 * sharpness(frames[2]) / (sharpness(frames[0]) + sharpness(frames[4])))
        row(name, ", ".join(f"{share:.2f}" for share in torch.stack(along).mean(0)), mean(edges))
