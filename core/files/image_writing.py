"""Encodes pictures in memory, with the depth and the credits of their source."""

import io
import logging
from collections.abc import Sequence
from itertools import accumulate, cycle, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..media import OVERSHOOT, to_pil
from .deep import encoded
from .origin import FLOAT_BITS, Origin
from .profiles import to_linear
from .tiffs import encoded_tiff
from .writing import write_bytes

FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".apng": "PNG"} | {
    f".{name.lower()}": name for name in ("PNG", "WEBP", "GIF", "AVIF", "TIFF", "BMP", "TGA", "PPM", "EXR", "HDR")
}
ANIMATED = ("GIF", "WEBP", "PNG", "AVIF")
WITHOUT_ALPHA = ("JPEG", "BMP", "PPM", "HDR")
WITH_FLOATS = ("TIFF", "EXR", "HDR")
SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"quality": 95},
    "AVIF": {"quality": 90, "subsampling": "4:4:4"},
    "PNG": {"compress_level": 3},
    # Without disposal, a transparent GIF's frames pile up.
    "GIF": {"disposal": 2},
}
# A GIF counts in hundredths of a second, and browsers slow down anything shorter than two.
GIF_TICK, SHORTEST_GIF_FRAME = 10, 20
PNG_HEADER = 33
PLAIN = Origin()

logger = logging.getLogger(__name__)


def format_for(path: Path, frames: int = 1, has_alpha: bool = False, durations: Sequence[float] = ()) -> str:
    """The file format that the name asks for, if it can hold such a picture."""
    name = FORMATS.get(path.suffix.lower()) or Image.registered_extensions().get(path.suffix.lower())
    if name is None or name not in (*FORMATS.values(), *Image.SAVE):
        raise ValueError(f"{path} does not end in an image type. Use .png, .jpg, .webp, .gif, .tif or .exr.")
    if frames > 1 and name not in ANIMATED:
        raise ValueError(f"{path} cannot hold {frames} frames. Use .webp, .gif or .png.")
    if has_alpha and name in WITHOUT_ALPHA:
        raise ValueError(f"{path} cannot hold the picture's transparency. Use .png or .webp.")
    if frames > 1 and name == "GIF" and any(x < SHORTEST_GIF_FRAME - 0.01 and x != GIF_TICK for x in durations):
        raise ValueError(f"{path} cannot hold over {1000 // SHORTEST_GIF_FRAME} frames a second. Use .webp or .png.")
    return name


def check_range(path: Path, values: Tensor) -> None:
    """A data map is never clipped."""
    low, high, name = float(values.min()), float(values.max()), format_for(path)
    if (high > 1 + 1e-4 and name not in WITH_FLOATS) or (low < -1e-4 and name not in ("TIFF", "EXR")):
        raise ValueError(f"{path} cannot hold values from {low:.3g} to {high:.3g}. Use .tif or .exr.")


def _timing(name: str, count: int, durations: Sequence[float], plays: int) -> dict[str, Any]:
    """Each frame's end is rounded, not its length, so that the clip keeps its rate."""
    tick = GIF_TICK if name == "GIF" else 1
    ends = [tick * round(end / tick) for end in accumulate(islice(cycle(durations), count), initial=0)]
    loop = {"loop": plays} if name != "GIF" or not plays else {"loop": plays - 1} if plays > 1 else {}
    return {"save_all": True, "duration": [max(tick, stop - start) for start, stop in pairwise(ends)], **loop}


def _with_pillow(name: str, frames: Tensor, durations: Sequence[float], origin: Origin) -> bytes:
    (first, *rest), file = (to_pil(frame) for frame in frames), io.BytesIO()
    animation = {"append_images": rest, **_timing(name, len(frames), durations, origin.plays)} if rest else {}
    first.save(file, name, **SAVE_OPTIONS.get(name, {}), **origin.save_options(name), **animation)
    return file.getvalue()


def _deep(name: str, image: Tensor, origin: Origin, is_data: bool) -> bytes:
    if name in ("EXR", "HDR") and not is_data:
        image = torch.cat([to_linear(image[..., :3]) * image[..., 3:].prod(2, keepdim=True), image[..., 3:]], 2)
    if image.shape[2] == 3 and name != "HDR" and (image == image[..., :1]).all():
        image = image[..., :1]
    values = np.ascontiguousarray(image.numpy())
    if name in ("EXR", "HDR"):
        return encoded(values, name.lower())
    if name == "PNG" or origin.bits < FLOAT_BITS:
        values = (values.clip(0, 1) * 65535).round().astype(np.uint16)
    if name == "TIFF":
        return encoded_tiff(values, origin.tags())
    # FFmpeg writes no credits, so Pillow's chunks for them take the place of its own.
    pixels, labelled = encoded(values, "png"), _with_pillow("PNG", torch.zeros(1, 1, 1, 3), (), origin)
    labels = labelled[PNG_HEADER : labelled.rindex(b"IDAT") - 4]
    return pixels[:PNG_HEADER] + labels + pixels[pixels.index(b"IDAT") - 4 :]


def image_bytes(
    path: Path, frames: Tensor, durations: Sequence[float] = (100,), origin: Origin = PLAIN, is_data: bool = False
) -> bytes:
    """The contents of a still or an animation of that name. A PNG or TIFF still is as deep as its origin.

    A grey data map gets 16 bits at least, because 256 steps show as terraces in a height map.
    """
    name, is_still = format_for(path, len(frames), frames.shape[3] == 4, durations), len(frames) == 1
    keeps_range = name in ("EXR", "HDR") or (name == "TIFF" and origin.bits == FLOAT_BITS)
    if is_data:
        check_range(path, frames)
    elif not keeps_range and frames.max() > OVERSHOOT:
        logger.warning("%s cannot hold light above white, which is clipped. Use .exr to keep it.", path)
    is_deep = origin.bits > 8 or (is_data and bool((frames == frames[..., :1]).all()))
    if keeps_range or (is_still and is_deep and name in ("PNG", "TIFF")):
        return _deep(name, frames[0].float().cpu(), origin, is_data)
    return _with_pillow(name, frames, durations, origin)


def write_image(
    path: Path | str, frames: Tensor, durations: Sequence[float] = (100,), origin: Origin = PLAIN, is_data: bool = False
) -> None:
    """Replaces any file of that name, but only once the new one is whole."""
    write_bytes(Path(path), image_bytes(Path(path), frames, durations, origin, is_data), replace=True)
