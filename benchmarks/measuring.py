"""Clocks, peak memory (on Linux) and tables."""

import re
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

type Job = Callable[[], object]


def once(job: Job) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def seconds(job: Job, budget: float = 1.5) -> float:
    """The median of the runs that fit in `budget` after a warm-up. A job longer than that is its own measurement."""
    first = once(job)
    return first if first > budget else statistics.median(once(job) for _ in range(min(25, int(budget / first) + 1)))


def in_turns(jobs: Sequence[Job], rounds: int) -> list[float]:
    """Each job's median after a warm-up. They take turns, so that a machine whose speed drifts favours none."""
    times = [[once(job) for job in jobs] for _ in range(1 + rounds)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def memory(field: str, process: int | str = "self") -> float:
    """MiB: VmRSS now, or VmHWM, the peak since `reset_peak`."""
    return int(re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[0]) / 1024


def reset_peak(process: int | str = "self") -> None:
    Path(f"/proc/{process}/clear_refs").write_text("5")


def duration(value: float) -> str:
    return f"{value:.3g} s" if value >= 0.9995 else f"{value * 1000:.3g} ms"


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
