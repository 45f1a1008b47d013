"""Large images. Each runs in a process of its own, so that its peak memory is its own."""

import multiprocessing
from dataclasses import replace

import torch

from ot_style import core
from ot_style.core import runtime
from tests.pictures import psnr

from .material import Material
from .measuring import duration, heading, memory, once, reset_peak, row


def _measured(material: Material, width: int, height: int, dtype: torch.dtype) -> None:
    content = material.photo(width, height)
    style, size = material.style(), content.nbytes / 2**20
    with runtime.using(replace(runtime.on(runtime.CPU), dtype=dtype)):
        core.stylize(style, style * 0.5)
        reset_peak()
        before, taken = memory("VmRSS"), once(lambda: core.stylize(content, style))
    peak, name = memory("VmHWM"), f"{width} x {height}, {str(dtype).removeprefix('torch.')}"
    row(
        name,
        duration(taken),
        duration(taken * 1e6 / (width * height)),
        round(peak),
        round(peak - before - size),
    )


def run(material: Material) -> None:
    heading("Size", "Time", "For a megapixel", "Peak of the process, MiB", "Beyond input and output, MiB")
    sizes = [(3840, 2160), (7680, 4320)]
    # A copy leaves the loaded judge and peers behind, which cannot be sent to a process.
    for job in [(*size, dtype) for size in sizes for dtype in (torch.bfloat16, torch.float32)]:
        process = multiprocessing.get_context("spawn").Process(target=_measured, args=(replace(material), *job))
        process.start()
        process.join()
    content, style = material.photo(2560, 1440), material.style()
    tiled = core.stylize(content, style)
    with runtime.using(replace(runtime.on(runtime.CPU), tile=2**40)):
        print(f"\nTiled against untiled at 2560 x 1440: {psnr(tiled, core.stylize(content, style)):.0f} dB")
