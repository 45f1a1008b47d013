"""The fields of a mixture: every texture is rearranged until its shapes lie on those of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..engine import sampled
from ..media import Size, Wrap, resize_mask, resized
from ..transport import Cloud, closest
from .growing import with_spread
from .knots import Knot, corner
from .rules import Report, Rule, report_on
from .settling import Home, Settler
from .surveys import SEARCHED_SCALES, Survey, grid_of

ROUNDS, FINE_ROUNDS = (3, 2), 2
# A texture counts this much in the canvas that it is matched to. Below 1, it is drawn to the others' shapes.
OWN = 0.7
# Large pieces keep each texture's shapes whole.
SEAM = 0.5
# Two layouts that both stayed would be a double exposure. So staying costs this many times their difference.
LEAVING = 4.0
# Textures whose neighbourhoods differ by less than this share of their squared norm are aligned already.
AGREED = 0.02
# Between two knots, shapes change in spots of about this many of the coarsest cells, and are held there this much.
SPOT, HOLD = 3, 0.5
# There the lesser texture gives way: this much of its own layout's difference is taken out of what it is matched to.
YIELDING = 0.35


@dataclass(frozen=True)
class Layout:
    """The shifts (h, w, 2) of each texture in a knot, by its number."""

    shifts: dict[int, Tensor]
    reports: dict[int, Report]


def _canvas(knot: Knot, layers: dict[int, Tensor]) -> Tensor:
    return torch.stack([layer * knot.weights[index] for index, layer in layers.items()]).sum(0)


def _layers(layout: Layout, surveys: Sequence[Survey]) -> dict[int, Tensor]:
    return {index: surveys[index].layer(surveys[index].regridded(shifts)) for index, shifts in layout.shifts.items()}


def _own_layouts(knot: Knot, solved: dict[Knot, Layout]) -> Layout:
    return Layout({index: solved[corner(index, len(knot.weights))].shifts[index] for index in knot.members}, {})


def _homes(knot: Knot, own: Layout, surveys: Sequence[Survey]) -> dict[int, Home]:
    layers, homes = _layers(own, surveys), {}
    for index, survey in ((index, surveys[index]) for index in layers):
        apart = (layers[index] - _canvas(knot, layers)).square().sum(1, keepdim=True)
        cost = LEAVING * survey.atlas.described(apart, survey.swatch.wrap).sum(1)
        homes[index] = Home(survey.index(survey.centres + survey.regridded(own.shifts[index])).flatten(), cost)
    return homes


def _first_match(canvas: Tensor, shifts: Tensor, survey: Survey, rule: Rule) -> tuple[Tensor, Report]:
    """Each neighbourhood of the canvas goes to the place that is most like its partner under the paper's rule."""
    queries, keys = survey.atlas.described(with_spread(canvas, survey), survey.swatch.wrap), survey.keys()
    places = sampled(survey.atlas.mass)
    plan = rule.plan(Cloud(queries, survey.grid), Cloud(keys[places], (1, len(places))))
    partners = plan.across.apply(queries[None])[0]
    found = (survey.place(places[closest(partners, keys[places])]).view_as(shifts) - survey.centres).round()
    # Where the textures agree already, there is nothing to find.
    misfit = (keys[survey.index(survey.centres + shifts).flatten()] - queries).square().sum(1)
    stays = (misfit <= AGREED * queries.square().sum(1).mean()).view(*survey.grid, 1)
    return shifts.where(stays, found), report_on(queries, keys[places], partners, plan)


def _seen_by(index: int, knot: Knot, layers: dict[int, Tensor]) -> Tensor:
    return _canvas(knot, layers) - (1 - OWN) * knot.weights[index] * layers[index]


def melded(knot: Knot, solved: dict[Knot, Layout], scales: Sequence[Sequence[Survey]], rule: Rule) -> Layout:
    """The layout of an even mixture of textures, from the cross-fade of their own layouts, which are `solved`."""
    own = _own_layouts(knot, solved)
    faded, shifts, reports = _canvas(knot, _layers(own, scales[0])), {}, {}
    for index, survey in ((index, scales[0][index]) for index in knot.members):
        shifts[index], reports[index] = _first_match(faded, survey.regridded(own.shifts[index]), survey, rule)
    if rule.stays_in_place:
        return replace(own, reports=reports)
    for depth, surveys in enumerate(scales):
        is_searched = depth < SEARCHED_SCALES
        homes = _homes(knot, own, surveys) if is_searched else {}
        settlers = {index: Settler(surveys[index], SEAM, home=homes.get(index)) for index in shifts}
        shifts = {index: surveys[index].regridded(x) for index, x in shifts.items()}
        with runtime.part(depth, len(scales)):
            for _ in range(ROUNDS[depth] if is_searched else FINE_ROUNDS):
                layers = _layers(Layout(shifts, {}), surveys)
                for index, settler in settlers.items():
                    canvas = with_spread(_seen_by(index, knot, layers), surveys[index])
                    shifts[index] = settler.improved(shifts[index], canvas, is_searched)
    return Layout(shifts, reports)


def _spots(grid: Size, wrap: Wrap, seed: int) -> Tensor:
    """Smooth noise on the coarsest grid, which is positive on half of it."""
    noise = torch.randn(1, 1, *grid_of(grid, SPOT), generator=torch.Generator().manual_seed(seed))
    smooth = resized(noise, grid, wrap)
    return smooth - smooth.median()


def halfway(knot: Knot, solved: dict[Knot, Layout], scales: Sequence[Sequence[Survey]], rule: Rule) -> Layout:
    """The layout between two solved ones: half of its shapes are each one's, and are joined where they meet."""
    # A parent that lacks a texture borrows its field from the other.
    first, second = (solved[parent] for parent in knot.parents)
    fields = {
        index: [(b.shifts | a.shifts)[index] for a, b in ((first, second), (second, first))] for index in knot.members
    }
    if rule.stays_in_place:
        return Layout({index: pair[0] for index, pair in fields.items()}, {})
    spots = _spots(scales[0][0].grid, scales[0][0].swatch.wrap, rule.seed + int(knot.weights[0] * 256))
    own = _own_layouts(knot, solved)
    shifts: dict[int, Tensor] = {}
    for depth, surveys in enumerate(scales[1:] or scales):
        is_first = (resize_mask(spots, surveys[0].grid) > 0).to(surveys[0].centres.device)
        shown = [_canvas(parent, _layers(solved[parent], surveys)) for parent in knot.parents]
        held = shown[0].where(is_first, shown[1])
        offers = {index: [surveys[index].regridded(x) for x in pair] for index, pair in fields.items()}
        shifts = shifts or {index: a.where(is_first[0, 0, ..., None], b) for index, (a, b) in offers.items()}
        shifts = {index: surveys[index].regridded(x) for index, x in shifts.items()}
        settlers = {index: Settler(surveys[index], SEAM) for index in shifts}
        homes = _layers(own, surveys)
        away = {i: (_canvas(knot, homes) - homes[i]) * (YIELDING * (knot.weights[i] < 0.5)) for i in homes}
        with runtime.part(depth, len(scales)):
            for _ in range(FINE_ROUNDS):
                layers = _layers(Layout(shifts, {}), surveys)
                for index, settler in settlers.items():
                    canvas = with_spread(_seen_by(index, knot, layers).lerp(held, HOLD) + away[index], surveys[index])
                    shifts[index] = settler.improved(shifts[index], canvas, depth == 0, offers[index])
    return Layout(shifts, {})
