"""Stills of more than 8 bits, through PyAV. Arrays are (H, W, C), with alpha last."""

import io
import struct
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

# Bilinear, with full chroma and exact rounding.
ACCURATE = 0x2 | 0x2000 | 0x4000 | 0x40000
# How files start that Pillow does not know, and FFmpeg's name for them.
SIGNATURES = {b"v/1\x01": "exr", b"#?": "hdr", b"PF": "pfm", b"SDPX": "dpx", b"XPDS": "dpx"}
LINEAR = ("exr", "hdr")
TILED, MULTIPART = 0x02, 0x10


class Unreadable(Exception):
    """A kind of file that no reader gets right. The message says what it is."""


def samples_of(frame: Any) -> NDArray[Any]:
    """The numbers of a grey or RGB frame, as float32. PyAV's own conversion lacks half floats, and grey with alpha."""
    layout = frame.format
    size = -(-layout.components[0].bits // 8)
    kind = np.dtype(f"{'>' if layout.is_big_endian else '<'}{'f' if _is_float(layout) else 'u'}{size}")
    width = frame.width * len(layout.components) // len(frame.planes)
    planes = [np.frombuffer(x, kind).reshape(frame.height, -1)[:, :width] for x in frame.planes]
    planes = [planes[index] for index in (2, 0, 1, 3)[: len(planes)]] if layout.name.startswith("gbr") else planes
    return np.stack(planes, -1, dtype=np.float32).reshape(frame.height, frame.width, -1)


def _is_float(layout: Any) -> bool:
    return "f16" in layout.name or "f32" in layout.name


def _array(frame: Any) -> NDArray[Any]:
    """Integers become floats up to 1."""
    layout = frame.format
    if not (layout.is_rgb or layout.name.startswith(("gray", "ya"))):
        return _array(frame.reformat(format="gbrp16le", interpolation=ACCURATE))
    return samples_of(frame) / (1 if _is_float(layout) else 2 ** layout.components[0].bits - 1)


def _exr_header(data: bytes) -> tuple[dict[bytes, bytes], int]:
    """The attributes by name, and where they end. Each is a name, a type, a size and a value."""
    attributes, place = {}, 8
    while data[place]:
        name = data[place : data.index(0, place)]
        start = data.index(0, place + len(name) + 1) + 5
        place = start + struct.unpack_from("<I", data, start - 4)[0]
        attributes[name] = data[start:place]
    return attributes, place + 1


def exr_primaries(data: bytes) -> tuple[float, ...] | None:
    stated = _exr_header(data)[0].get(b"chromaticities")
    return struct.unpack("<8f", stated) if stated else None


def _exr_end(data: bytes) -> int:
    """Where the last block of pixels ends. A table of the blocks' places follows the attributes."""
    table = _exr_header(data)[1]
    blocks = [struct.unpack_from("<Q", data, table)[0]]
    first = blocks[0]
    while table + 8 * len(blocks) < first:
        blocks.append(struct.unpack_from("<Q", data, table + 8 * len(blocks))[0])
        first = min(first, blocks[-1])
    size_at = max(blocks) + (16 if data[5] & TILED else 4)
    return size_at + 4 + struct.unpack_from("<I", data, size_at)[0]


def _decoded(data: bytes, codec: str, most_pixels: int) -> NDArray[Any]:
    context: Any = av.CodecContext.create(codec, "r")
    context.options = {"max_pixels": str(most_pixels)}
    return _array([*context.decode(av.Packet(data)), *context.decode()][0])


def _is_cut_short(data: bytes, codec: str, values: NDArray[Any], most_pixels: int) -> bool:
    """FFmpeg leaves the missing rows of these formats black without a word."""
    if codec == "hdr":
        # Bytes after the end change a Radiance file only if it was cut short.
        return not np.array_equal(values, _decoded(data + b"\x81" * (8 * values.shape[1] + 16), codec, most_pixels))
    return codec == "exr" and _exr_end(data) > len(data)


def decoded(data: bytes, codec: str, most_pixels: int) -> NDArray[Any]:
    if codec == "exr" and data[5] & MULTIPART:
        raise Unreadable("an EXR of several parts")
    values = _decoded(data, codec, most_pixels)
    if _is_cut_short(data, codec, values, most_pixels):
        raise OSError("it is cut short")
    return values


def deep_avif(data: bytes) -> NDArray[Any] | None:
    """None if it has 8 bits, which Pillow reads."""
    with av.open(io.BytesIO(data), "r", "mov") as container:
        frame = next(container.decode(video=0))
        if frame.format.components[0].bits <= 8:
            return None
        if len(container.streams.video) > 1:
            raise Unreadable("an AVIF of over 8 bits with tiles, alpha or several frames")
        return np.rot90(_array(frame), round(frame.rotation / 90))


def encoded(values: NDArray[Any], codec: str) -> bytes:
    """A PNG of 16-bit integers, or an EXR or Radiance file of floats."""
    layouts = ("gray16be", "rgb48be", "rgba64be") if codec == "png" else ("grayf32le", "gbrpf32le", "gbrapf32le")
    channels = values.shape[2]
    frame = av.VideoFrame.from_ndarray(values[..., 0] if channels == 1 else values, layouts[(1, 3, 4).index(channels)])
    context: Any = av.CodecContext.create(codec, "w")
    context.width, context.height, context.pix_fmt = frame.width, frame.height, frame.format.name
    context.options = {"png": {"compression_level": "3", "pred": "up"}, "exr": {"compression": "zip16"}}.get(codec, {})
    return b"".join(bytes(packet) for packet in [*context.encode(frame), *context.encode()])
