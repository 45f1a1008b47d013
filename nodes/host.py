"""What the nodes ask of ComfyUI: a device, memory and a progress bar."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import torch
from comfy import model_management
from comfy.model_patcher import ModelPatcher
from comfy.utils import ProgressBar
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ..core import Source, placed, runtime, unload
from ..core.image_files import to_pil

PROGRESS_STEPS, PREVIEW_SIZE = 1000, 512
# Enough to paint a 4K picture in one piece. A job that needs more is retried with the host's models unloaded.
WORKING_MEMORY = 2 * 1024**3


class _Weights(ModelPatcher):
    """Stands for our weights among the host's models, so that it unloads them with the others."""

    def detach(self, unpatch_all: bool = True) -> Any:
        # The host also detaches a model, but not wholly, each time that it is asked for again.
        if unpatch_all:
            unload()
        return super().detach(unpatch_all)


@cache
def _weights(device: torch.device) -> _Weights:
    return _Weights(torch.nn.Module(), device, runtime.CPU)


def on_host[T](job: Callable[[], T], needs_room: bool = True) -> T:
    """Run `job` on the host's device, with progress and cancel, and leave its result where the host caches."""
    device, bar = model_management.get_torch_device(), ProgressBar(PROGRESS_STEPS)
    if needs_room:
        model_management.load_models_gpu([_weights(device)], WORKING_MEMORY, force_full_load=True)

    def progress(done: float, preview: Tensor | None) -> None:
        model_management.throw_exception_if_processing_interrupted()
        step = max(bar.current, int(done * PROGRESS_STEPS))
        if preview is not None:
            bar.update_absolute(step, preview=("JPEG", to_pil(preview[0]), PREVIEW_SIZE))
        elif step > bar.current:
            bar.update_absolute(step)

    make_room = partial(
        model_management.free_memory, math.inf, device, [model_management.LoadedModel(_weights(device))]
    )
    settings = replace(runtime.on(device), progress=progress, make_room=make_room)
    if device.type != "cpu" and not model_management.should_use_fp16(device):
        settings = replace(settings, dtype=torch.float32)
    with runtime.using(settings):
        result = runtime.run(job, torch.empty(0))
    return placed(result, model_management.intermediate_device())


def absent(reason: str) -> ExecutionBlocker:
    """An output that this run has no value for. Only a node that uses it stops, with this reason."""
    return ExecutionBlocker(reason)


def image_or_latent(result: Source) -> tuple[object, object]:
    if isinstance(result, Tensor):
        return result, absent("This came from an image, so there is no latent. Use the image output.")
    return absent("This came from a latent, so there is no image. Use the latent output."), result
