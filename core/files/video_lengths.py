"""Tells a video file that is cut short. FFmpeg reads most such files as far as they go, without a word."""

import struct
from pathlib import Path
from typing import BinaryIO

TS_PACKETS = (188, 192, 204)


def _end_of_boxes(file: BinaryIO) -> int:
    """MP4 and MOV are a row of boxes, each of which starts with its size and its name."""
    end = 0
    while len(header := file.read(16)) == 16:
        size, name, long_size = struct.unpack(">I4sQ", header)
        size = long_size if size == 1 else size
        # Some phones append data of their own.
        if size < 8 or not name.isalnum():
            break
        end = file.seek(end + size)
    return end


def _end_of_chunks(file: BinaryIO) -> int:
    """An AVI is a row of RIFF chunks. One that was written as a stream has no size."""
    end = 0
    while len(header := file.read(8)) == 8 and header.startswith(b"RIFF") and header[4:] != b"\xff" * 4:
        end = file.seek(end + 8 + int.from_bytes(header[4:], "little"))
    return end


def _end_of_segment(file: BinaryIO) -> int:
    """Matroska is a header and a segment. The first set bit of a size says how many bytes the size takes."""
    end = 0
    for _ in range(2):
        header = file.read(12)
        length = 9 - header[4].bit_length()
        unknown = 2 ** (7 * length) - 1
        if (size := int.from_bytes(header[4 : 4 + length]) & unknown) == unknown:
            break
        end = file.seek(end + 4 + length + size)
    return end


STATED_ENDS = {"mov": _end_of_boxes, "avi": _end_of_chunks, "matroska": _end_of_segment}


def lacks_bytes(path: Path, format_name: str) -> bool:
    """Whether the file is shorter than it says, in the formats that say so."""
    size, name = path.stat().st_size, format_name.split(",")[0]
    with path.open("rb") as file:
        if name == "mpegts":
            # Each packet has a sync byte, which in a camera's file follows four bytes of time.
            file.seek(max(0, size - 3 * max(TS_PACKETS)))
            tail = file.read()
            return not any(
                {*tail[-last::-step]} == {0x47} for step, last in zip(TS_PACKETS, (188, 188, 204), strict=True)
            )
        return name in STATED_ENDS and STATED_ENDS[name](file) > size
