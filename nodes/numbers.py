"""Lists of numbers: schedules over frames, and weights for a large mix."""

from typing import Any, override

import torch
from comfy_api.latest import io

from ..core.checks import LONGEST_SCHEDULE
from . import sockets as s
from .node import Node


class Schedule(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return s.schema(
            node_id="OTSchedule",
            name="Schedule",
            group="inputs",
            description="A value for each frame, going evenly from start to end. Wire it to a strength, a weight or t.",
            aliases=["ramp", "fade", "keyframes", "float list"],
            inputs=[
                s.fraction("start", 0.0, "The value on the first frame."),
                s.fraction("end", 1.0, "The value on the last frame."),
                io.Int.Input("frames", default=16, min=1, max=LONGEST_SCHEDULE, tooltip="As many as the clip has."),
            ],
            outputs=[io.Float.Output("values", tooltip="A list of floats.")],
        )

    @classmethod
    @override
    def run(cls, start: float, end: float, frames: int) -> io.NodeOutput:
        return io.NodeOutput(torch.linspace(start, end, frames, dtype=torch.float64).tolist())


class Weights(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        weight = io.Float.Input("weight", tooltip="A Float node or a Schedule, in the order of the things being mixed.")
        return s.schema(
            node_id="OTWeights",
            name="Weights",
            group="inputs",
            description="Collects weights or Schedules for a mix of any size, or for several mixes at once.",
            aliases=["mix weights", "many styles"],
            inputs=[s.growing("weights", weight)],
            outputs=[s.WeightList.Output("weights", tooltip="For Fréchet Mean, Texture Mix or Color Grade.")],
        )

    @classmethod
    @override
    def run(cls, weights: dict[str, Any]) -> io.NodeOutput:
        return io.NodeOutput(list(s.by_number(weights).values()))
