"""Gaussians of clouds of vectors, and the distance between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from .linalg import add_to_diagonal, diagonal, sqrtm, trace

# The ridge is a share of the mean variance. Less turns the faint directions of a flat sky into noise.
RIDGE = 3e-3
RIDGE_FLOOR = 1e-8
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

    def pooled(self, masses: Tensor | None = None) -> "Gaussian":
        """The one Gaussian of all the batch's clouds together."""
        shares = torch.ones(len(self), dtype=self.mean.dtype) if masses is None else masses.to(self.mean)
        shares = shares / shares.sum().clamp_min(1e-30)
        mean = shares @ self.mean
        offsets = self.mean - mean
        return Gaussian(mean[None], (torch.tensordot(shares, self.cov, 1) + (offsets.T * shares) @ offsets)[None])


def concatenate(gaussians: Sequence[Gaussian]) -> Gaussian:
    return Gaussian(torch.cat([g.mean for g in gaussians]), torch.cat([g.cov for g in gaussians]))


def chunk_length(cells: Tensor) -> int:
    """How many cells to take at a time, so that temporaries stay in a CPU's cache."""
    return max(256, CHUNK_VALUES * (1 if cells.is_cpu else 64) // (len(cells) * cells.shape[-1]))


def measure(cells: Tensor, weights: Tensor | None = None) -> Gaussian:
    """The weighted mean and covariance (divided by n) of cells (B, N, C), with weights (B or 1, N)."""
    length, precise = chunk_length(cells), torch.promote_types(cells.dtype, torch.float32)
    if weights is None:
        shares, thin = cells.new_ones(1, cells.shape[1], dtype=precise), max(1, cells.shape[1] // 512)
    else:
        shares, thin = weights.to(cells.device, precise), 1
    # Sums are taken about a rough mean, or float32 would cancel a small variance beside a large mean.
    pieces = list(zip(cells.split(length, 1), shares[:, None].split(length, 2), strict=True))
    probes = pieces if thin == 1 else [(cells[:, ::thin], shares[:, None, ::thin])]
    pivot = sum(w @ x.detach().to(precise) for x, w in probes) / shares[:, None, ::thin].sum(2, True).clamp_min(1e-30)
    sums = []
    for piece, share in pieces:
        centred = piece.to(precise) - pivot
        weighted = centred if weights is None else centred * share.mT
        sums.append(torch.cat([share @ centred, weighted.mT @ centred], 1))
    moments = reduce(torch.add, sums).cpu().double() / shares.sum(1).cpu().double().clamp_min(1e-30)[:, None, None]
    offset, second = moments[:, :1], moments[:, 1:]
    return Gaussian((pivot.cpu().double() + offset)[:, 0], (second + second.mT) / 2 - offset.mT @ offset)


def ridged(gaussians: Sequence[Gaussian], ridge: float) -> list[Tensor]:
    """The covariances with one ridge, the same for all, so that equal inputs stay equal."""
    variance = reduce(torch.add, (diagonal(g.cov).mean(-1) for g in gaussians)) / len(gaussians)
    return [add_to_diagonal(g.cov, ridge * variance + RIDGE_FLOOR) for g in gaussians]


def w2_squared(a: Gaussian, b: Gaussian) -> Tensor:
    """|m_a - m_b|^2 + tr(S_a + S_b - 2 (S_a^1/2 S_b S_a^1/2)^1/2), for each item."""
    root = sqrtm(a.cov)
    shared = torch.linalg.eigvalsh(root @ b.cov @ root).clamp_min(0).sqrt().sum(-1)
    return ((a.mean - b.mean).square().sum(-1) + trace(a.cov) + trace(b.cov) - 2 * shared).clamp_min(0)
