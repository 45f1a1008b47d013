"""What a transport is, and the maps between Gaussians (Mroueh, Wasserstein Style Transfer, 2020)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from ..checks import choose
from .gaussian import RIDGE, Gaussian, cells_per_row, chunk_length, ridged
from .linalg import diagonal, identity_like, spectral, sqrtm, trace

FEW_CHANNELS = 3


class Transport(Protocol):
    """A frozen value that a function has fitted, such as `fit_map` or a rule. It can be kept and applied later."""

    def apply(self, cells: Tensor) -> Tensor:
        """Where the cells (B, N, C) go."""


def monge_matrix(source: Tensor, target: Tensor) -> Tensor:
    """A = L^-T (L^T S_t L)^1/2 L^-1 with S_s = L L^T: the same matrix as the paper's, for one `eigh`."""
    factor = torch.linalg.cholesky(source)
    root = sqrtm(factor.mT @ target @ factor)
    half = torch.linalg.solve_triangular(factor.mT, root, upper=True)
    return torch.linalg.solve_triangular(factor, half, upper=False, left=False)


def wct_matrix(source: Tensor, target: Tensor) -> Tensor:
    """A = S_t^1/2 S_s^-1/2: whitening, then colouring (Li et al., 2017)."""
    return sqrtm(target) @ spectral(source, torch.rsqrt)


def adain_matrix(source: Tensor, target: Tensor) -> Tensor:
    """WCT on the diagonals alone (Huang and Belongie, 2017)."""
    return torch.diag_embed((diagonal(target) / diagonal(source)).sqrt())


METHODS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "monge": monge_matrix,
    "wct": wct_matrix,
    "adain": adain_matrix,
}


