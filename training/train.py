"""Train the bundled codec. Run the same command again to resume."""

import argparse
import copy
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ot_style.core.codecs.network import Pyramid
from ot_style.core.runtime import fastest_dtype

from . import tasks
from .examples import Content, Pool, Reference, to_pixels
from .images import Folders
from .optimiser import Optimiser
from .teacher import Teacher

CHECKPOINT_EVERY = 100
CALIBRATION_BATCHES = 50
WARM_UP_SIDE, WARM_UP_BATCH = 96, 4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=("warm-up", "stylize"))
    parser.add_argument("images", type=Path, help="a folder that holds photos/, paintings/ and textures/")
    parser.add_argument("run", type=Path, help="the folder for the checkpoint and codec.safetensors")
    parser.add_argument("--start", type=Path, help="weights to start from")
    parser.add_argument("--steps", type=int, required=True)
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
        self.options, device = options, options.device
        torch.manual_seed(0)
        self.network = Pyramid().to(device).to(memory_format=torch.channels_last)
        if options.start:
            self.network.load_state_dict(load_file(options.start))
        self.network.encoder.requires_grad_(not options.freeze_encoder)
        self.average = copy.deepcopy(self.network).requires_grad_(False)
        self.parameters = [p for p in self.network.parameters() if p.requires_grad]
        self.optimiser, self.step = Optimiser(self.parameters), 0

        folders, rng = Folders.under(options.images), random.Random(0)
        # Half precision on a GPU is bfloat16 too, whose range needs no scaling of the loss.
        dtype = fastest_dtype(device) if device.type == "cpu" else torch.bfloat16
        self.teacher = teacher = Teacher(device, dtype)

        def mixed(side: int, rng: random.Random) -> Tensor:
            return to_pixels(rng.choice([folders.content, folders.style])(side, rng), device)

        def content(rng: random.Random) -> Content:
            return Content.of(to_pixels(folders.content(options.content_side, rng), device), teacher, rng)

        def style(rng: random.Random) -> Reference:
            return Reference.of(to_pixels(folders.style(options.style_side, rng), device), teacher, as_style=True)

        teacher.calibrate(torch.cat([mixed(128, rng) for _ in range(4)]) for _ in range(CALIBRATION_BATCHES))
        self.crops = Pool(lambda rng: Reference.of(mixed(WARM_UP_SIDE, rng), teacher, as_style=False), 6, 4000)
        self.contents, self.styles = Pool(content, 6, 1000), Pool(style, 10, 800)

    def gradients(self, index: int) -> tuple[tuple[Tensor | None, ...], dict[str, float]]:
        rng = random.Random(f"{self.options.run.name}/{self.step}/{index}")
        if self.options.task == "warm-up":
            batch = [self.crops.draw(rng) for _ in range(WARM_UP_BATCH)]
            losses = tasks.warm_up(self.network, batch, rng, self.teacher.dtype)
        else:
            pair = self.contents.draw(rng), self.styles.draw(rng)
            losses = tasks.stylize(self.network, self.teacher, *pair, rng, self.options.layout)
        total = torch.stack(list(losses.values())).sum() / self.options.batch
        return torch.autograd.grad(total, self.parameters, allow_unused=True), {n: v.item() for n, v in losses.items()}

    def update(self, shares: list[tuple[Tensor | None, ...]]) -> None:
        present = [[g for g in column if g is not None] for column in zip(*shares, strict=True)]
        self.step += 1
        schedule = min(self.step / 50, 1.0, (1 - self.step / self.options.steps) / 0.7 + 0.02)
        self.optimiser.step([sum(g[1:], g[0]) if g else None for g in present], self.options.rate * schedule)
        for slow, fast in zip(self.average.parameters(), self.network.parameters(), strict=True):
            slow.lerp_(fast.detach(), max(0.005, 10 / (self.step + 9)))

    def save(self, checkpoint: Path) -> None:
        state = {name: getattr(self, name).state_dict() for name in ("network", "average", "optimiser")}
        torch.save(state | {"step": self.step}, partial := checkpoint.with_suffix(".partial"))
        partial.replace(checkpoint)
        weights = {name: x.half().contiguous() for name, x in self.average.state_dict().items()}
        save_file(weights, checkpoint.with_name("codec.safetensors"))

    def resume(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self.options.device, weights_only=True)
        self.step = state.pop("step")
        for name, part in state.items():
            getattr(self, name).load_state_dict(part)


def main() -> None:
    options = parse_arguments()
    trainer, checkpoint = Trainer(options), options.run / "checkpoint.pt"
    options.run.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        trainer.resume(checkpoint)
    history, started = defaultdict(list), time.perf_counter()
    # One example to a core beats all cores on one example: the crops and solves are too small to split.
    with ThreadPoolExecutor(torch.get_num_threads(), initializer=torch.set_num_threads, initargs=(1,)) as workers:
        while trainer.step < options.steps:
            shares, reports = zip(*workers.map(trainer.gradients, range(options.batch)), strict=True)
            workers.submit(trainer.update, list(shares)).result()
            for name, value in (item for report in reports for item in report.items()):
                history[name].append(value)
            if trainer.step % CHECKPOINT_EVERY == 0 or trainer.step == options.steps:
                trainer.save(checkpoint)
                means = " ".join(f"{name} {sum(values) / len(values):.4f}" for name, values in history.items())
                print(f"step {trainer.step} after {time.perf_counter() - started:.0f} s: {means}", flush=True)
                history.clear()


if __name__ == "__main__":
    main()
