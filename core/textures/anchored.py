"""The paper's paths: one texture, the anchor, keeps its layout, and each of its cells moves toward a partner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..engine import Canvas, Features, Style, novelty
from ..media import MaskedPicture, Picture, cells_of, map_of, resized, size_of
from ..transport import Cloud, Plan, carried
from .kinds import Kind, unit_normals
from .rules import Report, Rule, report_on


@dataclass(frozen=True)
class Anchored:
    """All the textures on the grid of the anchor."""

    anchor: int
    rule: Rule
    plans: dict[int, Plan]
    canvases: list[Canvas]
    kind: Kind
    styles: list[Style]
    features: Features
    partners: list[Tensor]
    novelties: Tensor
    """How unlike the anchor each texture's partners are, from 0 to 1."""
    residuals: dict[int, Tensor]
    """What decoding from each level fails to rebuild of the anchor."""
    reports: list[Report]
    is_flipped: bool = False
    """Whether normals are blended with their green turned over."""

    @property
    def canvas(self) -> Canvas:
        return self.canvases[self.anchor]

    def carried(self, pictures: Sequence[Picture], kind: Kind) -> "Anchored":
        # The codec would treat the two conventions of normals differently, so it is always shown the same one.
        is_flipped = kind.name == "normal" and sum(_handedness(x.colors) for x in pictures) < 0
        encoded = []
        for picture, canvas in zip(pictures, self.canvases, strict=True):
            frames = picture.frames
            if picture.size != canvas.size:
                alpha = picture.resized(canvas.size, canvas.wrap).alpha
                pixels = resized(picture.pixels(), canvas.size, canvas.wrap)
                pixels = unit_normals(pixels) if kind.name == "normal" else pixels.clamp(*kind.limits)
                frames = (pixels if alpha is None else torch.cat([pixels, alpha], 1)).to(frames)
            shown = replace(picture, frames=green_flipped(frames) if is_flipped else frames)
            encoded.append(Features.of(MaskedPicture(shown), canvas))
        clouds = [_cloud(features) for features in encoded]
        plans = {j: carried(plan, self.rule.name, clouds[self.anchor], clouds[j]) for j, plan in self.plans.items()}
        return replace(_with_partners(self.anchor, self.rule, plans, encoded, kind), is_flipped=is_flipped)


def green_flipped(normals: Tensor) -> Tensor:
    return torch.cat([normals[:, :1], 1 - normals[:, 1:2], normals[:, 2:]], 1)


def _handedness(normals: Tensor) -> float:
    """Its sign tells OpenGL's normals from DirectX's, because the slopes of a surface have no curl."""
    red, green = normals[:, 0].float(), normals[:, 1].float()
    return -float((red.diff(dim=1)[..., 1:] * green.diff(dim=2)[:, 1:]).sum())


def _cloud(features: Features) -> Cloud:
    return Cloud(cells_of(features.map)[0].to(runtime.current().device, torch.float32), size_of(features.map))


def _with_partners(
    anchor: int, rule: Rule, plans: dict[int, Plan], textures: Sequence[Features], kind: Kind
) -> Anchored:
    styles = [Style(t.canvas.codec.id, t.gaussians()) for t in textures]
    own, clouds = textures[anchor], [_cloud(texture).cells for texture in textures]
    x, level, codec = clouds[anchor], own.level, own.canvas.codec
    partners, novelties, reports = [own.map] * len(textures), torch.zeros(len(textures), dtype=torch.float64), []
    for index, plan in plans.items():
        found = plan.across.apply(x[None])[0]
        reports.append(report_on(x, clouds[index], found, plan))
        moved = plan.debiased(x[None], found[None])[0]
        cost = (moved - x).square().sum(1).mean().cpu().double()
        partners[index] = map_of(moved[None].to(own.map), own.map)
        novelties[index] = novelty(cost, styles[anchor].at(level), styles[index].at(level))
    residuals = {k: own.residual(k, k - 1) for k in range(codec.exact_levels + 1, level + 1)}
    canvases = [texture.canvas for texture in textures]
    return Anchored(anchor, rule, plans, canvases, kind, styles, own, partners, novelties, residuals, reports)


def anchored_on(anchor: int, textures: Sequence[Picture], canvases: Sequence[Canvas], rule: Rule) -> Anchored:
    encoded = [Features.of(MaskedPicture(texture), canvas) for texture, canvas in zip(textures, canvases, strict=True)]
    clouds = [_cloud(x) for x in encoded]
    plans = {index: rule.plan(clouds[anchor], cloud) for index, cloud in enumerate(clouds) if index != anchor}
    with runtime.share(0.5, 1):
        return _with_partners(anchor, rule, plans, encoded, Kind.of(textures))
