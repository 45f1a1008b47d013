"""How long a GPU would wait for the CPU, counted on the tests' pretend accelerator."""

import multiprocessing
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ot_style import core
from ot_style.core import runtime

from .material import Material
from .measuring import duration, heading, row


class Solves(TorchFunctionMode):
    """Adds up the time of all that is computed in float64, which is the small matrices."""

    seconds = 0.0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        started, result = time.perf_counter(), function(*args, **(kwargs or {}))
        first = result[0] if isinstance(result, tuple) and result else result
        if isinstance(first, torch.Tensor) and first.dtype == torch.float64:
            self.seconds += time.perf_counter() - started
        return result


def jobs(material: Material) -> dict[str, Callable[..., object]]:
    photo, small, styles = material.photo(1024), material.photo(512), [material.style(i) for i in (3, 9, 14, 27)]
    a, b = (material.image("large", index, 256) for index in (0, 2))
    clip = torch.cat([material.photo(640, 360).roll(3 * frame, 2) for frame in range(5)])
    return {
        "A picture of 1024 px": partial(core.stylize, photo, styles[0]),
        "With its style measured before": partial(core.stylize, photo, core.gaussian_stats(styles[0])),
        "A mix of three": partial(core.stylize, photo, styles[:3]),
        "A 5 x 5 palette": partial(core.style_palette, small, styles),
        "Five frames of a shot": partial(core.stylize, clip, styles[0]),
        "A grade": partial(core.stylize, photo, styles[0], photographic=True),
        "Four frames of a morph": partial(core.interpolate, a, b, [0.2, 0.4, 0.6, 0.8]),
        "A tile": partial(core.synthesize, a, (512, 512)),
    }


def _measured(material: Material) -> None:
    from tests.devices.accelerator import DEVICE, Accelerator

    heading("Job", "Reads from the device", "Solves on the CPU")
    for name, job in jobs(material).items():
        with Solves() as solves:
            job()
        with Accelerator(), runtime.using(replace(runtime.on(DEVICE), dtype=torch.float32)):
            before = Accelerator.reads
            job()
        row(name, Accelerator.reads - before, duration(solves.seconds))


def run(material: Material) -> None:
    process = multiprocessing.get_context("spawn").Process(target=_measured, args=(replace(material),))
    process.start()
    process.join()
