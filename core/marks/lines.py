"""Where a drawing of a picture has its lines: flow-based differences of Gaussians (Kang et al., 2007)."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ..media import gaussian_blur, resized_bilinear, ridges, size_of, slope, smoothed_along, tangents

# In pixels of the base size: the two Gaussians, the widest ridge, and the means along a line and around it.
FINE, WIDE, RIDGE, ALONG, AROUND = 0.45, 1.2, 2, (0.7, 1.3, 2.0), 2.0
# How much a mark is weakened for having nothing around it, since specks are no lines.
ISOLATION = 0.4
# Many photographs have a thin frame, which is not drawn.
FRAME = 3


def without_frame(x: Tensor, zoom: float) -> Tensor:
    """With zeros along the border, in a map of `zoom` times the base size."""
    frame = min(round(FRAME * zoom), (min(size_of(x)) - 1) // 2)
    return F.pad(F.pad(x, [-frame] * 4), [frame] * 4)


def line_strengths(lightness: Tensor, content: Tensor, outlined: float, coarseness: float) -> Tensor:
    """(B, 2, H, W): how strongly each pixel of `lightness` (B, 1, H, W) is on a dark line, and on a light one.

    `content` is at the base size. Only a style that is `outlined` draws along steps, as well as ridges.
    """
    size, zoom = size_of(lightness), coarseness * lightness.shape[3] / content.shape[3]
    fine = gaussian_blur(lightness, FINE * zoom)
    darker, reach = gaussian_blur(fine, WIDE * zoom) - fine, max(1, round(RIDGE * zoom))
    dark = darker if outlined == 1 else darker.minimum(ridges(-fine, reach) / 2).lerp_(darker, outlined)
    both = torch.cat([dark, (-darker).minimum(ridges(fine, reach) / 2)], 1)
    both = smoothed_along(both, resized_bilinear(tangents(content, AROUND), size), [step * zoom for step in ALONG])
    around = resized_bilinear(gaussian_blur(resized_bilinear(both.relu(), size_of(content)), AROUND), size)
    both = both.lerp_(both.minimum(1.6 * around), ISOLATION)
    return without_frame(both, zoom)


def depths(strengths: Tensor, thresholds: Tensor) -> Tensor:
    """About how many pixels inside a line each pixel is, if lines are where `strengths` pass the thresholds (2,)."""
    slopes = torch.cat([slope(x) for x in strengths.split(1, 1)], 1)
    return (strengths - thresholds[:, None, None]).div_(slopes.mul_(0.7).add_(2e-3)).clamp_(-1.5, 1.5)
