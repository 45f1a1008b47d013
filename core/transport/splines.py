"""Fits a smooth table of colours: a quadratic B-spline in three dimensions, with limits on its slope.

A spline stays within the range of its control points, so it rolls off at black and white and never clips.
"""

from collections.abc import Callable
from functools import cache, reduce

import torch
from torch import Tensor

from .linalg import inverse
from .tables import TABLE_SIZE, ColorTable, lattice

CONTROLS = 8
# The slope is held to its limits at this many points along each side.
SITES = 13
# Along the grey axis a table rises at least this fast, so no shadow or highlight loses all its detail.
GENTLEST = 0.15
# No one channel may have more than this share of the slope, or the colour noise of a JPEG would show.
ONE_CHANNEL = 0.8
ROUNDS, STEPS_A_ROUND = 10, 4
# What the fit weighs against the mean squared error: bending, and leaving the first map where there are no colours.
STIFFNESS, INERTIA = 2e-6, 2e-3
# How hard the limits pull in each round (the penalties of ADMM).
SLOPE_PULL, RANGE_PULL = 0.02, 0.1

_KNOTS = torch.cat([torch.zeros(2), torch.linspace(0, 1, CONTROLS - 1), torch.ones(2)])
# With its control points at these places, the spline is the identity.
_PLACES = (_KNOTS[1:-2] + _KNOTS[2:-1]) / 2


def _basis(x: Tensor, degree: int = 2) -> Tensor:
    """The weight (N, CONTROLS) of each control point at x (N,), by de Boor's recursion."""
    x, knots = x.clamp(0, 1 - 1e-7)[:, None], _KNOTS
    weights = ((knots[:-1] <= x) & (x < knots[1:])).float()
    for order in range(1, degree + 1):
        rising = (x - knots[:-order]) / (knots[order:] - knots[:-order]).clamp_min(1e-9)
        weights = (rising * weights)[:, :-1] + ((1 - rising) * weights)[:, 1:]
    return weights


def _along_axes(blue: Tensor, plane: Tensor, values: Tensor) -> Tensor:
    """Lattices (M or 1, 3, old^3) as (M, 3, new^3), through matrices for blue (M, new, old) and for the other two."""
    planes = values.reshape(len(values), -1, plane.shape[2]).expand(len(plane), -1, -1) @ plane.mT
    return (blue[:, None] @ planes.unflatten(1, (3, -1))).flatten(2)


@cache
def _operators() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The two that give the slopes along the three axes, and the quadratic forms of mean squared slope and bending."""
    sites = torch.linspace(0, 1, SITES)
    slope = _basis(sites, 1)[:, 1:-1] @ (torch.eye(CONTROLS).diff(dim=0) / _PLACES.diff()[:, None])
    by_order = [_basis(sites), slope, slope.diff(dim=0) * (SITES - 1)]

    def form(*axes: int) -> Tensor:
        matrices = [by_order[axes.count(axis)] for axis in range(3)]
        return reduce(torch.kron, [x.T @ x / len(x) for x in matrices])

    blue, green, red = ([by_order[axis == other] for axis in range(3)] for other in range(3))
    planes = torch.stack([torch.kron(*pair) for pair in zip(green, red, strict=True)])
    bends = [form(first, second) for first in range(3) for second in range(3)]
    return torch.stack(blue), planes, form(0) + form(1) + form(2), torch.stack(bends).sum(0)


def _design(colors: Tensor, basis: Tensor) -> Tensor:
    """The weights (controls, N) that a table, whose points have `basis`, gives the control points at each colour."""
    place = colors.clamp(0, 1).T * (TABLE_SIZE - 1)
    below = place.long().clamp_max(TABLE_SIZE - 2)
    red, green, blue = basis.T[:, below].lerp(basis.T[:, below + 1], place - below).contiguous().unbind(1)
    return ((blue[:, None] * green)[:, :, None] * red).flatten(0, 2)


def _limited(slopes: Tensor, steepest: float) -> Tensor:
    """Gradients (3 axes, ...) near these, whose sizes add up to `steepest` at most."""
    slopes = slopes + (GENTLEST - slopes.sum(0)).clamp_min(0) / 3
    sizes = slopes.abs().clamp_max(max(1, ONE_CHANNEL * steepest))
    excess = sizes.sum(0) - steepest
    cut = torch.maximum(excess / 3, (excess - sizes.amin(0)) / 2).clamp_min(0)
    return (sizes - cut).clamp_min(0).copysign(slopes)


def fit_table(
    colors: Tensor, first: Callable[[Tensor], Tensor], aim: Callable[[Tensor], Tensor], exposure: float, steepest: float
) -> ColorTable:
    """Starting from the map `first`, move colours (N, 3) to where `aim` sends them, round after round.

    The colours are multiplied by `exposure`, and after that no step between two grows more than `steepest` times.
    """
    steps = torch.linspace(0, 1, TABLE_SIZE)
    lift = exposure**4 - 1
    basis = _basis(exposure * steps / (1 + lift * steps**4) ** 0.25)
    design, (blue, planes, slope_form, bend_form) = _design(colors, basis), _operators()
    start = first(lattice(_PLACES) / exposure).clamp(0, 1).T
    size_form = torch.eye(CONTROLS**3) / CONTROLS**3
    prior = STIFFNESS * bend_form + INERTIA * (slope_form / 10 + size_form)
    solver = inverse(design @ design.T / len(colors) + prior + SLOPE_PULL * slope_form + RANGE_PULL * size_form)

    controls, staying, slope_debt, range_debt = start, start @ prior, torch.zeros(1), torch.zeros(1)
    for _ in range(ROUNDS):
        wish = aim((controls @ design).T).T @ design.T / len(colors) + staying
        for _ in range(STEPS_A_ROUND):
            steep, wide = _along_axes(blue, planes, controls[None]) + slope_debt, controls + range_debt
            gentle, in_range = _limited(steep, steepest), wide.clamp(0, 1)
            slope_debt, range_debt = steep - gentle, wide - in_range
            slope_pull = SLOPE_PULL / SITES**3 * _along_axes(blue.mT, planes.mT, gentle - slope_debt).sum(0)
            controls = (wish + slope_pull + RANGE_PULL / CONTROLS**3 * (in_range - range_debt)) @ solver
    table = _along_axes(basis[None], torch.kron(basis, basis)[None], controls.clamp(0, 1)[None])
    return ColorTable(table.mT.contiguous())
