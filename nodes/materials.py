"""Mixtures of textures, growing them, and their other maps."""

from typing import Any, override

from comfy_api.latest import io
from torch import Tensor

from .. import core
from ..core.choices import MAP_KINDS, WRAPS
from . import sockets as s
from .host import absent, image_or_latent, on_host
from .node import Node
from .textures import matching_inputs, mix_path
from .vae import as_codec


def _rendered(textures: list[Any], refine: int = 0, codec: Any = None, **settings: Any) -> io.NodeOutput:
    matching = on_host(lambda: core.match_textons(textures, codec=as_codec(codec), **settings))
    return io.NodeOutput(*image_or_latent(on_host(lambda: core.blend_many(matching, refine=refine))), matching)


def _outputs() -> list[io.Output]:
    return [*s.picture_outputs(), s.Matching.Output("matching", tooltip="For Material Map.")]


class Synthesize(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        hole = "A hole to fill, keeping every other pixel. At another size, a part to leave out."
        return s.schema(
            node_id="OTSynthesize",
            name="Synthesize Texture",
            group="",
            description="Grows a texture to any size, makes a photograph tileable, or fills a hole in it.",
            aliases=["seamless", "tileable", "make tile", "expand texture", "fill hole", "texture synthesis"],
            inputs=[
                io.MultiType.Input("texture", s.PICTURES, tooltip="A texture, or a mix from Texture Mix."),
                *s.size_inputs("the texture"),
                s.seed("Another number gives another arrangement."),
                io.Combo.Input("wrap", list(WRAPS), default="both", tooltip="Makes the result tile along these axes."),
                s.mask("mask", hole),
            ],
            outputs=_outputs(),
        )

    @classmethod
    @override
    def run(cls, texture: Any, **settings: Any) -> io.NodeOutput:
        size = s.size_from(settings)
        return _rendered([texture], size=size, weights=[1], **settings)


class TextureMix(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        texture = io.MultiType.Input("texture", s.PICTURES, tooltip="A texture. The first sets the size.")
        return s.schema(
            node_id="OTTextureMix",
            name="Texture Mix",
            group="textures",
            description="Mixes any number of textures into one material.",
            aliases=["anchor mixture", "blend materials", "appearance transfer"],
            inputs=[
                s.growing("textures", texture),
                *s.weight_inputs("texture"),
                s.refine(),
                *matching_inputs(from_pictures=True),
                mix_path(),
            ],
            outputs=_outputs(),
        )

    @classmethod
    @override
    def run(cls, textures: dict[str, Any], **settings: Any) -> io.NodeOutput:
        numbered = s.by_number(textures)
        if len(numbered) == 1:
            raise ValueError("There is one texture. Connect at least two to mix.")
        weights = s.weights_for(numbered, settings)
        return _rendered(list(numbered.values()), weights=weights, **settings)


class MaterialMap(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        further = io.Image.Input("map", tooltip="This map of a further material, for a mix of more than two.")
        return s.schema(
            node_id="OTMaterialMap",
            name="Material Map",
            group="textures",
            description="Makes roughness, height or normal maps follow the colour maps' matching.",
            aliases=["pbr", "normal map", "roughness", "height"],
            inputs=[
                s.Matching.Input("matching", tooltip="From Texton Match, Texture Mix or Synthesize Texture."),
                io.Image.Input("a", tooltip="This map of the first material."),
                io.Image.Input("b", optional=True, tooltip="This map of the second material, if there is one."),
                s.choice("kind", MAP_KINDS, "normal keeps vectors at unit length. data is any other map."),
                s.growing("maps", further, first=3, optional=True),
            ],
            outputs=[
                s.Matching.Output("matching", tooltip="For a Texton Blend with the same settings as the colour's."),
                io.Image.Output("image", tooltip="The map that goes with a Texture Mix or a Synthesize Texture."),
            ],
        )

    @classmethod
    @override
    def run(
        cls, matching: core.Matching, a: Tensor, kind: str, b: Tensor | None = None, maps: dict[str, Any] | None = None
    ) -> io.NodeOutput:
        given = [x for x in (a, b, *s.by_number(maps or {}).values()) if x is not None]
        carried = on_host(lambda: core.carry_map(matching, given, kind))
        if carried.weights is None:
            return io.NodeOutput(carried, absent("Texton Match has no t. Connect the matching to a Texton Blend."))
        return io.NodeOutput(carried, on_host(lambda: core.blend_many(carried)))


class SparseCode(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        atom = io.MultiType.Input("atom", s.PICTURES, tooltip="A texture to rebuild it from.")
        return s.schema(
            node_id="OTSparseCode",
            name="Sparse Code",
            group="textures",
            description="Rebuilds a texture from a set of others, and reports their weights and the error.",
            aliases=["texture recipe", "decompose", "dictionary"],
            inputs=[
                io.MultiType.Input("texture", s.PICTURES, tooltip="The texture to explain."),
                s.growing("atoms", atom),
                *matching_inputs(from_pictures=True),
            ],
            outputs=[
                s.WeightList.Output("weights", tooltip="One for each atom, for Texture Mix or Fréchet Mean."),
                io.String.Output("report", tooltip="The weights and the error, for Preview as Text."),
                *s.picture_outputs(),
            ],
        )

    @classmethod
    @override
    def run(cls, texture: Any, atoms: dict[str, Any], codec: Any = None, **settings: Any) -> io.NodeOutput:
        numbered = s.by_number(atoms)
        code = on_host(lambda: core.sparse_code(texture, list(numbered.values()), codec=as_codec(codec), **settings))
        lines = [f"atom_{number}: {weight:.0%}" for number, weight in zip(numbered, code, strict=True)]
        return io.NodeOutput(list(code), "\n".join([*lines, code.verdict]), *image_or_latent(code.rebuilt))
