"""Which pictures of a mix lend their marks to each group of frames, and how much."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from ..engine import Features, Marks, Style
from ..transport import AffineMap, fit_map

NONE = torch.zeros(1, dtype=torch.float64)


class Member(NamedTuple):
    marks: Marks
    weight: float
    to_own: AffineMap
    """From the painting's colours to this picture's. Their weighted mean over a mix is the painting again."""


class Group(NamedTuple):
    """A run of frames that share a fit."""

    frames: slice
    amount: float
    """How much of the look is new, times the control."""
    members: list[Member]


@dataclass(frozen=True)
class Source:
    """A style whose marks are laid, by an `amount` from 0 to 1."""

    style: Style
    colors: Style
    """The style that level 1 was moved to."""
    amount: float

    @property
    def share(self) -> Tensor:
        """(B,): how much of the paint is its marks. In a mix, a file from before format 3 has none."""
        return self.amount * sum((x.weight for x in self.style.marks), NONE).clamp_max(1)

    @property
    def flatness(self) -> Tensor:
        """(B,): how much of the paint is flat art."""
        return self.amount * sum((x.weight * x.flat.flatness for x in self.style.marks), NONE)

    def only(self, flat: bool) -> "Source":
        """With only the pictures that are flat art, or only those that are not. One in between is both."""
        marks = tuple(x for x in self.style.marks if x.flat.flatness != (0 if flat else 1))
        return replace(self, style=replace(self.style, marks=marks))

    def groups(self, features: Features) -> Iterator[Group]:
        aim, count = features.aim, features.content.groups or len(features.map)
        amounts = self.amount * (1 - aim.keep) * (1 if aim.contrast is None else aim.contrast)
        length = len(features.map) // count
        for index, amount in enumerate(amounts.expand(count).tolist()):
            lent = self.style[[index]].marks if amount and 1 in self.colors.gaussians else ()
            members = [Member(x, float(x.weight), fit_map(self.colors.at(1)[[index]], x.colors)) for x in lent]
            yield Group(slice(index * length, (index + 1) * length), amount, members)
