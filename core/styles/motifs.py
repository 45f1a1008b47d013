"""Motifs: the style's own textons, laid where the painting most resembles them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import override

import torch
from torch import Tensor
from torch.nn import functional as F

from ..codecs import Codec, LatentCodec
from ..engine import Atlas, Features, Matcher, Move, Step, Style, StylePicture, fit_matcher, fit_restoring, gaussian_of
from ..media import NO_WRAP, Subject, blurred, bordered, cells_of, luma, map_of, per_item, resize_mask, size_of
from ..transport import Gaussian, fit_map

MOTIF_LEVEL = 4
# Each round matches what the one before it laid, so that neighbours come to agree on a place.
ROUNDS = 2
# A cell's share of the motifs, as a multiple of the setting: lower on the content's edges than where it is calm.
ON_EDGES, WHERE_CALM, LARGEST_SHARE = 0.7, 1.3, 1.2
# Over this many cells to each side the painting keeps its own average, and so the content's light and shade.
# Above a setting of one half it lets go of that by degrees, and whole motifs come in.
REACH = 2


def _weights_on(x: Tensor, weights: Tensor | None) -> Tensor:
    ones = torch.ones_like(x[:, :1], dtype=torch.float32)
    return ones if weights is None else ones * resize_mask(weights, size_of(x))


def _atlas(pictures: tuple[StylePicture, ...], like: Features, target: Gaussian) -> Atlas:
    maps, masses = [], []
    for source in pictures:
        x = Features.of(source.picture, replace(like.canvas, level=like.level, size=source.size, wrap=NO_WRAP)).map
        weights = Subject(source.picture, source.mask).weights
        # In a mix, every picture takes the mixed style, so that the textons of all of them suit the painting.
        to_target = fit_map(gaussian_of(x, weights), target, ridge=like.codec.ridge(like.level))
        mass = _weights_on(x, weights)
        maps.append(map_of(to_target.apply(cells_of(x)), x))
        masses.append(mass * source.share / mass.sum())
    return Atlas.of(maps, masses)


def _busyness(features: Features) -> Tensor:
    """How much detail the content has in each cell."""
    shade = luma(features.originals[0])
    return resize_mask((shade - blurred(shade, features.canvas.wrap)).square(), size_of(features.map)).sqrt()


@dataclass(frozen=True)
class MotifMove(Move):
    """Each field has an item for each group of frames."""

    matchers: tuple[Matcher, ...]
    amount: Tensor
    usual_busyness: Tensor

    def _share(self, features: Features) -> Tensor:
        busyness = _busyness(features)
        calm = 1 / (1 + (busyness / per_item(self.usual_busyness, busyness)).square())
        return ((ON_EDGES + (WHERE_CALM - ON_EDGES) * calm) * per_item(self.amount, calm)).clamp_max(LARGEST_SHARE)

    @override
    def apply(self, features: Features, mask: Tensor | None) -> Features:
        x = laid = features.map
        share, wrap = self._share(features).to(x), features.canvas.wrap
        held = per_item((2 - 2 * self.amount).clamp_max(1), x)
        for _ in range(ROUNDS):
            runs = zip(self.matchers, laid.chunk(len(self.matchers)), strict=True)
            change = torch.cat([matcher.partners(run, wrap) for matcher, run in runs]) - x
            broad = F.avg_pool2d(bordered(change, REACH, wrap), 2 * REACH + 1, 1)
            laid = torch.addcmul(x, change - held * broad, share)
        return replace(features, map=laid)


def _fit(features: Features, subject: Subject, style: Style, motifs: float) -> Move:
    assert features.target and features.contrast is not None and style.pictures
    x, count, matchers = features.map, subject.groups or len(features), []
    runs = zip(x.chunk(count), _weights_on(x, subject.weights).chunk(count), strict=True)
    for index, (run, weights) in enumerate(runs):
        target = features.target[[index]]
        atlas = _atlas(style.pictures[index % len(style.pictures)], features, target)
        matchers.append(fit_matcher(run, weights, atlas, target, features.canvas.wrap))
    usual = cells_of(_busyness(features), subject.groups).mean((1, 2)) + 1e-6
    return MotifMove(tuple(matchers), motifs * (1 - features.keep) * features.contrast, usual)


def motif_steps(subject: Subject, style: Style, motifs: float) -> list[Step]:
    """They follow the move to the style's Gaussian. Blending loses contrast, so they end by restoring it."""
    return [partial(_fit, subject=subject, style=style, motifs=motifs), partial(fit_restoring, subject=subject)]


def check_motifs(style: Style, codec: Codec, level: int) -> None:
    if level == 1 or isinstance(codec, LatentCodec):
        raise ValueError("Motifs are strokes, which a latent or a change of colour cannot take. Set motifs to 0.")
    if style.pictures is None:
        raise ValueError(
            "Motifs are cut from the style's pictures, which a saved style never holds. "
            "Connect the pictures themselves, or set motifs to 0."
        )
