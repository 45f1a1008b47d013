"""Works through a batch a few frames at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Sequence

from torch import Tensor

from .. import runtime
from ..media import Size


def chunks(count: int, size: Size, singly: bool = False) -> list[slice]:
    """Runs of frames that are worth processing together: many on a GPU, mostly single ones on a CPU."""
    step = 1 if singly else max(1, runtime.current().tile // 32 // (size[0] * size[1]))
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def joined(render: Callable[[slice], Tensor], pieces: Sequence[slice], like: Tensor) -> Tensor:
    """The frames (B, C, H, W) of every piece, with the type and device of `like`."""
    if len(pieces) == 1:
        return render(pieces[0]).to(like)
    out = like[:0]
    for index, items in enumerate(pieces):
        with runtime.part(index, len(pieces)):
            made = render(items)
        if index == 0:
            out = like.new_empty(pieces[-1].stop, *made.shape[2:], made.shape[1]).permute(0, 3, 1, 2)
        out[items] = made
    return out
