"""Splits a batch into shots. Frames belong together when motion explains the fine detail of one from the other."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from .. import runtime
from ..media import Picture, size_of
from .flow import View, find_flow, inside, smoothed, warped

SIDE = 192
# A pair alone is too small to keep a processor busy.
PAIRS_AT_ONCE = 16
# Unrelated pictures, and a sampler's variations on one, share less than this of their finest detail.
RELATED = 0.35
# Detail below this share of a frame's contrast is grain. A frame with less contrast than the second is blank.
GRAIN, BLANK = 0.01, 0.01
# Blank frames are one shot unless their colour jumps by this much.
JUMP = 0.2
# Next to a blank frame, a fade has at most the first share of the contrast of the frame beyond.
# Below the second share of the shot's greatest contrast, a frame is dimmed.
FADING, DIMMED = 0.8, 0.6


@dataclass(frozen=True)
class Shot:
    frames: range
    lit: list[int]
    """The frames that no fade has dimmed."""


def _kinship(a: View, b: View) -> Tensor:
    """The share of their finest detail that each pair of frames has in common."""
    flow = find_flow(a, b)
    ours, theirs = (x - smoothed(x) for x in (a.pyramid[0][:, :1], warped(b.pyramid[0][:, :1], flow)))
    seen = inside(flow, size_of(ours))
    shared, first, second = (
        (x * y * seen).mean((1, 2, 3)) + GRAIN**2 for x, y in ((ours, theirs), (ours, ours), (theirs, theirs))
    )
    return shared / (first * second).sqrt() * (2 * seen.mean((1, 2, 3))).clamp_max(1)


def _is_fade(contrasts: list[float], links: list[bool], index: int) -> bool:
    """Whether frames `index` and `index + 1`, of which just one is blank, are one fade."""
    if contrasts[index + 1] < BLANK:
        return index > 0 and links[index - 1] and contrasts[index] < FADING * contrasts[index - 1]
    return index + 2 < len(contrasts) and links[index + 1] and contrasts[index + 1] < FADING * contrasts[index + 2]


def _links(before: View, after: View) -> Tensor:
    """Whether each frame plainly goes on from the one before it."""
    least, most = torch.cat([before.contrast, after.contrast], 1).flatten(1).aminmax(dim=1)
    stays_blank = (most < 2 * BLANK) & ((after.colors - before.colors).abs().mean((1, 2, 3)) < JUMP)
    return torch.where(least >= BLANK, _kinship(after, before) > RELATED, stays_blank)


def _compared(picture: Picture) -> tuple[list[float], list[bool]]:
    """Each frame's contrast, and its link to the next."""
    contrasts: list[float] = []
    links: list[bool] = []
    small: list[Tensor] = []
    for index in range(len(picture)):
        runtime.report()
        frame = picture[index : index + 1]
        view = View.of(frame.colors if frame.alpha is None else frame.pixels(), SIDE)
        contrasts.append(float(view.contrast))
        small.append(view.colors)
        if len(small) > PAIRS_AT_ONCE or 0 < index == len(picture) - 1:
            links += _links(View(torch.cat(small[:-1])), View(torch.cat(small[1:]))).tolist()
            small = small[-1:]
    return contrasts, links


def find_shots(picture: Picture) -> list[Shot]:
    """Every frame is in one shot. An unrelated picture is a shot of one frame."""
    contrasts, links = _compared(picture)
    is_blank, cuts, has_faded = [contrast < BLANK for contrast in contrasts], [0], False
    for index, is_linked in enumerate(links):
        if is_blank[index] != is_blank[index + 1] and not is_linked:
            is_linked = _is_fade(contrasts, links, index)
        # A fade through black joins two shots, which must not share a fit.
        is_new = has_faded and not is_blank[index + 1]
        has_faded = is_linked and is_blank[index + 1] and (has_faded or not is_blank[index])
        if is_new or not is_linked:
            cuts.append(index + 1)
    shots = []
    for start, stop in pairwise([*cuts, len(picture)]):
        least = DIMMED * max(contrasts[start:stop])
        shots.append(Shot(range(start, stop), [index for index in range(start, stop) if contrasts[index] >= least]))
    return shots
