"""What a picture's parts show, and what that says of the whole picture."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..media import ramp
from .cues import FLAT, Cues

# The share of a picture from which a part counts in full.
ENOUGH = 0.002
# A part turns plain over this range of how far its busyness is below that of the busiest. The border adds to that.
PLAIN, ON_BORDER = (1.1, 2.1), 0.6
# A style turns from painted to drawn over this range of the share of lines in what is not plain.
DRAWN = (0.22, 0.45)
# Over this range of distance between their mean cues, one picture turns into two.
FOREIGN = (0.02, 0.15)


class Outline(NamedTuple):
    """The mean `cues` (B, K, 389) of parts, and their `masses` (B, K), which sum to one.

    Each part has two rows, for its fill and for its lines, until they are `joined`.
    """

    cues: Tensor
    masses: Tensor

    def mean(self, x: Tensor) -> Tensor:
        """(B, 1, D), over the whole picture."""
        return self.masses[:, None] @ x

    @property
    def halves(self) -> Tensor:
        """(B, K / 2, 2): the masses of each part's fill and lines."""
        return self.masses.unflatten(1, (-1, 2))

    def joined(self) -> "Outline":
        cues = (self.halves[:, :, None] @ self.cues.unflatten(1, (-1, 2)))[:, :, 0]
        return Outline(cues / self.halves.sum(2, keepdim=True), self.halves.sum(2))

    @property
    def presence(self) -> Tensor:
        return (self.masses / ENOUGH).clamp_max(1)

    @property
    def on_border(self) -> Tensor:
        """(B, K): 1 for a part that has its full share of the border."""
        border = Cues.of(self.cues).border
        return (border / self.mean(border).clamp_min(1e-6)).clamp_max(1)[..., 0]

    @property
    def plainness(self) -> Tensor:
        """(B, K): 1 for bare paper beside a figure, and 0 throughout a style that is all strokes."""
        busyness = Cues.of(self.cues).busyness[..., 0]
        busiest = (busyness + self.presence.clamp_min(1e-6).log()).amax(1, keepdim=True)
        # In flat art the figure is calm too, and only its place tells the ground.
        return ramp(busiest - busyness + ON_BORDER * self.on_border, PLAIN)

    @property
    def is_drawn(self) -> Tensor:
        """(B,): 1 for a style of fills and lines, or of a figure on a plain ground, and 0 for an oil painting."""
        joined = self.joined()
        is_flat = 1 - ramp(Cues.of(joined.cues).busyness[..., 0], FLAT)
        worked = ((1 - torch.maximum(joined.plainness, is_flat)) * joined.masses).sum(1)
        return ramp(self.halves[..., 1].sum(1) / worked.clamp_min(1e-6), DRAWN)


def foreignness(content: Outline, style: Outline) -> Tensor:
    """(B,): 0 for a picture and itself, whose map must change nothing, and 1 for any two different pictures."""
    return ramp((content.mean(content.cues) - style.mean(style.cues)).norm(dim=2)[:, 0], FOREIGN)
