"""What a picture file says beside its pixels, and what a result takes over from it."""

import re
from dataclasses import dataclass, field
from html import unescape
from typing import Any

from PIL import Image, IptcImagePlugin, PngImagePlugin
from torch import Tensor

FLOAT_BITS = 32
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT, INCHES, CENTIMETRES = 282, 283, 296, 2, 3
# Each credit under its PNG name: its EXIF tag, its XMP element and its IPTC record.
# Nothing else is taken over, so a result never tells where its source was taken.
CREDITS = {
    "Copyright": (33432, "rights", (2, 116)),
    "Author": (315, "creator", (2, 80)),
    "Description": (270, "description", (2, 120)),
}


@dataclass(frozen=True)
class Origin:
    bits: int = 8
    """For each channel: 8, 16, or 32 for floats."""
    credits: dict[str, str] = field(default_factory=dict)
    dpi: tuple[float, float] | None = None
    plays: int = 0
    """How often an animation plays. 0 is for ever."""

    def tags(self) -> dict[int, Any]:
        """As EXIF and TIFF hold them."""
        tags: dict[int, Any] = {CREDITS[name][0]: text.encode() for name, text in self.credits.items()}
        if self.dpi:
            tags |= {X_RESOLUTION: self.dpi[0], Y_RESOLUTION: self.dpi[1], RESOLUTION_UNIT: INCHES}
        return tags

    def save_options(self, format_name: str) -> dict[str, Any]:
        """For Pillow, whose formats each take what they can hold."""
        if not self.tags():
            return {}
        exif, texts = Image.Exif(), PngImagePlugin.PngInfo()
        exif.update(self.tags())
        for name, text in self.credits.items():
            texts.add_text(name, text)
        options = {"tiffinfo": self.tags()} if format_name == "TIFF" else {"exif": exif, "pnginfo": texts}
        comment = {"comment": "\n".join(self.credits.values()).encode()} if format_name == "GIF" else {}
        return options | comment | ({"dpi": self.dpi} if self.dpi else {})


def upright(image: Tensor, orientation: int) -> Tensor:
    """An image (H, W, C) as it is shown under one of EXIF's eight orientations."""
    image = image.transpose(0, 1) if 5 <= orientation <= 8 else image
    axes = {2: [1], 3: [0, 1], 4: [0], 6: [1], 7: [0, 1], 8: [0]}.get(orientation)
    return image.flip(axes) if axes else image


def _text(value: object) -> str:
    """Pillow reads EXIF as Latin-1, while most programs write UTF-8."""
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if not isinstance(value, str | bytes):
        return ""
    try:
        value = (value.encode("latin-1") if isinstance(value, str) else value).decode()
    except UnicodeError:
        value = value if isinstance(value, str) else value.decode("latin-1")
    return value.strip("\0 \n")


def _in_xmp(xmp: str, element: str) -> str:
    found = re.search(rf"<dc:{element}>\s*<rdf:\w+>\s*<rdf:li[^>]*>([^<]*)", xmp)
    return unescape(found[1]) if found else ""


def origin_of(tags: Any, info: dict[Any, Any], bits: int) -> Origin:
    """From EXIF or TIFF tags, and from what Pillow calls a file's info."""
    xmp, found = _text(info.get("xmp")), {}
    for name, (tag, element, record) in CREDITS.items():
        if text := _text(tags.get(tag)) or _text(info.get(name)) or _in_xmp(xmp, element) or _text(info.get(record)):
            found[name] = text
    scale = {INCHES: 1, CENTIMETRES: 2.54}.get(tags.get(RESOLUTION_UNIT, INCHES), 0)
    across, down = info.get("dpi") or (tags.get(tag, 0) * scale for tag in (X_RESOLUTION, Y_RESOLUTION))
    return Origin(bits, found, (float(across), float(down)) if 1 < across < 2**16 and 1 < down < 2**16 else None)


def info_of(file: Image.Image) -> dict[Any, Any]:
    records = IptcImagePlugin.getiptcinfo(file) if file.format == "JPEG" else None  # type: ignore[arg-type]
    comment = {"Description": file.info.get("comment")} if file.format == "GIF" else {}
    return {**file.info, **(records or {}), **comment}
