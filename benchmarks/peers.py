"""Each job beside the best other way to do it, in the same run."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ot
import torch
from color_matcher import ColorMatcher
from pyriemann.geometry.mean import mean_riemann
from torch import Tensor

from ot_style import core
from ot_style.core import runtime
from ot_style.core.media import cells_of
from ot_style.core.textures.rules import SOFTNESS
from ot_style.core.transport import means
from ot_style.core.transport.gaussian import RIDGE, Gaussian, measure, ridged
from ot_style.core.transport.maps import monge_matrix
from ot_style.core.transport.rules import relative_epsilon
from ot_style.core.transport.sinkhorn import sinkhorn, squared_distances, uniform
from tests.comfy.server import running
from training.teacher import vgg_features

from .interfaces import host_seconds
from .material import Material
from .measuring import Job, duration, heading, in_turns, row, seconds

ACCURACY = 1e-4


def compare(job: str, peer: str, ours: float, theirs: float) -> None:
    row(job, duration(ours), peer, duration(theirs), f"{theirs / ours:.1f}x")


def _tuned(material: Material, device: torch.device) -> dict[str, Tensor]:
    """MicroAST's weights as ours are: channels-last, and in the device's fastest precision."""
    weights = material.micro.load(runtime.fastest_dtype(device))
    return {
        k: x.to(device, memory_format=torch.channels_last) if x.ndim == 4 else x.to(device) for k, x in weights.items()
    }


def stylizing(material: Material) -> None:
    style = material.style()

    def theirs(peer: Any, weights: object, content: Tensor) -> Job:
        return partial(peer.stylize, weights, *(x.movedim(3, 1).contiguous() for x in (content, style)))

    heading("Size", "Ours", "MicroAST, tuned", "As published", "WCT-16x")
    for width, height, rounds in ((512, 512, 9), (1024, 1024, 9), (3840, 2160, 2)):
        content = material.photo(width, height)
        others = [theirs(material.micro, x, content) for x in (_tuned(material, runtime.CPU), material.micro.load())]
        others += [theirs(material.wct, material.wct.compact(), content)] if width <= 1024 else []
        ours, *peers = in_turns([partial(core.stylize, content, style), *others], rounds)
        row(f"{width} x {height}", duration(ours), *(f"{duration(x)}, {x / ours:.1f}x" for x in peers))
    if torch.cuda.is_available():
        content, on_gpu, weights = material.photo(1024).cuda(), style.cuda(), _tuned(material, torch.device("cuda"))
        ours = seconds(lambda: core.stylize(content, on_gpu).sum().item())
        peer = seconds(
            lambda: material.micro.stylize(weights, content.movedim(3, 1), on_gpu.movedim(3, 1)).sum().item()
        )
        row("1024 x 1024 on the GPU", duration(ours), f"{duration(peer)}, {peer / ours:.1f}x")


def _accurate(solve: Callable[[float], Any], truth: Tensor) -> Job:
    """The solve at the loosest tolerance that comes within ACCURACY of the truth."""
    for tolerance in (10 ** (-power / 2) for power in range(-2, 20)):
        if (torch.as_tensor(solve(tolerance)) - truth).norm() < ACCURACY * truth.norm():
            return partial(solve, tolerance)
    raise RuntimeError("No tolerance was accurate enough.")


def _means(gaussians: list[Gaussian]) -> None:
    covs, weights = torch.stack(ridged(gaussians, RIDGE)), torch.full((4, 1, 1, 1), 0.25, dtype=torch.float64)
    arrays, channels = covs[:, 0].numpy(), covs.shape[-1]
    peers = {
        "bures": ("POT", lambda tol: ot.gaussian.bures_wasserstein_barycenter(arrays[:, 0], arrays, eps=tol)[1]),
        "fisher_rao": ("pyRiemann", lambda tol: mean_riemann(arrays, tol=tol, maxiter=300)),
    }
    for metric, (peer, solve) in peers.items():
        ours = partial(means.METRICS[metric], covs, weights)
        truth = ours(1e-7)
        compare(
            f"{metric} mean, 4 styles, {channels} channels",
            peer,
            *(seconds(_accurate(f, truth)) for f in (ours, solve)),
        )
    if channels == 512:
        theirs = partial(ot.gaussian.bures_wasserstein_mapping, arrays[0, 0], arrays[1, 0], arrays[0], arrays[1])
        compare("Monge map, 512 channels", "POT", seconds(partial(monge_matrix, covs[0], covs[1])), seconds(theirs))


def solving(material: Material) -> None:
    vgg, styles = vgg_features(), torch.cat([material.style(index) for index in (3, 9, 14, 27)])
    with torch.no_grad():
        for relu in (6, 18):
            _means([measure(cells_of(vgg[: relu + 1](style[None].movedim(3, 1) * 4 - 2))) for style in styles])

    x, y = (cells_of(core.encode(style[None]).map)[0].float() for style in styles[:2])
    x, y = x - x.mean(0), y - y.mean(0)
    epsilon = relative_epsilon(x, y, SOFTNESS)
    cost, mass = squared_distances(x, y), uniform(x)
    ours = seconds(partial(sinkhorn, mass, uniform(y), cost, epsilon))
    solve = partial(ot.bregman.sinkhorn_log, reg=epsilon, stopThr=0, warn=False)
    first = sinkhorn(mass, uniform(y), cost, epsilon).steps - 2
    steps = next(
        n for n in range(first, 999) if (solve(mass, mass, cost, numItermax=n).sum(0) - mass).abs().sum() < 1e-3
    )
    for backend, arrays in (("NumPy", [z.double().numpy() for z in (mass, mass, cost)]), ("torch", [mass, mass, cost])):
        theirs = seconds(partial(solve, *arrays, numItermax=steps))
        compare("Soft matching, 4,096 x 4,096", f"POT `sinkhorn_log` on {backend}", ours, theirs)


def reusing(material: Material) -> None:
    photo, styles, t = material.photo(512), [material.style(i) for i in (3, 9, 14)], torch.linspace(0.1, 0.9, 16)
    latent, others = (
        {"samples": torch.randn(1, 16, 64, 64)},
        [{"samples": torch.randn(1, 16, 64, 64) * n} for n in (2, 3)],
    )
    heading("At 512 px", "Time", "For each result")
    jobs: list[tuple[str, int, Job]] = [
        ("A palette of 6", 6, partial(core.style_palette, photo, styles, 3)),
        ("A palette of 66", 66, partial(core.style_palette, photo, styles, 11)),
        ("16 strengths", 16, partial(core.stylize, photo, styles, strength=t)),
        ("16 weights of three styles", 16, partial(core.stylize, photo, styles, weights=[t, 1 - t, 0.5])),
        ("16 strengths of a latent", 16, partial(core.stylize, latent, others, strength=t)),
        ("16 weights of a latent", 16, partial(core.stylize, latent, others, weights=[t, 1 - t])),
    ]
    for name, count, job in jobs:
        row(name, duration(taken := seconds(job)), duration(taken / count))


def grading(material: Material) -> None:
    frames, reference = material.photo(1920, 1080) * torch.linspace(0.7, 1, 24).view(-1, 1, 1, 1), material.style()
    matcher = seconds(lambda: [ColorMatcher().transfer(frame, reference[0].numpy(), "mkl") for frame in frames.numpy()])
    with tempfile.TemporaryDirectory() as base, running(Path(base), "--cache-none") as server:
        settings = {"method": "mkl_lab", "source_stats": "per_frame"}
        host = host_seconds(
            server, lambda g, x, y: g.ColorTransfer(image_target=x, image_ref=y, **settings), frames, reference
        )
    for space, codec in core.COLOR_SPACES.items():
        ours = seconds(partial(core.stylize, frames, reference, codec=codec))
        compare(f"Colour match, 24 frames of 1080p, {space}", "ComfyUI `mkl_lab`", ours, host)
        compare("The same", "color-matcher `mkl`", ours, matcher)


def run(material: Material) -> None:
    heading("Job", "Ours", "Peer", "Theirs", "Ratio")
    solving(material)
    grading(material)
