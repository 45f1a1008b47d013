"""What the nodes ask of ComfyUI: a device, memory, a progress bar, and model folders."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import folder_paths
import torch
from comfy import model_management
from comfy.utils import ProgressBar
from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ..core import Source, placed, runtime
from ..core.files.writing import path_for, write_bytes
from ..core.image_files import to_pil

T = TypeVar("T")

STYLE_FOLDER, VGG_FOLDER = "ot_styles", "ot_vgg"
PROGRESS_STEPS, PREVIEW_SIZE = 1000, 512
# Enough for a 4K picture in one piece. With less to be had, the job is retried in smaller tiles.
WORKING_MEMORY = 2 * 1024**3


def register_folders() -> None:
    for name in (STYLE_FOLDER, VGG_FOLDER):
        folder_paths.add_model_folder_path(name, str(Path(folder_paths.models_dir, name)))


def on_host(job: Callable[[], T], needs_room: bool = True) -> T:
    """Run `job` on the host's device, with progress and cancel, and leave its result where the host caches."""
    device, bar = model_management.get_torch_device(), ProgressBar(PROGRESS_STEPS)
    if needs_room and device.type != "cpu":
        model_management.free_memory(WORKING_MEMORY, device)

    def progress(done: float, preview: Tensor | None) -> None:
        model_management.throw_exception_if_processing_interrupted()
        step = max(bar.current, int(done * PROGRESS_STEPS))
        if preview is not None:
            bar.update_absolute(step, preview=("JPEG", to_pil(preview[0]), PREVIEW_SIZE))
        elif step > bar.current:
            bar.update_absolute(step)

    settings = replace(runtime.on(device), progress=progress)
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


def saved(folder: Path, name: str, suffix: str, data: bytes) -> io.NodeOutput:
    """Writes the data, unless a file of that name or of a numbered one already holds it."""
    path = path_for(folder, name, suffix, data)
    if not path.exists():
        write_bytes(path, data)
    return io.NodeOutput(path.name, ui={"text": [path.name]})
