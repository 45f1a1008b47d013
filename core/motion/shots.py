"""Splits a batch into shots. Frames belong together when motion explains the fine detail of one from the other."""

from dataclasses import dataclass
from itertools import batched, pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from .. import runtime
from ..media import Picture, luma, per_item, size_of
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
# A few frames that keep more than this share of their contrast are a series of exposures, and no fade.
FADED = 0.25
# Sharpening or smoothing changes the finest detail by more than this share, and grain does not.
SHARPENED = 0.05
# Something moves if flow explains this share of the change.
EXPLAINED = 0.5
# A camera's grain changes most pixels by more than the first. An edit changes an area by the second, beyond the
# peaks that grain alone would reach.
FAINTEST_GRAIN, FAINTEST_EDIT, GRAIN_PEAKS = 0.15 / 255, 2 / 255, 5
# Few shots are shorter than a third of a second.
FEW_FRAMES = 8


class Link(NamedTuple):
    """How a frame differs from the one before it."""

    goes_on: bool
    moves: bool
    has_grain: bool
    is_edited: bool
    is_regraded: bool
    """Whether the tone, the colour or the sharpness of the whole frame has changed."""


@dataclass(frozen=True)
class Shot:
    frames: range
    lit: list[int]
    """The frames that no fade has dimmed."""
    shares_fit: bool
    """Whether they may be frames in time, and so share a fit. Versions of one picture do not."""
    carries_paint: bool
    """Whether they surely are, so that paint may be carried from one to another."""


def _compare(a: View, b: View) -> Tensor:
    """For each pair of frames: the share of their finest detail that they have in common, and the signs of a `Link`."""
    flow = find_flow(a, b)
    own, other = a.pyramid[0][:, :1], b.pyramid[0][:, :1]
    moved, seen = warped(other, flow), inside(flow, size_of(own))
    ours, theirs, unmoved = (x - smoothed(x) for x in (own, moved, other))
    shared, first, second = (
        (x * y * seen).mean((1, 2, 3)) + GRAIN**2 for x, y in ((ours, theirs), (ours, ours), (theirs, theirs))
    )
    kinship = shared / (first * second).sqrt() * (2 * seen.mean((1, 2, 3))).clamp_max(1)
    change, left = (((own - x) * seen).square().mean((1, 2, 3)) for x in (other, moved))
    # A local edit changes no other pixel, and an edit of exposure changes no pixel of the pyramid. Grain changes both.
    difference = a.colors - b.colors
    energy, earlier = (smoothed(x.square()).flatten(1) + GRAIN**2 for x in (ours, unmoved))
    gain = (energy / earlier).median(1).values.sqrt()
    changes = luma(difference - smoothed(difference)), (ours - per_item(gain, unmoved) * unmoved) * a.contrast
    grain = torch.minimum(*(x.abs().flatten(1).median(1).values for x in changes))
    edits, faintest = smoothed(smoothed(difference)).abs().amax(1).flatten(1), FAINTEST_EDIT + GRAIN_PEAKS * grain
    # The pyramid is divided by the frame's contrast, which a local edit changes too.
    gains = torch.stack([gain, gain * (a.contrast / b.contrast.clamp_min(BLANK)).flatten()])
    is_regraded = (edits.median(1).values > faintest) | ((gains - 1).abs().amin(0) > SHARPENED)
    is_edited = is_regraded | (edits.amax(1) > faintest)
    # Saving an edit again leaves a little noise too. With no edit, any change all over the frame is grain.
    has_grain = (grain > FAINTEST_GRAIN) | (~is_edited & (grain > FAINTEST_GRAIN / 10))
    return torch.stack([kinship, left < (1 - EXPLAINED) * change, has_grain, is_edited, is_regraded], 1)


def _is_fade(contrasts: list[float], links: list[bool], index: int) -> bool:
    """Whether frames `index` and `index + 1`, of which just one is blank, are one fade."""
    if contrasts[index + 1] < BLANK:
        return index > 0 and links[index - 1] and contrasts[index] < FADING * contrasts[index - 1]
    return index + 2 < len(contrasts) and links[index + 1] and contrasts[index + 1] < FADING * contrasts[index + 2]


def _links(before: View, after: View) -> list[Link]:
    least, most = torch.cat([before.contrast, after.contrast], 1).flatten(1).aminmax(dim=1)
    stays_blank = (most < 2 * BLANK) & ((after.colors - before.colors).abs().mean((1, 2, 3)) < JUMP)
    found = _compare(after, before)
    found[:, 0] = torch.where(least >= BLANK, found[:, 0] > RELATED, stays_blank)
    return [Link(*row) for row in found.bool().tolist()]


def _compared(picture: Picture) -> tuple[list[float], list[Link]]:
    """Each frame's contrast, and its link to the next."""
    contrasts, links, last = list[float](), list[Link](), list[Tensor]()
    for some in batched(range(len(picture)), PAIRS_AT_ONCE):
        runtime.report()
        frames = (picture[index : index + 1] for index in some)
        small = torch.cat([*last, *(View.of(x.colors if x.alpha is None else x.pixels(), SIDE).colors for x in frames)])
        contrasts += View(small[len(last) :]).contrast.flatten().tolist()
        links += _links(View(small[:-1]), View(small[1:])) if len(small) > 1 else []
        last = [small[-1:]]
    return contrasts, links


def _shot(frames: range, contrasts: list[float], links: list[Link]) -> Shot:
    """Retouched versions of a picture look much like a locked-off shot, so it takes two signs of footage to tell."""
    lit = [index for index, contrast in zip(frames, contrasts, strict=True) if contrast >= DIMMED * max(contrasts)]
    if not links:
        return Shot(frames, lit, shares_fit=False, carries_paint=False)
    _, moves, has_grain, is_edited, _ = (2 * sum(column) >= len(links) for column in zip(*links, strict=True))
    is_long, steps = len(frames) >= FEW_FRAMES, [after - before for before, after in pairwise(contrasts)]
    least, most = min(contrasts), max(contrasts)
    if is_long:
        # A darker version comes in one step, and a fade in several.
        is_fade = least < DIMMED * most and max(map(abs, steps)) < DIMMED * (most - least)
    else:
        is_fade = least < FADED * most and len(steps) > 2 and (max(steps) < 0 or min(steps) > 0)
    carries_paint = moves or is_fade or has_grain + is_long + (not is_edited) >= 2
    # A new grade rounds every pixel anew, which looks like grain.
    is_in_doubt = is_long or not is_edited or (has_grain and 2 * sum(x.is_regraded for x in links) <= len(links))
    return Shot(frames, lit, carries_paint or is_in_doubt, carries_paint)


def find_shots(picture: Picture) -> list[Shot]:
    """Every frame is in one shot. An unrelated picture is a shot of one frame."""
    contrasts, links = _compared(picture)
    linked = [link.goes_on for link in links]
    is_blank, cuts, has_faded = [contrast < BLANK for contrast in contrasts], [0], False
    for index, is_linked in enumerate(linked):
        if is_blank[index] != is_blank[index + 1] and not is_linked:
            is_linked = _is_fade(contrasts, linked, index)
        # A fade through black joins two shots, which must not share a fit.
        is_new = has_faded and not is_blank[index + 1]
        has_faded = is_linked and is_blank[index + 1] and (has_faded or not is_blank[index])
        if is_new or not is_linked:
            cuts.append(index + 1)
    spans = pairwise([*cuts, len(picture)])
    return [_shot(range(start, stop), contrasts[start:stop], links[start : stop - 1]) for start, stop in spans]
