"""Splits a batch into shots. Frames belong together when motion explains the fine detail of one from the other."""

from dataclasses import dataclass
from itertools import pairwise

from .. import runtime
from ..media import Picture, size_of
from .flow import View, find_flow, inside, smoothed, warped

SIDE = 192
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


def _kinship(a: View, b: View) -> float:
    """The share of their finest detail that two frames have in common."""
    flow = find_flow(a, b)
    ours, theirs = (x - smoothed(x) for x in (a.pyramid[0][:, :1], warped(b.pyramid[0][:, :1], flow)))
    seen = inside(flow, size_of(ours))
    shared, first, second = (
        (x * y * seen).mean() + GRAIN**2 for x, y in ((ours, theirs), (ours, ours), (theirs, theirs))
    )
    return float(shared / (first * second).sqrt() * (2 * seen.mean()).clamp_max(1))


def _is_fade(contrasts: list[float], links: list[bool], index: int) -> bool:
    """Whether frames `index` and `index + 1`, of which just one is blank, are one fade."""
    if contrasts[index + 1] < BLANK:
        return index > 0 and links[index - 1] and contrasts[index] < FADING * contrasts[index - 1]
    return index + 2 < len(contrasts) and links[index + 1] and contrasts[index + 1] < FADING * contrasts[index + 2]


def _compared(picture: Picture) -> tuple[list[float], list[bool]]:
    """Each frame's contrast, and whether the next frame plainly goes on from it."""
    contrasts, links, before = [], [], None
    for index in range(len(picture)):
        runtime.report()
        frame = picture[index : index + 1]
        view = View.of(frame.colors if frame.alpha is None else frame.pixels(), SIDE)
        contrasts.append(float(view.contrast))
        if before is not None and min(contrasts[-2:]) >= BLANK:
            links.append(_kinship(view, before) > RELATED)
        elif before is not None:
            links.append(max(contrasts[-2:]) < 2 * BLANK and float((view.colors - before.colors).abs().mean()) < JUMP)
        before = view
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
