"""Every feature through Python, the command and a ComfyUI queue, on small and large inputs."""

import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ot_style import core
from ot_style.core.image_files import write_image
from tests.comfy.server import running

from .material import Material
from .measuring import duration, heading, memory, once, reset_peak, row, seconds

SIZES = {"400 x 300": (400, 300), "1600 x 1200": (1600, 1200)}
COMMAND = (
    "import sys, ot_style.cli; assert not ot_style.cli.main(sys.argv[1:]); print(open('/proc/self/status').read())"
)


def _executed(server: Any, graph: Any, runs: int = 1) -> float:
    """The host's own clock, from the start of a prompt to its success."""

    def one() -> float:
        events = dict(server.wait(server.queue(graph.nodes))["status"]["messages"])
        return (events["execution_success"]["timestamp"] - events["execution_start"]["timestamp"]) / 1000

    return statistics.median(one() for _ in range(runs))


def host_seconds(server: Any, node: Callable[..., Any], *inputs: Any) -> float:
    """The time of one node in a queue that caches nothing, between two nodes that read the clock."""
    graph = server.graph()
    gate = graph.ProbeStart(values=list(inputs))
    stop = graph.ProbeStop(started=gate, value=node(graph, *(gate[index + 1] for index in range(len(inputs)))))
    first = graph.run(stop)
    return first if first > 1 else statistics.median(graph.run(stop) for _ in range(3))


@dataclass(frozen=True)
class Feature:
    name: str
    inputs: tuple[Any, ...]
    call: Callable[..., object]
    node: Callable[..., Any]
    command: str | None


def _painting(name: str, inputs: tuple[Any, Any], command: str | None, **settings: Any) -> Feature:
    def node(g: Any, content: Any, style: Any) -> Any:
        return g.OTCoarseToFine(content=content, style=style, **settings)

    return Feature(name, inputs, partial(core.stylize, **settings), node, command and f"stylize {command}")


def _mixing(inputs: tuple[Tensor, ...]) -> Feature:
    def node(g: Any, content: Any, *styles: Any) -> Any:
        mixed = g.OTFrechetMean(styles={f"style_{i + 1}": x for i, x in enumerate(styles)})
        return g.OTCoarseToFine(content=content, style=mixed)

    def call(content: Tensor, *styles: Tensor) -> object:
        return core.stylize(content, core.mix_references(styles))

    return Feature("Mix of 3", inputs, call, node, "stylize a.png s0.png s1.png s2.png")


def _materials(a: Tensor, b: Tensor, mask: Tensor) -> Iterator[Feature]:
    yield Feature(
        "Midpoint", (a, b), core.interpolate, lambda g, x, y: g.OTTextureMorph(a=x, b=y), "interpolate a.png b.png"
    )
    yield Feature(
        "Midpoint on a's layout",
        (a, b),
        partial(core.interpolate, path="a_layout"),
        lambda g, x, y: g.OTTextureMorph(a=x, b=y, path="a_layout"),
        "interpolate a.png b.png --path a_layout",
    )
    yield Feature(
        "Transition",
        (a, b, mask),
        core.interpolate,
        lambda g, x, y, t: g.OTTextureMorph(a=x, b=y, mask=t),
        "interpolate a.png b.png --mask mask.png",
    )
    yield Feature("Make tileable", (a,), core.synthesize, lambda g, x: g.OTSynthesize(texture=x), "synthesize a.png")


