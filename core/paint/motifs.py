"""Motifs: the style's own textons, laid where the painting most resembles them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor

from ..codecs import Codec, LatentCodec
from ..engine import Aim, Features, Move, Style, StylePicture, gaussian_of
from ..matching import Atlas, Matcher, fit_matcher
from ..media import (
    NO_WRAP,
    MaskedPicture,
    box_mean,
    cells_of,
    map_of,
    per_item,
    resized_bilinear,
    size_of,
)
from ..transport import Gaussian, fit_map

# Each round matches what the one before it laid, so that neighbours come to agree on a place.
ROUNDS = 2
# Over this many cells to each side the painting keeps its own average, and so the content's light and shade.
# Above a setting of one half it lets go of that by degrees, and whole motifs come in.
REACH = 2


def _weights_on(x: Tensor, weights: Tensor | None) -> Tensor:
    ones = torch.ones_like(x[:, :1], dtype=torch.float32)
    return ones if weights is None else ones * resized_bilinear(weights, size_of(x))


def _atlas(pictures: tuple[StylePicture, ...], like: Features, target: Gaussian) -> Atlas:
    maps, masses = [], []
    for source in pictures:
        masked = MaskedPicture(source.picture, source.mask)
        x = Features.of(masked, replace(like.canvas, level=like.level, size=source.size, wrap=NO_WRAP)).map
        weights = masked.weights
        # In a mix, every picture takes the mixed style, so that the textons of all of them suit the painting.
        to_target = fit_map(gaussian_of(x, weights), target, ridge=like.canvas.codec.ridge(like.level))
        mass = _weights_on(x, weights)
        maps.append(map_of(to_target.apply(cells_of(x)), x))
        masses.append(mass * source.share / mass.sum())
    return Atlas.of(maps, masses)


@dataclass(frozen=True)
class MotifMove(Move):
    """Each field has an item for each group of frames."""

    matchers: tuple[Matcher | None, ...]
    amount: Tensor
    aim: Aim

    @override
    def apply(self, features: Features) -> Features:
        x = laid = features.map
        share, wrap = per_item(self.amount, x), features.canvas.wrap
        held = per_item((2 - 2 * self.amount).clamp_max(1), x)
        for _ in range(ROUNDS):
            runs = zip(self.matchers, laid.chunk(len(self.matchers)), strict=True)
            change = torch.cat([matcher.partners(run, wrap) if matcher else run for matcher, run in runs]) - x
            broad = box_mean(change, REACH, wrap)
            laid = torch.addcmul(x, change - held * broad, share)
        return replace(features.changed_to(laid), aims=(*features.aims, self.aim))


def fit_motifs(features: Features, style: Style, amount: float) -> MotifMove:
    """On features that a Monge map has just moved to the style."""
    content, aim = features.content, features.aim
    if features.match:
        # Where parts meet their maps are blended, so together they fall a little short of their aim.
        aim = aim._replace(target=features.measure(features.map))
    assert aim.target and aim.contrast is not None and style.pictures
    x, count, matchers = features.map, content.groups or len(features.map), []
    pictures = [style.pictures[index % len(style.pictures)] for index in range(count)]
    for index, (run, weights) in enumerate(
        zip(x.chunk(count), _weights_on(x, content.weights).chunk(count), strict=True)
    ):
        target = aim.target[[index]]
        atlas = _atlas(pictures[index], features, target) if pictures[index] else None
        matchers.append(fit_matcher(run, weights, atlas, target, features.canvas.wrap) if atlas else None)
    # The saved styles of a mix lend no motifs.
    shares = torch.tensor([sum(picture.share for picture in each) for each in pictures])
    return MotifMove(tuple(matchers), amount * shares * (1 - aim.keep) * aim.contrast, aim)


def check_motifs(styles: Sequence[Style], codec: Codec, level: int) -> None:
    if level == 1 or isinstance(codec, LatentCodec):
        raise ValueError("Motifs are strokes, which a latent or a change of colour cannot take. Set motifs to 0.")
    if not any(style.pictures for style in styles):
        raise ValueError(
            "Motifs are cut from the style's pictures, which a saved style never holds. "
            "Connect the pictures themselves, or set motifs to 0."
        )
