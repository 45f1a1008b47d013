"""What every node does around its own work: it reports what the user should know, and shows the cache its size."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from logging.handlers import BufferingHandler
from typing import Any, Self

from comfy_api.latest import io
from torch import Tensor

from .. import core
from ..core.checks import Mismatch
from ..core.choices import EMPTY_MASK

MOST_NOTES = 10_000


class Held(tuple[Tensor, ...]):
    """A value on a wire. The host's cache weighs only tensors and tuples of them, so this lists those of its value."""

    value: object

    @classmethod
    def of(cls, value: object) -> Self:
        held = cls({id(x): x for x in _tensors_in(value)}.values())
        held.value = value
        return held


def _tensors_in(item: Any) -> Iterator[Tensor]:
    if isinstance(item, Tensor):
        yield item
    elif is_dataclass(item) or isinstance(item, dict):
        yield from _tensors_in(list((item if isinstance(item, dict) else vars(item)).values()))
    elif isinstance(item, list | tuple):
        for part in item:
            yield from _tensors_in(part)


def _taken_out(item: Any) -> Any:
    if isinstance(item, dict):
        return {name: _taken_out(part) for name, part in item.items()}
    return item.value if isinstance(item, Held) else item


def _empty_masks(inputs: dict[str, Any]) -> list[str]:
    masks = {name: x for name, x in inputs.items() if name.endswith("mask") and isinstance(x, Tensor) and x.numel()}
    fix = "Paint it in the Mask Editor, or connect another."
    return [f"{name} is empty, so it selects nothing. {fix}" for name, x in masks.items() if x.max() < EMPTY_MASK]


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    logger, handler = logging.getLogger(core.__name__), BufferingHandler(MOST_NOTES)
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


class Node(io.ComfyNode):
    """A node defines its schema, and does its work in `run`. web/notes.js shows the notes."""

    run: Callable[..., io.NodeOutput]

    @classmethod
    def execute(cls, **inputs: Any) -> io.NodeOutput:
        try:
            with _warnings() as records:
                output = cls.run(**_taken_out(inputs))
        except Mismatch as error:
            raise ValueError(f"{error} If a Schedule leads here, set its frames to the clip's length.") from None
        notes = list(dict.fromkeys([*_empty_masks(inputs), *(record.getMessage() for record in records)]))
        shown = (output.ui or {}) | ({"notes": notes} if notes else {})
        return io.NodeOutput(*(Held.of(x) if is_dataclass(x) else x for x in output.args), ui=shown or None)