@dataclass(frozen=True)
class AffineMap:
    """T(x) = end + matrix (x - start), with one map for each item of a batch, or one for all."""

    matrix: Tensor
    start: Tensor
    end: Tensor

    def _for_rows(self, count: int, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The start, the end and the transposed matrix, for rows of `count` cells."""
        start, end, matrix = (x.to(like) for x in (self.start[:, None], self.end[:, None], self.matrix.mT))
        if count == 1:
            return start, end, matrix
        diagonal_blocks = torch.kron(torch.eye(count, dtype=like.dtype, device=like.device), matrix.contiguous())
        return start.repeat(1, 1, count), end.repeat(1, 1, count), diagonal_blocks

    def apply(self, cells: Tensor) -> Tensor:
        """Move cells (B, N, C), in their own precision."""
        count = cells_per_row(cells)
        if torch.is_grad_enabled():
            start, end, matrix = self._for_rows(1, cells)
            return (cells - start) @ matrix + end
        moved = cells.new_empty(max(len(cells), len(self.matrix)), *cells.shape[1:])
        start, end, wide = self._for_rows(count, cells)
        length = chunk_length(moved)
        for piece, out in zip(cells.split(length, 1), moved.split(length, 1), strict=True):
            centred = (piece.reshape(len(piece), -1, wide.shape[1]) - start).expand(len(out), -1, -1)
            torch.baddbmm(end, centred, wide.expand(len(out), -1, -1), out=out.view(centred.shape))
        return moved

    def blended(self, cells: Tensor, shares: Tensor) -> Tensor:
        """As K maps for each item: a cell (B, N, C) goes to the mean of where they take it, by its shares (B, N, K)."""
        start, end = (x.to(cells).unflatten(0, (-1, shares.shape[2])) for x in (self.start, self.end))
        matrices = self.matrix.mT.to(cells).unflatten(0, start.shape[:2])
        shares, channels = shares.to(cells), cells.shape[2]
        if channels <= FEW_CHANNELS:
            # With so few it is less work to blend the maps than their results.
            own = shares @ torch.cat([matrices, end[:, :, None] - start[:, :, None] @ matrices], 2).flatten(2)
            *rows, moved = own.unflatten(2, (-1, channels)).unbind(2)
            for row, channel in zip(rows, cells.split(1, 2), strict=True):
                moved = torch.addcmul(moved, row, channel)
            return moved
        pieces, length = [], max(256, chunk_length(cells) // shares.shape[2])
        for piece, share in zip(cells.split(length, 1), shares.split(length, 1), strict=True):
            centred = (piece[:, :, None] - start[:, None]).mul_(share[..., None])
            pieces.append(torch.baddbmm(share @ end, centred.flatten(2), matrices.flatten(1, 2)))
        return torch.cat(pieces, 1)

    def partway(self, t: Tensor) -> "AffineMap":
        """McCann's interpolation (1997), (1 - t) x + t T(x), with t of shape (B,)."""
        matrix = identity_like(self.matrix).lerp(self.matrix, t[:, None, None])
        return AffineMap(matrix, self.start, self.start.lerp(self.end, t[:, None]))

    def push(self, gaussian: Gaussian) -> Gaussian:
        mean = self.end + ((gaussian.mean - self.start)[:, None] @ self.matrix.mT)[:, 0]
        return Gaussian(mean, self.matrix @ gaussian.cov @ self.matrix.mT)

    def cost(self, source: Gaussian) -> Tensor:
        """The mean squared distance that the cells of the Gaussian it was fitted on are moved."""
        change = self.matrix - identity_like(self.matrix)
        return (self.end - self.start).square().sum(-1) + ((change @ source.cov) * change).sum((-2, -1))


@dataclass(frozen=True)
class BlendedMap:
    """Each cell goes to a weighted sum of where several maps take it. `shares` are (1, N, 1), and sum to one."""

    maps: Sequence[Transport]
    shares: Sequence[Tensor]

    def apply(self, cells: Tensor) -> Tensor:
        total = torch.zeros_like(cells)
        for transport, share in zip(self.maps, self.shares, strict=True):
            total.addcmul_(transport.apply(cells), share.to(cells))
        return total


def _stretched(matrix: Tensor, axis: Tensor, gain: Tensor) -> Tensor:
    """The matrices (B, C, C) with each row lengthened `gain` times along the unit vector `axis`."""
    return torch.addcmul(matrix, (gain - 1) * (matrix @ axis[:, None]), axis)


def fit_map(
    source: Gaussian, target: Gaussian, method: str = "monge", ridge: float = RIDGE, kept: Tensor | None = None
) -> AffineMap:
    """The map of `method` between Gaussians of C channels, with one ridge on both.

    Moving along the vector `kept` (C,) costs more, so the map keeps the order of the cells along it. Its squared
    length is the variance that this direction gains in the cost, as a multiple of the whole cloud's.
    """
    solve, covs = choose(METHODS, method, "method"), ridged([source, target], ridge)
    if kept is None or not kept.any():
        return AffineMap(solve(*covs), source.mean, target.mean)
    axis = kept / kept.norm()
    smallness = [trace(cov) / (cov @ axis @ axis) for cov in covs]
    gain = (1 + kept.square().sum() * (smallness[0] * smallness[1]).sqrt()).sqrt()[:, None, None]
    stretched = (_stretched(_stretched(cov, axis, gain).mT, axis, gain) for cov in covs)
    matrix = _stretched(_stretched(solve(*stretched).mT, axis, 1 / gain).mT, axis, gain)
    return AffineMap(matrix, source.mean, target.mean)


def bounded(affine: AffineMap, cells: Gaussian, target: Gaussian) -> AffineMap:
    """The map, weakened in the directions where it would throw `cells` well beyond their own spread and the target's.

    A map that is fitted on a small or plain part has no bound on the rest.
    """
    offset = (cells.mean - affine.start)[:, None]
    before = cells.cov + offset.mT @ offset
    # The cells' own spread suits them only about where they are: shifted far, it would run out of range.
    shift = (affine.end - affine.start).square().sum(1) / trace(before).clamp_min(1e-12)
    own = before * (1.2 - 2 * shift).clamp(0, 1)[:, None, None]
    (limit,) = ridged([Gaussian(target.mean, own + 1.5 * target.cov)], RIDGE)
    factor = torch.linalg.cholesky(limit)
    whitened = torch.linalg.solve_triangular(factor, affine.matrix, upper=False)
    shrink = spectral(whitened @ before @ whitened.mT, lambda values: values.clamp_min(1).rsqrt())
    return AffineMap(factor @ shrink @ whitened, affine.start, affine.end)


def within_span(affine: AffineMap, target: Gaussian) -> AffineMap:
    """The map without what its ridge leaves along directions in which the target has no spread, as grey has no hue."""
    kept = spectral(target.cov, lambda values: values / (values + 1e-5 * values[:, -1:] + 1e-12))
    return AffineMap(kept @ affine.matrix, affine.start, affine.end)
