"""Where the model that recognises parts is kept, and how it gets there."""

import hashlib
import logging
import os
from functools import cache
from pathlib import Path

import huggingface_hub as hub
import torch
from safetensors.torch import load

from .. import runtime
from .dinov2 import Dinov2, from_published

REPOSITORY, REVISION, FILE = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "OT_STYLE_DINOV2"
# The download itself tries again for half a minute, so a quick question comes first.
PATIENCE = 4

model_folders: list[Path] = []
"""A host's own folders, which stand in for Hugging Face's cache. The model is downloaded into the first."""

logger = logging.getLogger(__name__)


def _folders() -> list[Path]:
    named = os.environ.get(FOLDER_VARIABLE)
    return [Path(named).expanduser()] if named else model_folders


def _on_disk() -> Path | None:
    if _folders():
        return next((folder / FILE for folder in _folders() if (folder / FILE).exists()), None)
    cached = hub.try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION)
    return Path(cached) if isinstance(cached, str) else None


@cache
def _downloaded() -> Path | None:
    """It is tried once, so that without a network only the first picture waits."""
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, FILE, revision=REVISION), timeout=PATIENCE)
        logger.warning("Downloading %s (88 MB), which is needed once.", REPOSITORY)
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION, local_dir=next(iter(_folders()), None)))
    # Each version of the library has another HTTP client, and their errors share no class.
    except Exception as error:
        logger.info("%s could not be downloaded: %s", REPOSITORY, error)
        return None


def has_model() -> bool:
    """Whether parts can be found. If not, it says how to get the model."""
    if _on_disk() or (_downloaded() and _on_disk()):
        return True
    place = _folders()[0] if _folders() else f"a folder, and name that folder in {FOLDER_VARIABLE}"
    logger.warning(
        "The model that finds skin, sky and other parts could not be downloaded, so the style is taken as a whole. "
        "Put %s from https://huggingface.co/%s in %s.",
        FILE,
        REPOSITORY,
        place,
    )
    return False


@cache
def _loaded(device: torch.device) -> Dinov2:
    path = _on_disk()
    if path is None:
        raise ValueError(f"The file {FILE} of {REPOSITORY} was removed while it was needed. Run the job again.")
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != SHA256:
        fix = "Delete it, and it is downloaded again."
        raise ValueError(f"{path.resolve()} is damaged, or is not the {FILE} of {REPOSITORY}. {fix}")
    with torch.inference_mode(False):
        return from_published(load(data)).requires_grad_(False).to(device)


runtime.on_unload(_loaded.cache_clear)


def parts_model() -> Dinov2:
    """On the job's device, once `has_model` has said that there is one.

    It stays in float32. In half precision a GPU would now and then split a picture otherwise than a CPU.
    """
    return _loaded(runtime.current().device)
