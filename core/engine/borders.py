"""Encodes the outer cells of a map again, as if the picture went on beyond them.

Each stage of the encoder repeats its edge, which no picture does. That makes the outer cells outliers, and a Monge map
turns them into a band of colour. Styles are measured with those cells, so maps are fitted before they are replaced.
"""

from dataclasses import replace

import torch
from torch import Tensor

from .features import Features

# In cells: how many are replaced along each side, and how deep a strip is encoded for them.
OUTER, STRIP = 2, 4


def has_false_border(features: Features) -> bool:
    """A map that is fitted on fewer cells than channels holds for just those cells, so it must keep them."""
    _, channels, height, width = features.map.shape
    return features.level in features.canvas.codec.false_borders and not features.is_moved and height * width > channels


def mirrored(pixels: Tensor, axis: int, start: int, stop: int, stride: int) -> Tensor:
    """That span of cells. Beyond its border the picture is mirrored."""
    period = 2 * pixels.shape[axis]
    lines = torch.arange(start * stride, stop * stride, device=pixels.device) % period
    return pixels.index_select(axis, lines.minimum(period - 1 - lines))


def with_mirrored_border(features: Features) -> Features:
    """Of unmoved features, whose level 1 is the pixels that they were encoded from."""
    canvas, x = features.canvas, features.map.clone()
    stride, ends = canvas.codec.stride(features.level), [axis for axis in (2, 3) if not canvas.wrap[axis - 2]]
    for axis in ends:
        count, others = x.shape[axis], [other for other in ends if other != axis]
        # As a batch, so that neither side sees the other.
        spans = (-1, STRIP), (count - STRIP, count + 1)
        strips = torch.cat([mirrored(features.originals[1], axis, *span, stride) for span in spans])
        for other in others:
            strips = mirrored(strips, other, -1, x.shape[other] + 1, stride)
        made, outer = canvas.maps(strips, features.level)[-1], min(OUTER, count)
        for other in others:
            made = made.narrow(other, 1, x.shape[other])
        x.narrow(axis, 0, outer).copy_(made[: len(x)].narrow(axis, 1, outer))
        x.narrow(axis, count - outer, outer).copy_(made[len(x) :].narrow(axis, -1 - outer, outer))
    return replace(features, map=x, originals=(*features.originals[:-1], x))
