"""Gives back the content's strong edges, where painting has lost them, so that a subject reads in any style."""

from dataclasses import dataclass
from typing import override

import torch
from torch import Tensor

from ..media import Wrap, box_mean, per_item, size_of
from .features import Features, gaussians_of
from .renderer import Move, Stay

# The next map and the decoder turn what is added at this level into the style's own paint.
EDGE_LEVEL = 2
# The strength that an edge is given, relative to the painting's own detail.
EDGE_GAIN = 1.1


def _detail(x: Tensor, wrap: Wrap) -> Tensor:
    return (x - box_mean(x, 2, wrap)).float()


def _product(a: Tensor, b: Tensor, wrap: Wrap) -> Tensor:
    return box_mean((a * b).mean(1, keepdim=True), 1, wrap)


@dataclass(frozen=True)
class KeepEdges(Move):
    gain: Tensor
    """From the content's detail to what is wanted of it in the painting."""
    usual: Tensor
    """The mean square of the content's detail. Weaker detail is texture, which the style may replace."""
    amount: Tensor

    @override
    def apply(self, features: Features) -> Features:
        x, wrap = features.map, features.canvas.wrap
        detail = _detail(features.originals[-1], wrap)
        energy = _product(detail, detail, wrap)
        missing = (per_item(self.gain, detail) * energy - _product(_detail(x, wrap), detail, wrap)).relu()
        share = per_item(self.amount, detail) * missing / (energy + per_item(self.usual, detail))
        # A face has its own lines, and would turn photographic.
        share = share * (1 - features.skin(size_of(x)))
        return features.changed_to(torch.addcmul(x, detail.to(x), share.to(x)))


def fit_edges(features: Features) -> Move:
    """Only a drawn style loses them: it has far fewer edges than a photograph."""
    if features.match is None or not features.is_moved:
        return Stay()
    amount = features.match.amount * features.match.is_drawn * (1 - features.aim.keep)
    if not amount.any():
        return Stay()
    wrap, content = features.canvas.wrap, features.content
    energies = (_detail(x, wrap).square().mean(1, keepdim=True) for x in (features.map, features.originals[-1]))
    painted, own = (x.mean[:, 0] + 1e-8 for x in gaussians_of(energies, content.weights, content.groups))
    return KeepEdges(EDGE_GAIN * (painted / own).sqrt(), own, amount)
