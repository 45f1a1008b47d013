"""Texture interpolation."""

from typing import Any

import torch
from comfy_api.latest import io
from torch import Tensor

from .. import core
from ..core.checks import Schedule
from ..core.choices import MAP_KINDS, PATHS, RULES, SOFTNESS
from . import sockets as s
from .host import image_or_latent, on_host
from .vae import as_codec


def matching_inputs(from_pictures: bool) -> list[io.Input]:
    rule = "How each texton finds its partner. soft suits most pairs; positional suits aligned pictures."
    inputs = [
        s.choice("rule", RULES, rule),
        io.Float.Input(
            "softness",
            default=SOFTNESS,
            min=0.001,
            max=10,
            step=0.001,
            advanced=True,
            tooltip="For the soft rule: lower picks single partners, and higher averages many.",
        ),
        s.seed("Chooses the sampled textons, and which regions change layout first."),
        s.wrap(),
    ]
    level = s.level("level", 4, "The size of the textons. Use 5 for large, coarse textures.", advanced=True)
    return [*inputs, level, s.codec()] if from_pictures else inputs


def _path() -> io.Input:
    tooltip = "handover goes from exactly a to exactly b. The others keep one texture's layout all the way."
    return s.choice("path", PATHS, tooltip)


def _position_inputs() -> list[io.Input]:
    return [
        s.fraction("t", 0.5, "0 is a and 1 is b. A list gives a frame for each value."),
        io.Int.Input("frames", default=1, min=1, max=1000, tooltip="Above 1, makes a clip from a to b in place of t."),
        s.refine(),
        s.mask("mask", "t for each pixel, in place of t and frames: black is a and white is b."),
    ]


def _position(t: Schedule, frames: int, mask: Tensor | None) -> Schedule:
    if mask is not None:
        return mask
    return torch.linspace(0, 1, frames) if frames > 1 else t


