"""Grids of mixes, and the weights that pick one out."""

from typing import Any, override

from comfy_api.latest import io

from .. import core
from ..core import total_distance
from ..core.checks import within
from . import sockets as s
from .host import on_host
from .node import Node
from .textures import matching_inputs, mix_path
from .vae import as_codec


def _outputs() -> list[io.Output]:
    return [
        io.Image.Output("sheet", tooltip="All cells in one picture, each with its number and weights in percent."),
        io.Image.Output("images", tooltip="The cells as a batch, at full size."),
        s.Palette.Output("palette", tooltip="For Palette Cell."),
    ]


def _results(palette: core.Palette) -> io.NodeOutput:
    return io.NodeOutput(palette.sheet, palette.images, palette)


class StylePalette(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        corner = io.MultiType.Input("corner", [io.Image, s.Style], tooltip="A style, or the content itself.")
        return s.schema(
            node_id="OTPalette",
            name="Style Palette",
            group="styles",
            description="Paints one picture under a line, triangle or square of mixes between 2, 3 or 4 styles.",
            aliases=["style grid", "xy plot", "compare styles"],
            inputs=[
                io.Image.Input("content", tooltip="The picture to paint."),
                s.growing("corners", corner, last=4),
                s.steps(),
                s.strength(),
                s.metric(),
                s.codec(),
            ],
            outputs=_outputs(),
        )

    @classmethod
    @override
    def run(cls, content: Any, corners: dict[str, Any], codec: Any = None, **settings: Any) -> io.NodeOutput:
        styles = list(s.by_number(corners).values())
        return _results(on_host(lambda: core.style_palette(content, styles, codec=as_codec(codec), **settings)))


class TexturePalette(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        corner = io.Image.Input("corner", tooltip="A texture. The first sets the size.")
        return s.schema(
            node_id="OTTexturePalette",
            name="Texture Palette",
            group="textures",
            description="Draws a line, triangle or square of mixtures between 2, 3 or 4 textures.",
            aliases=["material grid", "four corners", "swatches"],
            inputs=[s.growing("corners", corner, last=4), s.steps(), *matching_inputs(from_pictures=True), mix_path()],
            outputs=_outputs(),
        )

    @classmethod
    @override
    def run(cls, corners: dict[str, Any], codec: Any = None, **settings: Any) -> io.NodeOutput:
        textures = list(s.by_number(corners).values())
        return _results(on_host(lambda: core.texture_palette(textures, codec=as_codec(codec), **settings)))


class PaletteCell(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTPaletteCell",
            name="Palette Cell",
            group="styles",
            description="Picks one cell of a palette, with the weights that make it again.",
            aliases=["pick from grid", "reuse weights"],
            inputs=[
                s.Palette.Input("palette", tooltip="From Style Palette or Texture Palette."),
                io.Int.Input("cell", default=0, min=0, max=255, tooltip="The number under the cell."),
            ],
            outputs=[
                io.Image.Output("image", tooltip="That cell at full size."),
                s.WeightList.Output(
                    "weights", tooltip="For Fréchet Mean or Texture Mix, with the corners in the same order."
                ),
            ],
        )

    @classmethod
    @override
    def run(cls, palette: core.Palette, cell: int) -> io.NodeOutput:
        within(cell, "cell", 0, len(palette.images) - 1)
        return io.NodeOutput(palette.images[[cell]], palette.weights[cell].tolist())


class StyleDistance(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTStyleDistance",
            name="Style Distance",
            group="styles",
            description="Reports the Wasserstein distance between two styles.",
            aliases=["w2", "compare styles", "similarity"],
            inputs=[
                s.Style.Input("a", tooltip="One style."),
                s.Style.Input("b", tooltip="Another, from the same codec."),
            ],
            outputs=[
                io.Float.Output(
                    "distance", tooltip="W2 over all levels together; the mean, for a batch. 0 means the same."
                ),
                io.String.Output("report", tooltip="The distance at each level, for Preview as Text."),
            ],
        )

    @classmethod
    @override
    def run(cls, a: core.Style, b: core.Style) -> io.NodeOutput:
        by_level = core.distance(a, b)
        total = float(total_distance(by_level).mean())
        lines = [f"level {level}: {float(distance.mean()):.3f}" for level, distance in by_level.items()]
        return io.NodeOutput(total, "\n".join([f"W2 distance: {total:.3f}", *lines]))
