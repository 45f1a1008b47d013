"""Muon for the inner convolutions, which learn about twice as fast with it, and AdamW for the rest."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def _as_matrix(weight: Tensor) -> Tensor:
    return weight.permute(0, 2, 3, 1).flatten(1)


class Optimiser:
    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.is_inner = [p.ndim == 4 and min(p.shape[:2]) > 3 for p in parameters]
        # Muon takes matrices only. Channels-last weights have a matrix view that shares their memory.
        self.views = self._viewed([p.detach() for p in parameters])
        inner, outer = (
            [v for v, flag in zip(self.views, self.is_inner, strict=True) if flag == kind] for kind in (1, 0)
        )
        self.parts = [
            torch.optim.Muon(inner, weight_decay=0.02, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(outer, betas=(0.9, 0.99), weight_decay=0),
        ]

    def _viewed(self, tensors: list[Tensor]) -> list[Tensor]:
        return [_as_matrix(x) if inner else x for x, inner in zip(tensors, self.is_inner, strict=True)]

    def step(self, gradients: list[Tensor | None], rate: float) -> None:
        """Parameters with no gradient are left alone."""
        for view, inner, gradient in zip(self.views, self.is_inner, gradients, strict=True):
            view.grad = _as_matrix(gradient) if inner and gradient is not None else gradient
        if not torch.nn.utils.clip_grad_norm_(self.views, 1.0).isfinite():
            return
        for part in self.parts:
            part.param_groups[0]["lr"] = rate
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)
