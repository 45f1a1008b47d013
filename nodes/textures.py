"""Texture interpolation."""

from typing import Any, override

import torch
from comfy_api.latest import io
from torch import Tensor

from .. import core
from ..core.checks import Schedule
from ..core.choices import EDGE_WIDTH, MIX_PATHS, PATHS, RULES, SOFTNESS, WRAPS
from . import sockets as s
from .host import image_or_latent, on_host
from .node import Node
from .vae import as_codec


def matching_inputs(from_pictures: bool) -> list[io.Input]:
    rule = "How each texton finds its first partner. soft suits most pairs; positional keeps aligned pictures in place."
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
        s.seed("Chooses the sampled textons, where shapes change first, and how a texture is grown."),
        s.choice("wrap", WRAPS, "Makes the result tile along these axes."),
    ]
    level = s.level("level", 4, "The size of the textons. Use 5 for large, coarse textures.", advanced=True)
    return [*inputs, level, s.codec()] if from_pictures else inputs


def _path() -> io.Input:
    tooltip = "handover changes shapes, from exactly a to exactly b. The others keep one texture's layout all the way."
    return s.choice("path", PATHS, tooltip)


def mix_path() -> io.Input:
    tooltip = "handover changes shapes, and each texture alone is itself. a_layout keeps the first texture's layout."
    return s.choice("path", MIX_PATHS, tooltip, optional=True)


def _transition_inputs() -> list[io.Input]:
    edge = "A mask's hard edges become a band of in-between material, as wide as this share of a. 0 keeps them hard."
    heights = "The heights of a. Its lowest parts become b first, as snow fills cracks."
    return [
        io.Float.Input("edge_width", default=EDGE_WIDTH, min=0, max=2, step=0.01, optional=True, tooltip=edge),
        io.Image.Input("height_map", optional=True, tooltip=heights),
    ]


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


class TextureMorph(Node):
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
                io.MatchType.Input("a", kind, tooltip="The texture at t = 0."),
                io.MatchType.Input("b", kind, tooltip="The texture at t = 1."),
                *_position_inputs(),
                _path(),
                *matching_inputs(from_pictures=True),
                *s.size_inputs("a, or of a long mask", optional=True),
                *_transition_inputs(),
            ],
            outputs=[io.MatchType.Output(kind, "result", "result", tooltip="The in-between material.")],
        )

    @classmethod
    @override
    def run(
        cls, t: Schedule, frames: int, mask: Tensor | None = None, codec: Any = None, **inputs: Any
    ) -> io.NodeOutput:
        size = s.size_from(inputs)
        return io.NodeOutput(
            on_host(lambda: core.interpolate(t=_position(t, frames, mask), size=size, codec=as_codec(codec), **inputs))
        )


class TextonMatch(Node):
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
                *s.size_inputs("a", optional=True),
            ],
            outputs=[
                s.Matching.Output("matching", tooltip="For Texton Blend and Material Map."),
                io.String.Output(
                    "report", tooltip="Plan alignment, variance kept and convergence, for Preview as Text."
                ),
            ],
        )

    @classmethod
    @override
    def run(cls, a: core.Chain, b: core.Chain, **settings: Any) -> io.NodeOutput:
        size = s.size_from(settings)
        matching = on_host(lambda: core.match_textons([a, b], size=size, **settings))
        return io.NodeOutput(matching, "\n".join(map(str, matching.reports)))


class TextonBlend(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTTextonBlend",
            name="Texton Blend",
            group="textures",
            description="Renders a matching at one t, along a clip, or under a mask.",
            aliases=["morph", "interpolate", "transition"],
            inputs=[
                s.Matching.Input("matching", tooltip="From Texton Match or Material Map."),
                *_position_inputs(),
                *_transition_inputs(),
            ],
            outputs=s.picture_outputs(),
        )

    @classmethod
    @override
    def run(
        cls, matching: core.Matching, t: Schedule, frames: int, mask: Tensor | None = None, **settings: Any
    ) -> io.NodeOutput:
        return io.NodeOutput(
            *image_or_latent(on_host(lambda: core.blend(matching, _position(t, frames, mask), **settings)))
        )
