"""Gaussians of clouds of vectors, and the distance between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from .linalg import add_to_diagonal, diagonal, sqrtm, trace

# The ridge is a share of the mean variance. Less turns the faint directions of a flat sky into noise.
RIDGE = 3e-3
RIDGE_FLOOR = 1e-8
ROUNDING = 3e-6
CHUNK_VALUES = 2**19


@dataclass(frozen=True)
class Gaussian:
    """Means (B, C) and raw covariances (B, C, C), in float64 on the CPU, where small solves are fastest."""

    mean: Tensor
    cov: Tensor

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, items: slice | list[int]) -> "Gaussian":
        """A single Gaussian stands for every item of a batch."""
        return self if len(self) == 1 else Gaussian(self.mean[items], self.cov[items])

    def rounded(self) -> "Gaussian":
        """To what a file holds in single precision, and as one triangle."""
        return Gaussian(self.mean.float().double(), ((self.cov + self.cov.mT) / 2).float().double())


def concatenate(gaussians: Sequence[Gaussian]) -> Gaussian:
    return Gaussian(torch.cat([g.mean for g in gaussians]), torch.cat([g.cov for g in gaussians]))


def merged(parts: Gaussian, weights: Tensor) -> Gaussian:
    """The moments of B * K mixtures, with weights (B, K, J) whose rows sum to one, of B * J or else of J Gaussians."""
    channels = parts.mean.shape[1]
    means, covs = (x.reshape(-1, weights.shape[2], x[0].numel()) for x in (parts.mean, parts.cov))
    mean = weights @ means
    apart = means[:, None] - mean[:, :, None]
    between = (apart * weights[..., None]).mT @ apart
    return Gaussian(mean.flatten(0, 1), (weights @ covs).view(-1, channels, channels) + between.flatten(0, 1))


def chunk_length(cells: Tensor) -> int:
    """How many cells to take at a time, so that temporaries stay in a CPU's cache."""
    return max(1, CHUNK_VALUES * (1 if cells.is_cpu else 64) // (len(cells) * cells.shape[-1] * 256)) * 256


def cells_per_row(cells: Tensor) -> int:
    """How many cells to treat as one long vector. Three colours alone leave a processor's vector units idle."""
    count = max(1, 32 // 2 ** math.ceil(math.log2(cells.shape[-1])))
    return count if cells.shape[1] % count == 0 and cells.stride(2) == 1 else 1


def _sums(cells: Tensor, pivot: Tensor, weights: Tensor | None) -> Tensor:
    """The sums of x - pivot and of its outer products, stacked as (B, 1 + C, C)."""
    count, (batch, _, channels) = cells_per_row(cells) if weights is None else 1, cells.shape
    centred = cells.reshape(batch, -1, count * channels).to(pivot.dtype) - pivot.repeat(1, 1, count)
    weighted = centred if weights is None else centred * weights[..., None]
    blocks = (weighted.mT @ centred).view(batch, count, channels, count, channels).diagonal(dim1=1, dim2=3)
    return torch.cat([weighted.sum(1).view(batch, count, channels).sum(1, keepdim=True), blocks.sum(-1)], 1)


def moments(cells: Tensor, weights: Tensor | None = None) -> Tensor:
    """(B, 2 + C, C), still on the cells' device: a rough mean, and the first and second moments about it."""
    precise, length = torch.promote_types(cells.dtype, torch.float32), chunk_length(cells)
    pieces = cells.split(length, 1)
    shares: Sequence[Tensor | None] = [None] * len(pieces)
    # Sums are taken about a rough mean, or float32 would cancel a small variance beside a large mean.
    if weights is None:
        pivot, mass = cells[:, :: 1 + cells.shape[1] // 512].to(precise).mean(1, keepdim=True), cells.shape[1]
    else:
        weights = weights.to(cells.device, precise)
        weights = weights / weights.sum(1, keepdim=True).clamp_min(1e-30)
        shares = parts = weights.split(length, 1)
        pivot, mass = reduce(torch.add, (w[:, None] @ x.to(precise) for x, w in zip(pieces, parts, strict=True))), 1
    sums = reduce(torch.add, (_sums(x, pivot, w) for x, w in zip(pieces, shares, strict=True)))
    return torch.cat([pivot, sums / mass], 1)


def moments_of_parts(cells: Tensor, shares: Tensor) -> Tensor:
    """The same as (B * K, 2 + C, C), for K sets of weights (B, N, K). All K share one product with the cells."""
    cells, shares = cells.float(), shares / shares.sum(1, keepdim=True).clamp_min(1e-30)
    pivot, length = shares.mean(2)[:, None] @ cells, max(256, chunk_length(cells) // shares.shape[2])
    centred = cells - pivot
    pieces = zip(centred.split(length, 1), shares.split(length, 1), strict=True)
    second = reduce(torch.add, ((w[..., None] * x[:, :, None]).flatten(2).mT @ x for x, w in pieces))
    # One pivot is far from a flat part, whose variance rounding could then make negative.
    second = second.unflatten(1, (shares.shape[2], -1))
    second = add_to_diagonal(second, ROUNDING * trace(second))
    rows = [pivot.expand(-1, shares.shape[2], -1), shares.mT @ centred, second]
    return torch.cat([x.reshape(len(cells) * shares.shape[2], -1, cells.shape[2]) for x in rows], 1)


def from_moments(found: Sequence[Tensor]) -> list[Gaussian]:
    """All are read at once, because each read waits for the device."""
    numbers = torch.cat([x.flatten() for x in found]).cpu().split([x.numel() for x in found])
    gaussians = []
    for flat, x in zip(numbers, found, strict=True):
        pivot, offset, second = (part.double() for part in flat.view(x.shape).tensor_split([1, 2], 1))
        gaussians.append(Gaussian((pivot + offset)[:, 0], (second + second.mT) / 2 - offset.mT @ offset))
    return gaussians


def measure(cells: Tensor, weights: Tensor | None = None) -> Gaussian:
    """The weighted mean and covariance (divided by n) of cells (B, N, C), with weights (B or 1, N)."""
    return from_moments([moments(cells, weights)])[0]


def ridged(gaussians: Sequence[Gaussian], ridge: float) -> list[Tensor]:
    """The covariances with one ridge, the same for all, so that equal inputs stay equal."""
    variance = reduce(torch.add, (diagonal(g.cov).mean(-1) for g in gaussians)) / len(gaussians)
    return [add_to_diagonal(g.cov, ridge * variance + RIDGE_FLOOR) for g in gaussians]


def w2_squared(a: Gaussian, b: Gaussian) -> Tensor:
    """|m_a - m_b|^2 + tr(S_a + S_b - 2 (S_a^1/2 S_b S_a^1/2)^1/2), for each item."""
    root = sqrtm(a.cov)
    shared = torch.linalg.eigvalsh(root @ b.cov @ root).clamp_min(0).sqrt().sum(-1)
    return ((a.mean - b.mean).square().sum(-1) + trace(a.cov) + trace(b.cov) - 2 * shared).clamp_min(0)
