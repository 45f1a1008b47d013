"""Colour grades, and the repair of colour drift."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, override

import folder_paths
from comfy_api.latest import io

from .. import core
from ..core.choices import COLOR_MAPS, LUT_SIZES
from . import sockets as s
from .folders import Saver, saved
from .host import on_host
from .node import Node
from .videos import frames_of, image_or_video, rendered


class ColorGrade(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        reference = io.Image.Input("reference", tooltip="A picture with the colours you want.")
        return s.schema(
            node_id="OTColorGrade",
            name="Color Grade",
            group="color",
            description="Matches a picture's or a clip's colours to one or more references.",
            aliases=["color match", "colour match", "color transfer", "mkl", "lut"],
            inputs=[
                io.MultiType.Input("content", s.FOOTAGE, tooltip="The image, frames or video to grade."),
                s.growing("references", reference),
                s.strength(),
                s.choice("space", core.COLOR_SPACES, "Where colours are matched. lab treats hue and lightness apart."),
                *s.source_stats(),
                *s.weight_inputs("reference"),
                s.content_mask(),
                s.style_mask(),
                s.fit_mask(),
                s.choice(
                    "color_map",
                    COLOR_MAPS,
                    "smooth follows the mix of colours and never clips. affine matches only their mean and spread.",
                    optional=True,
                    advanced=True,
                ),
            ],
            outputs=[
                io.Image.Output("image", tooltip="The graded content, when it is an image or frames."),
                s.Grade.Output("grade", tooltip="For Save LUT: one grade, fitted on the whole clip."),
                io.Video.Output("video", tooltip="The graded content, when it is a video."),
            ],
        )

    @classmethod
    @override
    def run(
        cls,
        content: Any,
        references: dict[str, Any],
        space: str,
        source_stats: str,
        **settings: Any,
    ) -> io.NodeOutput:
        numbered = s.by_number(references)
        pictures, weights = list(numbered.values()), s.weights_for(numbered, settings)
        settings |= {"weights": weights, "source_stats": s.chosen_stats(source_stats)}

        grade = partial(core.stylize, styles=pictures, codec=core.COLOR_SPACES[space], **settings)
        image, video = image_or_video(on_host(lambda: rendered(content, grade, keeps_range=True), needs_room=False))
        # The one grade for all shots is fitted only if a Save LUT asks for it.
        return io.NodeOutput(
            image, lambda: core.fit_grade(frames_of(content), pictures, space=space, **settings), video
        )


class SaveLUT(Saver):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTSaveLUT",
            name="Save LUT",
            group="color",
            description="Writes a grade to the output folder as a .cube file, for video editors.",
            aliases=["export cube", "3d lut"],
            inputs=[
                s.Grade.Input("grade", tooltip="From Color Grade."),
                io.String.Input("name", default="grade", tooltip="The file's name. If it is taken, a number is added."),
                s.choice(
                    "size",
                    map(str, LUT_SIZES),
                    "Points along a side. 33 and 65 hold the grade exactly; 17 is for small cameras.",
                    optional=True,
                ),
            ],
            outputs=[io.String.Output("file", tooltip="The name of the file that was written.")],
            is_output_node=True,
        )

    @classmethod
    @override
    def run(cls, grade: Callable[[], core.Grade], name: str, size: str = str(LUT_SIZES[0])) -> io.NodeOutput:
        data = on_host(lambda: grade().cube(int(size)), needs_room=False)
        return saved(Path(folder_paths.get_output_directory()), name, ".cube", data, "/view")


class DriftRepair(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        kind = s.same_kind()
        return s.schema(
            node_id="OTDriftRepair",
            name="Drift Repair",
            group="color",
            description="Undoes the colour shift of inpainting or video extension, by fitting on what is known.",
            aliases=["inpaint color fix", "video extension", "color shift"],
            inputs=[
                io.MatchType.Input("drifted", kind, tooltip="The inpainted picture or the new clip."),
                io.MatchType.Input(
                    "original",
                    kind,
                    tooltip="The picture before inpainting, the clip before this one, or its first and last frame.",
                ),
                io.Int.Input(
                    "overlap",
                    default=0,
                    min=0,
                    max=10_000,
                    tooltip="How many frames (or latent frames) at the new clip's start repeat the old one's end.",
                ),
                s.strength(),
                s.mask(
                    "inpaint_mask", "The part that was repainted, or the frames that are new. The fit uses the rest."
                ),
            ],
            outputs=[io.MatchType.Output(kind, "result", "result", tooltip="All of drifted, corrected.")],
        )

    @classmethod
    @override
    def run(cls, **inputs: Any) -> io.NodeOutput:
        return io.NodeOutput(on_host(lambda: core.repair_drift(**inputs), needs_room=False))
