"""What a map of a material holds, and what must stay true of it after blending."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from ..media import Picture

MAP_KINDS = ("data", "normal")


def unit_normals(pixels: Tensor) -> Tensor:
    return F.normalize(pixels * 2 - 1, dim=1) / 2 + 0.5


@dataclass(frozen=True)
class Kind:
    name: str
    """"color", "latent", or one of `MAP_KINDS`."""
    is_grey: bool = False
    limits: tuple[float, float] = (0.0, 1.0)

    @classmethod
    def of(cls, pictures: Sequence[Picture], name: str = "color") -> Self:
        if pictures[0].latent is not None:
            return cls("latent", limits=(-torch.inf, torch.inf))
        is_grey = all((x.colors == x.colors[:, :1]).all() for x in pictures)
        # Heights may lie outside the range of colours.
        values = [float(value) for x in pictures for value in x.colors.aminmax()] if name == "data" else []
        return cls(name, is_grey, (min([0.0, *values]), max([1.0, *values])))

    def finished(self, pixels: Tensor) -> Tensor:
        if self.name == "normal":
            return unit_normals(pixels)
        if self.is_grey:
            pixels = pixels.mean(1, keepdim=True).expand_as(pixels)
        return pixels.clamp(*self.limits)


def with_alpha(frames: Tensor, like: Tensor) -> Tensor:
    """The frames with as many channels as `like`: opaque, if only that has alpha."""
    return F.pad(frames.to(like), (0, 0, 0, 0, 0, like.shape[1] - frames.shape[1]), value=1)
