"""Works through a batch a few frames at a time, so that memory does not grow with its length."""

from collections.abc import Callable

from torch import Tensor

from .. import runtime
from ..media import Emit, Size


def chunks(frames: range, size: Size, singly: bool = False) -> list[slice]:
    """Runs of frames that are worth processing together: many on a GPU, mostly single ones on a CPU."""
    step = 1 if singly else max(1, runtime.current().tile // 32 // (size[0] * size[1]))
    return [slice(start, min(start + step, frames.stop)) for start in frames[::step]]


def in_chunks(render: Callable[[slice], Tensor], pieces: list[slice], emit: Emit) -> None:
    runtime.each(lambda index: emit(pieces[index].start, render(pieces[index])), len(pieces))


def overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))
