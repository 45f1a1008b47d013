"""Styles as safetensors files. They hold statistics, never the reference images. docs/api.md gives the format."""

from pathlib import Path

from safetensors.torch import save

from .codecs.weights_file import read_tensors
from .files import written
from .style import Style
from .transport.gaussian import Gaussian

FORMAT, VERSION, SUFFIX = "ot-style", 1, ".safetensors"


def save_style(style: Style, path: Path | str) -> None:
    """Write the style atomically. An existing file is never replaced."""
    if Path(path).suffix != SUFFIX:
        raise ValueError(f"A style file's name must end in {SUFFIX}, unlike {path}.")
    tensors = {}
    for level, gaussian in style.gaussians.items():
        tensors[f"level{level}.mean"] = gaussian.mean.contiguous().clone()
        tensors[f"level{level}.cov"] = gaussian.cov.contiguous().clone()
    with written(Path(path)) as scratch:
        scratch.write_bytes(save(tensors, {"format": FORMAT, "version": str(VERSION), "codec": style.codec}))


def load_style(path: Path | str) -> Style:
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
    for level in range(1, 6):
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
