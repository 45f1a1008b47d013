"""Each larger scale takes its new octave from the style's textons (Freeman et al., 2002).

A patch of the enlarged painting is matched by its coarse part, and gets the fine part of its match.
"""

import math
from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor
from torch.nn import functional as F

from .. import runtime
from ..checks import pick
from ..engine import Features, Move, Stay
from ..matching import Search, fit_search
from ..media import cells_of, ramp, resized_bilinear, sharpened, size_of, window
from ..transport import AffineMap
from .members import Group, Member, Source
from .patches import BASIS, SIDE, STRIDE, WINDOW, joined, split, with_a_patch

# What a patch's mean colour counts for, beside its shape.
COLOR = 0.25
# An enlarged painting is calmer than its style, so its patches are matched at up to this many times their contrast.
MOST_BOOST = 4
# Random guides, at this share of a calm texton's contrast. Without them a plain area would repeat one texton.
GUIDES, CHANCE = 8, 0.5
# Scalings of Sinkhorn's. A balanced use of the textons is what brings whole strokes, where the nearest give grain.
SCALINGS = 12
# How far a patch's coarse part is moved to its match: at the first scale, where it holds the content's shapes, and
# at the later ones. That halves where their values differ by TOO_UNLIKE.
PULL, TOO_UNLIKE = (0.1, 0.8), 0.15
# The gain of the unsharp mask, and the share of a texton's fine part that is laid: of all, and then of its colour.
SHARPENING, FINE, FINE_COLOR = 1.0, 0.8, 0.5
# How much of their textons skin does without, so that eyes and lips stay as they were.
SMOOTH_SKIN = 0.4
# Over this range of deviation, a texton of flat art stops being grain and holds an edge.
GRAIN = (0.015, 0.03)
FITTED_PATCHES, STRIP = 2000, 128


