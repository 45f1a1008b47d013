"""Each job beside the best other way to do it, in the same run."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ot
import torch
from color_matcher import ColorMatcher
from pyriemann.geometry.mean import mean_riemann
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from ot_style import core
from ot_style.core import runtime
from ot_style.core.media import cells_of
from ot_style.core.media.sheets import weight_grid
from ot_style.core.textures.rules import SOFTNESS
from ot_style.core.transport import means
from ot_style.core.transport.gaussian import RIDGE, Gaussian, measure, ridged
from ot_style.core.transport.maps import monge_matrix
from ot_style.core.transport.sinkhorn import relative_epsilon, sinkhorn
from tests.comfy.server import running
from training.teacher import vgg_features

from .interfaces import host_seconds
from .material import Material
from .measuring import Job, duration, heading, row, seconds

ACCURACY = 1e-4


def compare(job: str, peer: str, ours: float, theirs: float) -> None:
    row(job, duration(ours), peer, duration(theirs), f"{theirs / ours:.1f}x")


def stylizing(material: Material) -> None:
    style = material.style()

    def baseline(weights: object, content: Tensor) -> float:
        planar = (x.movedim(3, 1).contiguous() for x in (content, style))
        return seconds(partial(material.wct.stylize, weights, *planar), budget=8)

    for side in (512, 1024):
        content = material.photo(side)
        theirs, job = baseline(material.wct.compact(), content), partial(core.stylize, content, style)
        compare(f"Stylize {side} x {side}", "WCT-16x", ours := seconds(job), theirs)
    with runtime.using(replace(runtime.on(runtime.CPU), dtype=torch.float32)):
        compare("The same in float32", "WCT-16x", seconds(job), theirs)
    compare("Stylize 1024 x 1024", "VGG-19 WCT", ours, baseline(material.wct.full(), content))

    with FlopCounterMode(display=False) as counter:
        job()
    shapes = ((1, 128, 130, 130), (128, 128, 3, 3))
    x, kernel = (torch.ones(s).to(runtime.current().dtype, memory_format=torch.channels_last) for s in shapes)
    rate = 2 * kernel.numel() * 128**2 / seconds(partial(torch.conv2d, x, kernel))
    compare(
        f"Its {counter.get_total_flops() / 1e9:.0f} GFLOP at the peak rate",
        "WCT-16x",
        counter.get_total_flops() / rate,
        theirs,
    )
    if torch.cuda.is_available():
        measured, on_gpu = core.gaussian_stats(style), content.cuda()
        compare(
            "On the GPU, style measured",
            "WCT-16x on the CPU",
            seconds(lambda: core.stylize(on_gpu, measured).sum().item()),
            theirs,
        )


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
    ours, cost, mass = (
        seconds(lambda: sinkhorn(x, y, epsilon)),
        torch.cdist(x, y).square(),
        torch.full((4096,), 1 / 4096),
    )
    solve = partial(ot.bregman.sinkhorn_log, reg=epsilon, stopThr=0, warn=False)
    first = sinkhorn(x, y, epsilon).steps - 2
    steps = next(
        n for n in range(first, 999) if (solve(mass, mass, cost, numItermax=n).sum(0) - mass).abs().sum() < 1e-3
    )
    for backend, arrays in (("NumPy", [z.double().numpy() for z in (mass, mass, cost)]), ("torch", [mass, mass, cost])):
        theirs = seconds(partial(solve, *arrays, numItermax=steps))
        compare("Soft matching, 4,096 x 4,096", f"POT `sinkhorn_log` on {backend}", ours, theirs)


def reusing(material: Material) -> None:
    content, corners = material.photo(512), [material.style(index) for index in (3, 9, 14, 27)]
    apart = seconds(lambda: [core.stylize(content, corners, weights=w) for w in weight_grid(4, 5).weights])
    compare(
        "A 5 x 5 palette, 512 px", "25 calls of `stylize`", seconds(lambda: core.style_palette(content, corners)), apart
    )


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
    for part in (stylizing, solving, reusing, grading):
        part(material)
