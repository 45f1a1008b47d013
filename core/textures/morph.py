"""Textures that share a canvas, with the fields of their mixtures. This is the default path."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from .. import runtime
from ..engine import Canvas
from ..matching import Exemplar, PatchGrid, covers, exemplar_of, patch_grids_of
from ..media import EVEN_LIGHT, NO_WRAP, Picture, Size, filled, fit_lighting, resized, resized_bilinear, size_of
from .aligning import Layout, aligned, halfway
from .growing import centred, grown, mended, middle
from .key_mixtures import KeyMixture, corner
from .kinds import Kind
from .rules import Report, Rule

# Shapes that differ by less than this are the same, and one picture is scaled to the other.
SAME_SHAPE = 0.02
# Whatever a hole's mask touches more than this is no source for filling it.
HIDDEN = 0.05


@dataclass(frozen=True)
class Morph:
    """Its lists are in an order that depends on the textures alone, so swapping two of them changes nothing."""

    canvas: Canvas
    rule: Rule
    order: list[int]
    """The number that each texture had when it was given."""
    pictures: list[Picture]
    """What is rendered: the textures, or another map of each."""
    kind: Kind
    scales: list[list[PatchGrid]]
    unevenness: list[float]
    """How much of each texture's broad light is taken out."""
    hole: Tensor | None
    """A mask of the part to fill, or on a canvas of another size, of the part to leave out."""
    keeps_ends: bool
    """Whether a texture alone is given back as it came, if it has the canvas's size."""
    layouts: dict[KeyMixture, Layout]

    @property
    def exemplars(self) -> list[Exemplar]:
        return [source.exemplar for source in self.scales[0]]

    @property
    def reports(self) -> list[Report]:
        """Of the first match in the even mixture, for each texture after the first."""
        even = next((layout for mixture, layout in self.layouts.items() if _is_even(mixture)), Layout({}, {}))
        return [even.reports[index] for index in sorted(even.reports, key=self.order.__getitem__)[1:]]

    def solved(self, mixtures: Iterable[KeyMixture]) -> Self:
        """With the layouts of these mixtures too."""
        missing = [
            mixture
            for mixture in dict.fromkeys(x for mixture in mixtures for x in mixture.lineage)
            if mixture not in self.layouts
        ]
        layouts = dict(self.layouts)
        for index, mixture in enumerate(missing):
            with runtime.part(index, len(missing)):
                solve = halfway if any(parent.parents for parent in mixture.parents) else aligned
                layouts[mixture] = solve(mixture, layouts, self.scales, self.rule)
        return replace(self, layouts=layouts)

    def carried(self, pictures: Sequence[Picture], kind: Kind) -> Self:
        return replace(self, pictures=[pictures[index] for index in self.order], kind=kind)


def _is_even(mixture: KeyMixture) -> bool:
    return len(set(mixture.weights)) == 1


def same_shape(a: Size, b: Size) -> bool:
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < SAME_SHAPE


def visible_part(hole: Tensor | None, size: Size) -> Tensor | None:
    return None if hole is None else (resized_bilinear(hole, size) <= HIDDEN).float()


def source_pixels(picture: Picture, size: Size, canvas: Canvas, hole: Tensor | None) -> Tensor:
    """The picture at that size, with nothing of what its alpha or the hole hides."""
    pixels, visible = picture.pixels(), visible_part(hole, picture.size)
    return resized(pixels if visible is None else filled(pixels, visible), size, canvas.wrap)


def _in_bytes(picture: Picture) -> Picture:
    """The least difference can tip a match. Rounded, an 8-bit picture gets one layout in any precision."""
    return picture if picture.latent else replace(picture, frames=(picture.frames.float() * 255).round_() / 255)


def _own_layout(sources: Sequence[PatchGrid], visible: Tensor | None, seed: int, rearranges: bool) -> Tensor:
    exemplar = sources[0].exemplar
    if visible is not None:
        return mended(sources, seed, visible) if exemplar.size == exemplar.canvas else grown(sources, seed)
    if exemplar.covers and any(exemplar.seams):
        return mended(sources, seed, middle(sources[0]))
    return centred(sources[0]) if exemplar.covers and not rearranges else grown(sources, seed)


def morph_of(pictures: Sequence[Picture], canvas: Canvas, rule: Rule, hole: Tensor | None, grows: bool) -> Morph:
    """Lay each texture over the canvas. One that `grows` is arranged anew even where it could be left as it is."""
    hole = None if hole is None else hole.to(runtime.current().storage, torch.float32)
    sizes = [pictures[0].size if same_shape(x.size, pictures[0].size) else x.size for x in pictures]
    given = [source_pixels(_in_bytes(x), size, canvas, hole) for x, size in zip(pictures, sizes, strict=True)]
    order = sorted(range(len(given)), key=lambda i: (float(given[i].sum()), float(given[i][..., ::3, ::2].sum())))
    visible, kind = visible_part(hole, sizes[0]), Kind.of(pictures)
    if visible is not None and not visible.any():
        raise ValueError("The mask covers the whole texture, so nothing is left to fill it from. Paint only the hole.")

    textures, exemplars, unevenness = [], [], []
    for index in order:
        pixels, alpha = given[index], pictures[index].alpha
        if grows or any(canvas.wrap) or not covers(sizes[index], canvas.size):
            exemplar = exemplar_of(
                pixels, visible, canvas.size, canvas.wrap, hole is not None and sizes[0] == canvas.size
            )
        else:
            exemplar = Exemplar(sizes[index], NO_WRAP, canvas.size, NO_WRAP)
        stays_whole = exemplar.covers and not any(exemplar.seams) and not grows
        lighting = EVEN_LIGHT if stays_whole else fit_lighting(pixels, visible, exemplar.lattice, kind.name == "color")
        pixels = lighting.removed(pixels)
        textures.append(pixels if alpha is None else pixels * resized_bilinear(alpha, size_of(pixels)))
        exemplars.append(exemplar)
        unevenness.append(lighting.trust)

    with runtime.share(0, 0.2):
        scales = patch_grids_of(textures, visible, exemplars, canvas)
    with runtime.share(0.2, 1):
        fields = runtime.each(lambda i: _own_layout([x[i] for x in scales], visible, rule.seed, grows), len(order))
    layouts = {corner(index, len(order)): Layout({index: shifts}, {}) for index, shifts in enumerate(fields)}
    ordered = [pictures[index] for index in order]
    return Morph(canvas, rule, order, ordered, kind, scales, unevenness, hole, not grows, layouts)
