"""Checks of what users pass in, with errors that name the cause and the fix."""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from numbers import Integral

import torch
from torch import Tensor

type Schedule = float | Sequence[float] | Tensor
"""One number for all frames, or one for each."""
type Batches = dict[str, Sized | None]
type Weights = Sequence[Schedule] | Tensor
"""A schedule for each of the things being mixed."""

LONGEST_SCHEDULE = 10_000


class Mismatch(ValueError):
    """Two batches cannot be paired."""


def choose[T](table: Mapping[str, T], key: str, name: str) -> T:
    if key not in table:
        raise ValueError(f"Unknown {name} {key!r}. Choose one of: {', '.join(table)}.")
    return table[key]


def one_of(options: Iterable[str], key: str, name: str) -> None:
    choose(dict.fromkeys(options), key, name)


def within(value: float, name: str, low: float, high: float = math.inf) -> None:
    if not (low <= value <= high and math.isfinite(value)):
        allowed = f"from {low:g} to {high:g}" if math.isfinite(high) else f"{low:g} or more"
        raise ValueError(f"{name} must be {allowed}, but is {value:g}.")


def whole(value: int, name: str, low: int, high: int) -> None:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, but is {value!r}.")


def schedule(value: Schedule, name: str, high: float = 1.0) -> Tensor:
    """The numbers as a float64 vector, each from 0 to `high`."""
    numbers = torch.atleast_1d(torch.as_tensor(value, dtype=torch.float64, device="cpu"))
    if numbers.ndim != 1 or len(numbers) == 0:
        raise ValueError(f"{name} must be a number or a list with a number for each frame, not {tuple(numbers.shape)}.")
    if len(numbers) > LONGEST_SCHEDULE:
        raise ValueError(
            f"{name} has {len(numbers):,} frames, above the limit of {LONGEST_SCHEDULE:,}. Split the schedule."
        )
    for number in numbers.aminmax():
        within(float(number), name, 0, high)
    return numbers


def batch_size(batches: Batches) -> int:
    """The common length of named batches. One item broadcasts against many, and so does a missing batch."""
    counts = {name: 1 if batch is None else len(batch) for name, batch in batches.items()}
    longest = max(counts, key=counts.__getitem__)
    for name, count in counts.items():
        if count not in (1, counts[longest]):
            raise Mismatch(
                f"{longest} has a batch of {counts[longest]}, but {name} has {count}. "
                f"Give {name} one item for all, or {counts[longest]} to pair them."
            )
    return counts[longest]


def pick(batch: Tensor, items: slice | list[int]) -> Tensor:
    """Some items of a batch. A single item stands for all."""
    return batch if len(batch) == 1 else batch[items]


def pick_optional(mask: Tensor | None, items: slice | list[int]) -> Tensor | None:
    return None if mask is None else pick(mask, items)


def mixing_weights(weights: Weights | None, count: int, of: str = "styles") -> Tensor:
    """Weights as a table (frames, count) whose rows sum to one."""
    if count == 0:
        raise ValueError(f"There are no {of} to mix. Give at least one.")
    columns = [schedule(w, "A weight", math.inf) for w in ([1.0] * count if weights is None else weights)]
    if len(columns) != count:
        raise ValueError(f"There are {count} {of} but {len(columns)} weights. Give one weight for each.")
    batch_size({f"weight {index + 1}": column for index, column in enumerate(columns)})
    table = torch.stack(torch.broadcast_tensors(*columns), 1)
    if not table.any(1).all():
        raise ValueError("The weights are all zero. Give at least one a weight above zero.")
    return table / table.sum(1, keepdim=True)
