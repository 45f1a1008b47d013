"""A picture's textons. Each is the mean of like patches from different places, so none is a piece of the picture."""

import math

import torch
from torch import Tensor

from ..media import resized_bilinear, size_of
from ..transport import squared_distances
from .patches import SIDE, split, with_a_patch

# How many patches are drawn for each texton, and how many of them make one.
MOST_TEXTONS, CANDIDATES, CLUSTER = 768, 8, 3


def _drawn_patches(pixels: Tensor, weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Patches (N, 3, 16, 16) from where the weights are full, and their places (N, 2)."""
    patches, chooser = pixels.unfold(2, SIDE, 1).unfold(3, SIDE, 1), torch.Generator().manual_seed(0)
    height, width = size_of(patches)
    chances = resized_bilinear(weights, (max(1, height // SIDE), max(1, width // SIDE))).cpu()
    chances = (chances.expand(len(pixels), -1, -1, -1) / chances.amax()) ** 8 + 1e-12
    cells = torch.multinomial(chances.flatten(), count, replacement=True, generator=chooser)
    frames, _, *cell = torch.unravel_index(cells, chances.shape)
    shares = (torch.stack(cell, 1) + torch.rand(count, 2, generator=chooser)) / torch.tensor(size_of(chances))
    places = (shares * torch.tensor([height - 1, width - 1])).round()
    return patches[frames, :, places[:, 0].long(), places[:, 1].long()].cpu(), places


def textons_of(pixels: Tensor, weights: Tensor) -> Tensor:
    """(N, 3, 16, 16) of 8 bits, from frames (B, 3, H, W). Together they have at most half of the frames' area."""
    pixels = with_a_patch(pixels)
    count = min(MOST_TEXTONS, math.ceil(pixels[:, 0].numel() / SIDE**2 / 2))
    patches, places = _drawn_patches(pixels, weights, count * CANDIDATES)
    coarse, fine = split(patches)
    keys = torch.cat([coarse[:, :3] / 2, coarse[:, 3:], 2 * fine.norm(dim=1, keepdim=True)], 1)
    overlaps = squared_distances(places[:count], places) < 2 * SIDE**2
    others = squared_distances(keys[:count], keys).add_(overlaps, alpha=1e4).topk(CLUSTER - 1, largest=False).indices
    clusters = torch.cat([torch.arange(count)[:, None], others], 1)
    means, fine = patches[clusters].mean(1), fine[clusters]
    # Averaging weakens the grain, which the patches do not share.
    gain = (fine.norm(dim=2).mean(1) / (fine.mean(1).norm(dim=1) + 1e-6)).clamp(1, CLUSTER**0.5)
    means += (fine.mean(1) * (gain[:, None] - 1)).view_as(means)
    return (means.clamp(0, 1) * 255).round().byte()
