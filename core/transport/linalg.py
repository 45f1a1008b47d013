"""Functions of symmetric positive semi-definite matrices, batched over leading dimensions."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def from_spectrum(values: Tensor, vectors: Tensor) -> Tensor:
    return (vectors * values.unsqueeze(-2)) @ vectors.mT


def spectral(matrix: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `function` to the eigenvalues."""
    values, vectors = torch.linalg.eigh(matrix)
    return from_spectrum(function(values), vectors)


class _SquareRoot(torch.autograd.Function):
    """The backward of `eigh` divides by eigenvalue gaps; the root's own divides by sums, and is stable."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor) -> Tensor:
        values, vectors = torch.linalg.eigh(matrix)
        roots = values.clamp_min(0).sqrt()
        ctx.save_for_backward(roots, vectors)
        return from_spectrum(roots, vectors)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        roots, vectors = ctx.saved_tensors
        sums = roots.unsqueeze(-1) + roots.unsqueeze(-2)
        return vectors @ (vectors.mT @ gradient @ vectors / sums) @ vectors.mT


def sqrtm(matrix: Tensor) -> Tensor:
    return _SquareRoot.apply(matrix)


def inverse(matrix: Tensor) -> Tensor:
    """Through Cholesky, because batched LU fails on a CPU once a program has set torch's thread count."""
    return torch.cholesky_inverse(torch.linalg.cholesky(matrix))


def diagonal(matrix: Tensor) -> Tensor:
    return matrix.diagonal(dim1=-2, dim2=-1)


def trace(matrix: Tensor) -> Tensor:
    return diagonal(matrix).sum(-1)


def identity_like(matrix: Tensor) -> Tensor:
    return torch.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def add_to_diagonal(matrix: Tensor, amount: Tensor) -> Tensor:
    return matrix + amount[..., None, None] * identity_like(matrix)
