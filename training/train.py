"""Train the bundled codec or its brushes. Run the same command again to resume."""

import argparse
import copy
import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from ot_style.core import runtime

from .brush_tasks import Enlarge, Paint
from .codec_tasks import Stylize, WarmUp
from .optimiser import Optimiser
from .task import Task

TASKS: dict[str, Callable[[argparse.Namespace], Task]] = {
    "warm-up": WarmUp,
    "stylize": Stylize,
    "paint": Paint,
    "enlarge": Enlarge,
}
CHECKPOINT_EVERY = 100


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("images", type=Path, help="a folder that holds photos/, paintings/ and textures/")
    parser.add_argument("run", type=Path, help="the folder for the checkpoint and the weights")
    parser.add_argument("--start", type=Path, help="weights to start from")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--steps", type=int)
    length.add_argument("--minutes", type=float)
    parser.add_argument("--rate", type=float, default=1e-3)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--layout", type=float, default=0.14, help="weight of keeping the content's layout")
    parser.add_argument("--content-side", type=int, default=176)
    parser.add_argument("--style-side", type=int, default=208)
    parser.add_argument("--freeze-encoder", action="store_true", help="keeps saved styles valid")
    parser.add_argument("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu")
    return parser.parse_args()


class Trainer:
    def __init__(self, options: argparse.Namespace) -> None:
        torch.manual_seed(0)
        self.options, self.runtime = options, runtime.on(options.device)
        with runtime.using(self.runtime):
            self.task = TASKS[options.task](options)
        self.network = self.task.network
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.parameters = [p for p in self.network.parameters() if p.requires_grad]
        self.optimiser, self.step, self.seconds = Optimiser(self.parameters), 0, 0.0

    @property
    def done(self) -> float:
        return self.step / self.options.steps if self.options.steps else self.seconds / 60 / self.options.minutes

    def gradients(self, index: int) -> tuple[tuple[Tensor | None, ...], dict[str, float]]:
        try:
            with runtime.using(replace(self.runtime, dtype=self.task.dtype)):
                losses = self.task.losses(random.Random(f"{self.options.run.name}/{self.step}/{index}"))
        except torch.linalg.LinAlgError:
            # In float32, a degenerate crop now and then defeats the loss's solver.
            print(f"skipped an example of step {self.step}", flush=True)
            return (None,) * len(self.parameters), {}
        total = torch.stack(list(losses.values())).sum() / self.options.batch
        return torch.autograd.grad(total, self.parameters, allow_unused=True), {n: v.item() for n, v in losses.items()}

    def update(self, shares: list[tuple[Tensor | None, ...]]) -> None:
        present = [[g for g in column if g is not None] for column in zip(*shares, strict=True)]
        self.step += 1
        schedule = min(self.step / 50, 1.0, max(0, 1 - self.done) / 0.7 + 0.02)
        self.optimiser.step([sum(g[1:], g[0]) if g else None for g in present], self.options.rate * schedule)
        for slow, fast in zip(self.average.parameters(), self.network.parameters(), strict=True):
            slow.lerp_(fast.detach(), max(0.005, 10 / (self.step + 9)))

    def save(self, checkpoint: Path) -> None:
        state = {name: getattr(self, name).state_dict() for name in ("network", "average", "optimiser")}
        torch.save(state | {"step": self.step, "seconds": self.seconds}, partial := checkpoint.with_suffix(".partial"))
        partial.replace(checkpoint)
        weights = {name: x.half().contiguous() for name, x in self.average.state_dict().items()}
        save_file(weights, checkpoint.with_name(self.task.file))

    def resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self.options.device, weights_only=True)
        self.step, self.seconds = state.pop("step"), state.pop("seconds", 0.0)
        for name, part in state.items():
            getattr(self, name).load_state_dict(part)


def main() -> None:
    options = parse_arguments()
    options.run.mkdir(parents=True, exist_ok=True)
    trainer, checkpoint = Trainer(options), options.run / "checkpoint.pt"
    if checkpoint.exists():
        trainer.resume(checkpoint)
    history, started = defaultdict(list), time.perf_counter() - trainer.seconds
    # One example to a core beats all cores on one example: the crops and solves are too small to split.
    with ThreadPoolExecutor(torch.get_num_threads(), initializer=torch.set_num_threads, initargs=(1,)) as workers:
        while trainer.done < 1:
            shares, reports = zip(*workers.map(trainer.gradients, range(options.batch)), strict=True)
            workers.submit(trainer.update, list(shares)).result()
            trainer.seconds = time.perf_counter() - started
            for name, value in (item for report in reports for item in report.items()):
                history[name].append(value)
            if trainer.step % CHECKPOINT_EVERY == 0 or trainer.done >= 1:
                trainer.save(checkpoint)
                means = " ".join(f"{name} {sum(values) / len(values):.4f}" for name, values in history.items())
                print(f"step {trainer.step} after {trainer.seconds:.0f} s: {means}", flush=True)
                history.clear()


if __name__ == "__main__":
    main()
