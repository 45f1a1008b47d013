"""Renders the paper's paths: one decode for each frame, with contrast restored at every level on the way down."""

from dataclasses import dataclass, replace
from typing import override

import torch
from torch import Tensor

from .. import runtime
from ..engine import CellMove, Decode, Features, Fit, Move, Step, follow, plan_of, refined
from ..media import carried_over, cells_of, on_grid, resized_bilinear, weighted_sum
from ..transport import BlendedMap, Gaussian, fit_map, frechet_mean
from .anchored import Anchored, green_flipped

# The anchor's layout makes a midpoint look more like the anchor, so the statistics run this far ahead of t.
LEAD = 0.08
# The anchor's finest detail is kept whole up to the first distance, and is gone at the second.
DETAIL_KEPT, DETAIL_GONE = 0.5, 0.72
# Under a mask, contrast is fitted at this many even values of t, and interpolated between them.
FITS = 9


@dataclass(frozen=True)
class AddDetail(Move):
    """Gives back a share, which is a mask of any size, of what decoding lost of the anchor."""

    residual: Tensor
    share: Tensor

    @override
    def apply(self, features: Features) -> Features:
        made = features.map
        return replace(features, map=made.addcmul_(self.residual.to(made), on_grid(self.share, made)))


@dataclass(frozen=True)
class AnchoredFrames:
    match: Anchored

    def _decoded(self, weights: Tensor, restore: Step) -> tuple[Features, Fit]:
        """The blend for weights (J, 1, H, W) or (J, 1, 1, 1). `restore` gives each level its contrast back."""
        match, away = self.match, 1 - weights[self.match.anchor]
        unlike = (weights * match.novelties.view(-1, 1, 1, 1).to(weights)).sum(0) / away.clamp_min(1e-6)
        kept = 1 - unlike * ((away - DETAIL_KEPT) / (DETAIL_GONE - DETAIL_KEPT)).clamp(0, 1)
        steps: list[Step] = []
        for level in range(match.canvas.level, 0, -1):
            steps += [restore, Decode(level - 1)]
            steps += [AddDetail(match.residuals[level], kept[None])] if level in match.residuals else []
        return follow(plan_of(steps), replace(match.features, map=weighted_sum(weights.split(1), match.partners)))

    def _targets(self, weights: Tensor) -> dict[int, Gaussian]:
        """The textures' Bures mean at each level. Colour follows the weights exactly, and the rest runs ahead."""
        anchor, styles = self.match.anchor, self.match.styles
        ahead = weights * (1 + 4 * LEAD * weights[anchor])
        ahead[anchor] = 0
        ahead[anchor] = (1 - ahead.sum()).clamp_min(0)
        return {
            level: frechet_mean([style.at(level) for style in styles], (ahead if level > 1 else weights)[None])
            for level in styles[0].gaussians
        }

    def _even(self, weights: Tensor) -> tuple[Features, Fit]:
        """The result for the same weights (J,) everywhere, and the moves that restored its contrast."""
        targets, codec = self._targets(weights), self.match.canvas.codec

        def restore(x: Features) -> Move:
            return CellMove(fit_map(x.measure(x.map), targets[x.level], ridge=codec.ridge(x.level)))

        return self._decoded(weights.float().view(-1, 1, 1, 1), restore)

    def _varying(self, weights: Tensor) -> Tensor:
        ts = torch.linspace(0, 1, FITS, dtype=torch.float64)
        hats = [(1 - (weights[1:] - float(t)).abs() * (FITS - 1)).clamp_min(0) for t in ts]
        used = [index for index, hat in enumerate(hats) if hat.any()]
        with runtime.share(0, 0.9):
            fits = runtime.each(lambda i: self._even(torch.stack([1 - ts[used[i]], ts[used[i]]]))[1], len(used))

        def restore(x: Features) -> Move:
            shares = [cells_of(on_grid(hats[index], x.map)) for index in used]
            maps = [move.transport for moves in fits if isinstance(move := moves[-x.level], CellMove)]
            return CellMove(BlendedMap(maps, shares))

        with runtime.share(0.9, 1):
            return self._decoded(weights, restore)[0].map

    def on_canvas(self, values: Tensor) -> Tensor:
        return resized_bilinear(values, self.match.canvas.size)

    def __call__(self, weights: Tensor, refine: int) -> Tensor:
        """One frame, for weights (J,) or masks (2, 1, H, W). It is exactly the anchor where only that is asked for."""
        match, own = self.match, self.match.features
        is_pure = weights[match.anchor] == 1
        if is_pure.all():
            pixels = own.originals[0]
        elif weights.ndim == 4:
            pixels = self._varying(weights)
        else:
            with runtime.share(0, 0):
                pixels = self._even(weights)[0].map
            if refine:
                change = (2 * (1 - weights[match.anchor]) * match.novelties.max()).clamp_max(1)
                pixels = refined(pixels, match.canvas, self._targets(weights), refine, change[None])
        pixels = match.kind.finished(
            carried_over(pixels, own.originals[0], own.content.picture.pixels(), match.canvas.wrap)
        )
        if (alpha := own.content.picture.alpha) is not None:
            pixels = torch.cat([pixels, alpha], 1)
        pixels = own.content.picture.frames.to(pixels).where(is_pure.to(pixels.device), pixels)
        return green_flipped(pixels) if match.is_flipped else pixels
