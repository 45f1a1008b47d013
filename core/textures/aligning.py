"""The fields of a mixture: every texture is rearranged until its shapes lie on those of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..matching import SEARCHED_SCALES, Home, PatchGrid, PatchSolver, grid_of, sampled
from ..media import Size, Wrap, resized, resized_bilinear
from ..transport import Cloud, closest
from .growing import with_spread
from .key_mixtures import KeyMixture, corner
from .rules import Report, Rule, report_on

ROUNDS, FINE_ROUNDS = (3, 2), 2
# A texture counts this much in the canvas that it is matched to. Below 1, it is drawn to the others' shapes.
OWN = 0.7
# Large pieces keep each texture's shapes whole.
SEAM = 0.5
# If both textures kept their own layouts, the blend would be a double exposure. So a patch that stays in its place
# pays this many times the textures' difference there.
LEAVING = 4.0
# Halfway between two layouts, spots of about SPOT coarse cells come from either, and are held to it by HOLD.
SPOT, HOLD = 3, 0.5
# The texture of less weight is steered away from its own layout by this much, or it would show through as a ghost.
YIELDING = 0.35


@dataclass(frozen=True)
class Layout:
    """The shifts (h, w, 2) of each texture in a mixture, by its number."""

    shifts: dict[int, Tensor]
    reports: dict[int, Report]


def _canvas(mixture: KeyMixture, layers: dict[int, Tensor]) -> Tensor:
    return torch.stack([layer * mixture.weights[index] for index, layer in layers.items()]).sum(0)


def _layers(layout: Layout, sources: Sequence[PatchGrid]) -> dict[int, Tensor]:
    return {index: sources[index].layer(sources[index].regridded(shifts)) for index, shifts in layout.shifts.items()}


def _own_layouts(mixture: KeyMixture, solved: dict[KeyMixture, Layout]) -> Layout:
    return Layout({index: solved[corner(index, len(mixture.weights))].shifts[index] for index in mixture.members}, {})


def _homes(mixture: KeyMixture, own: Layout, sources: Sequence[PatchGrid]) -> dict[int, Home]:
    layers, homes = _layers(own, sources), {}
    for index, source in ((index, sources[index]) for index in layers):
        apart = (layers[index] - _canvas(mixture, layers)).square().sum(1, keepdim=True)
        cost = LEAVING * source.atlas.described(apart, source.exemplar.wrap).sum(1)
        homes[index] = Home(source.index(source.centres + source.regridded(own.shifts[index])).flatten(), cost)
    return homes


def _first_match(canvas: Tensor, source: PatchGrid, rule: Rule) -> tuple[Tensor, Report]:
    """Each neighbourhood of the canvas goes to the place that is most like its partner under the paper's rule."""
    queries, keys = source.atlas.described(with_spread(canvas, source), source.exemplar.wrap), source.keys()
    places = sampled(source.atlas.mass)
    plan = rule.plan(Cloud(queries, source.grid), Cloud(keys[places], (1, len(places))))
    partners = plan.across.apply(queries[None])[0]
    found = (source.place(places[closest(partners, keys[places])]).view_as(source.centres) - source.centres).round()
    return found, report_on(queries, keys[places], partners, plan)


def _seen_by(index: int, mixture: KeyMixture, layers: dict[int, Tensor]) -> Tensor:
    return _canvas(mixture, layers) - (1 - OWN) * mixture.weights[index] * layers[index]


def aligned(
    mixture: KeyMixture, solved: dict[KeyMixture, Layout], scales: Sequence[Sequence[PatchGrid]], rule: Rule
) -> Layout:
    """The layout of an even mixture of textures, from the cross-fade of their own layouts, which are `solved`."""
    own = _own_layouts(mixture, solved)
    faded, shifts, reports = _canvas(mixture, _layers(own, scales[0])), {}, {}
    for index, source in ((index, scales[0][index]) for index in mixture.members):
        shifts[index], reports[index] = _first_match(faded, source, rule)
    if rule.stays_in_place:
        return replace(own, reports=reports)
    for depth, sources in enumerate(scales):
        is_searched = depth < SEARCHED_SCALES
        homes = _homes(mixture, own, sources) if is_searched else {}
        solvers = {index: PatchSolver(sources[index], SEAM, home=homes.get(index)) for index in shifts}
        shifts = {index: sources[index].regridded(x) for index, x in shifts.items()}
        with runtime.part(depth, len(scales)):
            for _ in range(ROUNDS[depth] if is_searched else FINE_ROUNDS):
                layers = _layers(Layout(shifts, {}), sources)
                for index, solver in solvers.items():
                    canvas = with_spread(_seen_by(index, mixture, layers), sources[index])
                    shifts[index] = solver.improved(shifts[index], canvas, is_searched)
    return Layout(shifts, reports)


def _spots(grid: Size, wrap: Wrap, seed: int) -> Tensor:
    """Smooth noise on the coarsest grid, which is positive on half of it."""
    noise = torch.randn(1, 1, *grid_of(grid, SPOT), generator=torch.Generator().manual_seed(seed))
    smooth = resized(noise, grid, wrap)
    return smooth - smooth.median()


def halfway(
    mixture: KeyMixture, solved: dict[KeyMixture, Layout], scales: Sequence[Sequence[PatchGrid]], rule: Rule
) -> Layout:
    """The layout between two solved ones: half of its shapes are each one's, and are joined where they meet."""
    # A parent that lacks a texture borrows its field from the other.
    first, second = (solved[parent] for parent in mixture.parents)
    fields = {
        index: [(b.shifts | a.shifts)[index] for a, b in ((first, second), (second, first))]
        for index in mixture.members
    }
    if rule.stays_in_place:
        return Layout({index: pair[0] for index, pair in fields.items()}, {})
    spots = _spots(scales[0][0].grid, scales[0][0].exemplar.wrap, rule.seed + int(mixture.weights[0] * 256))
    own = _own_layouts(mixture, solved)
    shifts: dict[int, Tensor] = {}
    for depth, sources in enumerate(scales[1:] or scales):
        is_first = (resized_bilinear(spots, sources[0].grid) > 0).to(sources[0].centres.device)
        shown = [_canvas(parent, _layers(solved[parent], sources)) for parent in mixture.parents]
        held = shown[0].where(is_first, shown[1])
        offers = {index: [sources[index].regridded(x) for x in pair] for index, pair in fields.items()}
        shifts = shifts or {index: a.where(is_first[0, 0, ..., None], b) for index, (a, b) in offers.items()}
        shifts = {index: sources[index].regridded(x) for index, x in shifts.items()}
        solvers = {index: PatchSolver(sources[index], SEAM) for index in shifts}
        homes = _layers(own, sources)
        away = {i: (_canvas(mixture, homes) - homes[i]) * (YIELDING * (mixture.weights[i] < 0.5)) for i in homes}
        with runtime.part(depth, len(scales)):
            for _ in range(FINE_ROUNDS):
                layers = _layers(Layout(shifts, {}), sources)
                for index, solver in solvers.items():
                    canvas = with_spread(
                        _seen_by(index, mixture, layers).lerp(held, HOLD) + away[index], sources[index]
                    )
                    shifts[index] = solver.improved(shifts[index], canvas, depth == 0, offers[index])
    return Layout(shifts, {})
