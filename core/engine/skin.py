"""Holds painted skin to the sitter's complexion, and gives eyes, lips and teeth their own colours."""

from dataclasses import dataclass
from typing import override

import torch
from torch import Tensor

from ..media import local_mean, luma, per_item, ramp, resized_bilinear, size_of
from ..parts import at_most, color_of, lightness_of, tint_of
from .features import Features
from .renderer import Move, Stay

# Shares of the canvas's side, for means that are past single strokes, of a cheek, and of a whole face.
STROKES, CHEEK, FACE = 1 / 96, 1 / 20, 1 / 5
# Tints within the first of these from the skin around are only its shading. From the second they are lips or eyes.
FEATURE = (0.04, 0.10)
# How far paint may stray from the complexion: as a share of its lightness, in tint, and in the tint of single strokes.
LEEWAY, TINT_LEEWAY, STROKE_TINT = 0.15, 0.02, 0.12
# Over this range of how much darker than the face it is, a line is a pupil or a lash.
PUPIL = (0.4, 0.7)
FLATNESS = 0.65


def _channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


@dataclass(frozen=True)
class SkinMove(Move):
    """Everything is relative to the content's own pixels, so each of several faces keeps its own complexion."""

    gain: Tensor
    shift: Tensor
    """Of the content's lightness and of its tint, to the complexion."""
    shading: Tensor
    """How firmly lightness is held."""
    flatness: Tensor
    """How far the face is flattened where it has no lines. In a drawn style, marks and shading there look ill."""
    amount: Tensor

    def _lightness(self, features: Features, broad: Tensor, skin: Tensor, is_white: Tensor) -> Tensor:
        assert features.survey
        x, content = features.map, features.originals[0]
        lines = resized_bilinear(features.survey.lines, size_of(x))
        found, own = luma(broad), luma(content) * per_item(self.gain, x)
        flatness = (1 - lines) * per_item(self.flatness, x)
        wanted, whole_face = local_mean(own, skin, STROKES), local_mean(own, skin * (1 - lines), FACE)
        shade = found + whole_face - local_mean(found, skin * (1 - lines), FACE)
        leeway = (LEEWAY * wanted).abs()
        shade = torch.lerp(shade, whole_face, flatness).clamp(wanted - 2 * leeway, wanted + leeway)
        held = shade + (luma(x) - found) * (1 - flatness)
        # Teeth stay at least as light as they are, and pupils as dark.
        is_dark = ramp(1 - own / whole_face.clamp_min(0.01), PUPIL)
        held = held + lines * (is_white * (own - held).relu() - is_dark * (held - own).relu())
        return torch.lerp(luma(x), held, per_item(self.shading, x))

    @override
    def apply(self, features: Features) -> Features:
        x, content = features.map, features.originals[0]
        skin = features.skin(size_of(x))
        cheek, broad = local_mean(content, skin, CHEEK), local_mean(x, skin, STROKES)
        paint, own, around, stroke = (tint_of(_channels_last(y)) for y in (x, content, cheek, broad))
        complexion, apart = around + _channels_last(per_item(self.shift, x)), own - around
        is_feature = ramp(apart.norm(dim=3, keepdim=True), FEATURE)
        stray = at_most(paint - stroke, STROKE_TINT) + at_most(stroke - complexion, TINT_LEEWAY)
        tint = complexion + stray + is_feature * (apart - stray / 2)
        # Teeth and the whites of eyes have less colour than the skin around them.
        is_white = ramp(around.norm(dim=3) - own.norm(dim=3), FEATURE)[:, None]
        made = color_of(_channels_last(self._lightness(features, broad, skin, is_white)), tint).permute(0, 3, 1, 2)
        made = torch.lerp(x, made, skin * per_item(self.amount, x))
        return features.changed_to(made.contiguous(memory_format=torch.channels_last))


def fit_skin(features: Features, strength: Tensor, keep_tones: float) -> Move:
    """With all tones kept, a face is as light as the rest of the picture makes it. One ink needs no holding."""
    match, aim = features.match, features.aim
    if match is None or aim.contrast is None:
        return Stay()
    sitter, wanted, is_one_ink, _ = match.complexion
    gain = (lightness_of(wanted) + 0.02) / (lightness_of(sitter) + 0.02)
    amount = match.amount * (1 - is_one_ink) * aim.contrast * strength.minimum(1 - aim.keep)
    return SkinMove(
        gain, tint_of(wanted) - tint_of(sitter), torch.tensor([1 - keep_tones**4]), FLATNESS * match.is_drawn, amount
    )
