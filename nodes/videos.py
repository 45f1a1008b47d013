"""The host's VIDEO, streamed from file to file so that its frames are never all in memory."""

import logging
import secrets
import weakref
from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import Input, InputImpl

from .. import core
from ..core.files.footage import Footage
from ..core.files.video_reading import Trim, Video
from ..core.files.video_writing import video_writer
from ..core.files.writing import write_bytes
from .host import absent

logger = logging.getLogger(core.__name__)


class TemporaryName(str):
    """The name of a file in the host's temp folder, which is deleted once no video holds the name."""


def _temporary(suffix: str) -> TemporaryName:
    path = Path(folder_paths.get_temp_directory(), f"ot_style_{secrets.token_hex(6)}{suffix}")
    name = TemporaryName(path)
    weakref.finalize(name, path.unlink, missing_ok=True)
    return name


def _footage(video: Input.Video, keeps_range: bool) -> Footage:
    source = video.get_stream_source()
    if isinstance(source, BytesIO):
        data, source = source.getvalue(), _temporary(".video")
        write_bytes(Path(source), data)
    opened = Video(Path(source), keeps_range, Trim(*video.get_active_trim_window()))
    # The file must last as long as its reader.
    weakref.finalize(opened, len, source)
    return Footage.of_video(opened)


def frames_of(content: Any) -> Any:
    """Any content as a job can read it, for a job that gives back no frames."""
    if isinstance(content, InputImpl.VideoFromComponents):
        return content.get_components().images
    if isinstance(content, Input.Video):
        return _footage(content, keeps_range=True).film(range(0), lambda _: None)
    return content


def rendered(content: Any, job: Callable[[Any], Any], keeps_range: bool = False) -> Any:
    """The job's result, of the content's kind. A job that `keeps_range` gets an HDR video as it is."""
    if not isinstance(content, Input.Video):
        return job(content)
    if isinstance(content, InputImpl.VideoFromComponents):
        # Its frames are in memory already, and a file would only lose some of their quality.
        parts = content.get_components()
        return InputImpl.VideoFromComponents(replace(parts, images=job(parts.images)), content.get_bit_depth())
    footage = _footage(content, keeps_range)
    name, frames = _temporary(".mov" if footage.has_alpha else ".mp4"), range(footage.length)
    if footage.has_alpha:
        logger.warning("The video is transparent, which Save Video cannot keep. Its h264 codec drops the alpha.")
    with video_writer(Path(name), footage, frames) as write:
        job(footage.film(frames, write))
    return InputImpl.VideoFromFile(name)


def image_or_video(result: object) -> tuple[object, object]:
    if isinstance(result, Input.Video):
        return absent("This came from a video. Use the video output."), result
    return result, absent("This came from images, so there is no video. Use Create Video on the frames.")
