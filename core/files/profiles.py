"""Converts colours to sRGB, from ICC profiles and from linear light."""

import io

import numpy as np
import torch
from PIL import Image, ImageCms
from torch import Tensor
from torch.nn import functional as F

SPACES = {"L": "GRAY", "LA": "GRAY", "CMYK": "CMYK"}
# LittleCMS works here in 8 bits, so deep colours are interpolated between every third of its levels.
STEP = 3
LINEAR_MIDDLE = 188


def from_linear(light: Tensor) -> Tensor:
    """The sRGB curve, continued above white and mirrored below black."""
    size = light.abs()
    return torch.where(size > 0.0031308, 1.055 * size ** (1 / 2.4) - 0.055, 12.92 * size).copysign(light)


def to_linear(colors: Tensor) -> Tensor:
    size = colors.abs()
    return torch.where(size > 0.04045, ((size + 0.055) / 1.055) ** 2.4, size / 12.92).copysign(colors)


def _profile(data: bytes | None, mode: str) -> ImageCms.ImageCmsProfile | None:
    """None if it is damaged or made for another mode: viewers ignore those."""
    try:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(data or b""))
    except OSError:
        return None
    return profile if profile.profile.xcolor_space.strip() == SPACES.get(mode, "RGB") else None


def _converted(image: Image.Image, profile: ImageCms.ImageCmsProfile) -> Image.Image:
    return ImageCms.buildTransform(profile, ImageCms.createProfile("sRGB"), image.mode, "RGB").apply(image)


def in_srgb(image: Image.Image, profile_data: bytes | None) -> Image.Image:
    """An image of 8 bits, as RGBA."""
    rgba = image.convert("RGBA")
    if profile := _profile(profile_data, image.mode):
        plain = image.convert({"LA": "L", "L": "L", "CMYK": "CMYK"}.get(image.mode, "RGB"))
        rgba = Image.merge("RGBA", (*_converted(plain, profile).split(), rgba.getchannel("A")))
    return rgba


def _primaries(profile: ImageCms.core.CmsProfile) -> Tensor | None:
    found = [x[0] for x in (profile.red_colorant, profile.green_colorant, profile.blue_colorant) if x]
    return torch.tensor(found) if len(found) == 3 else None


def deep_in_srgb(colors: Tensor, profile_data: bytes | None) -> Tensor:
    """Floats (H, W, 1 or 3)."""
    is_grey = colors.shape[2] == 1
    if not (profile := _profile(profile_data, "L" if is_grey else "RGB")):
        return colors
    steps = torch.arange(0, 256, STEP, dtype=torch.uint8)
    points = steps[:, None] if is_grey else torch.cartesian_prod(steps, steps, steps).flip(1)
    table = torch.from_numpy(np.array(_converted(Image.fromarray(points[None].squeeze(2).numpy()), profile)))[0].float()
    if (table - points).abs().max() <= 1:
        return colors
    greys = table[(points == points[:, :1]).all(1)]
    if (greys[127 // STEP] - LINEAR_MIDDLE).abs().max() <= 2:
        # Linear light has its shadows between the table's first points, and may go above white.
        own, standard = _primaries(profile.profile), _primaries(ImageCms.createProfile("sRGB"))
        return from_linear(colors if own is None or standard is None else colors @ own @ standard.inverse())
    if is_grey:
        return torch.from_numpy(np.interp(colors.numpy(), steps / 255, greys[:, 1] / 255)).float()
    cube = table.T.reshape(1, 3, *[len(steps)] * 3) / 255
    found = F.grid_sample(cube, colors[None, None] * 2 - 1, padding_mode="border", align_corners=True)
    return found[0, :, 0].permute(1, 2, 0)
