"""Writes files whole or not at all."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path


def _put_in_place(scratch: Path, path: Path) -> None:
    try:
        scratch.replace(path)
    except PermissionError:
        # Windows does not replace a file that a player has open, and the render may have taken hours.
        names = (path.with_stem(f"{path.stem}_{number}") for number in count(2))
        kept = scratch.rename(next(name for name in names if not name.exists()))
        raise OSError(f"{path} cannot be replaced, perhaps because it is open. The result is in {kept}.") from None


@contextmanager
def written(path: Path, replace: bool = False) -> Iterator[Path]:
    """A scratch file beside `path`, which takes its name if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".writing-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield scratch
        if not replace:
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                raise FileExistsError(f"{path} already exists. Choose another name, or delete it first.") from None
        _put_in_place(scratch, path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, data: bytes, replace: bool = False) -> None:
    with written(path, replace) as scratch:
        scratch.write_bytes(data)


def path_for(folder: Path, name: str, suffix: str, data: bytes) -> Path:
    """A path directly in `folder` for a name that a user typed, numbered if the name is taken by other data."""
    stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name.removesuffix(suffix)).strip(" .")[:60] or "untitled"
    if re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", stem, re.IGNORECASE):
        stem = f"_{stem}"  # Windows keeps these names for devices.
    paths = (folder / (f"{stem}_{number}{suffix}" if number > 1 else stem + suffix) for number in count(1))
    return next(path for path in paths if not path.exists() or (path.is_file() and path.read_bytes() == data))
