"""Finds the plain, straight margins of a scan or a letterboxed frame."""

from dataclasses import replace

import torch
from torch import Tensor

from .picture import Picture

# A line is plain when nearly all of it is this near the edge's colour, which leaves room for JPEG noise and dust.
NEAR, PLAIN = 0.04, 0.97
# A margin ends in a straight edge: within a few lines, most of the picture differs. A plain sky or ground does not.
EDGE_LINES, STRAIGHT = 8, 0.6
# Margins are paper, card or black bars, and leave most of the picture.
NEUTRAL, WIDEST, STRIPED = 0.2, 0.3, 0.9
POINTS = 128


def _share_near(lines: Tensor, color: Tensor) -> Tensor:
    return ((lines - color).abs().amax(2) < NEAR).float().mean(2).amin(1)


def _margin(lines: Tensor) -> int:
    """How many of the first lines (L, B, C, points) are margin."""
    if _share_near(lines[:1], lines[:1].median(3, keepdim=True).values) < PLAIN:
        return 0
    colors = lines.median(3, keepdim=True).values
    is_coloured = (colors[0].amax(1) - colors[0].amin(1)).max() > NEUTRAL
    # A blue sky is no margin, and neither is the first stripe of a swatch.
    if is_coloured or (_share_near(lines, colors) >= PLAIN).float().mean() > STRIPED:
        return 0
    alike = _share_near(lines, colors[0]).tolist()
    plain = next((index for index, share in enumerate(alike) if share < PLAIN), 0)
    edge = [index for index in range(plain, min(plain + EDGE_LINES, len(alike))) if alike[index] < 1 - STRAIGHT]
    if not 0 < plain <= WIDEST * len(lines) or not edge:
        return 0
    # A gradient leaves the edge's colour in a straight line too, but with no step.
    before, after = lines[max(edge[0] - 2, 0)], lines[min(edge[0] + 1, len(lines) - 1)]
    return edge[0] if ((after - before).abs().amax(1) > NEAR).float().mean() > STRAIGHT / 2 else 0


def without_margins(picture: Picture) -> Picture:
    frames = picture.frames
    # One pair of margins hides the straight edges of the other, if it is wide.
    for axis in (2, 3, 2):
        lines = frames[:, :3].movedim(axis, 0)
        lines = lines[..., :: 1 + lines.shape[3] // POINTS].to("cpu", torch.float32).contiguous()
        first, last = _margin(lines), _margin(lines.flip(0))
        if first + last < len(lines):
            frames = frames.narrow(axis, first, len(lines) - first - last)
    return replace(picture, frames=frames)
