"""Crops with what the teacher says of them, kept in pools so that the teacher runs once for several uses."""

import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from PIL import Image
from torch import Tensor
from torchvision.transforms.functional import to_tensor

from .losses import LAYOUT_WEIGHTS, StyleTarget, distillation_targets, style_layers
from .teacher import Maps, Teacher

JITTER = 8


def to_pixels(image: Image.Image, device: torch.device) -> Tensor:
    return (to_tensor(image)[None] * 2 - 1).to(device, memory_format=torch.channels_last)


@dataclass(frozen=True)
class Content:
    """The teacher sees a shifted window, so the codec cannot learn patterns that suit the teacher's own grid."""

    pixels: Tensor
    window: tuple[slice, ...]
    maps: Maps

    @classmethod
    def of(cls, pixels: Tensor, teacher: Teacher, rng: random.Random) -> Self:
        starts = (rng.randrange(JITTER + 1), rng.randrange(JITTER + 1))
        window = (slice(None), slice(None), *(slice(s, s + pixels.shape[-1] - JITTER) for s in starts))
        maps = teacher(pixels[window])
        return cls(pixels, window, {name: x for name, x in maps.items() if name in LAYOUT_WEIGHTS})


@dataclass(frozen=True)
class Reference:
    pixels: Tensor
    levels: list[Tensor]
    targets: dict[str, StyleTarget]

    @classmethod
    def of(cls, pixels: Tensor, teacher: Teacher, as_style: bool) -> Self:
        maps = teacher(pixels)
        layers = style_layers(pixels, maps) if as_style else {}
        return cls(pixels, distillation_targets(maps), {name: StyleTarget.of(x) for name, x in layers.items()})


class Pool[T]:
    """Draws from the latest `size` items, and makes a new one about every `reuse` draws."""

    def __init__(self, make: Callable[[random.Random], T], reuse: float, size: int) -> None:
        self.make, self.reuse = make, reuse
        self.items: deque[T] = deque(maxlen=size)

    def draw(self, rng: random.Random) -> T:
        filling = len(self.items) < 80
        if filling or rng.random() * self.reuse < 1:
            with torch.no_grad():
                self.items.append(self.make(rng))
        return self.items[-1] if filling else rng.choice(self.items)
