"""Runs recipes on frames that may share a fit. Each region is a layer, and the layers are put over the content."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from .. import engine, runtime
from ..checks import pick, pick_optional
from ..engine import Features, Fit, plan_of
from ..motion import SharedFit
from ..transport import diagonal
from .by_scales import ByScales
from .compositing import KeepBlank
from .recipe import Recipe


def _start(recipe: Recipe) -> Features:
    if recipe.encoded:
        return replace(recipe.encoded, content=recipe.content)
    return Features.start(recipe.content, recipe.canvas)


def paint(recipe: Recipe) -> Tensor:
    """The recipe's pixels (B, C, H, W), with each frame fitted for itself. They are not yet masked or clipped."""
    return engine.follow(recipe.plan(), _start(recipe))[0].map


def fit(recipe: Recipe) -> Fit:
    with runtime.share(0, 0):
        return engine.fit(recipe.plan(), _start(recipe))


def render(recipe: Recipe, moves: Fit) -> Tensor:
    """Like `paint`, with a fit from any frames. Unless it refines, it reads nothing back from the device."""
    keeps_blank = recipe.lays_strokes and len(recipe.maps) > 1
    return engine.render([*recipe.plan(), *plan_of([KeepBlank()] * keeps_blank, 0.01)], moves, _start(recipe)).map


def schedule_of(recipe: Recipe) -> Tensor:
    """A row for each frame, or one for all. A distance of about 1 between rows is a change from one look to another."""
    looks, columns = {(id(x.style), *x.strength.tolist()): x for x in recipe.all_maps}, []
    for look in looks.values():
        columns += [look.strength[:, None], (look.strength[:, None] > 0).double()]
        for gaussian in look.style.gaussians.values():
            spread = diagonal(gaussian.cov).clamp_min(0).sqrt()
            columns.append(torch.cat([gaussian.mean, spread], 1) / (spread.norm(dim=1).mean() + 1e-3) / 2)
    return torch.cat([column.expand(max(map(len, columns)), -1) for column in columns], 1)


def _is_on(recipe: Recipe, frames: slice) -> Tensor:
    """For each frame, or one for all: whether any map has strength."""
    return torch.stack(torch.broadcast_tensors(*(pick(x.strength, frames) for x in recipe.maps))).any(0)


def _encoded_once(recipe: Recipe) -> Recipe:
    """A schedule makes many frames of one picture. It is encoded just once, if they all get the same noise."""
    start, opening = _start(recipe), plan_of(recipe.opening())
    moves = engine.fit(opening, start) if isinstance(recipe, ByScales) else []
    if any(isinstance(x, engine.AddNoise) and x.deviation is not None and len(x.deviation) > 1 for x in moves):
        return recipe
    return replace(recipe, encoded=engine.render(opening, moves, start))


def _is_still(recipe: Recipe) -> bool:
    mask = recipe.content.measured_mask
    return len(recipe.content.picture) == 1 and (mask is None or len(mask) == 1)


def _sample(recipe: Recipe, shared: SharedFit) -> Recipe | None:
    """The recipe for the frames that a shared fit is made on, or None if each frame is fitted for itself."""
    content = recipe.content
    if sample := shared.sample(content, few=recipe.fit_varies):
        return recipe.for_sample(sample, shared.frames(content, recipe.fit_varies) or slice(None))
    is_one_grade_at_many_strengths = _is_still(recipe) and not recipe.fit_varies and len(recipe.maps[0].strength) > 1
    return recipe if is_one_grade_at_many_strengths else None


class Layer:
    """One recipe in a run of frames, with the fits that they share."""

    def __init__(self, recipe: Recipe, shared: SharedFit) -> None:
        shot = shared.shot and shared.shot.frames
        if shot and recipe.fit_varies and not schedule_of(recipe)[shot.start : shot.stop].diff(dim=0).any():
            # The schedule stands still throughout this shot.
            recipe = recipe.with_settings_of([shot.start])
        self.sample, self._fits = _sample(recipe, shared), {0: recipe.fit} if recipe.fit else {}
        encodes_once = not self.sample and _is_still(recipe) and recipe.fit_varies and recipe.lays_strokes
        with runtime.share(0, 0):
            self.recipe = _encoded_once(recipe) if encodes_once else recipe

    @property
    def refits(self) -> bool:
        return self.sample is not None and self.recipe.fit_varies

    def pixels(self, frames: slice, key: int) -> Tensor:
        """Under a schedule, the frames take the fit that suits the settings of frame `key`."""
        key = key if self.refits else 0
        if self.sample and key not in self._fits:
            # The frames between two keys need the fits of both.
            self._fits = dict([*self._fits.items()][-1:]) | {key: fit(self.sample.with_settings_of([key]))}
        return render(self.recipe[frames], self._fits[key]) if self._fits else paint(self.recipe[frames])


class Layers:
    """The layers that show in a run of frames."""

    def __init__(self, recipes: Sequence[Recipe], shared: SharedFit) -> None:
        self.picture, self.keeps_range = recipes[0].content.picture, recipes[0].keeps_range
        frames = slice(shared.shot.frames.start, shared.shot.frames.stop) if shared.shot else slice(None)

        def shows(recipe: Recipe) -> bool:
            mask = pick_optional(recipe.content.mask, frames)
            return bool(recipe.maps and _is_on(recipe, frames).any() and (mask is None or mask.any()))

        self.layers = [Layer(recipe, shared) for recipe in recipes if shows(recipe)]

    @property
    def schedule(self) -> Tensor | None:
        rows = [schedule_of(layer.recipe) for layer in self.layers if layer.recipe.fit_varies]
        return torch.cat(rows, 1) if rows else None

    def painted(self, frames: slice, key: int) -> tuple[Tensor, Tensor | None]:
        """The layers' pixels as one, and a mask of how much they replace the content, or None for all of it.

        Where masks add up to more than one, the layers share the pixel in proportion.
        """
        made = runtime.each(lambda index: self.layers[index].pixels(frames, key), len(self.layers))
        recipes = [layer.recipe for layer in self.layers]
        if len(made) == 1 and recipes[0].content.mask is None and _is_on(recipes[0], slice(None)).all():
            return made[0], None
        masks = []
        for recipe in recipes:
            is_on, area = _is_on(recipe, frames).to(made[0]).view(-1, 1, 1, 1), recipe.content[frames].area
            masks.append(is_on if area is None else is_on * area)
        if len(made) == 1:
            return made[0], masks[0]
        total = sum(masks[1:], masks[0])
        if self.picture.latent is None and not (self.keeps_range and self.picture.is_hdr):
            made = [x.clamp(0, 1) for x in made]
        shares = [x * (mask / total.clamp_min(1e-30)) for x, mask in zip(made, masks, strict=True)]
        return sum(shares[1:], shares[0]), total.clamp_max(1)

    def finished(self, frames: slice) -> Tensor:
        if not self.layers:
            return self.picture[frames].frames.expand(frames.stop - frames.start, -1, -1, -1).clone()
        return self.picture[frames].finished(*self.painted(frames, frames.start), self.keeps_range)
