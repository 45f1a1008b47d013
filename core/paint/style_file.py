"""Styles as safetensors files. They never hold the reference images. docs/api.md gives the format."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

import torch
from safetensors.torch import save
from torch import Tensor

from ..codecs import DEEPEST_LEVEL
from ..engine import Parts, Style
from ..files.tensors import read_tensors
from ..files.writing import write_bytes
from ..marks import taken_marks, tensors_of
from ..parts import CUE_WIDTHS, Outline
from ..transport import METRICS, SHAPE, Gaussian

FORMAT, VERSION, STYLE_SUFFIX = "ot-style", 3, ".safetensors"


def save_style(style: Style, path: Path | str) -> None:
    """Write the style atomically. An existing file is never replaced."""
    if Path(path).suffix != STYLE_SUFFIX:
        raise ValueError(f"A style file's name must end in {STYLE_SUFFIX}, unlike {path}.")
    write_bytes(Path(path), style_bytes(style))


def _gaussian_tensors(style: Style) -> dict[str, Tensor]:
    named = {f"level{level}": x for level, x in style.gaussians.items()}
    named |= {f"scale{n}.level{level}": x for n, scale in enumerate(style.scales, 1) for level, x in scale.items()}
    return {f"{name}.{field}": x for name, gaussian in named.items() for field, x in vars(gaussian).items()}


def _triangles(covs: Tensor) -> Tensor:
    return covs[:, torch.ones(covs.shape[1:], dtype=torch.bool).tril()]


def _from_triangles(triangles: Tensor, side: int) -> Tensor:
    lower = triangles.new_zeros(len(triangles), side, side)
    lower[:, torch.ones(side, side, dtype=torch.bool).tril()] = triangles
    return lower + lower.tril(-1).mT


def style_bytes(style: Style) -> bytes:
    """The contents of the file that `save_style` writes."""
    tensors = _gaussian_tensors(style) | ({} if style.colors is None else {"colors": style.colors})
    for number, parts in enumerate(style.parts, 1):
        # They were measured in single precision, and are most of the file.
        own = {name: (_triangles(x) if x.ndim == 3 else x) for name, x in _gaussian_tensors(parts.paint).items()}
        own = {name: x.float() for name, x in (own | parts.outline._asdict()).items()}
        tensors |= {f"parts{number}.{name}": x for name, x in (own | {"weight": parts.weight}).items()}
    for number, marks in enumerate(style.marks, 1):
        tensors |= {f"marks{number}.{name}": x for name, x in tensors_of(marks).items()}
    tensors = {name: x.contiguous().clone() for name, x in tensors.items()}
    data = save(tensors, {"format": FORMAT, "version": str(VERSION), "codec": style.codec, "metric": style.metric})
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
        return _style_from(
            {name: x.double() for name, x in tensors.items()}, metadata["codec"], metadata.get("metric", "bures")
        )
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}. {fix}") from None


def _taken_gaussians(tensors: dict[str, Tensor], prefix: str, codec: str) -> Style:
    """Removes the levels and scales under a prefix from `tensors`."""

    def taken(name: str) -> Gaussian | None:
        mean, cov = tensors.pop(f"{name}.mean", None), tensors.pop(f"{name}.cov", None)
        if mean is None and cov is None:
            return None
        if mean is None or cov is None or mean.ndim != 2:
            raise ValueError(f"{name} is incomplete")
        items, side = mean.shape
        if prefix and cov.shape == (items, side * (side + 1) // 2):
            cov = _from_triangles(cov, side)
        if cov.shape != (items, side, side):
            raise ValueError(f"{name} is incomplete")
        return Gaussian(mean, cov)

    def levels_of(scale: str) -> dict[int, Gaussian]:
        return {level: x for level in range(1, DEEPEST_LEVEL + 1) if (x := taken(f"{prefix}{scale}level{level}"))}

    levels = levels_of("")
    scales = list(takewhile(bool, (levels_of(f"scale{number}.") for number in count(1))))
    if not levels:
        raise ValueError("it does not hold a style's levels")
    if any(k not in levels or x.cov.shape != levels[k].cov.shape for scale in scales for k, x in scale.items()):
        raise ValueError("its scales do not fit its levels")
    return Style(codec, levels, tuple(scales))


def _is_one(x: Tensor) -> bool:
    return bool((x - 1).abs().max() < 1e-4)


def _taken_parts(tensors: dict[str, Tensor], prefix: str, whole: Style) -> Parts:
    paint = _taken_gaussians(tensors, prefix, whole.codec)
    weight, cues, masses = (tensors.pop(prefix + name, torch.empty(())) for name in ("weight", "cues", "masses"))
    is_outline = masses.ndim == 2 and cues.shape == (*masses.shape, sum(CUE_WIDTHS)) and weight.ndim == 1
    if not is_outline or {len(weight), len(masses)} - {1, len(whole)} or masses.shape[1] % 2:
        raise ValueError("its parts are incomplete")
    if (masses <= 0).any() or (weight < 0).any() or not _is_one(masses.sum(1)):
        raise ValueError("its parts do not add up")
    shapes = {level: x.mean.shape for level, x in paint.gaussians.items()}
    if any(shapes.get(level) != (masses.numel(), x.mean.shape[1]) for level, x in whole.gaussians.items()):
        raise ValueError("its parts do not fit its levels")
    return Parts(weight, Outline(cues, masses), paint)


def _style_from(tensors: dict[str, Tensor], codec: str, metric: str) -> Style:
    """Version 2 is version 3 without parts and marks, and version 1 lacks scales and colours too."""
    if not all(x.isfinite().all() for x in tensors.values()):
        raise ValueError("it holds NaN or infinity")
    whole, colors = _taken_gaussians(tensors, "", codec), tensors.pop("colors", None)

    def prefixes(kind: str) -> Iterator[str]:
        return takewhile(lambda prefix: f"{prefix}weight" in tensors, (f"{kind}{number}." for number in count(1)))

    parts = tuple(_taken_parts(tensors, prefix, whole) for prefix in prefixes("parts"))
    marks = tuple(taken_marks(tensors, prefix, len(whole)) for prefix in prefixes("marks"))
    if tensors or metric not in METRICS:
        raise ValueError("it does not hold a style's levels")
    if parts and not _is_one(torch.stack(torch.broadcast_tensors(*(x.weight for x in parts))).sum(0)):
        raise ValueError("its parts do not add up")
    if marks and torch.stack(torch.broadcast_tensors(*(x.weight for x in marks))).sum(0).max() > 1 + 1e-4:
        raise ValueError("its marks do not add up")
    if colors is not None and colors.shape != (len(whole), *SHAPE):
        raise ValueError("its colours do not fit its levels")
    return replace(whole, colors=colors, parts=parts, metric=metric, marks=marks)
