"""What the tests ask of the process that owns the pretend accelerator."""

import gc
import sys
from dataclasses import replace
from functools import cache

import torch

from ot_style import core
from ot_style.core import runtime
from ot_style.core.codecs.bundled import bundled
from ot_style.core.media import MaskedPicture, Picture
from ot_style.core.paint import layers
from ot_style.core.paint.options import PaintOptions
from tests.devices.jobs import JOBS, inputs

# Whether the contents and the other inputs are on the device, its precision, and whether its memory runs out.
SETUPS = {
    "inputs on the CPU": (False, False, torch.float32, False),
    "contents on the device": (True, False, torch.float32, False),
    "styles and masks on the device, which runs out of memory": (False, True, torch.float32, True),
    "inputs on the device, in float16": (True, True, torch.float16, False),
}


@cache
def _expected(name):
    return JOBS[name](inputs("cpu"), {})


def run_job(name, setup):
    """The result, the CPU's, and the operators that the device ran."""
    from tests.devices.accelerator import DEVICE, Accelerator

    has_contents, has_others, dtype, runs_out = SETUPS[setup]
    runtime.fastest_dtype = lambda device: torch.float32 if device.type == "cpu" else dtype
    expected = _expected(name)
    with Accelerator(), torch.inference_mode():
        given = inputs(DEVICE if has_contents else "cpu", DEVICE if has_others else "cpu")
        Accelerator.operators.clear()
        Accelerator.full_at = ()

        def fill_up(done, preview):
            Accelerator.full_at = Accelerator.full_at or [Accelerator.operations + 3]

        on = {} if has_contents and has_others else {"device": DEVICE}
        result = JOBS[name](given, on | ({"progress": fill_up} if runs_out else {}))
        assert not runs_out or Accelerator.operations >= Accelerator.full_at[0]
        assert has_contents or has_others or result.is_cpu
        return result.cpu().clone(), expected, set(Accelerator.operators)


RENDERINGS = {
    "by scales": {"brush_size": 16},
    "motifs and wrapping": {"brush_size": 16, "motifs": 0.5, "wrap": (True, True)},
    "other colours": {"brush_size": 16, "level_strengths": (0.5,)},
    "the paper's loop": {"order": "coarse_to_fine", "brush_size": 2},
    "a grade": {"top_level": 1},
}


def fit_and_render(name):
    """The reads of fitting and of rendering, and the picture by those two and by painting at once."""
    from tests.devices.accelerator import DEVICE, Accelerator

    style = core.gaussian_stats(inputs("cpu").night)
    with Accelerator(), torch.inference_mode(), runtime.using(replace(runtime.on(DEVICE), dtype=torch.float32)):
        x = inputs(DEVICE)
        content = MaskedPicture(Picture.of(x.cut_out, "content"), x.mask[None])
        recipe = PaintOptions(bundled(), **{"top_level": 4} | RENDERINGS[name]).recipe(
            content, style, torch.tensor([0.7]).double()
        )
        start = Accelerator.reads
        moves = layers.fit(recipe)
        fitted = Accelerator.reads
        rendered = layers.render(recipe, moves)
        return fitted - start, Accelerator.reads - fitted, rendered.cpu().clone(), layers.paint(recipe).cpu().clone()


def run_out_for_good():
    """How often a job within jobs is started on a device that stays full, and after how many room is made."""
    from tests.devices.accelerator import DEVICE, Accelerator

    given, starts, made_room = inputs("cpu"), [], []

    def job():
        starts.append(runtime.current().storage.type)
        return core.style_palette(given.photo, [given.night, given.shapes])

    Accelerator.full_at, operations = range(sys.maxsize), Accelerator.operations
    with Accelerator(), runtime.using(replace(runtime.on(DEVICE), make_room=lambda: made_room.append(len(starts)))):
        try:
            runtime.run(job, given.photo)
        except torch.OutOfMemoryError:
            return starts, made_room, Accelerator.operations - operations
        finally:
            Accelerator.full_at = ()


def left_on_the_device():
    """How many tensors are there while results are held as the host holds them: before unloading, and after."""
    from tests.devices.accelerator import DEVICE, Accelerator, Remote

    def count():
        gc.collect()
        return sum(type(x) is Remote for x in gc.get_objects())

    x, on = inputs("cpu"), {"device": DEVICE}
    with Accelerator(), torch.inference_mode():
        held = [
            core.monge_map(core.canvas(x.clip, brush_size=8, **on), core.gaussian_stats(x.night, **on), **on),
            core.fit_grade(x.clip, x.night, **on),
            core.stylize(x.clip, x.night, brush_size=8, **on),
            *(
                core.match_textons([x.photo, x.night], weights=[1, 1], path=path, **on)
                for path in ("handover", "a_layout")
            ),
        ]
        held = core.placed(held, runtime.CPU)
    before = count()
    core.unload()
    return before, count()


def commit_fault(name):
    from tests.devices.accelerator import DEVICE, Accelerator, DeviceFault

    with Accelerator():
        there, here = torch.ones(3, device=DEVICE), torch.ones(3)
        faults = {"sum": lambda: there + here, "index": lambda: here[there.long()], "double": there.double}
        faults["shrink"] = lambda: torch.nn.functional.interpolate(
            there.expand(1, 1, 100, 3), 1, mode="bilinear", antialias=True
        )
        try:
            faults[name]()
        except DeviceFault as fault:
            return str(fault)
    return "allowed"
