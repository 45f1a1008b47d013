"""The uneven light on a photograph of a material: a smooth surface under its detail."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import torch
from torch import Tensor

from .grids import cells_of, size_of
from .lattices import Lattice
from .resampling import resized_bilinear

CELLS = 32
# A supple surface follows spotlights and shadows, but would flatten objects too. So it must explain nearly everything.
STIFF, SUPPLE, NEARLY_ALL = 2, 4, 0.85
# Light multiplies colours, down to about this black. Its correction is at most a factor of e.
BLACK, STRONGEST = 0.06, 1.0
# Trust in the surface grows as it explains from the first to the second share of the broad variation.
CHANCE, CERTAIN = 0.12, 0.3
HARMONICS = 4


@dataclass(frozen=True)
class Lighting:
    surface: Tensor
    """(1, C, CELLS, CELLS), which changes no average."""
    multiplies: bool
    """Light on colours does. On other maps and on latents it adds."""
    trust: float

    def _applied(self, x: Tensor, sign: int) -> Tensor:
        if not self.trust:
            return x
        surface = self.surface.to(x) * (sign * self.trust)
        if self.multiplies:
            return (
                (x + BLACK).mul_(resized_bilinear(surface.clamp(-STRONGEST, STRONGEST).exp(), size_of(x))).sub_(BLACK)
            )
        return x + resized_bilinear(surface, size_of(x))

    def removed(self, x: Tensor) -> Tensor:
        return self._applied(x, -1)

    def restored(self, x: Tensor) -> Tensor:
        return self._applied(x, 1)


EVEN_LIGHT = Lighting(torch.zeros(1, 1, CELLS, CELLS), multiplies=False, trust=0.0)
_STEPS = (torch.arange(CELLS, dtype=torch.float64) + 0.5) * 2 / CELLS - 1
_POINTS = torch.cartesian_prod(_STEPS, _STEPS)


@cache
def _monomials(degree: int) -> Tensor:
    powers = [(i, j) for i in range(degree + 1) for j in range(degree + 1 - i) if i + j]
    return torch.stack([_POINTS[:, 0] ** i * _POINTS[:, 1] ** j for i, j in powers], 1)


def _pattern(lattice: Lattice | None, sides: Tensor) -> Tensor:
    """Columns for a constant and for the lattice's broad waves, so that wide stripes are not taken for light."""
    if lattice is None:
        return torch.ones_like(_POINTS[:, :1])
    multiples = list(product(range(-HARMONICS, HARMONICS + 1), repeat=len(lattice.waves)))
    cycles = _POINTS.new_tensor(multiples) @ lattice.waves * sides
    angles = torch.pi * _POINTS @ cycles[cycles.abs().amax(1) < CELLS / 2].T
    return torch.cat([angles.cos(), angles.sin()], 1)


def _surface(values: Tensor, weights: Tensor, pattern: Tensor, inverse: Tensor, degree: int) -> tuple[Tensor, float]:
    """The polynomial that fits the values (N, C) best beside the pattern, and the share of their variance in it."""
    smooth = _monomials(degree)
    basis, left = (x - pattern @ (inverse @ x) for x in (smooth * weights, values * weights))
    # The ridge keeps the surface tame where nothing is visible.
    amounts = torch.linalg.solve(basis.T @ basis + 0.1 * torch.eye(smooth.shape[1]), basis.T @ left)
    return (smooth - smooth.mean(0)) @ amounts, float((basis @ amounts).square().sum() / (left.square().sum() + 1e-2))


def fit_lighting(pixels: Tensor, visible: Tensor | None, lattice: Lattice | None, multiplies: bool) -> Lighting:
    """Of a picture (1, C, H, W), of which only the part under the mask `visible` counts."""
    colors = cells_of(resized_bilinear(pixels, (CELLS, CELLS)))[0].cpu().double()
    values = (colors.clamp_min(0) + BLACK).log() if multiplies else colors
    weights = torch.ones_like(values[:, :1])
    if visible is not None:
        weights = cells_of(resized_bilinear(visible, (CELLS, CELLS)))[0].cpu().double() + 1e-6
    pattern = _pattern(lattice, torch.tensor(size_of(pixels))) * weights
    inverse = pattern.pinverse(1e-6)
    surface, explained = _surface(values, weights, pattern, inverse, SUPPLE)
    if explained < NEARLY_ALL:
        surface, explained = _surface(values, weights, pattern, inverse, STIFF)
    if multiplies:
        # The texture keeps its average colour, which is lighter than the average of its logarithm.
        surface += ((weights.T @ (values - surface).exp()) / (weights.T @ values.exp())).log()
    trust = min(max((explained - CHANCE) / (CERTAIN - CHANCE), 0), 1)
    return Lighting(surface.float().view(1, CELLS, CELLS, -1).permute(0, 3, 1, 2), multiplies, trust)
