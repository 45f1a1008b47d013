"""Finds skin, with the eyes and the mouth in it, and hair. Tokens say roughly where, and colours say how far."""

from functools import cache, partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..codecs import Placed, loaded
from ..media import NO_WRAP, box_mean, cells_of, local_mean, map_of, ramp, resized_bilinear, size_of
from .complexion import DARK, PALE, lightness_of, nearest_flesh, tint_of
from .dinov2 import WIDTH

# Every picture has these parts, in this order, even if they are empty.
SKIN, HAIR = NAMED = range(2)
# Where skin is among the parts, once each is a fill and its lines.
SKIN_HALVES = slice(0, 2)
WEIGHTS = Path(__file__).parents[2] / "weights" / "people.safetensors"
# How far a tint may be from that of any complexion.
HUE_SPREAD = 0.09
# How much one face or one head of hair varies, in tint and in the logarithm of its lightness.
TINT_SPREAD, SHADE_SPREAD = 0.11, 0.55
# The most that a pixel's colour adds to its log odds, and the most that it takes away.
MOST_FOR, MOST_AGAINST = 2.5, 5.0
# Where the cells around have a mean probability in this range, colour stops counting.
INSIDE = (0.8, 0.95)
# The most that a cell's log odds gain, over this range of its likeness to the surest cells.
MOST_GROWTH, AKIN = 3.0, (0.35, 0.65)
# A pixel belongs to a head once the share of head around it is in this range.
ENCLOSED = (0.58, 0.72)
# Over this range of log odds a pixel goes from none to all.
UNSURE = (-0.5, 1.5)


@cache
def _reader() -> Placed[nn.Linear]:
    return Placed(loaded(partial(nn.Linear, WIDTH, len(NAMED)), WEIGHTS), torch.float32)


def _smoothed(x: Tensor) -> Tensor:
    return box_mean(x, 1, NO_WRAP)


def _has_skin_hue(tints: Tensor) -> Tensor:
    return ((tints - nearest_flesh(tints, PALE)).square().sum(-1, keepdim=True) / -(HUE_SPREAD**2)).exp()


def _grown(odds: Tensor, tokens: Tensor) -> Tensor:
    """Cells that show what the surest ones of their own picture do gain: a neck, an ear, or the ends of long hair."""
    sure, shown = cells_of(odds).sigmoid() ** 4, cells_of(tokens)
    shown = F.normalize(shown - shown.mean(1, keepdim=True) / 2, dim=2)
    likeness = shown @ F.normalize(sure.mT @ shown, dim=2).mT
    return odds + map_of(MOST_GROWTH * ramp(likeness, AKIN) * sure.amax(1, keepdim=True), odds)


def _refined(odds: Tensor, looks: Tensor, is_likely: Tensor) -> Tensor:
    """From the log odds of cells to those of pixels. Only a pixel that `is_likely` can gain by its `looks`."""
    # Sheen or an eye must not leave a hole in a face.
    inside, odds = ramp(_smoothed(odds.sigmoid()), INSIDE), odds.maximum(_smoothed(odds))
    inside, odds = (resized_bilinear(x, size_of(looks)) for x in (inside, odds))
    # Each head is compared with its own colour, as the surest pixels nearby have it.
    nearby = local_mean(looks, odds.sigmoid() ** 3 * (is_likely + 0.03), 1 / 6)
    evidence = (MOST_FOR - (looks - nearby).square().sum(1, keepdim=True)).clamp_min(-MOST_AGAINST)
    evidence = evidence.minimum(evidence * is_likely)
    return _smoothed(odds + evidence + inside * (MOST_FOR - evidence))


def people_in(pixels: Tensor, tokens: Tensor) -> Tensor:
    """How much each of the pixels (B, 3, H, W) is skin and how much hair, given a map of their tokens."""
    reader, colors = _reader()(), cells_of(pixels)
    odds = _grown(map_of(reader(cells_of(tokens).to(reader.weight)), tokens).to(pixels), tokens)
    tints, shades = tint_of(colors), (lightness_of(colors).clamp_min(0) + DARK).log()
    looks = map_of(torch.cat([tints / TINT_SPREAD, shades / SHADE_SPREAD], 2), pixels)
    skin = _refined(odds[:, SKIN, None], looks, map_of(_has_skin_hue(tints), pixels))
    hair = _refined(odds[:, HAIR, None], looks, 1 - ramp(skin, UNSURE))
    found = ramp(skin.maximum(hair), UNSURE)
    # A hairline or a beard is sure to be neither, but lies within the head.
    within = resized_bilinear(_smoothed(resized_bilinear(found, size_of(odds))), size_of(pixels))
    return torch.cat([skin, hair], 1).softmax(1) * found.maximum(ramp(within, ENCLOSED))
