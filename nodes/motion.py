"""Key frames."""

import re
from typing import Any, override

from comfy_api.latest import io
from torch import Tensor

from .. import core
from . import sockets as s
from .host import on_host
from .node import Node
from .videos import image_or_video, rendered


def _numbers(text: str, keys: int, frames: int) -> list[int]:
    words = re.findall(r"[^\s,;，]+", text)  # noqa: RUF001
    if not all(word.isdecimal() for word in words):
        raise ValueError(f"at_frames must be frame numbers from 0, such as 0, 24, but is {text!r}.")
    numbers = [int(word) for word in words] or [round(i * (frames - 1) / max(1, keys - 1)) for i in range(keys)]
    if len(set(numbers)) != keys or len(numbers) != keys:
        raise ValueError(f"There are {keys} keys, but at_frames names {numbers}. Give each key a frame of its own.")
    return numbers


class Propagate(Node):
    @classmethod
    def define_schema(cls) -> io.Schema:
        key = io.Image.Input("key", tooltip="A painting over one of the frames, or a batch of them.")
        numbers = "The frame of each key, from 0, such as 0, 24. Left empty, they are spread from first to last."
        return s.schema(
            node_id="OTPropagate",
            name="Propagate Key Frames",
            group="",
            description="Carries painted or rendered key frames through their shots. It needs no style.",
            aliases=["keyframe", "ebsynth", "video to video", "optical flow", "rotoscope"],
            inputs=[
                io.MultiType.Input("frames", s.FOOTAGE, tooltip="The footage, as frames or a video."),
                s.growing("keys", key),
                io.String.Input("at_frames", default="", tooltip=numbers),
            ],
            outputs=[
                io.Image.Output("frames", tooltip="The footage with the keys' look, when it came as frames."),
                io.Video.Output("video", tooltip="The footage with the keys' look, when it came as a video."),
            ],
        )

    @classmethod
    @override
    def run(cls, frames: Any, keys: dict[str, Any], at_frames: str) -> io.NodeOutput:
        pictures = [picture for batch in s.by_number(keys).values() for picture in batch.split(1)]
        if not pictures:
            raise ValueError("There are no key frames. Connect a painting to key_1.")

        def carry(clip: Any) -> Tensor:
            numbers = _numbers(at_frames, len(pictures), len(clip))
            return core.propagate(clip, dict(zip(numbers, pictures, strict=True)))

        return io.NodeOutput(*image_or_video(on_host(lambda: rendered(frames, carry))))
