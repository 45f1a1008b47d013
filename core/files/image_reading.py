"""Picture files as a viewer shows them, at their full depth."""

import io
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageOps, TiffImagePlugin, UnidentifiedImageError
from torch import Tensor

from ..media import MAX_PIXELS, check_size
from . import deep, tiffs
from .image_writing import ANIMATED, FORMATS
from .origin import FLOAT_BITS, Origin, info_of, origin_of, upright
from .primaries import SRGB, converted
from .profiles import deep_in_srgb, from_linear, in_srgb
from .video_reading import VIDEO_SUFFIXES, Video

MAX_CLIP_PIXELS = 4 * MAX_PIXELS
HEIF_SUFFIXES = (".heic", ".heif", ".hif")
USUAL_DURATION = 100.0
# What decoders raise on a damaged file.
DAMAGE = (OSError, SyntaxError, EOFError, LookupError, TypeError, struct.error, ImageCms.PyCMSError, av.FFmpegError)


@dataclass(frozen=True)
class Clip:
    frames: Tensor
    durations: list[float]
    """Milliseconds for each frame."""
    origin: Origin


def _check_length(count: int, height: int, width: int, path: Path) -> None:
    check_size(height, width, str(path))
    if count * height * width > MAX_CLIP_PIXELS:
        raise ValueError(f"{path} has over {MAX_CLIP_PIXELS // 10**6} megapixels in all. Split the clip.")


def _still(values: NDArray[Any], origin: Origin, profile: bytes | None, orientation: int = 1) -> Clip:
    """Of floats (H, W, C): grey or colours, and then perhaps alpha."""
    image = upright(torch.from_numpy(np.ascontiguousarray(values)), orientation)
    colors, alpha = image.tensor_split([1 if image.shape[2] < 3 else 3], 2)
    colors = deep_in_srgb(colors, profile).expand(-1, -1, 3)
    return Clip(torch.cat([colors, alpha] if (alpha < 1).any() else [colors], 2)[None], [USUAL_DURATION], origin)


def _read_heif(data: bytes, path: Path, is_data: bool) -> Clip:
    # Phones cut their pictures into tiles, which PyAV cannot put together. ComfyUI never gets here.
    from pillow_heif import open_heif

    try:
        file = open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
        check_size(file.size[1], file.size[0], str(path))
        values, exif = np.atleast_3d(np.asarray(file)), Image.Exif()
    except (ValueError, RuntimeError) as error:
        raise OSError(" ".join(str(error).split())) from None
    exif.load(file.info.get("exif") or b"")
    origin, profile = origin_of(exif, file.info, 8 * values.itemsize), None if is_data else file.info.get("icc_profile")
    return _still(values.astype(np.float32) / np.iinfo(values.dtype).max, origin, profile)


def _exr_light(values: NDArray[Any], data: bytes) -> NDArray[Any]:
    """With straight alpha, and the primaries of sRGB."""
    if values.shape[2] in (2, 4):
        # Renderers leave an alpha channel that they do not use at zero, and viewers then show the colours.
        is_unused = not values[..., -1].any() and values.any()
        values = values[..., :-1] if is_unused else tiffs.unmultiplied(values)
    if values.shape[2] >= 3 and (primaries := deep.exr_primaries(data)):
        values[..., :3] = converted(torch.from_numpy(values[..., :3]), primaries, SRGB).numpy()
    return values


def _read_with_ffmpeg(data: bytes, codec: str, is_data: bool) -> Clip:
    values = deep.decoded(data, codec, MAX_PIXELS)
    values = _exr_light(values, data) if codec == "exr" and not is_data else values
    clip = _still(values, Origin(16 if codec == "dpx" else FLOAT_BITS), None)
    if codec in deep.LINEAR and not is_data:
        clip.frames[..., :3] = from_linear(clip.frames[..., :3])
    return clip


def _read_deep_tiff(data: bytes, path: Path, is_data: bool) -> Clip | None:
    tags = tiffs.tags_of(data)
    bits = tiffs.bits_of(tags)
    if bits <= 8 or tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == tiffs.CMYK:
        return None
    check_size(tags[TiffImagePlugin.IMAGELENGTH], tags[TiffImagePlugin.IMAGEWIDTH], str(path))
    values, origin = tiffs.deep_tiff(data, tags), origin_of(tags, {"xmp": tags.get(TiffImagePlugin.XMP)}, max(bits, 16))
    orientation = tags.get(tiffs.ORIENTATION, 1) if tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1) > 1 else 1
    return _still(values, origin, None if is_data else tags.get(TiffImagePlugin.ICCPROFILE), orientation)


