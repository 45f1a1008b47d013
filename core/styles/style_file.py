"""Styles as safetensors files. They hold statistics, never the reference images. docs/api.md gives the format."""

from pathlib import Path

from safetensors.torch import save

from ..codecs import DEEPEST_LEVEL
from ..engine import Style
from ..files.tensors import read_tensors
from ..files.writing import written
from ..transport import Gaussian

FORMAT, VERSION, STYLE_SUFFIX = "ot-style", 1, ".safetensors"


def save_style(style: Style, path: Path | str) -> None:
    """Write the style atomically. An existing file is never replaced."""
    if Path(path).suffix != STYLE_SUFFIX:
        raise ValueError(f"A style file's name must end in {STYLE_SUFFIX}, unlike {path}.")
    parts = ((f"level{level}.{part}", x) for level, g in style.gaussians.items() for part, x in vars(g).items())
    tensors = {name: x.contiguous().clone() for name, x in parts}
    with written(Path(path)) as scratch:
        scratch.write_bytes(save(tensors, {"format": FORMAT, "version": str(VERSION), "codec": style.codec}))


def load_style(path: Path | str) -> Style:
    """The batch of styles that `save_style` wrote, from this release or an earlier one."""
    fix = "Use a file written by Save Style or by `ot-style measure`."
    tensors, metadata = read_tensors(Path(path), fix)
    if metadata.get("format") != FORMAT or "codec" not in metadata:
        raise ValueError(f"{path} is not a style file. {fix}")
    if metadata.get("version") != str(VERSION):
        raise ValueError(
            f"{path} has format version {metadata.get('version')}, but this release reads version {VERSION}. "
            "Update comfyui-ot-style."
        )
    gaussians = {}
    for level in range(1, DEEPEST_LEVEL + 1):
        mean, cov = tensors.pop(f"level{level}.mean", None), tensors.pop(f"level{level}.cov", None)
        if mean is None and cov is None:
            continue
        if mean is None or cov is None or mean.ndim != 2 or cov.shape != (*mean.shape, mean.shape[1]):
            raise ValueError(f"{path} is damaged: level {level} is incomplete. {fix}")
        if not (mean.isfinite().all() and cov.isfinite().all()):
            raise ValueError(f"{path} is damaged: level {level} holds NaN or infinity. {fix}")
        gaussians[level] = Gaussian(mean.double(), cov.double())
    if tensors or not gaussians:
        raise ValueError(f"{path} is damaged: it does not hold a style's levels. {fix}")
    return Style(metadata["codec"], gaussians)
