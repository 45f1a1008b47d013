"""TIFF has many kinds, and both Pillow and FFmpeg misread some without a word. This sends each to the right one."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL import TiffImagePlugin as Tiff

from .deep import Unreadable, decoded

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
WHITE_IS_ZERO, BLACK_IS_ZERO, RGB, CMYK = 0, 1, 2, 5
UNSIGNED, SIGNED, FLOAT = 1, 2, 3
NO_ALPHA, PREMULTIPLIED, ALPHA = 0, 1, 2
ORIENTATION = 274


def tags_of(data: bytes) -> Any:
    tags, file = Tiff.ImageFileDirectory_v2(data[: 16 if b"+" in data[:4] else 8]), io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags


def bits_of(tags: Any) -> int:
    """It refuses the kinds that nothing reads."""
    bits, kind = tags.get(Tiff.BITSPERSAMPLE, (1,))[0], tags.get(Tiff.SAMPLEFORMAT, (UNSIGNED,))[0]
    if kind == SIGNED or (bits != 32 if kind == FLOAT else bits > 8 and bits not in (12, 16)):
        name = {SIGNED: "signed integers", FLOAT: "floats"}.get(kind, "integers")
        raise Unreadable(f"a TIFF of {bits}-bit {name}")
    return bits


def deep_tiff(data: bytes, tags: Any) -> NDArray[Any]:
    """(H, W, C), upright only if it is grey: Pillow turns those itself."""
    bits, space = bits_of(tags), tags.get(Tiff.PHOTOMETRIC_INTERPRETATION, BLACK_IS_ZERO)
    if tags.get(Tiff.SAMPLESPERPIXEL, 1) == 1 and space in (WHITE_IS_ZERO, BLACK_IS_ZERO):
        if bits == 32 and data.startswith(b"MM") and tags.get(Tiff.COMPRESSION, 1) != 1:
            raise Unreadable("a compressed grey float TIFF in Macintosh byte order")
        with Image.open(io.BytesIO(data)) as file:
            grey = np.array(file, np.float32)[..., None] / (1 if bits == 32 else 2**bits - 1)
        return 1 - grey if space == WHITE_IS_ZERO else grey
    for is_so, what in (
        (bits == 12, "a colour TIFF of 12 bits"),
        (space not in (BLACK_IS_ZERO, RGB), f"a TIFF of {bits} bits in neither RGB nor grey"),
        (Tiff.TILEWIDTH in tags, f"a tiled colour TIFF of {bits} bits"),
        (b"+" in data[:4], f"a colour BigTIFF of {bits} bits"),
    ):
        if is_so:
            raise Unreadable(what)
    values = decoded(data, "tiff", 2**31 - 1)
    extra = tags.get(Tiff.EXTRASAMPLES, (ALPHA,))[0] if values.shape[2] in (2, 4) else ALPHA
    return values[..., :-1] if extra == NO_ALPHA else unmultiplied(values) if extra == PREMULTIPLIED else values


def unmultiplied(values: NDArray[Any]) -> NDArray[Any]:
    """Colours that were multiplied by their alpha, as they were before."""
    np.divide(values[..., :-1], values[..., -1:], out=values[..., :-1], where=values[..., -1:] > 0)
    return values


def encoded_tiff(values: NDArray[Any], more_tags: dict[int, Any]) -> bytes:
    """Uncompressed, of 16-bit integers or floats (H, W, C). Pillow writes those only in grey, and FFmpeg no tags."""
    (height, width, channels), tags = values.shape, Tiff.ImageFileDirectory_v2()
    tags.update(more_tags)
    tags[Tiff.IMAGEWIDTH], tags[Tiff.IMAGELENGTH], tags[Tiff.SAMPLESPERPIXEL] = width, height, channels
    tags[Tiff.BITSPERSAMPLE] = (8 * values.itemsize,) * channels
    tags[Tiff.SAMPLEFORMAT] = (FLOAT if values.dtype.kind == "f" else UNSIGNED,) * channels
    tags[Tiff.PHOTOMETRIC_INTERPRETATION], tags[Tiff.COMPRESSION] = BLACK_IS_ZERO if channels == 1 else RGB, 1
    # Pillow counts the strip's offset from the end of the tags.
    tags[Tiff.ROWSPERSTRIP], tags[Tiff.STRIPOFFSETS], tags[Tiff.STRIPBYTECOUNTS] = height, 0, values.nbytes
    if channels == 4:
        tags[Tiff.EXTRASAMPLES] = ALPHA
    file = io.BytesIO()
    tags.save(file)
    return file.getvalue() + values.tobytes()
