"""Functions of symmetric positive semi-definite matrices, batched over leading dimensions."""

from collections.abc import Callable

import torch
from torch import Tensor


def from_spectrum(values: Tensor, vectors: Tensor) -> Tensor:
    return (vectors * values.unsqueeze(-2)) @ vectors.mT


def spectral(matrix: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `function` to the eigenvalues."""
    values, vectors = torch.linalg.eigh(matrix)
    return from_spectrum(function(values), vectors)


def sqrtm(matrix: Tensor) -> Tensor:
    """The gradient of `eigh` divides by eigenvalue gaps. The root's own, used here, divides by sums and is stable."""
    values, vectors = torch.linalg.eigh(matrix.detach())
    roots = values.clamp_min(0).sqrt()
    if not matrix.requires_grad:
        return from_spectrum(roots, vectors)
    sums = (roots[..., None] + roots[..., None, :]).clamp_min(1e-12)
    # Zero, but with the gradient of the first-order change.
    change = vectors.mT @ (matrix - matrix.detach()) @ vectors / sums
    return vectors @ (roots.diag_embed() + change) @ vectors.mT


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
    return torch.addcmul(matrix, amount[..., None, None], identity_like(matrix))
