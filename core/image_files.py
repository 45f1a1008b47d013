"""Image files as a viewer shows them, and back."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps, ImageSequence, UnidentifiedImageError
from torch import Tensor

from .files.writing import written
from .media import MAX_PIXELS, check_size
from .media import to_pil as to_pil

ANIMATED = ("GIF", "WEBP", "PNG")
FRAME_FORMATS = (*ANIMATED, "JPEG", "TIFF", "BMP", "TGA", "PPM", "AVIF")
WITHOUT_ALPHA = ("JPEG", "BMP", "PPM")
PROFILE_SPACES = {"L": "GRAY", "LA": "GRAY", "CMYK": "CMYK"}
MAX_CLIP_PIXELS = 4 * MAX_PIXELS
SAVE_OPTIONS = {"JPEG": {"quality": 95, "subsampling": 0}, "WEBP": {"quality": 95}, "PNG": {"compress_level": 3}}


@dataclass(frozen=True)
class Clip:
    frames: Tensor
    durations: list[float]
    """Milliseconds for each frame."""


def _profile_of(image: Image.Image, data: bytes | None) -> ImageCms.ImageCmsProfile | None:
    """The embedded colour profile, unless it is damaged or made for another mode: viewers ignore those."""
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data or b""))
    except OSError:
        return None
    return profile if profile.profile.xcolor_space.strip() == PROFILE_SPACES.get(image.mode, "RGB") else None


def _in_srgb(image: Image.Image, profile_data: bytes | None) -> Tensor:
    """RGBA: bytes, or for a deep grey image, floats on the same scale."""
    if image.mode.startswith(("I", "F")):
        grey = torch.from_numpy(np.array(image, np.float32)) * (255 if image.mode == "F" else 1 / 257)
        return torch.stack([grey, grey, grey, torch.full_like(grey, 255)], -1)
    rgba = image.convert("RGBA")
    if profile := _profile_of(image, profile_data):
        plain = image.convert({"LA": "L", "L": "L", "CMYK": "CMYK"}.get(image.mode, "RGB"))
        managed = ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), plain.mode, "RGB").apply(plain)
        rgba = Image.merge("RGBA", (*managed.split(), rgba.getchannel("A")))
    return torch.from_numpy(np.array(rgba))


def read_clip(path: Path, is_data: bool = False) -> Clip:
    """Every frame, upright and in sRGB, with alpha only if something is transparent.

    The numbers of a data map, such as normals or height, are not colours, so its profile is ignored.
    """
    try:
        with Image.open(path) as file:
            check_size(file.height, file.width, str(path))
            # The further pictures in a phone's JPEG or in a TIFF are previews and pages, not frames.
            count = getattr(file, "n_frames", 1) if file.format in ANIMATED else 1
            if count * file.height * file.width > MAX_CLIP_PIXELS:
                raise ValueError(f"{path} has over {MAX_CLIP_PIXELS // 10**6} megapixels in all. Split the clip.")
            frames, durations = [], []
            for _, frame in zip(range(count), ImageSequence.Iterator(file), strict=False):
                profile = None if is_data else file.info.get("icc_profile")
                frames.append(_in_srgb(ImageOps.exif_transpose(frame), profile))
                durations.append(frame.info.get("duration") or 100)
    except UnidentifiedImageError:
        raise ValueError(f"{path} is not an image. Use PNG, JPEG, WebP, GIF or TIFF.") from None
    except Image.DecompressionBombError:
        raise ValueError(f"{path} is above the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it.") from None
    except (OSError, SyntaxError, ImageCms.PyCMSError) as error:
        raise ValueError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None
    channels = 3 if all(frame[..., 3].min() == 255 for frame in frames) else 4
    return Clip(torch.stack([frame[..., :channels] for frame in frames]).float().div_(255), durations)


def read_image(path: Path) -> Tensor:
    return read_clip(path).frames


def read_mask(path: Path) -> Tensor:
    """White and opaque is 1; black or transparent is 0."""
    image = read_image(path)
    return image[..., :3].mean(-1) * (image[..., 3] if image.shape[3] == 4 else 1)


def is_image_name(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in FRAME_FORMATS


def format_for(path: Path, frames: int = 1, has_alpha: bool = False) -> str:
    """The file format that the name asks for, if it can hold such a picture."""
    name = Image.registered_extensions().get(path.suffix.lower())
    if name is None or name not in Image.SAVE:
        raise ValueError(f"{path} does not end in an image type. Use .png, .jpg, .webp, .gif or .tif.")
    if frames > 1 and name not in ANIMATED:
        raise ValueError(f"{path} cannot hold {frames} frames. Use .webp, .gif or .png.")
    if has_alpha and name in WITHOUT_ALPHA:
        raise ValueError(f"{path} cannot hold the picture's transparency. Use .png or .webp.")
    return name


def write_image(path: Path, frames: Tensor, durations: Sequence[float] = (100,), is_data: bool = False) -> None:
    """A still or an animation, replacing any file of that name only once it is whole.

    A grey data map gets 16 bits where the format allows, because 256 steps show as terraces in a height map.
    """
    name = format_for(path, len(frames), frames.shape[3] == 4)
    first, *rest = (to_pil(frame) for frame in frames)
    if is_data and not rest and name in ("PNG", "TIFF") and (frames == frames[..., :1]).all():
        first = Image.fromarray((frames[0, ..., 0] * 65535).round().cpu().numpy().astype(np.uint16))
    timing = list(islice(cycle(durations), len(frames)))
    animation = {"save_all": True, "append_images": rest, "duration": timing, "loop": 0} if rest else {}
    # Without disposal, a transparent GIF's frames pile up.
    disposal = {"disposal": 2} if name == "GIF" else {}
    with written(path, replace=True) as scratch:
        first.save(scratch, name, **SAVE_OPTIONS.get(name, {}), **animation, **disposal)
