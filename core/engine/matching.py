"""The step that matches the content's parts to a style's, so that like is painted with like."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import parts
from ..media import NO_WRAP, cells_of, ramp
from ..parts import SKIN, SKIN_HALVES, Cues, Outline
from .features import Features
from .match import Balance, Complexion, Match
from .renderer import Move
from .splitting import outline_of
from .style import Style

# The `match` at which the plan has its usual softness, and from which complexions are kept in full.
USUAL_MATCH = 0.5
# Over this range of deviation a picture comes out of a fade, and its parts can be told.
FADED = (0.025, 0.065)
NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class UseMatch(Move):
    """The Monge maps after it go by this match, or with None by the whole picture."""

    match: Match | None

    @override
    def apply(self, features: Features) -> Features:
        return replace(features, match=self.match)


def _in_mix(style: Style, values: Sequence[Tensor]) -> Tensor:
    """The weighted sum of a tensor (B, ...) for each member of the style."""
    weighted = [x * member.weight.view(-1, *[1] * (x.ndim - 1)) for x, member in zip(values, style.parts, strict=True)]
    return sum(weighted[1:], weighted[0])


def _shifts(features: Features, before: Tensor, after: Tensor) -> dict[int, Tensor]:
    """How the mean of each level changes when paint of one colour (B, 3) is given another."""
    canvas, colors = replace(features.canvas, wrap=NO_WRAP), torch.cat([before, after]).clamp(0, 1)
    swatches = colors.float().to(features.map.device)[..., None, None].expand(-1, -1, 2, 2)
    means = [x[:, :, 0, 0].float() for x in canvas.maps(swatches)[1:]]
    found = torch.cat(means, 1).cpu().double().split([x.shape[1] for x in means], 1)
    return {level: x[len(before) :] - x[: len(before)] for level, x in enumerate(found, 1)}


def _exposure(features: Features) -> list[Tensor]:
    """The highlights and the mean deviation (B, 1) of the content's pixels."""
    assert features.survey
    past_grain = cells_of(F.avg_pool2d(features.survey.pixels, 3, 3, ceil_mode=True), features.content.groups)
    deviation = (past_grain - past_grain.mean(1, keepdim=True)).abs().mean((1, 2))
    return list(torch.stack([past_grain.amax((1, 2)), deviation], 1).cpu().double().split(1, 1))


def _complexion(
    features: Features,
    content: Outline,
    style: Style,
    plans: list[Tensor],
    amounts: list[Tensor],
    amount: Tensor,
    highlights: Tensor,
) -> Complexion:
    """The style's paint for skin is tinted before any is laid. Tinting the finished face looks muddy.

    Each member of a mix has a say as far as it is matched by parts, which its `amounts` (B,) give. `amount`
    (B, 1) is their mix.
    """
    paints, presences = [], []
    for member, plan, own in zip(style.parts, plans, amounts, strict=True):
        row, outline = plan[:, SKIN, None], member.outline
        paints.append(own[:, None] * (row @ Cues.of(outline.cues).color)[:, 0])
        presences.append(own[:, None] * row[..., SKIN_HALVES].sum(2) * outline.joined().presence[:, SKIN, None])
    paint, is_skin = (_in_mix(style, x) / amount.clamp_min(1e-12) for x in (paints, presences))
    sitter, colors = Cues.of(content.cues).color[:, SKIN], style.at(1)
    lit = parts.exposed(sitter, highlights)
    inked, is_one_ink = parts.in_one_ink(lit, colors.mean, colors.cov)
    wanted = torch.lerp(parts.complexion(lit, paint, is_skin, parts.lightness_of(colors.mean)), inked, is_one_ink)
    return Complexion(sitter, wanted, is_one_ink[:, 0], _shifts(features, paint, torch.lerp(paint, wanted, amount)))


def _with_skin_apart(pooling: Tensor, amount: Tensor) -> Tensor:
    """Skin has a colour of its own, so it shares no map."""
    is_skin = torch.arange(pooling.shape[1]) < SKIN_HALVES.stop
    apart = pooling * (is_skin == is_skin[:, None]) + 1e-12 * torch.eye(len(is_skin))
    return torch.lerp(pooling, apart / apart.sum(2, keepdim=True), amount[:, None, None])


def _balance(masses: Tensor, style: Style, amount: Tensor) -> Balance:
    is_skin = torch.arange(masses.shape[1]) < SKIN_HALVES.stop
    skin = _in_mix(style, [x.outline.masses[:, SKIN_HALVES] for x in style.parts]).expand(len(masses), -1)
    others = F.normalize(masses[:, ~is_skin] + 1e-9, p=1, dim=1) * (1 - skin.sum(1, keepdim=True))
    return Balance(torch.cat([skin, others], 1), amount[:, None] * ~is_skin)


def fit_match(features: Features, style: Style, match: float, keep_tones: float, count: int) -> UseMatch:
    """For at least `count` groups of frames, which a schedule may ask of one picture."""
    content, (highlights, deviation) = outline_of(features), _exposure(features)
    count = max(count, len(content.masses), len(style), features.content.groups or len(features.map))
    wanted = match / USUAL_MATCH * ramp(deviation[:, 0], FADED)
    closeness = [wanted * parts.foreignness(content, x.outline) * x.is_split for x in style.parts]
    amounts = [x.clamp_max(1) for x in closeness]
    mixed = _in_mix(style, amounts)
    amount = mixed.expand(count)
    if amount.max() < NEGLIGIBLE:
        # A picture that is its own style comes back exactly.
        return UseMatch(None)
    plans = [
        parts.plan_between(content, member.outline, x, keep_tones).expand(count, -1, -1)
        for member, x in zip(style.parts, closeness, strict=True)
    ]
    pooling = _with_skin_apart(_in_mix(style, [parts.pooling_of(plan, content.masses) for plan in plans]), amount)
    complexion = _complexion(features, content, style, plans, amounts, mixed[:, None], highlights)
    masses, is_drawn = content.masses.expand(count, -1), _in_mix(style, [x.outline.is_drawn for x in style.parts])
    # Above the usual `match`, the parts go their own way by degrees.
    balance = _balance(masses, style, amount * min(1, (1 - match) / (1 - USUAL_MATCH)))
    return UseMatch(
        Match(style.parts, tuple(plans), style.metric, pooling, masses, amount, complexion, is_drawn, balance)
    )