def _deep_values(file: Any, data: bytes) -> NDArray[Any] | None:
    """The pixels of a file that Pillow would cut to 8 bits."""
    if file.format == "AVIF":
        return deep.deep_avif(data)
    if file.format == "PNG" and ";16" in file.tile[0][3]:
        if file.n_frames > 1:
            raise deep.Unreadable("an animated PNG of 16 bits")
        return deep.decoded(data, "png", MAX_PIXELS)
    if file.mode.startswith(("I", "F")):
        return np.array(file, np.float32)[..., None] / (1 if file.mode == "F" else 65535)
    is_deep_ppm = file.format == "PPM" and file.tile[0][0] == "ppm" and file.tile[0][3][-1] > 255
    if is_deep_ppm or (file.format in ("JPEG2000", "SGI") and file.mode in ("RGB", "RGBA")):
        return deep.decoded(data, file.format.lower(), MAX_PIXELS)
    return None


def _plays(file: Image.Image) -> int:
    """A GIF counts its repeats, and says nothing if it has none."""
    loop = file.info.get("loop")
    return (1 if loop is None else loop and loop + 1) if file.format == "GIF" else loop or 0


def _read_with_pillow(file: Any, data: bytes, path: Path, is_data: bool, most: int | None) -> Clip:
    # The further pictures in a phone's JPEG or in a TIFF are previews and pages, not frames.
    count = getattr(file, "n_frames", 1) if file.format in ANIMATED else 1
    numbers = range(int(count > 1 and file.info.get("default_image", False)), count)[:most]
    _check_length(len(numbers), file.height, file.width, path)
    profile, plays = None if is_data else file.info.get("icc_profile"), _plays(file) if count > 1 else 0
    values = _deep_values(file, data)
    origin = replace(origin_of(file.getexif(), info_of(file), 8), plays=plays)
    if values is not None:
        orientation = 1 if file.format == "AVIF" else file.getexif().get(tiffs.ORIENTATION, 1)
        return _still(values, replace(origin, bits=FLOAT_BITS if file.mode == "F" else 16), profile, orientation)
    if file.format == "PNG" and file.mode == "L" and 0 < file.info.get("transparency", 0) < 2 ** data[24]:
        # Pillow scales greys of 2 and 4 bits, but not their transparent one. Byte 24 is the depth.
        file.info["transparency"] *= 255 // (2 ** data[24] - 1)
    frames, durations = [], []
    for number in numbers:
        file.seek(number)
        frames.append(torch.from_numpy(np.array(in_srgb(ImageOps.exif_transpose(file), profile))))
        durations.append(file.info.get("duration") or USUAL_DURATION)
    channels = 3 if all(frame[..., 3].min() == 255 for frame in frames) else 4
    return Clip(torch.stack([frame[..., :channels] for frame in frames]).float().div_(255), durations, origin)


def _read_video(path: Path, most: int | None) -> Clip:
    video = Video(path)
    numbers = list(range(len(video))[:most])
    _check_length(len(numbers), *video.size, path)
    return Clip(video.read(numbers), video.durations[:most], video.origin)


def _read(path: Path, is_data: bool, most: int | None) -> Clip:
    data = path.read_bytes()
    if codec := next((name for start, name in deep.SIGNATURES.items() if data.startswith(start)), None):
        return _read_with_ffmpeg(data, codec, is_data)
    if data.startswith(tiffs.SIGNATURES) and (clip := _read_deep_tiff(data, path, is_data)):
        return clip
    if data[4:8] == b"ftyp" and b"avi" not in data[8:40]:
        return _read_heif(data, path, is_data)
    with Image.open(io.BytesIO(data)) as file:
        return _read_with_pillow(file, data, path, is_data, most)


def read_clip(path: Path | str, is_data: bool = False, most: int | None = None) -> Clip:
    """Every frame, or the first `most`: upright and in sRGB, with alpha only if something is transparent.

    The numbers of a data map, such as normals or height, are not colours, so they are left as they are.
    """
    path = Path(path)
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return _read_video(path, most)
    try:
        return _read(path, is_data, most)
    except deep.Unreadable as kind:
        raise ValueError(f"{path} is {kind}, which cannot be read. Save it as a 16-bit PNG or an EXR.") from None
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not an image. Use PNG, JPEG, WebP, GIF, TIFF, HEIC or EXR.") from None
    except Image.DecompressionBombError:
        raise ValueError(f"{path} is above the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it.") from None
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or (error if isinstance(error, OSError) else "it is damaged")
        raise ValueError(f"{path} cannot be read: {cause}.") from None


def read_image(path: Path | str) -> Tensor:
    return read_clip(path).frames


def read_mask(path: Path | str) -> Tensor:
    """White and opaque is 1; black or transparent is 0."""
    image = read_image(path)
    return image[..., :3].mean(-1) * (image[..., 3] if image.shape[3] == 4 else 1)


def is_image_name(path: Path) -> bool:
    return path.suffix.lower() in (*FORMATS, *HEIF_SUFFIXES, ".dpx", ".pfm")
