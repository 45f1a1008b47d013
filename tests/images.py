"""Picture files for tests, put together byte by byte from the formats' specifications."""

import struct
import zlib

import numpy as np
from PIL import ImageCms


def png(path, values, bits=16, **chunks):
    """Of integers (H, W, C)."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, bits, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    rows = b"".join(b"\0" + packed(row, bits, ">") for row in values)
    parts = {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunk(kind.encode(), data) for kind, data in parts.items()))
    return path


def packed(row, bits, order):
    if bits % 8:
        return np.packbits(row.reshape(-1, 1) >> np.arange(bits)[::-1] & 1).tobytes()
    return row.astype(f"{order}{'f' if row.dtype.kind == 'f' else 'u'}{bits // 8}").tobytes()


def tiff(path, values, bits=16, order="<", **more):
    """Of (H, W, C). `more` has tags such as t274=[6]."""
    height, width, channels = values.shape
    pixels = b"".join(packed(row, bits, order) for row in values)
    tags = {256: [width], 257: [height], 258: [bits] * channels, 259: [1], 262: [1 + (channels > 2)], 273: [8]}
    tags |= {277: [channels], 278: [height], 279: [len(pixels)], 339: [3 if values.dtype.kind == "f" else 1] * channels}
    tags |= ({338: [2]} if channels in (2, 4) else {}) | {int(name[1:]): value for name, value in more.items()}
    body, entries = pixels, b""
    for tag, value in sorted(tags.items()):
        kind, data = (7, value) if isinstance(value, bytes) else (3, struct.pack(f"{order}{len(value)}H", *value))
        inline = data.ljust(4, b"\0") if len(data) <= 4 else struct.pack(f"{order}I", 8 + len(body))
        entries += struct.pack(f"{order}HHI", tag, kind, len(value)) + inline
        body += data + b"\0" * (len(data) % 2)
    start = (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", 8 + len(body))
    path.write_bytes(start + body + struct.pack(f"{order}H", len(tags)) + entries + b"\0" * 4)
    return path


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    data = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return data.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def grey_profile(gamma):
    white = b"XYZ \0\0\0\0" + struct.pack(">3I", 63190, 65536, 54061)
    curve = b"curv\0\0\0\0" + struct.pack(">IHH", 1, round(gamma * 256), 0)
    table = struct.pack(">I4sII4sII", 2, b"wtpt", 156, 20, b"kTRC", 176, 16)
    header = struct.pack(">I4xI12s12x4s28x", 192, 0x02100000, b"mntrGRAYXYZ ", b"acsp") + white[8:]
    return header.ljust(128, b"\0") + table + white + curve
