"""What the single steps pass on to each other beside the features, and how that becomes frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import torch
from torch import Tensor

from .. import runtime
from ..checks import pick_optional
from ..engine import (
    Features,
    Step,
    Style,
    decode_to,
    enlarged,
    placed,
    take_steps,
)
from ..media import Subject, carried_over
from ..motion import Painted, Sharing, key_frames, steady


@dataclass(frozen=True, kw_only=True)
class Moved(Features):
    """Features that remember their last Monge Map, whose style, mask and shared frames the later steps follow."""

    style: Style
    mask: Tensor | None
    sharing: Sharing

    def subjects(self) -> tuple[Subject, tuple[Features, Subject] | None]:
        """All frames, and those that a shared fit is made on."""
        subject = Subject(self.picture, self.mask)
        sample = self.sharing.sample(subject)
        return subject, (self[self.sharing.frames(subject) or []], sample) if sample else None

    def stepped(self, steps_for: Callable[[Subject], Sequence[Step]]) -> Features:
        subject, shared = self.subjects()
        steps = take_steps(shared[0], steps_for(shared[1]), shared[1].area)[1] if shared else steps_for(subject)
        return take_steps(self, steps, subject.area)[0]


@dataclass(frozen=True, kw_only=True)
class Cut(Features):
    """Features of several shots, which take each step apart."""

    parts: tuple[Features, ...]

    @classmethod
    def joined(cls, whole: Features, parts: Sequence[Features]) -> Self:
        originals = tuple(whole.originals[: len(parts[0].originals)])
        maps = torch.cat([part.map for part in parts])
        return cls(whole.canvas, whole.picture, parts[0].sizes, maps, originals, parts=tuple(parts))

    def each(self, step: Callable[[Features], Features]) -> Self:
        return self.joined(self, runtime.each(lambda index: step(self.parts[index]), len(self.parts)))

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(map(len, self.parts), initial=0))]


def finished_frames(features: Features) -> Tensor:
    """Decoded, enlarged, masked and, in a shot, steadied."""
    picture = features.picture[:]
    if not features.is_moved:
        return picture.frames.clone()
    decoded = decode_to(placed(features), 0)
    if isinstance(decoded, Moved) and decoded.canvas.brush:
        subject, shared = decoded.subjects()
        fit = enlarged(*shared, decoded.style, decoded.keep, only_fits=True)[1] if shared else None
        made = enlarged(decoded, subject, decoded.style, decoded.keep, fit)[0]
    else:
        made = carried_over(decoded.map, decoded.originals[0], picture.in_range(), features.canvas.wrap)
    frames = picture.finished(made.clone(), features.amount)

    def paint(index: int, key: int) -> Painted:
        return Painted.of(picture[[index]], made[[index]], pick_optional(decoded.amount, [index]))

    def emit(index: int, frame: Tensor) -> None:
        frames[index : index + 1] = frame

    with runtime.share(1, 1):
        for run in decoded.sharing.runs(picture, len(frames)) if isinstance(decoded, Moved) else ():
            if run.is_steadied:
                steady(picture, key_frames(run.frames), run.frames, paint, emit)
    return frames
