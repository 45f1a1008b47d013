"""Converts linear light between sets of primaries, as SMPTE RP 177 does, with Bradford's change of white."""

import torch
from torch import Tensor

type Primaries = tuple[float, ...]
"""The x and y of red, green, blue and white."""

D65 = (0.3127, 0.3290)
SRGB = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, *D65)
BT2020 = (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, *D65)
DISPLAY_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060, *D65)
CINEMA_P3 = (*DISPLAY_P3[:6], 0.314, 0.351)
BRADFORD = torch.tensor([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]).double()


def _to_cones(primaries: Primaries) -> Tensor:
    """The matrix to cone responses, scaled so that white gives 1 in each."""
    x, y = torch.tensor(primaries, dtype=torch.float64).view(4, 2).T
    cones = BRADFORD @ torch.stack([x, y, 1 - x - y])
    colors = cones[:, :3] / cones[:, 3:]
    return colors * torch.linalg.solve(colors, torch.ones(3, dtype=torch.float64))


def converted(light: Tensor, source: Primaries, target: Primaries) -> Tensor:
    """Of (..., 3). A colour that the target cannot mix gets a channel below zero."""
    if source == target:
        return light
    return light @ torch.linalg.solve(_to_cones(target), _to_cones(source)).T.to(light)
