"""Which of a style's parts each part of the content takes its paint from: unbalanced optimal transport."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..transport import sinkhorn, squared_distances
from .complexion import tint_of
from .cues import Cues
from .outline import Outline
from .people import HAIR, NAMED, SKIN

# Likeness is the cosine of two parts' tokens. Up to the first figure it is mostly chance, and above it counts more.
ALIKE, SURE = 0.3, 5.0
# What squared differences of lightness and of colour cost, and what lightness does with keep_tones at 1.
TONE, CHROMA, KEPT_TONE = 0.14, 0.08, 1.0
# What it costs to paint a figure in a drawn style's plain ground.
SINKING = 1.0
# The busyness of a photograph that is neither calm nor busy.
MIDDLING = -4.0
# What skin or hair saves by going to its like, and otherwise the costs of a difference of colour and of busyness.
SAME_NAME, OWN_COLOR, ROUGH_SKIN = 7.0, 8.0, 0.8
# The plan's entropy, and how firmly it uses all of the style.
EPSILON, RHO, SCALINGS = 0.1, 0.5, 20
# In a drawn style, costs count this many times: a blend of two flat fills is neither.
DRAWN_COSTS = 2.5
# The share of a drawn style's ground that need not be used.
SPARE_GROUND = 0.9
# How far a drawn style's fills are kept apart from its lines. On skin they always are, in full.
APART = 0.7
# The weight of a style's other lines, beside the few of its plain ground.
BORROWED = 0.15
FORBIDDEN = 1e3


def _likeness(content: Outline, style: Outline) -> Tensor:
    def shown(picture: Outline) -> Tensor:
        """Half of a picture's mean token is its medium, which should not decide matches."""
        tokens = Cues.of(picture.cues).token
        return F.normalize(tokens - picture.mean(tokens) / 2, dim=2)

    cosines = shown(content) @ shown(style).mT
    return cosines + SURE * (cosines - ALIKE).relu()


def _looks(picture: Outline, keep_tones: float) -> Tensor:
    """Lightness and colour, relative to the picture's own, as points whose squared distances are costs."""

    def standardised(x: Tensor, limit: float) -> Tensor:
        """The few colours of a figure on a plain ground would be too far out for anything to reach them."""
        x = x - picture.mean(x)
        return (x / (picture.mean(x.square().sum(2, keepdim=True)) + 0.01).sqrt()).clamp(-limit, limit)

    cues, tone = Cues.of(picture.cues), TONE + KEPT_TONE * keep_tones**3
    return torch.cat([tone**0.5 * standardised(cues.lightness, 2), CHROMA**0.5 * standardised(cues.chroma, 1.5)], 2)


def _figure(content: Outline) -> Tensor:
    """(B, K, 1): 1 for a part that is busy or that keeps off the border, and -1 for calm ground."""
    return (1 + 1.5 * (Cues.of(content.cues).busyness - MIDDLING - content.on_border[..., None])).clamp(-1, 1)


def _costs(content: Outline, style: Outline, keep_tones: float, is_drawn: Tensor) -> Tensor:
    plain = style.plainness[:, None]
    costs = squared_distances(_looks(content, keep_tones), _looks(style, keep_tones)) - _likeness(content, style)
    costs += SINKING * is_drawn * _figure(content) * plain
    # Skin and hair go to the style's own. If it has none, a hat will not do: they go to the nearest colour.
    colors = (torch.cat([tint_of(x.color), x.lightness], 2) for x in map(Cues.of, (content.cues, style.cues)))
    by_color = OWN_COLOR * squared_distances(*colors)
    # A calm paint suits skin, and the ground would swallow hair.
    costs[:, SKIN] = by_color[:, SKIN] + ROUGH_SKIN * Cues.of(style.cues).busyness[..., 0]
    costs[:, HAIR] = by_color[:, HAIR] + SINKING * plain[:, 0] / 2
    for part in NAMED[: costs.shape[2]]:
        costs[:, part, part] -= (SAME_NAME + costs[:, part, part]) * style.presence[:, part]
    return costs * (1 + (DRAWN_COSTS - 1) * is_drawn)


def _solved(costs: Tensor, sent: Tensor, offered: Tensor) -> Tensor:
    """The items of a batch are solved as one problem, in which no mass may pass between them."""
    count, rows, columns = costs.shape
    cost = torch.block_diag(*(costs - FORBIDDEN)) + FORBIDDEN
    a, b = (x.expand(count, -1).flatten() + 1e-12 for x in (sent, offered))
    potentials = sinkhorn(a, b, cost, EPSILON, (torch.inf, RHO), tolerance=0, scalings=SCALINGS)
    logits = (potentials.columns - cost / EPSILON).view(count, rows, count, columns)
    return logits.diagonal(dim1=0, dim2=2).permute(2, 0, 1).softmax(2)


def plan_between(content: Outline, style: Outline, closeness: Tensor, keep_tones: float) -> Tensor:
    """(B, K, J), with rows that sum to one. At a `closeness` (B,) of 0, every row is the style's own proportions."""
    ours, theirs = content.joined(), style.joined()
    is_drawn, closeness = style.is_drawn[:, None, None], closeness[:, None, None]
    # A drawn style is a vocabulary, not a budget: however large its ground is, little of that need be used.
    offered = theirs.masses * (1 - SPARE_GROUND * (is_drawn * closeness.clamp_max(1))[:, 0] * theirs.plainness)
    costs = _costs(ours, theirs, keep_tones, is_drawn) * closeness
    plan = _solved(costs, ours.masses, offered / offered.sum(1, keepdim=True))
    # Within each match, fill goes to fill and lines go to lines, or else both to both.
    apart = (APART * is_drawn).where(torch.arange(plan.shape[1])[:, None] != SKIN, 1) * closeness.clamp_max(1)
    both = plan[..., None] * (style.halves / theirs.masses[..., None])[:, None]
    # Bare paper has no lines to give, so those that fall on it come from the rest of the style.
    all_lines = F.normalize(style.halves[:, None, :, 1], p=1, dim=2)
    lines = F.normalize(
        both[..., 1] + BORROWED * is_drawn * (plan @ theirs.plainness[..., None]) * all_lines, p=1, dim=2
    )
    alike = torch.stack([F.pad(plan[..., None], (0, 1)), F.pad(lines[..., None], (1, 0))], 2)
    return torch.lerp(both[:, :, None], alike, apart[..., None, None]).flatten(3).flatten(1, 2)


def pooling_of(plan: Tensor, masses: Tensor) -> Tensor:
    """(B, K, K): for each part, the parts that go where it goes. They share one map, and so keep their contrast."""
    sent = plan * masses[..., None] + 1e-30
    return plan @ (sent / sent.sum(1, keepdim=True)).mT
