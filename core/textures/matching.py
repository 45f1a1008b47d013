"""The solve: which cells of the other textures each cell of a texture moves toward."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..checks import batch_size, choose, one_of, within
from ..codecs.codec import Codec
from ..codecs.stage import WRAPS, Wrap
from ..features import Features, codec_for, encode_pixels
from ..grids import Size, cells_of, map_of, resized, size_of, whole_cells
from ..moves import novelty
from ..picture import Picture, Source
from ..style import Style, check_same_codec
from ..transport.rules import RULES, Cloud, Plan
from ..transport.sinkhorn import TOLERANCE
from .path import priority

SOFTNESS = 0.2
# Which textures lend their layout. The first of them decides the result's size.
PATHS = {"handover": (0, 1), "a_layout": (0,), "b_layout": (1,)}
MAP_KINDS = ("data", "normal")


@dataclass(frozen=True)
class Report:
    alignment: float
    """The correlation of the centred cells with their partners: 0 for unrelated ones, 1 for equal ones."""
    variance_kept: float
    """The partners' variance over the target's, before contrast is restored."""
    steps: int
    marginal_error: float

    @property
    def converged(self) -> bool:
        return self.marginal_error < TOLERANCE

    def __str__(self) -> str:
        solve = (
            f"{'converged' if self.converged else 'NOT converged'} in {self.steps} steps"
            if self.steps
            else "no iteration"
        )
        return f"alignment {self.alignment:.2f}, variance kept {self.variance_kept:.0%}, {solve}"


@dataclass(frozen=True)
class Layout:
    """All the textures on the grid of one of them, the anchor."""

    anchor: int
    plans: dict[int, Plan]
    features: Features
    partners: list[Tensor]
    novelties: Tensor
    """How unlike the anchor each texture's partners are, from 0 to 1."""
    residuals: dict[int, Tensor]
    """What decoding from each level fails to rebuild of the anchor."""
    reports: list[Report]

    def to(self, device: torch.device) -> "Layout":
        residuals = {level: x.to(device) for level, x in self.residuals.items()}
        partners = [x.to(device) for x in self.partners]
        return replace(self, features=self.features.to(device), partners=partners, residuals=residuals)


@dataclass(frozen=True)
class Match:
    """One set of textures, ready to blend."""

    layouts: list[Layout]
    styles: list[Style]
    sizes: list[Size]
    priority: Tensor | None
    """When each cell goes over to the second layout, if there is one."""
    is_grey: bool
    is_normal: bool = False


@dataclass(frozen=True)
class Matching:
    """A match for each item of a batch."""

    picture: Picture
    items: list[Match]

    def to(self, device: torch.device) -> "Matching":
        items = [replace(item, layouts=[layout.to(device) for layout in item.layouts]) for item in self.items]
        return replace(self, items=items)

    @property
    def reports(self) -> list[Report]:
        return [report for item in self.items for report in item.layouts[0].reports]


def _encoded(texture: Picture | Features, size: Size, codec: Codec, level: int, wrap: Wrap) -> Features:
    """The texture at `size`, encoded unless it already is."""
    if isinstance(texture, Features):
        if texture.sizes[0] == size == texture.picture.size and not any(wrap):
            return texture.to(runtime.current().storage)
        texture = texture.picture
    texture = texture.resized(size, wrap)
    canvas = resized(texture.pixels(), whole_cells(size, codec.stride(level), wrap), wrap)
    return encode_pixels(canvas, texture, codec, level, wrap)


def _cloud(features: Features) -> Cloud:
    return Cloud(cells_of(features.map)[0].to(runtime.current().device, torch.float32), size_of(features.map))


def _report(x: Tensor, y: Tensor, partners: Tensor, plan: Plan) -> Report:
    x, y, partners = (cells - cells.mean(0) for cells in (x, y, partners))
    spread_x, spread_y, spread_partners = (float(cells.square().sum(1).mean()) + 1e-12 for cells in (x, y, partners))
    alignment = float((x * partners).sum(1).mean()) / (spread_x * spread_y) ** 0.5
    return Report(
        alignment, spread_partners / spread_y, *((plan.solve.steps, plan.solve.error) if plan.solve else (0, 0.0))
    )


def _layout(anchor: int, plans: dict[int, Plan], textures: Sequence[Features], styles: Sequence[Style]) -> Layout:
    own, clouds = textures[anchor], [_cloud(texture).cells for texture in textures]
    x, level, codec = clouds[anchor], own.level, own.codec
    partners, novelties, reports = [own.map] * len(textures), torch.zeros(len(textures), dtype=torch.float64), []
    for index, plan in plans.items():
        found = plan.partners(x, clouds[index])
        reports.append(_report(x, clouds[index], found, plan))
        moved = plan.debiased(x, found)
        cost = (moved - x).square().sum(1).mean().cpu().double()
        partners[index] = map_of(moved[None].to(own.map), own.map)
        novelties[index] = novelty(cost, styles[anchor].at(level), styles[index].at(level))
    residuals = {k: own.residual(k, k - 1) for k in range(1, level + 1) if not codec.is_exact(k)}
    return Layout(anchor, plans, own, partners, novelties, residuals, reports)


