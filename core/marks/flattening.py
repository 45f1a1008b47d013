"""The step that redraws a painting as flat art."""

import math
from dataclasses import dataclass
from typing import override

import torch

from ..checks import pick
from ..engine import Features, Move, Stay
from ..media import (
    Size,
    continued,
    drawn,
    gaussian_blur,
    luma,
    middle,
    resized,
    resized_bilinear,
    scaled,
    size_of,
)
from .drawing import SAMPLE, Drawing, Sheets, fit_drawing
from .members import Source

# Lines are found at up to this multiple of the base size.
LINE_ZOOM = 2


def _sheets(features: Features, frames: slice, size: Size, base: Size, gain: float) -> Sheets:
    """`gain` brings the content to a usual contrast."""
    content, wrap = features.content[frames], features.canvas.wrap
    painting, pixels = (resized(x, size, wrap) for x in (features.map[frames], content.picture.in_range()))
    small = gaussian_blur(resized(pixels, base, wrap).contiguous() * gain, 0.8).expand(len(painting), -1, -1, -1)
    ones = torch.ones_like(small[:, :1])
    weights = ones if content.shown_weights is None else ones * resized_bilinear(content.shown_weights, base) + 1e-3
    skin = ones * pick(features.skin(base), frames) if features.match else 0 * ones
    return Sheets(painting, luma(pixels) * gain, small, weights, skin)


@dataclass(frozen=True)
class Flatten(Move):
    """Fills are chosen at the base size, so a preview has its print's."""

    base: Size
    gains: tuple[float, ...]
    drawings: tuple[tuple[Drawing, ...], ...]
    """For each group of frames."""

    @override
    def apply(self, features: Features) -> Features:
        made, wrap = features.map.clone(), features.canvas.wrap
        length = len(made) // len(self.gains)
        size = min(size_of(made), scaled(self.base, LINE_ZOOM), key=math.prod)

        for index, (gain, drawings) in enumerate(zip(self.gains, self.drawings, strict=True)):
            if not drawings:
                continue
            frames = slice(index * length, (index + 1) * length)
            sheets = Sheets(*(continued(x, wrap) for x in _sheets(features, frames, size, self.base, gain)))
            for drawing in drawings:
                shares, inside = map(middle, drawing.shapes(sheets), (self.base, size))
                drawing.draw(shares, inside, features.map[frames], made[frames], wrap)
        return features.changed_to(made)


def fit_flattening(features: Features, source: Source, base: Size) -> Move:
    gains, drawings = list[float](), list[tuple[Drawing, ...]]()
    for index, group in enumerate(source.groups(features)):
        members, gain = [x for x in group.members if x.marks.flat.flatness], 1.0
        if members:
            sheets = _sheets(features, group.frames, base, base, 1)
            gain = 1 / (0.4 + 2.5 * float(drawn(sheets.content, sheets.weights, 1, SAMPLE)[0].std(0).mean()))
            sheets = sheets._replace(lightness=sheets.lightness * gain, content=sheets.content * gain)
        is_one_ink = bool(features.match and pick(features.match.complexion.is_one_ink, [index]) > 0.5)
        gains.append(gain)
        drawings.append(tuple(fit_drawing(member, group.amount, sheets, is_one_ink) for member in members))
    return Flatten(base, tuple(gains), tuple(drawings)) if any(drawings) else Stay()
