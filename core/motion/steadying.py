"""Makes strokes follow the motion. Key frames keep their paint, and a frame between two takes theirs.

Spans are halved again and again, so paint is resampled four times at most, and a frame depends on its span alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor

from .. import runtime
from ..media import Emit, Picture, resized_bilinear, scaled, size_of, weighted_sum
from .carrying import Carried, blended, shares_for, trust_in
from .flow import View, chained, corrected, find_flows, smoothed, warped

SPAN = 16
# A dissolve can stand for a schedule that changes by at most the first, and bends by at most the second.
LARGEST_CHANGE, LARGEST_BEND = 0.2, 0.02
# Paint that changes the footage this much hides it. Under fainter paint, the footage's own detail stays.
OPAQUE = 0.06
# Paint is not carried to where the mask differs by this much.
MASK_CHANGE = 0.2


@dataclass(frozen=True)
class Painted:
    """A frame's footage and painting (1, 3, H, W), with the mask of where it was painted."""

    footage: Tensor
    painting: Tensor
    amount: Tensor | None = None

    @classmethod
    def of(cls, frame: Picture, made: Tensor, amount: Tensor | None) -> Self:
        footage, made = frame.pixels(), made.clamp(0, 1).contiguous()
        return cls(footage, made if amount is None else footage.lerp(made, amount), amount)

    def paint(self, opacity: float) -> Tensor:
        """The painting without the part that is the footage itself, which needs no carrying."""
        if self.amount is None and opacity == 1:
            return self.painting
        return self.painting - self.footage * (1 - opacity * (1 if self.amount is None else self.amount))

    @property
    def opacity(self) -> float:
        area = 1.0 if self.amount is None else float(self.amount.mean()) + 1e-9
        return min(1.0, float((self.painting - self.footage).abs().mean()) / area / OPAQUE)


type Paint = Callable[[int, int], Painted]
"""`paint(frame, key)` paints that frame. Under a schedule, it uses the fit that was made for the frame `key`."""


def key_frames(shot: range, settings: Tensor | None = None) -> list[int]:
    """`settings` (frames, N) describe a schedule, in numbers of which 1 is a change from one look to another."""

    def between(left: int, right: int) -> list[int]:
        if settings is None or right - left < 2:
            return []
        ends, steps = settings[[left, right]], torch.linspace(0, 1, right - left + 1).to(settings)[:, None]
        bend = (settings[left : right + 1] - ends[0].lerp(ends[1], steps)).norm(dim=1).max()
        if (ends[1] - ends[0]).norm() <= LARGEST_CHANGE and bend <= LARGEST_BEND:
            return []
        middle = (left + right) // 2
        return [*between(left, middle), middle, *between(middle, right)]

    regular = sorted({*shot[::SPAN], shot[-1]})
    return sorted([*regular, *(key for pair in pairwise(regular) for key in between(*pair))])


class Span:
    """The frames from one key to the next."""

    def __init__(self, picture: Picture, frames: range, opacity: float) -> None:
        self.opacity, self.views = opacity, {i: View.of(picture[i : i + 1].pixels()) for i in frames}
        self.keys = frames[0], frames[-1]
        pairs = [(index, index + step) for index in frames[1:-1] for step in (-1, 1)]
        self.steps = dict(zip(pairs, find_flows([(self.views[a], self.views[b]) for a, b in pairs]), strict=True))

    def _flow(self, start: int, stop: int) -> Tensor:
        pairs = list(pairwise(range(start, stop + 1) if start < stop else range(start, stop - 1, -1)))
        flow = reduce(chained, (self.steps[pair] for pair in pairs))
        return flow if len(pairs) == 1 else corrected(flow, self.views[start], self.views[stop])

    def steadied(self, index: int, own: Painted, parents: dict[int, Painted]) -> Painted:
        view, offers, colors = self.views[index], [], []
        for other, parent in parents.items():
            flow = self._flow(index, other)
            trust = trust_in(self.views[other], view, flow)
            if own.amount is not None and parent.amount is not None:
                ours, theirs = (resized_bilinear(x, size_of(trust)) for x in (own.amount, parent.amount))
                trust = trust * (2 - (ours - warped(theirs, flow)).abs() / (MASK_CHANGE / 2)).clamp(0, 1)
            paint = warped(parent.paint(self.opacity), flow, "bicubic")
            offers.append(Carried(paint, trust, 1 / abs(other - index)))
            colors.append(warped(self.views[other].colors, flow))
        shares, fresh = shares_for(offers), own.paint(self.opacity)
        made = blended(shares, [*(offer.pixels for offer in offers), fresh])
        if fresh is not own.painting:
            made += own.painting - fresh

        # Shadows and light come and go on a surface without moving it.
        light = view.colors - weighted_sum(shares, [*colors, view.colors])
        light = resized_bilinear(smoothed(resized_bilinear(light, scaled(size_of(light), 0.25))), size_of(made))
        made = made.add_(light if own.amount is None else light * own.amount, alpha=self.opacity).clamp_(0, 1)
        # Paint that is the same in all three frames, or that is masked out, stays exactly as it is.
        first, second = (parent.painting for parent in parents.values())
        stays = (first == own.painting) & (second == own.painting)
        made = own.painting.where(stays if own.amount is None else stays | (own.amount == 0), made)
        return replace(own, painting=made)


def _between(
    span: Span, ends: dict[int, Painted], wanted: range, paint: Paint, give: Callable[[int, Painted], None]
) -> None:
    left, right = ends
    if max(left + 1, wanted.start) >= min(right, wanted.stop):
        return
    middle = (left + right) // 2
    frames = [1, middle - left - 1, right - middle - 1]
    with runtime.weighted_part(0, frames):
        made = span.steadied(middle, paint(middle, min(span.keys, key=lambda key: abs(key - middle))), ends)
    with runtime.weighted_part(1, frames):
        _between(span, {left: ends[left], middle: made}, wanted, paint, give)
    give(middle, made)
    with runtime.weighted_part(2, frames):
        _between(span, {middle: made, right: ends[right]}, wanted, paint, give)


def steady(picture: Picture, keys: Sequence[int], wanted: range, paint: Paint, emit: Emit) -> None:
    """Give `emit` each wanted frame from the first key to the last, in order."""

    def give(index: int, frame: Painted) -> None:
        if index in wanted:
            touched = None if frame.amount is None else frame.amount > 0
            emit(index, picture[index : index + 1].finished(frame.painting.clone(), touched))

    spans = [(left, right) for left, right in pairwise(keys) if left < wanted.stop and right >= wanted.start]
    first = spans[0][0]
    with runtime.share(0, 0):
        before = paint(first, first)
    give(first, before)
    for number, (left, right) in enumerate(spans):
        with runtime.part(number, len(spans)):
            with runtime.part(0, right - left):
                after = paint(right, right)
            if right - left > 1:
                with runtime.share(1 / (right - left), 1):
                    span = Span(picture, range(left, right + 1), max(before.opacity, after.opacity))
                    _between(span, {left: before, right: after}, wanted, paint, give)
        give(right, after)
        before = after
