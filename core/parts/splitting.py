"""Splits a picture into soft parts: all its skin, all its hair, and clusters of its cues for the rest.

Every choice is soft, so that a preview and its print find much the same parts.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..media import Wrap, bordered, cells_of, map_of, resized_bilinear, size_of
from ..transport import squared_distances
from .cues import Cues, Survey
from .dinov2 import PATCH
from .people import NAMED

# How much looks count in a cell's distance from a cluster, beside its token of unit length.
LIGHTNESS, CHROMA, BUSYNESS = 1.3, 2.0, 0.12
SOFTNESS, SEEDING_SOFTNESS, ROUNDS = 0.06, 0.03, 8
# A pixel takes its part from the cells within this many, by their distance and by how far their colour is from its own.
REACH, CELL_SPREAD, COLOR_SPREAD = 2, 1.0, 0.04


def _points(survey: Survey, groups: int | None) -> Tensor:
    cues = Cues.of(cells_of(survey.cues, groups))
    return torch.cat([cues.token, LIGHTNESS * cues.lightness, CHROMA * cues.chroma, BUSYNESS * cues.busyness], 2)


def _unnamed(survey: Survey) -> Tensor:
    """How far each cell is free of people. One that is partly a head has a head's token, and would paint a halo."""
    return (1 - F.avg_pool2d(survey.people.sum(1, keepdim=True), PATCH)).clamp_min(1e-2) ** 4


def means_under(members: Tensor, vectors: Tensor) -> Tensor:
    """(B, K, D), of vectors (B, N, D) in K parts by weights (B, N, K). An empty part has the mean of all."""
    members = members + 1e-12
    return (members / members.sum(1, keepdim=True)).mT @ vectors


def fit_centres(survey: Survey, weights: Tensor | None, groups: int | None, count: int) -> Tensor:
    """For `count` parts, by soft k-means from far-apart seeds. There is a set for each group of frames."""
    shown = _unnamed(survey)
    shown = shown if weights is None else shown * resized_bilinear(weights, size_of(shown))
    points, shown = _points(survey, groups), cells_of(shown, groups)
    # Busy cells weigh more, or a plain ground would take most of the parts.
    shown = shown * Cues.of(cells_of(survey.cues, groups)).busyness.exp()
    centres = means_under(shown, points)
    nearest = squared_distances(points, centres)
    for _ in range(count - len(NAMED) - 1):
        seed = (nearest / SEEDING_SOFTNESS + (shown + 1e-30).log()).softmax(1).mT @ points
        # One step toward the cells around it, or every seed would be some odd cell.
        seed = ((shown + 1e-30).log() - squared_distances(points, seed) / SOFTNESS).softmax(1).mT @ points
        centres, nearest = torch.cat([centres, seed], 1), nearest.minimum(squared_distances(points, seed))
    for _ in range(ROUNDS):
        centres = means_under(shown * (squared_distances(points, centres) / -SOFTNESS).softmax(2), points)
    return centres


def split(survey: Survey, centres: Tensor, wrap: Wrap) -> Tensor:
    """How much each pixel of the survey belongs to each part, as a map (B, 2 K, H, W).

    Each part comes as its fill and then its lines. One Gaussian for both would spread the lines as cracks.
    """
    points = _points(survey, 1 if len(survey.cues) % len(centres) else len(centres))
    clusters = map_of((squared_distances(points, centres) / -SOFTNESS).softmax(2), survey.cues)
    others = _upsampled(clusters, survey, wrap) * (1 - survey.people.sum(1, keepdim=True)).clamp_min(0)
    parts = torch.cat([survey.people.expand(len(others), -1, -1, -1), others], 1).permute(0, 2, 3, 1)
    halves = torch.cat([1 - survey.lines, survey.lines], 1).permute(0, 2, 3, 1)
    return (parts[..., None] * halves[..., None, :]).flatten(3).permute(0, 3, 1, 2)


def _neighbours(x: Tensor, wrap: Wrap) -> Tensor:
    """(B, cells, neighbours, C)"""
    return F.unfold(bordered(x, REACH, wrap), 2 * REACH + 1).unflatten(1, (x.shape[1], -1)).permute(0, 3, 2, 1)


def _nearness(like: Tensor) -> Tensor:
    """The logarithm of the weight that each pixel of a cell gives each neighbouring cell, by distance alone."""
    pixels = (torch.arange(PATCH, device=like.device) + 0.5) / PATCH - 0.5
    along = (pixels[:, None] - torch.arange(-REACH, REACH + 1, device=like.device)).square() / (-2 * CELL_SPREAD**2)
    return (along[:, None, :, None] + along[None, :, None]).reshape(PATCH**2, -1)


def _upsampled(members: Tensor, survey: Survey, wrap: Wrap) -> Tensor:
    """From cells to pixels, along the picture's own edges: joint bilateral upsampling (Kopf et al., 2007)."""
    height, width = size_of(members)
    blocks = survey.pixels.unflatten(2, (height, PATCH)).unflatten(4, (width, PATCH))
    pixels = blocks.permute(0, 2, 4, 3, 5, 1).reshape(len(blocks), height * width, PATCH**2, 3)
    means = F.avg_pool2d(survey.pixels, PATCH)
    spread = (F.avg_pool2d(survey.pixels.square(), PATCH) - means.square()).sum(1, keepdim=True) + COLOR_SPREAD**2
    apart = squared_distances(pixels, _neighbours(means, wrap)).clamp_min_(0).div_(_neighbours(spread, wrap).mT)
    # Each cell's colours are taken as a Student's t. So a plain cell claims its own colour from a mixed one beside it,
    # and the long tail keeps a highlight, whose colour no cell has, with the cells around it.
    has_say = _neighbours(_unnamed(survey).log() - 1.5 * spread.log(), wrap).mT
    weights = apart.log1p_().mul_(-3).add_(has_say).add_(_nearness(pixels)).softmax(3)
    shares = (weights @ _neighbours(members, wrap)).square()
    shares = (shares / shares.sum(3, keepdim=True)).view(-1, height, width, PATCH, PATCH, members.shape[1])
    return map_of(shares.transpose(2, 3), survey.pixels)
