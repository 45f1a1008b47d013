"""Nodes that read and write files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import override

from aiohttp import web
from comfy_api.latest import io
from server import PromptServer

from .. import core
from ..core.checks import choose
from ..core.choices import STYLE_SUFFIX
from ..core.image_files import read_image
from ..samples import SAMPLE_STYLES, SAMPLES
from . import sockets as s
from .folders import STYLE_FOLDER, VGG_FOLDER, Saver, files_in, roots, saved
from .node import Node

NO_SUBFOLDER = "(top folder)"
STYLE_ROUTE, SAMPLE_ROUTE = "/ot_style/style", "/ot_style/sample"


def _saved_styles() -> dict[str, Path]:
    return files_in(STYLE_FOLDER, STYLE_SUFFIX)


def _vgg_folders() -> dict[str, Path]:
    tops = roots(VGG_FOLDER)
    top = next((root for root in tops if any(root.rglob("vgg_normalised*"))), tops[0])
    return {NO_SUBFOLDER: top} | {path.name: path for root in tops for path in sorted(root.glob("*")) if path.is_dir()}


async def _served(listed: Callable[[], dict[str, Path]], request: web.Request) -> web.FileResponse:
    """Only a file that a node lists, whatever name is asked for."""
    if path := listed().get(request.query.get("filename", "")):
        return web.FileResponse(path)
    raise web.HTTPNotFound


def add_routes() -> None:
    PromptServer.instance.routes.get(STYLE_ROUTE)(partial(_served, _saved_styles))
    PromptServer.instance.routes.get(SAMPLE_ROUTE)(partial(_served, SAMPLES.copy))


class Sample(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTSample",
            name="Sample Image",
            group="inputs",
            description="A picture that ships with the pack. Swap it for Load Image to use your own.",
            aliases=["example image", "demo picture"],
            inputs=[s.choice("name", SAMPLES, "Photographs, styles and textures.")],
            outputs=[io.Image.Output("image", tooltip="The sample.")],
        )

    @classmethod
    @override
    def run(cls, name: str) -> io.NodeOutput:
        return io.NodeOutput(read_image(choose(SAMPLES, name, "sample")))


class SaveStyle(Saver):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTSaveStyle",
            name="Save Style",
            group="styles",
            description=f"Writes a style to models/{STYLE_FOLDER}. The file holds statistics, never the pictures.",
            aliases=["export style", "house style", "mood board"],
            inputs=[
                s.Style.Input("style", tooltip="From Gaussian Stats or Fréchet Mean."),
                io.String.Input(
                    "name", default="my_style", tooltip="The file's name. If it is taken, a number is added."
                ),
            ],
            outputs=[io.String.Output("file", tooltip="The name of the file that was written.")],
            is_output_node=True,
        )

    @classmethod
    @override
    def run(cls, style: core.Style, name: str) -> io.NodeOutput:
        return saved(roots(STYLE_FOLDER)[0], name, STYLE_SUFFIX, core.style_bytes(style), STYLE_ROUTE)


class LoadStyle(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = f"A file in models/{STYLE_FOLDER}. Press R to list newly saved ones."
        return s.schema(
            node_id="OTLoadStyle",
            name="Load Style",
            group="styles",
            description="Reads a saved style.",
            aliases=["import style", "house style", "preset"],
            inputs=[s.choice("file", _saved_styles() | SAMPLE_STYLES, tooltip)],
            outputs=[s.Style.Output("style", tooltip="Use it wherever a style picture would go.")],
        )

    @classmethod
    def _path(cls, file: str) -> Path:
        return choose(_saved_styles() | SAMPLE_STYLES, file, "style file")

    @classmethod
    def fingerprint_inputs(cls, file: str) -> int:
        return cls._path(file).stat().st_mtime_ns

    @classmethod
    @override
    def run(cls, file: str) -> io.NodeOutput:
        return io.NodeOutput(core.load_style(cls._path(file)))


class LoadVGG(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTLoadVGG",
            name="Load VGG-19",
            group="inputs",
            description="Loads the published VGG-19 WCT networks as a codec, for the paper's exact setting.",
            aliases=["wct codec", "vgg loader", "codec loader"],
            inputs=[
                s.choice("folder", _vgg_folders(), f"models/{VGG_FOLDER}, or a folder in it, that holds the networks.")
            ],
            outputs=[s.Codec.Output("codec", tooltip="For the codec input of any node.")],
        )

    @classmethod
    def fingerprint_inputs(cls, folder: str) -> list[int]:
        return [path.stat().st_mtime_ns for path in sorted(choose(_vgg_folders(), folder, "folder").rglob("*"))]

    @classmethod
    @override
    def run(cls, folder: str) -> io.NodeOutput:
        return io.NodeOutput(core.VGGCodec(choose(_vgg_folders(), folder, "folder")))
