"""Flat fills: a picture's few colours, and which of them each place of a painting takes."""

import torch
from torch import Tensor

from ..media import cells_of, gaussian_blur, map_of, mean_of_like, resized_bilinear, scaled, size_of
from ..parts import lightness_of
from ..transport import squared_distances
from .gamut import METRIC

# Colours within the first of these are one, and within the second they are shades of one fill.
SAME_COLOR, SAME_FILL = 0.04, 0.14
MOST_FILLS, SMALLEST_FILL = 14, 0.003
# Content within this of a place's own colour is the same shape.
SAME_SHAPE = 0.075
NEAR, FAR = (1, 2, 4), (2, 4, 8, 16, 32)
# How much of the content's contrast with its surroundings is added, so that shapes that differ get different fills.
CONTRAST, SURROUNDINGS = 0.4, 1 / 20
# The deviation of the colours that vote for a fill, and the power of its share that favours it.
SPREAD, PRIOR = 0.17, 0.15
# Each round of blurring and choosing again takes the curvature out of the edges.
ROUNDINGS, ROUNDNESS = (8, 16), 1.2


def fills_in(colors: Tensor) -> tuple[Tensor, Tensor]:
    """The densest colours (K, 3) of a sample (N, 3), each apart from those before it, and their shares (K,)."""
    distances = squared_distances(colors, colors)
    is_same, left = (distances < SAME_COLOR**2).float(), torch.ones(len(colors))
    fills, shares = list[Tensor](), list[Tensor]()
    while len(fills) < MOST_FILLS:
        densest = (is_same @ left * left).argmax()
        core, shades = is_same[densest] * left, (distances[densest] < SAME_FILL**2) * left
        if fills and shades.mean() < SMALLEST_FILL:
            break
        # The median is a flat fill's exact colour, whatever its edges add.
        fills.append(colors[core > 0].median(0).values)
        shares.append(shades.mean())
        left = left - shades
    return torch.stack(fills), torch.stack(shares)


def hardened(votes: Tensor, power: float) -> Tensor:
    """Votes (B, K, h, w) as shares that sum to one, nearer to a single choice."""
    # Numbers that are too small for float32 would slow a CPU tenfold.
    shares = (votes / votes.amax(1, keepdim=True)).clamp_min_(1e-9 ** (1 / power)).pow_(power)
    return shares.div_(shares.sum(1, keepdim=True))


def evened(painting: Tensor, content: Tensor, weights: Tensor) -> Tensor:
    """The painting's colours without its strokes, in the content's shapes."""
    both = mean_of_like(torch.cat([painting * weights, weights], 1), content / SAME_SHAPE, NEAR)
    size = size_of(content)
    surroundings = gaussian_blur(resized_bilinear(content, scaled(size, 2.5 * SURROUNDINGS)), 1.4)
    return (both[:, :3] / both[:, 3:]).add_(content - resized_bilinear(surroundings, size), alpha=CONTRAST)


def chosen_fills(
    colors: Tensor, content: Tensor, weights: Tensor, fills: Tensor, odds: Tensor, coarseness: float
) -> Tensor:
    """Shares (B, K, h, w) of the fills (K, 3), which have prior `odds` (B, K, h, w).

    Each pixel votes for the fills near its colour, and each of the content's shapes takes what most of it wants.
    """
    metric = METRIC.to(colors)
    distances = map_of(squared_distances(cells_of(colors) @ metric, (fills @ metric)[None]), colors).contiguous()
    logits = distances.div_(-2 * SPREAD**2).add_(odds.log())
    votes = logits.sub_(logits.amax(1, keepdim=True)).clamp_min_(-15).softmax(1)
    shares = mean_of_like(votes * weights, content / SAME_SHAPE, FAR)
    for power in ROUNDINGS:
        shares = gaussian_blur(hardened(shares, power), ROUNDNESS * coarseness)
    return shares


def shades_of(fills: Tensor, among: Tensor, step: float) -> Tensor:
    """For each fill (K, 3), the nearest colour `among` others that is lighter by `step`, or if negative darker."""
    will_do = (lightness_of(among).T - lightness_of(fills)) / step >= 1
    nearest = squared_distances(fills, among).where(will_do, torch.inf).argmin(1)
    return among[nearest].where(will_do.any(1, keepdim=True), fills)
