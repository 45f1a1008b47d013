"""The steps into and out of features: to the canvas, up through the encoder, down again, and back to full size."""

from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor

from ..media import carried_over, per_item
from .canvas import Canvas
from .features import Aim, Features
from .renderer import Move


@dataclass(frozen=True)
class ToCanvas(Move):
    """Starts a pass over the pixels as they are by now."""

    canvas: Canvas

    @override
    def apply(self, features: Features) -> Features:
        pixels, aims = self.canvas.pixels(features.map), (*features.aims, Aim())
        return replace(features, canvas=self.canvas, map=pixels, originals=(pixels,), full_size=features.map, aims=aims)


@dataclass(frozen=True)
class Encode(Move):
    """`originals[0]` stays free of any added noise, so that `Decode` can take the noise out again."""

    level: int

    @override
    def apply(self, features: Features) -> Features:
        maps = features.canvas.maps(features.map, self.level)
        return replace(features, map=maps[-1], originals=(features.originals[0], *maps[1:]))


@dataclass(frozen=True)
class Decode(Move):
    """To the finer level `stop`. A share `keep` of what the decoder loses is added back, so slight moves stay sharp."""

    stop: int
    keep: Tensor | None = None

    @override
    def apply(self, features: Features) -> Features:
        made = features.decoded(features.map, features.level, self.stop)
        if self.keep is not None:
            made = torch.addcmul(made, features.residual(features.level, self.stop), per_item(self.keep, made))
        return replace(features, map=made, originals=features.originals[: self.stop + 1])


def fit_decode(features: Features, stop: int) -> Decode:
    is_lossy = features.level > features.canvas.codec.exact_levels
    return Decode(stop, features.aim.keep if is_lossy and features.aim.keep.any() else None)


@dataclass(frozen=True)
class ToFullSize(Move):
    """Gives the full-size pixels the change that was made on the canvas, so that they keep their own detail."""

    @override
    def apply(self, features: Features) -> Features:
        made = carried_over(features.map, features.originals[0], features.full_size, features.canvas.wrap)
        return replace(features, map=made)


@dataclass(frozen=True)
class Clip(Move):
    """No network was trained on colours outside [0, 1]."""

    @override
    def apply(self, features: Features) -> Features:
        return replace(features, map=features.map.clamp(0, 1))
