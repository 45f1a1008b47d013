"""Loads a network, and keeps it ready for each device and precision that it is used with."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn

from .. import runtime
from ..files.tensors import read_tensors
from .network import Double
from .shortcuts import take_shortcuts

_copies: WeakKeyDictionary[nn.Module, dict[tuple[torch.device, torch.dtype], Any]] = WeakKeyDictionary()
runtime.on_unload(_copies.clear)


def loaded[N: nn.Module](build: Callable[[], N], path: Path) -> N:
    fix = "Reinstall comfyui-ot-style to restore it."
    weights, _ = read_tensors(path, fix)
    with torch.inference_mode(False), torch.device("meta"):
        network = build()
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise ValueError(f"{path} does not hold the weights of this codec. {fix}") from error
    return network


def _ready[N: nn.Module](network: N, device: torch.device, dtype: torch.dtype) -> N:
    network = copy.deepcopy(network).requires_grad_(False).float()
    for layer in network.modules():
        if isinstance(layer, Double):
            layer.round_for(dtype)
    network.to(device, dtype).to(memory_format=torch.channels_last)
    if (device, dtype) == (runtime.CPU, torch.float32):
        take_shortcuts(network)
    return network


class Placed[N: nn.Module]:
    def __init__(self, network: N, dtype: torch.dtype | None = None) -> None:
        self._network, self._dtype = network, dtype

    def __call__(self) -> N:
        job, copies = runtime.current(), _copies.setdefault(self._network, {})
        key = (job.device, self._dtype or job.dtype)
        if key not in copies:
            # Weights made in the host's inference mode could never take part in a gradient.
            with torch.inference_mode(False):
                copies[key] = _ready(self._network, *key)
        return copies[key]
