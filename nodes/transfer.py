"""Style transfer in one node, and the small nodes that feed it."""

from functools import partial
from typing import Any, override

from comfy_api.latest import io

from .. import core
from ..core.choices import ORDERS
from . import sockets as s
from .host import on_host
from .node import Node
from .vae import as_codec
from .videos import rendered

LEVEL_NAMES = ("colour and tone", "grain", "fine strokes", "broad strokes", "shapes")


class CoarseToFine(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        kind = s.same_kind(io.Video)
        return s.schema(
            node_id="OTCoarseToFine",
            name="Coarse to Fine (Style Transfer)",
            group="",
            description="Paints a picture, a clip or a latent in a style.",
            aliases=["style transfer", "stylize", "paint", "wct", "adain", "wasserstein"],
            inputs=[
                io.MatchType.Input("content", kind, tooltip="The image, frames, video or latent to paint."),
                io.MultiType.Input("style", [*s.REFERENCES, s.Regions], tooltip="A picture, statistics or regions."),
                s.strength(),
                s.brush_size(),
                s.refine(),
                io.Boolean.Input("keep_colors", default=False, tooltip="Take only the strokes from the style."),
                io.Boolean.Input("photographic", default=False, tooltip="Change colour and tone without painting."),
                *s.source_stats(),
                s.level(
                    "top_level", 4, "The coarsest level. 3 stays close to the content; 5 is abstract.", advanced=True
                ),
                s.level("bottom_level", 1, "The finest level that is matched.", advanced=True),
                s.choice(
                    "order",
                    ORDERS,
                    "single_pass paints by scales. The others are the paper's loops, without the brush controls.",
                    advanced=True,
                ),
                s.method(advanced=True),
                s.wrap(advanced=True),
                s.content_mask(),
                s.style_mask(),
                io.MultiType.Input(
                    "color_style", s.REFERENCES, optional=True, tooltip="Take the colours from this one."
                ),
                s.Levels.Input("level_strengths", optional=True, tooltip="From Strength by Level."),
                io.MultiType.Input(
                    "fit_on",
                    s.PICTURES,
                    optional=True,
                    tooltip="Fit the maps on these frames, so that parts of a clip match wherever they are rendered.",
                ),
                s.fit_mask(),
                s.codec(),
                *s.brush(optional=True),
                s.motifs(0.0, optional=True),
                s.match(),
                s.marks(),
            ],
            outputs=[io.MatchType.Output(kind, "result", "result", tooltip="The painted content, at its own size.")],
        )

    @classmethod
    @override
    def run(cls, content: Any, style: Any, source_stats: str, codec: Any = None, **settings: Any) -> io.NodeOutput:
        settings |= {"source_stats": s.chosen_stats(source_stats), "codec": as_codec(codec)}
        paint = partial(core.stylize, styles=style, **settings)
        return io.NodeOutput(on_host(lambda: rendered(content, paint, keeps_range=settings["photographic"])))


class Region(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTRegion",
            name="Region",
            group="styles",
            description="Gives a masked part its own style. Chain several, and connect the last as the style.",
            aliases=["regional style", "masked style", "area"],
            inputs=[
                io.MultiType.Input("style", s.REFERENCES, tooltip="This region's style, as a picture or statistics."),
                io.Mask.Input("mask", tooltip="Where it goes. Overlapping regions share a pixel in proportion."),
                s.strength(),
                s.Regions.Input("regions", optional=True, tooltip="The regions before this one."),
                s.mask("style_mask", "The part of this region's style picture to use."),
            ],
            outputs=[s.Regions.Output("regions", tooltip="For the next Region, or the style of Coarse to Fine.")],
        )

    @classmethod
    @override
    def run(cls, regions: tuple[core.Region, ...] = (), **region: Any) -> io.NodeOutput:
        return io.NodeOutput((*regions, core.Region(**region)))


class LevelStrengths(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTLevelStrengths",
            name="Strength by Level",
            group="styles",
            description="Scales the strength at each level, from colour up to shapes.",
            aliases=["level weights", "detail", "scale"],
            inputs=[
                s.fraction(f"level_{number}", 1.0, f"How much of the style's {name} to take. 0 keeps the content's.")
                for number, name in enumerate(LEVEL_NAMES, 1)
            ],
            outputs=[s.Levels.Output("level_strengths", tooltip="For Coarse to Fine.")],
        )

    @classmethod
    @override
    def run(cls, **levels: float) -> io.NodeOutput:
        return io.NodeOutput(tuple(s.by_number(levels).values()))