def _features(material: Material, width: int, height: int, folder: Path) -> Iterator[Feature]:
    a, b = material.image("large", 2, width, height), material.image("large", 0, width, height)
    styles, mask = [material.style(index) for index in (5, 15, 25)], torch.linspace(0, 1, width).repeat(1, height, 1)
    clip = torch.cat([a.roll(4 * frame, 2) for frame in range(6)])
    files = {"a": a, "b": b, "clip": clip, "mask": mask[..., None].expand(-1, -1, -1, 3)}
    for name, image in (files | {f"s{index}": style for index, style in enumerate(styles)}).items():
        write_image(folder / f"{name}.png", image)
    latents = {"samples": torch.randn(1, 16, height // 8, width // 8)}, {"samples": torch.randn(1, 16, 64, 64) * 2}

    yield _painting("Stylize", (a, styles[0]), "a.png s0.png")
    yield _painting("Strength 0.5", (a, styles[0]), "a.png s0.png --strength 0.5", strength=0.5)
    yield Feature(
        "Mask",
        (a, styles[0], mask),
        lambda x, style, area: core.stylize(x, style, mask=area),
        lambda g, x, style, area: g.OTCoarseToFine(content=x, style=style, mask=area),
        "stylize a.png s0.png --mask mask.png",
    )
    yield _painting("Motifs 0.5", (a, styles[0]), "a.png s0.png --motifs 0.5", motifs=0.5)
    yield _painting("Refine, 5 steps", (a, styles[0]), "a.png s0.png --refine 5", refine=5)
    yield _painting("6 frames", (clip, styles[0]), "clip.png s0.png")
    yield _painting("Latent, 16 channels", latents, None)
    yield Feature(
        "6 frames from a key",
        (clip, 1 - a),
        lambda frames, key: core.propagate(frames, {0: key}),
        lambda g, frames, key: g.OTPropagate(frames=frames, keys={"key_1": key}),
        "propagate clip.png --key 0 a.png",
    )
    yield _mixing((a, *styles))
    yield Feature(
        "Palette of 6",
        (a, *styles),
        lambda x, *corners: core.style_palette(x, corners, 3),
        lambda g, x, *c: g.OTPalette(content=x, corners={f"corner_{i + 1}": y for i, y in enumerate(c)}, steps=3),
        "palette a.png s0.png s1.png s2.png --steps 3",
    )
    yield Feature(
        "Colour grade",
        (a, styles[0]),
        partial(core.stylize, codec=core.COLOR_SPACES["rgb"]),
        lambda g, x, reference: g.OTColorGrade(content=x, references={"reference_1": reference}),
        "grade a.png s0.png",
    )
    yield Feature(
        "Drift repair",
        (a * 0.9 + 0.03, a, mask.round()),
        lambda new, old, area: core.repair_drift(new, old, inpaint_mask=area),
        lambda g, new, old, area: g.OTDriftRepair(drifted=new, original=old, inpaint_mask=area),
        None,
    )
    yield from _materials(a, b, mask)


def command_cost(line: str, folder: Path, output: str = "out.png") -> str:
    printed: list[str] = []
    arguments = [sys.executable, "-c", COMMAND, *line.split(), "-o", output]
    taken = once(lambda: printed.append(subprocess.check_output(arguments, cwd=folder, text=True)))
    peak = int(re.findall(r"VmHWM:\s+(\d+)", printed[0])[0]) // 1024
    return f"{duration(taken)}, {peak}"


def _with_peak(timed: Callable[[], float], process: int | str) -> str:
    reset_peak(process)
    return f"{duration(timed())}, {memory('VmHWM', process):.0f}"


def _host_overhead(server: Any, material: Material) -> None:
    content, style = material.photo(1024), material.style()
    for name, image in (("content", content), ("style", style), ("result", core.stylize(content, style))):
        write_image(server.base / "input" / f"{name}.png", image)
    ours, bare = server.graph(), server.graph()
    painted = ours.OTCoarseToFine(content=ours.LoadImage(image="content.png"), style=ours.LoadImage(image="style.png"))
    ours.SaveImage(images=painted)
    bare.SaveImage(images=bare.LoadImage(image="result.png"))
    bare.PreviewAny(source=bare.GetImageSize(image=bare.LoadImage(image="style.png")))
    graph, files = _executed(server, ours, 7), _executed(server, bare, 7)
    call = seconds(lambda: core.stylize(content, style))
    print(
        f"\nThe shortest graph at 1024 px: {duration(graph)}; the call {duration(call)}, the files {duration(files)},"
    )
    print(f"a ratio of {graph / (call + files):.2f}.")
    loading = re.findall(r"([\d.]+) seconds: .*comfyui-ot-style", (server.base / "server.log").read_text())[0]
    print(f"The host's log gives {loading} s for loading the pack.")
    latent, target = (
        {"samples": torch.randn(1, 16, 128, 128)},
        core.gaussian_stats({"samples": torch.randn(1, 16, 64, 64)}),
    )
    step = seconds(lambda: core.stylize(latent, target, strength=0.3, top_level=2))
    print(f"Steering a 16 x 128 x 128 latent: {duration(step)} a step.")


def run(material: Material) -> None:
    with tempfile.TemporaryDirectory() as base, running(Path(base), "--cache-none") as server:
        _host_overhead(server, material)
        for size, (width, height) in SIZES.items():
            heading(f"{size}: time, peak MiB", "Python", "Command", "ComfyUI node")
            for feature in _features(material, width, height, Path(base)):
                python = _with_peak(partial(seconds, partial(feature.call, *feature.inputs), 0.5), "self")
                node = _with_peak(partial(host_seconds, server, feature.node, *feature.inputs), server.pid)
                row(
                    feature.name, python, command_cost(feature.command, Path(base)) if feature.command else "none", node
                )
