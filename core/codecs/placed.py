"""Keeps a network ready for each device and precision that it is used with."""

import copy
from typing import Generic, TypeVar

import torch
from torch import nn

from .. import runtime

N = TypeVar("N", bound=nn.Module)


class Placed(Generic[N]):
    def __init__(self, network: N, dtype: torch.dtype | None = None) -> None:
        self._network, self._dtype = network, dtype
        self._copies: dict[tuple[torch.device, torch.dtype], N] = {}

    def __call__(self) -> N:
        job = runtime.current()
        key = (job.device, self._dtype or job.dtype)
        if key not in self._copies:
            # Weights made in the host's inference mode could never take part in a gradient.
            with torch.inference_mode(False):
                placed = copy.deepcopy(self._network).requires_grad_(False)
                self._copies[key] = placed.to(*key).to(memory_format=torch.channels_last)
        return self._copies[key]