def _match(textures: Sequence[Features], plans: dict[int, dict[int, Plan]], order: Tensor | None) -> Match:
    styles = [Style(t.codec.id, t.gaussians(t.picture.alpha)) for t in textures]
    layouts = []
    for index, (anchor, own) in enumerate(plans.items()):
        with runtime.part(index, len(plans)):
            layouts.append(_layout(anchor, own, textures, styles))
    is_grey = all(t.picture.latent is None and (t.picture.colors == t.picture.colors[:, :1]).all() for t in textures)
    return Match(layouts, styles, [texture.picture.size for texture in textures], order, is_grey)


def match_textons(
    textures: Sequence[Source | Features],
    *,
    rule: str = "soft",
    softness: float = SOFTNESS,
    seed: int = 0,
    path: str = "handover",
    wrap: str = "none",
    level: int | None = None,
    codec: Codec | None = None,
) -> Matching:
    """Solve once for `blend` and `blend_many`. Features bring their own codec and level."""
    solve, anchors, wraps = choose(RULES, rule, "rule"), choose(PATHS, path, "path"), choose(WRAPS, wrap, "wrap")
    within(softness, "softness", 1e-3, 10)
    within(1 if level is None else level, "level", 1, 5)
    if len(textures) < 2 or (len(textures) > 2 and path != "a_layout"):
        raise ValueError(f"There are {len(textures)} textures. Give two, or any more with the path a_layout.")
    names = [f"texture {'AB'[i] if len(textures) == 2 else i + 1}" for i in range(len(textures))]
    given = [t if isinstance(t, Features) else Picture.of(t, name) for t, name in zip(textures, names, strict=True)]
    pictures = [t.picture if isinstance(t, Features) else t for t in given]
    for features in (t for t in given if isinstance(t, Features)):
        codec, level = codec or features.codec, level or features.level
        check_same_codec(features.codec.id, codec.id, "the other texture")
        if features.level != level or features.is_moved:
            raise ValueError("Textures are matched straight from Encode, all at the same level.")
    used = codec_for(pictures[0], codec, names[0])
    for picture, name in zip(pictures, names, strict=True):
        codec_for(picture, used, name)
    count = batch_size({name: len(picture) for picture, name in zip(pictures, names, strict=True)})
    sizes = [pictures[0].size if path == "handover" else picture.size for picture in pictures]

    def item(index: int) -> Match:
        with runtime.share(0, 0.5):
            encoded = [
                _encoded(t[[index]], size, used, used.top(level), wraps) for t, size in zip(given, sizes, strict=True)
            ]
            clouds = [_cloud(features) for features in encoded]
            plans = {
                i: {j: solve(clouds[i], c, softness, seed) for j, c in enumerate(clouds) if j != i} for i in anchors
            }
        with runtime.share(0.5, 1):
            pixels = [features.originals[0] for features in encoded]
            order = priority(pixels[0], pixels[1], clouds[0].size, seed) if len(anchors) == 2 else None
            return _match(encoded, plans, order)

    return Matching(pictures[anchors[0]], runtime.run(lambda: runtime.each(item, count), pictures[0].frames))


def unit_normals(pixels: Tensor) -> Tensor:
    return torch.nn.functional.normalize(pixels * 2 - 1, dim=1) / 2 + 0.5


def carry_map(matching: Matching, maps: Sequence[Tensor], kind: str = "data") -> Matching:
    """The same matching for another map of each material, such as roughness or normals, fitted to the colour map."""
    one_of(MAP_KINDS, kind, "kind")
    first = matching.items[0]
    like = first.layouts[0].features
    if len(maps) != len(first.sizes):
        raise ValueError(
            f"The matching has {len(first.sizes)} textures, but there are {len(maps)} maps. Give one each."
        )
    pictures = [Picture.of(x, f"map {index + 1}") for index, x in enumerate(maps)]
    for picture in pictures:
        codec_for(picture, like.codec, "the map")
    count = batch_size({"the matching": len(matching.items)} | {f"map {i + 1}": len(p) for i, p in enumerate(pictures)})

    def item(index: int) -> Match:
        match = matching.items[index % len(matching.items)]
        encoded = []
        for picture, size in zip(pictures, match.sizes, strict=True):
            fitted = picture[[index]].resized(size, like.wrap)
            if kind == "normal" and size != picture.size:
                fitted = replace(fitted, frames=torch.cat([unit_normals(fitted.colors), fitted.frames[:, 3:]], 1))
            encoded.append(_encoded(fitted, size, like.codec, like.level, like.wrap))
        plans = {layout.anchor: layout.plans for layout in match.layouts}
        return replace(_match(encoded, plans, match.priority), is_normal=kind == "normal")

    return Matching(pictures[first.layouts[0].anchor], runtime.run(lambda: runtime.each(item, count), maps[0]))
