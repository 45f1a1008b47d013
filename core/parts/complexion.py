"""The colour that skin is painted in: the sitter's complexion, as the style would mix it."""

import torch
from torch import Tensor

from ..media import LUMA, ramp

# All complexions have about one hue. Their tints are multiples of this vector, in this range.
FLESH, PALE, HEALTHY, DEEP = (0.72, -0.24, -0.65), 0.1, 0.24, 0.6
# How far lightness and tint go from the sitter's toward the style's.
TOWARD_LIGHTNESS, TOWARD_TINT = 0.6, 0.55
# The limits of that for lightness: as shares of the sitter's own, so that dark skin stays dark, and in all.
DARKEST, LIGHTEST, MOST_LIGHTNESS = -0.1, 0.42, 0.16
MOST_TINT, MOST_PALLOR = 0.16, 0.08
# Colours that stray from one line by less than the first are one ink on paper, and from the second they are not.
MANY_INKS = (0.008, 0.016)
# In one ink, skin as light as this is bare paper.
LIGHT_SKIN = 0.6
# Highlights below the first are brought up to it, by at most the second.
DIM, MOST_EXPOSURE = 0.8, 2.0
# Skin that is lighter than this is overexposed.
PALEST = 0.76
# Added to lightness, so that the tint of a dark colour is no mere noise.
DARK = 0.15


def lightness_of(colors: Tensor) -> Tensor:
    return colors @ LUMA.to(colors)[:, None]


def tint_of(colors: Tensor) -> Tensor:
    """Of colours (..., 3). Shade does not change it."""
    lightness = lightness_of(colors)
    return (colors - lightness) / (lightness.clamp_min(0) + DARK)


def color_of(lightness: Tensor, tint: Tensor) -> Tensor:
    return lightness + tint * (lightness.clamp_min(0) + DARK)


def at_most(vectors: Tensor, length: Tensor | float) -> Tensor:
    return vectors * (length / vectors.norm(dim=-1, keepdim=True).clamp_min(1e-6)).clamp_max(1)


def nearest_flesh(tints: Tensor, least: float) -> Tensor:
    flesh = tints.new_tensor(FLESH)
    return (tints @ flesh[:, None]).clamp(least, DEEP) * flesh


def exposed(sitter: Tensor, highlights: Tensor) -> Tensor:
    """Skin (B, 3) as it would be in a good exposure. A photograph whose `highlights` (B, 1) are dim is underexposed."""
    lit = sitter * (DIM / highlights.clamp_min(1e-3)).clamp(1, MOST_EXPOSURE)
    return lit * (PALEST / lightness_of(lit).clamp_min(1e-3)).clamp_max(1)


def complexion(sitter: Tensor, paint: Tensor, is_skin: Tensor, key: Tensor) -> Tensor:
    """From the colours (B, 3) of the sitter's skin and of the style's paint for it, which `is_skin` (B, 1) or not.

    `key` is the style's own lightness. Among pale paint, a face as dark as its photograph looks darker.
    """
    own, own_tint = lightness_of(sitter), tint_of(sitter)
    change = TOWARD_LIGHTNESS * (torch.lerp(key, lightness_of(paint), is_skin) - own)
    change = change.clamp(DARKEST * own * is_skin, (LIGHTEST * own).clamp_max(MOST_LIGHTNESS))
    # Paint that is meant as no skin has no say in the tint. Beside it, a cast of the photograph would look ashen.
    toward = torch.lerp(nearest_flesh(own_tint, HEALTHY) - own_tint, TOWARD_TINT * (tint_of(paint) - own_tint), is_skin)
    # So would skin that lost its warmth to the bare paper of a print.
    toward = toward + (-toward @ toward.new_tensor(FLESH)[:, None] - MOST_PALLOR).relu() * toward.new_tensor(FLESH)
    return color_of(own + change, own_tint + at_most(toward, MOST_TINT))


def in_one_ink(sitter: Tensor, mean: Tensor, cov: Tensor) -> tuple[Tensor, Tensor]:
    """The complexion on the line of a style's colours (B, 3), and how nearly (B, 1) they all lie on that line."""
    values, vectors = torch.linalg.eigh(cov)
    is_one_ink = 1 - ramp(values[:, 1:2].clamp_min(0).sqrt(), MANY_INKS)
    # A step of lightness along the line. A line of hues alone has no ink to shade with.
    line = vectors[..., 2]
    slope = lightness_of(line)
    step = line * slope / slope.square().clamp_min(0.05)
    paper = (lightness_of(mean) + (values[:, 2:].clamp_min(0).sqrt() * slope).abs()).clamp_max(1)
    lightness = paper * (lightness_of(sitter) / LIGHT_SKIN).clamp_max(1) ** 0.4
    return mean + step * (lightness - lightness_of(mean)), is_one_ink
