"""Styles as safetensors files. They hold statistics, never the reference images. docs/api.md gives the format."""

import json
from itertools import count, takewhile
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from ..codecs import DEEPEST_LEVEL
from ..engine import Style
from ..files.tensors import read_tensors
from ..files.writing import write_bytes
from ..transport import SHAPE, Gaussian

FORMAT, VERSION, STYLE_SUFFIX = "ot-style", 2, ".safetensors"


def save_style(style: Style, path: Path | str) -> None:
    """Write the style atomically. An existing file is never replaced."""
    if Path(path).suffix != STYLE_SUFFIX:
        raise ValueError(f"A style file's name must end in {STYLE_SUFFIX}, unlike {path}.")
    write_bytes(Path(path), style_bytes(style))


def style_bytes(style: Style) -> bytes:
    """The contents of the file that `save_style` writes."""
    named = {f"level{level}": x for level, x in style.gaussians.items()}
    named |= {f"scale{n}.level{level}": x for n, scale in enumerate(style.scales, 1) for level, x in scale.items()}
    tensors = {f"{name}.{part}": x for name, gaussian in named.items() for part, x in vars(gaussian).items()}
    tensors |= {} if style.colors is None else {"colors": style.colors}
    tensors = {name: x.contiguous().clone() for name, x in tensors.items()}
    data = save(tensors, {"format": FORMAT, "version": str(VERSION), "codec": style.codec})
    # The library shuffles the metadata, but equal styles must give equal files.
    length = int.from_bytes(data[:8], "little")
    header = json.dumps(json.loads(data[8 : 8 + length]), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return data[:8] + header.encode().ljust(length) + data[8 + length :]


def load_style(path: Path | str) -> Style:
    """The batch of styles that `save_style` wrote, from this release or an earlier one."""
    fix = "Use a file written by Save Style or by `ot-style measure`."
    tensors, metadata = read_tensors(Path(path), fix)
    if metadata.get("format") != FORMAT or "codec" not in metadata:
        raise ValueError(f"{path} is not a style file. {fix}")
    if metadata.get("version") not in [str(version) for version in range(1, VERSION + 1)]:
        raise ValueError(
            f"{path} has format version {metadata.get('version')}, but this release reads up to version {VERSION}. "
            "Update comfyui-ot-style."
        )
    try:
        return _style_from({name: x.double() for name, x in tensors.items()}, metadata["codec"])
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}. {fix}") from None


def _style_from(tensors: dict[str, Tensor], codec: str) -> Style:
    """Version 1 is version 2 without scales and colours."""
    if not all(x.isfinite().all() for x in tensors.values()):
        raise ValueError("it holds NaN or infinity")

    def taken(name: str) -> Gaussian | None:
        mean, cov = tensors.pop(f"{name}.mean", None), tensors.pop(f"{name}.cov", None)
        if mean is None and cov is None:
            return None
        if mean is None or cov is None or mean.ndim != 2 or cov.shape != (*mean.shape, mean.shape[1]):
            raise ValueError(f"{name} is incomplete")
        return Gaussian(mean, cov)

    def levels_of(prefix: str) -> dict[int, Gaussian]:
        return {level: x for level in range(1, DEEPEST_LEVEL + 1) if (x := taken(f"{prefix}level{level}"))}

    levels = levels_of("")
    scales = list(takewhile(bool, (levels_of(f"scale{number}.") for number in count(1))))
    style = Style(codec, levels, tuple(scales), tensors.pop("colors", None))
    if tensors or not levels:
        raise ValueError("it does not hold a style's levels")
    if any(k not in levels or x.cov.shape != levels[k].cov.shape for scale in scales for k, x in scale.items()):
        raise ValueError("its scales do not fit its levels")
    if style.colors is not None and style.colors.shape != (len(style), *SHAPE):
        raise ValueError("its colours do not fit its levels")
    return style
