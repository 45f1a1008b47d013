"""What the training loop needs of a task."""

import random
from abc import ABC, abstractmethod
from argparse import Namespace

import torch
from torch import Tensor, nn

from ot_style.core.runtime import fastest_dtype

from .examples import to_pixels
from .images import Folders
from .teacher import Teacher

type Losses = dict[str, Tensor]
CALIBRATION_BATCHES = 50


class Task(ABC):
    network: nn.Module
    """Its parameters that require gradients are trained."""
    file: str

    def __init__(self, options: Namespace, resnet: str) -> None:
        self.options, self.folders, rng = options, Folders.under(options.images), random.Random(0)
        # Half precision on a GPU is bfloat16 too, whose range needs no scaling of the loss.
        self.dtype = fastest_dtype(options.device) if options.device.type == "cpu" else torch.bfloat16
        self.teacher = Teacher(options.device, self.dtype, resnet)
        self.teacher.calibrate(
            torch.cat([self.any_crop(128, rng) for _ in range(4)]) for _ in range(CALIBRATION_BATCHES)
        )

    def content(self, side: int, rng: random.Random) -> Tensor:
        return to_pixels(self.folders.content(side, rng), self.options.device)

    def style(self, side: int, rng: random.Random) -> Tensor:
        return to_pixels(self.folders.style(side, rng), self.options.device)

    def any_crop(self, side: int, rng: random.Random) -> Tensor:
        return rng.choice([self.content, self.style])(side, rng)

    @abstractmethod
    def losses(self, rng: random.Random) -> Losses:
        """The named, weighted losses of one example."""
