"""Writes files whole or not at all."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path


@contextmanager
def written(path: Path, replace: bool = False) -> Iterator[Path]:
    """A scratch file that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        yield scratch
        if not replace:
            try:
                path.touch(exist_ok=False)
            except FileExistsError:
                raise FileExistsError(f"{path} already exists. Choose another name, or delete it first.") from None
        scratch.replace(path)


def unused_path(folder: Path, name: str, suffix: str) -> Path:
    """A path directly in `folder` for a name that a user typed, numbered if the name is taken."""
    stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name.removesuffix(suffix)).strip(" .")[:60] or "untitled"
    if re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", stem, re.IGNORECASE):
        stem = f"_{stem}"  # Windows keeps these names for devices.
    paths = (folder / (f"{stem}_{number}{suffix}" if number > 1 else stem + suffix) for number in count(1))
    return next(path for path in paths if not path.exists())
