"""The solve: which cells of the other textures each cell of a texture moves toward."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .. import runtime
from ..checks import batch_size, choose, one_of, within
from ..codecs import Codec, codec_for
from ..engine import Canvas, Features, Style, check_same_codec, novelty, placed
from ..media import WRAPS, Picture, Source, cells_of, map_of, size_of
from ..runtime import Device, Progress
from ..transport import RULES, TOLERANCE, Attention, Cloud, Plan, carried
from .path import PATHS, Path, priority

SOFTNESS = 0.2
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
        solve = f"{'converged' if self.converged else 'NOT converged'} in {self.steps} steps"
        figures = f"alignment {self.alignment:.2f}, variance kept {self.variance_kept:.0%}"
        return f"{figures}, {solve if self.steps else 'no iteration'}"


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


@dataclass(frozen=True)
class Match:
    """One set of textures, ready to blend."""

    path: Path
    layouts: list[Layout]
    styles: list[Style]
    canvases: list[Canvas]
    priority: Tensor | None
    """When each cell goes over to the second layout, if there is one."""
    is_grey: bool
    is_normal: bool = False


@dataclass(frozen=True)
class Matching:
    """The partners of every cell, for each of the B items of a batch of textures. `blend` renders it."""

    picture: Picture
    rule: str
    items: list[Match]

    @property
    def reports(self) -> list[Report]:
        return [report for item in self.items for report in item.layouts[0].reports]


def _encoded(texture: Picture | Features, canvas: Canvas) -> Features:
    """The texture on the canvas, encoded unless it already is."""
    if isinstance(texture, Features):
        if texture.sizes[0] == canvas.size == texture.picture.size and not any(canvas.wrap):
            return placed(texture)
        texture = texture.picture
    return Features.of(texture.resized(canvas.size, canvas.wrap), canvas)


def _cloud(features: Features) -> Cloud:
    return Cloud(cells_of(features.map)[0].to(runtime.current().device, torch.float32), size_of(features.map))


def _report(x: Tensor, y: Tensor, partners: Tensor, plan: Plan) -> Report:
    x, y, partners = (cells - cells.mean(0) for cells in (x, y, partners))
    spread_x, spread_y, spread_partners = (float(cells.square().sum(1).mean()) + 1e-12 for cells in (x, y, partners))
    alignment = float((x * partners).sum(1).mean()) / (spread_x * spread_y) ** 0.5
    solve = (plan.across.solve.steps, plan.across.solve.error) if isinstance(plan.across, Attention) else (0, 0.0)
    return Report(alignment, spread_partners / spread_y, *solve)


def _layout(anchor: int, plans: dict[int, Plan], textures: Sequence[Features], styles: Sequence[Style]) -> Layout:
    own, clouds = textures[anchor], [_cloud(texture).cells for texture in textures]
    x, level, codec = clouds[anchor], own.level, own.codec
    partners, novelties, reports = [own.map] * len(textures), torch.zeros(len(textures), dtype=torch.float64), []
    for index, plan in plans.items():
        found = plan.across.apply(x[None])[0]
        reports.append(_report(x, clouds[index], found, plan))
        moved = plan.debiased(x[None], found[None])[0]
        cost = (moved - x).square().sum(1).mean().cpu().double()
        partners[index] = map_of(moved[None].to(own.map), own.map)
        novelties[index] = novelty(cost, styles[anchor].at(level), styles[index].at(level))
    residuals = {k: own.residual(k, k - 1) for k in range(codec.exact_levels + 1, level + 1)}
    return Layout(anchor, plans, own, partners, novelties, residuals, reports)


def _match(path: Path, textures: Sequence[Features], plans: dict[int, dict[int, Plan]], order: Tensor | None) -> Match:
    styles = [Style(t.codec.id, t.gaussians(t.picture.alpha)) for t in textures]
    layouts = [_layout(anchor, own, textures, styles) for anchor, own in plans.items()]
    is_grey = all(t.picture.latent is None and (t.picture.colors == t.picture.colors[:, :1]).all() for t in textures)
    return Match(path, layouts, styles, [texture.canvas for texture in textures], order, is_grey)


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
    device: Device = None,
    progress: Progress | None = None,
) -> Matching:
    """Solve once for `blend` and `blend_many` (Madar, Oren and Avidan, Texture Interpolation as Texton Matching).

    Args:
        textures: Images (B, H, W, C), latents, or features, which bring their own codec and level.
        rule: "soft", "exact", "gaussian", "nearest", "mean", "positional" or "random": how cells find partners.
        softness: The soft rule's epsilon, as a share of the median cost.
        seed: Chooses the samples, and the order of the handover's regions.
        path: "handover" ends at the second texture. "a_layout" and "b_layout" keep one layout and its size.
        wrap: "none", "x", "y" or "both": the edges along which tiles stay tileable.
        level: Where textons are matched, from 1 to 5. By default it is 4.
    """
    solve, way, wraps = choose(RULES, rule, "rule"), choose(PATHS, path, "path"), choose(WRAPS, wrap, "wrap")
    within(softness, "softness", 1e-3, 10)
    if len(textures) < 2 or (len(textures) > 2 and not way.takes_many):
        raise ValueError(f"There are {len(textures)} textures. Give two, or any more with the path a_layout.")
    indices = range(len(textures))
    names = [f"texture {'AB'[i] if len(textures) == 2 else i + 1}" for i in indices]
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
    count = batch_size({name: picture for picture, name in zip(pictures, names, strict=True)})
    canvases = [Canvas(used, used.top(level), (pictures[0] if way.hands_over else x).size, wraps) for x in pictures]

    def item(index: int) -> Match:
        encoded = [_encoded(texture[[index]], canvas) for texture, canvas in zip(given, canvases, strict=True)]
        clouds, pixels = [_cloud(x) for x in encoded], [x.originals[0] for x in encoded]
        plans = {a: {b: solve(clouds[a], clouds[b], softness, seed) for b in indices if b != a} for a in way.anchors}
        order = priority(pixels[0], pixels[1], clouds[0].size, seed) if way.hands_over else None
        with runtime.share(0.5, 1):
            return _match(way, encoded, plans, order)

    items = runtime.run(lambda: runtime.each(item, count), pictures[0].frames, device, progress)
    return Matching(pictures[way.anchors[0]], rule, items)


def unit_normals(pixels: Tensor) -> Tensor:
    return torch.nn.functional.normalize(pixels * 2 - 1, dim=1) / 2 + 0.5


def carry_map(
    matching: Matching,
    maps: Sequence[Tensor],
    kind: str = "data",
    *,
    device: Device = None,
    progress: Progress | None = None,
) -> Matching:
    """The same matching for another map (B, H, W, C) of each material. `kind` is "normal", or "data" for any other."""
    one_of(MAP_KINDS, kind, "kind")
    first = matching.items[0]
    if len(maps) != len(first.styles):
        raise ValueError(f"The matching has {len(first.styles)} textures, but {len(maps)} maps came. Give one each.")
    pictures = [Picture.of(x, f"map {index + 1}") for index, x in enumerate(maps)]
    for picture in pictures:
        codec_for(picture, first.canvases[0].codec, "the map")
    count = batch_size({"the matching": matching.items} | {f"map {i + 1}": p for i, p in enumerate(pictures)})

    def item(index: int) -> Match:
        match, encoded = matching.items[index % len(matching.items)], []
        for picture, canvas in zip(pictures, match.canvases, strict=True):
            fitted = picture[[index]].resized(canvas.size, canvas.wrap)
            if kind == "normal" and canvas.size != picture.size:
                fitted = replace(fitted, frames=torch.cat([unit_normals(fitted.colors), fitted.frames[:, 3:]], 1))
            encoded.append(Features.of(fitted, canvas))
        clouds = [_cloud(features) for features in encoded]
        plans = {
            x.anchor: {j: carried(plan, matching.rule, clouds[x.anchor], clouds[j]) for j, plan in x.plans.items()}
            for x in match.layouts
        }
        return replace(_match(match.path, encoded, plans, match.priority), is_normal=kind == "normal")

    items = runtime.run(lambda: runtime.each(item, count), maps[0], device, progress)
    return Matching(pictures[first.path.anchors[0]], matching.rule, items)
