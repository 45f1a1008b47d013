"""Where and how a job runs: its device, its tile size, and who hears of its progress."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

type Device = torch.device | str | None
"""Where to compute. None is the device of the surrounding job, or else of the input."""
type Progress = Callable[[float, Tensor | None], None]
"""Called with the fraction done and, at times, a BHWC preview. Raising from it cancels the job."""

CPU = torch.device("cpu")
# Values in one tile's input or output. On a CPU a tile should stay in cache; on a GPU it should fill the device.
CPU_TILE, GPU_TILE, SMALLEST_TILE = 2**21, 2**28, 2**18


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    storage: torch.device
    tile: int
    dtype: torch.dtype
    progress: Progress | None = None
    span: tuple[float, float] = (0.0, 1.0)
    make_room: Callable[[], object] | None = None
    """Frees the device of other work, when a job has run out of memory."""
    is_in_job: bool = False


@cache
def fastest_dtype(device: torch.device) -> torch.dtype:
    if device.type != "cpu":
        return torch.float16
    # Without these instructions bfloat16 is emulated, and slower than float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def on(device: torch.device) -> Runtime:
    return Runtime(device, device, CPU_TILE if device.type == "cpu" else GPU_TILE, fastest_dtype(device))


_active: ContextVar[Runtime | None] = ContextVar("ot_style_runtime", default=None)


def current() -> Runtime:
    return _active.get() or on(CPU)


@contextmanager
def using(runtime: Runtime) -> Iterator[None]:
    token = _active.set(runtime)
    try:
        yield
    finally:
        _active.reset(token)


def _is_out_of_memory(error: RuntimeError) -> bool:
    """Some of CUDA's allocators tell it only by the error's type, and Apple's only by its words."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


def _thriftier(runtime: Runtime) -> Runtime:
    if runtime.make_room:
        runtime.make_room()
        return replace(runtime, make_room=None)
    return replace(runtime, tile=runtime.tile // 8, storage=CPU)


def run[T](job: Callable[[], T], source: Tensor, device: Device = None, progress: Progress | None = None) -> T:
    """Run `job` on `device`, by default that of the surrounding job or else of `source`.

    When the device runs out of memory, the outermost job runs again: once room has been made, and then in ever
    smaller tiles, with its maps in main memory.
    """
    outer = _active.get() or on(source.device)
    runtime = on(torch.device(device)) if device else outer
    runtime = replace(runtime, progress=progress or outer.progress, span=outer.span, is_in_job=True)
    while True:
        try:
            with using(runtime), torch.no_grad(), torch.autocast(runtime.device.type, enabled=False):
                return job()
        except RuntimeError as error:
            if outer.is_in_job or not _is_out_of_memory(error) or runtime.tile <= SMALLEST_TILE:
                raise
        runtime = _thriftier(runtime)


_caches: list[Callable[[], None]] = []


def on_unload(clear: Callable[[], None]) -> None:
    """Register a cache that holds tensors on a device."""
    _caches.append(clear)


def unload() -> None:
    """Free all that is kept on any device between jobs, such as weights. The next job loads it again."""
    for clear in _caches:
        clear()


def report(preview: Tensor | None = None) -> None:
    """Tell the caller how far the job is, which is also its chance to cancel."""
    runtime = current()
    if runtime.progress:
        runtime.progress(runtime.span[0], preview)


@contextmanager
def share(start: float, stop: float) -> Iterator[None]:
    """Count the work inside as this part of the current piece of work."""
    runtime = current()
    low, high = runtime.span
    with using(replace(runtime, span=(low + (high - low) * start, low + (high - low) * stop))):
        report()
        yield


def part(index: int, count: int) -> AbstractContextManager[None]:
    return share(index / count, (index + 1) / count)


def weighted_part(index: int, work: Sequence[float]) -> AbstractContextManager[None]:
    """One of several parts of unequal size."""
    return share(sum(work[:index]) / sum(work), sum(work[: index + 1]) / sum(work))


def each[T](work: Callable[[int], T], count: int) -> list[T]:
    """`work` for each index, as equal parts of the progress."""
    results = []
    for index in range(count):
        with part(index, count):
            results.append(work(index))
    return results
