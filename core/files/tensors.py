"""Reads tensors from disk without running any code in the file."""

import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor


def read_tensors(path: Path, fix: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and metadata of a safetensors file, or the tensors of a `.pth` state dict."""
    try:
        if path.suffix == ".pth":
            tensors = dict(torch.load(path, "cpu", weights_only=True))
            return {name: x for name, x in tensors.items() if isinstance(x, Tensor)}, {}
        with safe_open(path, "pt") as file:
            # Copied, so that the file is not kept mapped and can be replaced.
            return {name: file.get_tensor(name).clone() for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except FileNotFoundError as error:
        raise ValueError(f"{path} does not exist. {fix}") from error
    except (SafetensorError, pickle.UnpicklingError, OSError, RuntimeError, EOFError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not a file of tensors. {fix}") from error
