"""How long a GPU would wait for the CPU, counted on the tests' pretend accelerator."""

import multiprocessing
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ot_style import core
from ot_style.core import runtime

from .material import Material
from .measuring import duration, heading, row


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
    from tests.devices.accelerator import DEVICE, Accelerator, Remote

    class Timed(Accelerator):
        seconds = 0.0
        """Of all the operators that the device has no part in."""

        def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            given = tree_leaves((args, kwargs))
            if any(isinstance(x, Remote) or (isinstance(x, torch.device) and x != runtime.CPU) for x in given):
                return super().__torch_dispatch__(operator, types, args, kwargs)
            started, result = time.perf_counter(), operator(*args, **(kwargs or {}))
            self.seconds += time.perf_counter() - started
            return result

    def counted(job: Callable[..., object]) -> tuple[float, int, int]:
        Accelerator.reads = Accelerator.operations = 0
        with Timed() as timed, runtime.using(replace(runtime.on(DEVICE), dtype=torch.float32)):
            job()
        return timed.seconds, Accelerator.reads, Accelerator.operations

    heading("Job", "Work on the CPU", "Reads from the device", "Operators on the device")
    for name, job in jobs(material).items():
        # The first run loads the weights.
        seconds, *counts = sorted([counted(job) for _ in range(4)][1:])[1]
        row(name, duration(seconds), *counts)


def run(material: Material) -> None:
    process = multiprocessing.get_context("spawn").Process(target=_measured, args=(replace(material),))
    process.start()
    process.join()