@dataclass(frozen=True)
class Dictionary:
    """The textons of one picture of a mix, as they suit one group of frames."""

    coarse: Tensor
    """(N, D - 3), without the mean colour."""
    fine: Tensor
    contrasts: Tensor
    calm: float
    """The contrast of the calmer textons."""
    pull: float
    to_own: AffineMap
    boost: float
    search: Search | None = None

    def queries(self, found: Tensor, guides: Tensor) -> Tensor:
        colors = self.to_own.apply(found[None, :, :3] / SIDE)[0]
        return torch.cat([(colors - 0.5) * (COLOR * SIDE), found[:, 3:] * self.boost, guides * (CHANCE * self.calm)], 1)

    def changes(self, found: Tensor, guides: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        """What to add to patches (M, D): to their coordinates, and as finer pixels."""
        assert self.search
        index, shapes = self.search.best(self.queries(found, guides)), found[:, 3:]
        contrast, apart = shapes.norm(dim=1, keepdim=True), self.coarse[index] - shapes
        # A rare colour may have no calm texton, and must not take an edge for one.
        shares = shares * (2 * (self.boost * contrast + self.calm) / self.contrasts[index]).clamp_max(1)
        pull = self.pull * shares / (1 + apart.square().sum(1, keepdim=True) / (3 * (TOO_UNLIKE * SIDE) ** 2))
        return apart * pull, F.embedding(index, self.fine).mul_(shares)


def _guides(count: int, seed: int) -> Tensor:
    return F.normalize(torch.randn(count, GUIDES, generator=torch.Generator().manual_seed(seed)), dim=1)


@dataclass(frozen=True)
class LayTextons(Move):
    """It works in strips, since a print is large. Patches are centred on the corners of cells of 8 x 8."""

    dictionaries: tuple[tuple[Dictionary, ...], ...]
    sharpening: tuple[float, ...]
    """Both for each group of frames."""
    basis: Tensor
    windowed: Tensor
    guides: Tensor
    """(1, G, h, w), for each cell."""

    def _strip(self, features: Features, group: int, frames: slice, cells: range, shares: Tensor) -> Tensor:
        wrap, across, margin = features.canvas.wrap, self.guides.shape[3], STRIDE + 2
        rows, columns = (range(STRIDE * x.start - margin, STRIDE * x.stop + margin) for x in (cells, range(across)))
        x = sharpened(window(features.map[frames], rows, columns, wrap), self.sharpening[group])[..., 2:-2, 2:-2]
        found = F.conv2d(x, self.basis, stride=STRIDE)
        corners = range(cells.start, cells.stop + 1), range(across + 1)
        guides, shares = (window(y, *corners, wrap).expand(len(x), -1, -1, -1) for y in (self.guides, shares))
        x, rows_of = x[..., STRIDE:-STRIDE, STRIDE:-STRIDE], [cells_of(y, 1)[0] for y in (found, guides, shares)]
        for dictionary in self.dictionaries[group]:
            coarse, fine = dictionary.changes(*rows_of)
            x = joined(fine.addmm_(coarse, self.windowed).view(len(x), *size_of(found), -1)).add_(x)
        return x

    @override
    def apply(self, features: Features) -> Features:
        made, grid = torch.empty_like(features.map), size_of(self.guides)
        shares = 1 - SMOOTH_SKIN * features.skin(grid) if features.match else torch.ones_like(self.guides[:, :1])
        length, step = len(made) // len(self.dictionaries), STRIP // STRIDE * (1 if made.is_cpu else 16)
        for group in range(len(self.dictionaries)):
            frames = slice(group * length, (group + 1) * length)
            for top in range(0, grid[0], step):
                runtime.report()
                strip = self._strip(features, group, frames, range(top, min(top + step, grid[0])), pick(shares, frames))
                own = made[frames, :, STRIDE * top : STRIDE * (top + step)]
                own.copy_(strip[..., : own.shape[2], : own.shape[3]])
        return features.changed_to(made)


def _dictionary(member: Member, group: Group, scale: int, found: Tensor, weights: Tensor, gain: float) -> Dictionary:
    marks = member.marks
    textons = marks.textons[min(scale, len(marks.textons) - 1)] / 255
    # Turned half way round, a stroke keeps its direction.
    coarse, fine = split(torch.cat([textons, textons.flip(2, 3)]))
    shapes = coarse[:, 3:].norm(dim=1)
    contrasts = torch.hypot(shapes, fine.norm(dim=1)) + 1e-6
    counted = weights > weights.amax() / 2
    boost = (shapes.median() / (found[counted, 3:].norm(dim=1).median() + 1e-6)).clamp(1, MOST_BOOST)
    # The textons of several pictures are unrelated, so it is their variances that add up.
    spread = math.hypot(*(x.weight for x in group.members)) / sum(x.weight for x in group.members)
    fine = fine.view(-1, 3, SIDE**2)
    fine = fine.mean(1, keepdim=True).lerp(fine, FINE_COLOR).flatten(1)
    fine *= WINDOW * (FINE * gain * group.amount * member.weight / spread)
    # Flat art has clean edges already, and takes only the grain of its ground.
    calm, painted = float(contrasts.quantile(0.25)), 1 - float(marks.flat.flatness)
    fine *= torch.lerp(1 - ramp(contrasts / (3**0.5 * SIDE), GRAIN), torch.ones(1), painted)[:, None]
    pull = PULL[min(scale, 1)] * gain * group.amount * member.weight * painted
    dictionary = Dictionary(coarse[:, 3:], fine, contrasts[:, None], calm, pull, member.to_own, float(boost) * painted)
    keys = torch.cat([(coarse[:, :3] - SIDE / 2) * COLOR, coarse[:, 3:], _guides(len(coarse), 0) * (CHANCE * calm)], 1)
    queries = dictionary.queries(found, _guides(len(found), 1))
    search = fit_search(queries, keys, weights, torch.ones(len(keys)), SCALINGS)
    # Flat art is not to use up its edges.
    return replace(dictionary, search=search.with_prices(painted))


def fit_textons(features: Features, source: Source, scale: int, step: float, seed: int) -> Move:
    """For the larger `scale`, counted from 0, which is `step` octaves above the last."""
    x, content, groups = features.map, features.content, list(source.groups(features))
    if not any(group.members for group in groups):
        return Stay()
    stride = max(1, round(math.sqrt(x[:, 0].numel() / len(groups) / FITTED_PATCHES)))
    found = F.conv2d(with_a_patch(x), BASIS.to(x), stride=stride)
    weights = torch.ones_like(found[:, :1])
    weights = weights if content.weights is None else weights * resized_bilinear(content.weights, size_of(found)) + 1e-6
    sample, gain = torch.cat([found, weights], 1).cpu(), min(step, 1)
    dictionaries, sharpening = [], []
    for group in groups:
        found, weights = cells_of(sample[group.frames], 1)[0].tensor_split([-1], 1)
        dictionaries.append(tuple(_dictionary(x, group, scale, found, weights[:, 0], gain) for x in group.members))
        gains = (x.weight * SHARPENING * (1 - float(x.marks.flat.flatness)) for x in group.members)
        sharpening.append(group.amount * gain * sum(gains))
    height, width = (-(-side // STRIDE) for side in size_of(x))
    guides = _guides(height * width, seed).view(1, height, width, GUIDES).permute(0, 3, 1, 2)
    return LayTextons(tuple(dictionaries), tuple(sharpening), BASIS, BASIS.flatten(1)[3:] * WINDOW**2, guides)