class TextureMorph(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        kind = s.same_kind()
        return s.schema(
            node_id="OTTextureMorph",
            name="Texture Morph",
            group="",
            description="Makes the material between two textures, a painted transition or a morphing clip.",
            aliases=["texture interpolation", "interpolate", "blend textures", "material", "transition"],
            inputs=[
                io.MatchType.Input("a", kind, tooltip="The texture at t = 0. It sets the size."),
                io.MatchType.Input("b", kind, tooltip="The texture at t = 1."),
                *_position_inputs(),
                _path(),
                *matching_inputs(from_pictures=True),
            ],
            outputs=[io.MatchType.Output(kind, "result", "result", tooltip="The in-between material.")],
        )

    @classmethod
    def execute(
        cls, t: Schedule, frames: int, mask: Tensor | None = None, codec: Any = None, **inputs: Any
    ) -> io.NodeOutput:
        return io.NodeOutput(
            on_host(lambda: core.interpolate(t=_position(t, frames, mask), codec=as_codec(codec), **inputs))
        )


class TextonMatch(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTTextonMatch",
            name="Texton Match",
            group="textures",
            description="Finds each texton's partner in the other texture, once for any t in Texton Blend.",
            aliases=["sinkhorn", "optimal transport", "match textures"],
            inputs=[
                s.Features.Input("a", tooltip="The encoded texture at t = 0."),
                s.Features.Input("b", tooltip="The encoded texture at t = 1, at the same level."),
                _path(),
                *matching_inputs(from_pictures=False),
            ],
            outputs=[
                s.Matching.Output("matching", tooltip="For Texton Blend and Material Map."),
                io.String.Output(
                    "report", tooltip="Plan alignment, variance kept and convergence, for Preview as Text."
                ),
            ],
        )

    @classmethod
    def execute(cls, a: core.Features, b: core.Features, **settings: Any) -> io.NodeOutput:
        matching = on_host(lambda: core.match_textons([a, b], **settings))
        return io.NodeOutput(matching, "\n".join(map(str, matching.reports)))


class TextonBlend(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTTextonBlend",
            name="Texton Blend",
            group="textures",
            description="Renders a matching at one t, along a clip, or under a mask.",
            aliases=["morph", "interpolate", "transition"],
            inputs=[s.Matching.Input("matching", tooltip="From Texton Match or Material Map."), *_position_inputs()],
            outputs=s.picture_outputs(),
        )

    @classmethod
    def execute(
        cls, matching: core.Matching, t: Schedule, frames: int, refine: int, mask: Tensor | None = None
    ) -> io.NodeOutput:
        return io.NodeOutput(
            *image_or_latent(on_host(lambda: core.blend(matching, _position(t, frames, mask), refine=refine)))
        )


class MaterialMap(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTMaterialMap",
            name="Material Map",
            group="textures",
            description="Makes roughness, height or normal maps follow the colour maps' matching.",
            aliases=["pbr", "normal map", "roughness", "height"],
            inputs=[
                s.Matching.Input("matching", tooltip="Solved on the colour maps."),
                io.Image.Input("a", tooltip="This map of the first material."),
                io.Image.Input("b", tooltip="This map of the second material."),
                s.choice("kind", MAP_KINDS, "normal keeps vectors at unit length. data is any other map."),
            ],
            outputs=[s.Matching.Output("matching", tooltip="For a Texton Blend with the same t as the colour's.")],
        )

    @classmethod
    def execute(cls, matching: core.Matching, a: Tensor, b: Tensor, kind: str) -> io.NodeOutput:
        return io.NodeOutput(on_host(lambda: core.carry_map(matching, [a, b], kind)))


class TextureMix(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        texture = io.MultiType.Input("texture", s.PICTURES, tooltip="A texture. The first lends its layout and size.")
        return s.schema(
            node_id="OTTextureMix",
            name="Texture Mix",
            group="textures",
            description="Mixes any number of textures on the layout of the first.",
            aliases=["anchor mixture", "blend materials", "appearance transfer"],
            inputs=[
                s.growing("textures", texture, 2),
                *s.weight_inputs("texture"),
                s.refine(),
                *matching_inputs(from_pictures=True),
            ],
            outputs=s.picture_outputs(),
        )

    @classmethod
    def execute(cls, textures: dict[str, Any], codec: Any = None, **settings: Any) -> io.NodeOutput:
        numbered = s.by_number(textures)
        weights = s.weights_for(numbered, settings)
        mixed = on_host(lambda: core.mix_textures(list(numbered.values()), weights, codec=as_codec(codec), **settings))
        return io.NodeOutput(*image_or_latent(mixed))


class SparseCode(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        atom = io.MultiType.Input("atom", s.PICTURES, tooltip="A texture to rebuild it from.")
        return s.schema(
            node_id="OTSparseCode",
            name="Sparse Code",
            group="textures",
            description="Finds the weights with which a set of textures best rebuilds another.",
            aliases=["texture recipe", "decompose", "dictionary"],
            inputs=[
                io.MultiType.Input("texture", s.PICTURES, tooltip="The texture to explain."),
                s.growing("atoms", atom, 2),
                *matching_inputs(from_pictures=True),
            ],
            outputs=[
                s.WeightList.Output("weights", tooltip="One for each atom, for Texture Mix or Fréchet Mean."),
                io.String.Output("report", tooltip="The weights, for Preview as Text."),
            ],
        )

    @classmethod
    def execute(cls, texture: Any, atoms: dict[str, Any], codec: Any = None, **settings: Any) -> io.NodeOutput:
        numbered = s.by_number(atoms)
        weights = on_host(lambda: core.sparse_code(texture, list(numbered.values()), codec=as_codec(codec), **settings))
        return io.NodeOutput(weights, "\n".join(f"atom_{n}: {w:.0%}" for n, w in zip(numbered, weights, strict=True)))
