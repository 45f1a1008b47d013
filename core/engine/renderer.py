"""The one renderer. A plan is a list of steps, and each step is a move or a function that fits one.

A fitter measures the features and reads the result, so it waits for the device. A move never does, which is why
frames that share a fit are rendered without a pause.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, override

import torch
from torch import Tensor

from .. import runtime
from ..media import Picture
from ..transport import Gaussian
from .features import Features


class Move(ABC):
    """A change of features, as a frozen dataclass. Whatever depends on a tensor's values was decided by its fitter."""

    @abstractmethod
    def apply(self, features: Features) -> Features: ...


@dataclass(frozen=True)
class Stay(Move):
    """From a fitter that finds nothing to do."""

    @override
    def apply(self, features: Features) -> Features:
        return features


type Step = Move | Callable[[Features], Move]
type Plan = list[tuple[Step, float]]
"""Each step with its share of the work, for the progress bar."""
type Fit = Sequence[Move]
"""The moves that a plan's fitters gave, in order."""


def plan_of(steps: Sequence[Step], work: float = 1.0) -> Plan:
    return [(step, work / len(steps)) for step in steps]


def follow(plan: Plan, features: Features) -> tuple[Features, Fit]:
    """Fit each move on the features as they are by then, and apply it. A single picture is painted in this way."""
    moves, work = [], [share for _, share in plan]
    for index, (step, _) in enumerate(plan):
        with runtime.weighted_part(index, work):
            if not isinstance(step, Move):
                step = _uploaded(step(features))
                moves.append(step)
            features = step.apply(features)
    return features, moves


def fit(plan: Plan, features: Features) -> Fit:
    """The moves alone: it stops as soon as the last one is fitted."""
    index, last = [(index, step) for index, (step, _) in enumerate(plan) if not isinstance(step, Move)][-1]
    features, moves = follow(plan[:index], features)
    return [*moves, _uploaded(last(features))]


def render(plan: Plan, moves: Fit, features: Features) -> Features:
    """Follow the plan with these moves in place of its fitters."""
    fitted = iter(moves)
    return follow([(step if isinstance(step, Move) else next(fitted), work) for step, work in plan], features)[0]


def _with_tensors(item: Any, convert: Callable[[Tensor], Tensor]) -> Any:
    """A frozen value with each of its tensors converted, but for pictures, Gaussians and aims."""
    if is_dataclass(item) and not isinstance(item, type | Picture | Gaussian):
        return replace(item, **{x.name: _with_tensors(getattr(item, x.name), convert) for x in fields(item)})
    if isinstance(item, dict):
        return {key: _with_tensors(part, convert) for key, part in item.items()}
    if type(item) in (list, tuple):
        return type(item)(_with_tensors(part, convert) for part in item)
    return convert(item) if isinstance(item, Tensor) else item


def _uploaded(move: Move) -> Move:
    storage = runtime.current().storage
    return _with_tensors(move, lambda x: (x.float() if x.dtype == torch.float64 else x).to(storage))


def placed[T](value: T, device: torch.device | None = None) -> T:
    """A frozen value with its maps on `device`, by default the job's. Statistics are float64, and stay on the CPU."""
    device = device or runtime.current().storage
    return _with_tensors(value, lambda x: x if x.dtype == torch.float64 else x.to(device))
