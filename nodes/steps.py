"""The paper's pipeline, one step to a node."""

from typing import Any, override

from comfy_api.latest import io

from .. import core
from . import sockets as s
from .host import absent, image_or_latent, on_host
from .node import Node
from .vae import as_codec


class Encode(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTEncode",
            name="Encode",
            group="steps",
            description="Turns an image or a latent into features.",
            aliases=["features", "encoder", "vgg"],
            inputs=[
                io.MultiType.Input("source", s.PICTURES, tooltip="An image, frames or a latent."),
                s.level("level", 4, "1 is colour, and 5 is shapes. A codec with fewer levels uses its deepest."),
                io.Image.Input(
                    "fit_to",
                    optional=True,
                    tooltip="When encoding a style, connect the content: a much larger style is then shrunk for it.",
                ),
                s.codec(),
            ],
            outputs=[s.Features.Output("features", tooltip="Features at this level. They remember their picture.")],
        )

    @classmethod
    @override
    def run(cls, codec: Any = None, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(core.encode(codec=as_codec(codec), **inputs))


class Canvas(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTCanvas",
            name="Canvas",
            group="steps",
            description="Encodes an image for painting by scales, as Coarse to Fine does.",
            aliases=["encode content", "brush size", "seed", "paint by scales"],
            inputs=[
                io.Image.Input("content", tooltip="The image or frames to paint."),
                s.level("level", 4, "The coarsest level, from 2. 3 stays close to the content; 5 is abstract."),
                s.brush_size(),
                *s.brush(),
                s.wrap(advanced=True),
                s.match(),
                s.marks(),
            ],
            outputs=[s.Features.Output("features", tooltip="For Monge Map. The last Decode enlarges the painting.")],
        )

    @classmethod
    @override
    def run(cls, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(core.canvas(**inputs))


class GaussianStats(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTGaussianStats",
            name="Gaussian Stats",
            group="steps",
            description="Measures a style: the mean and covariance of features at each level, whole and by parts.",
            aliases=["measure style", "statistics", "covariance"],
            inputs=[
                io.MultiType.Input(
                    "source",
                    [s.Features, *s.PICTURES],
                    tooltip="Features, or a picture to measure at every level and scale.",
                ),
                io.Boolean.Input(
                    "pool", default=False, tooltip="Make one style of a whole batch, not one for each image."
                ),
                s.mask("mask", "The part to learn from."),
            ],
            outputs=[
                s.Style.Output("style", tooltip="Statistics, and the picture for motifs. Save Style keeps no picture.")
            ],
        )

    @classmethod
    @override
    def run(cls, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(on_host(lambda: core.gaussian_stats(**inputs)))


class FrechetMean(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        style = io.MultiType.Input(
            "style", [s.Style, *s.PICTURES], tooltip="Statistics or a picture. The content can be one."
        )
        return s.schema(
            node_id="OTFrechetMean",
            name="Fréchet Mean (Mix Styles)",
            group="steps",
            description="Mixes any number of styles into one.",
            aliases=["frechet mean", "mix styles", "blend styles", "mood board", "barycenter"],
            inputs=[s.growing("styles", style), s.metric(), *s.weight_inputs("style")],
            outputs=[s.Style.Output("style", tooltip="The mixed style.")],
        )

    @classmethod
    @override
    def run(cls, styles: dict[str, Any], metric: str, **inputs: Any) -> io.NodeOutput:
        numbered = s.by_number(styles)
        return io.NodeOutput(
            on_host(lambda: core.mix_references(list(numbered.values()), s.weights_for(numbered, inputs), metric))
        )


class MongeMap(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTMongeMap",
            name="Monge Map",
            group="steps",
            description="Moves features to a style at their own level, as little as possible.",
            aliases=["optimal transport", "wct", "adain", "mccann"],
            inputs=[
                s.Features.Input("features", tooltip="The content's features."),
                s.Style.Input("style", tooltip="Statistics from the same codec."),
                s.strength(),
                s.method(),
                *s.source_stats(),
                s.content_mask(),
                s.Style.Input(
                    "origin",
                    optional=True,
                    tooltip="The untouched content's statistics, so that strength does not compound in a loop.",
                ),
            ],
            outputs=[s.Features.Output("features", tooltip="The moved features.")],
        )

    @classmethod
    @override
    def run(cls, source_stats: str, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(core.monge_map(source_stats=s.chosen_stats(source_stats), **inputs))


class Motifs(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTMotifs",
            name="Motifs",
            group="steps",
            description="Lays the style's own textons on features that a Monge Map has just moved.",
            aliases=["textons", "patch match", "style swap"],
            inputs=[s.Features.Input("features", tooltip="From a Monge Map, best that of level 4."), s.motifs(0.5)],
            outputs=[s.Features.Output("features", tooltip="For Decode.")],
        )

    @classmethod
    @override
    def run(cls, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(core.add_motifs(**inputs))


class Decode(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTDecode",
            name="Decode",
            group="steps",
            description="Turns features back into their image or latent, or into the next finer level.",
            aliases=["decoder", "features to image"],
            inputs=[
                s.Features.Input("features", tooltip="From Encode, Monge Map or another Decode."),
                s.choice("stop_at", ["picture", "next_level"], "next_level gives features for the next Monge Map."),
            ],
            outputs=[
                *s.picture_outputs(),
                s.Features.Output("features", tooltip="The next finer level, with next_level."),
            ],
        )

    @classmethod
    @override
    def run(cls, features: core.Chain, stop_at: str) -> io.NodeOutput:
        if stop_at == "picture":
            result = on_host(lambda: core.decode(features))
            return io.NodeOutput(
                *image_or_latent(result), absent("Set Decode's stop_at to next_level to get features.")
            )
        no_picture = absent("Set Decode's stop_at to picture to get an image or a latent.")
        return io.NodeOutput(no_picture, no_picture, core.step_down(features))
