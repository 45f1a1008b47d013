"""Arguments that several commands share."""

import logging
import os
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, override

import torch
from torch import Tensor

from ..core import Codec, Style, VGGCodec, load_style
from ..core.choices import COLOR_MAPS, EMPTY_MASK, METRICS, STYLE_SUFFIX
from ..core.files.footage import frame_files
from ..core.files.image_reading import read_clip, read_image, read_mask
from ..samples import SAMPLES

logger = logging.getLogger(__name__)


class Input(str):
    """The name of a file that is read, which no output may replace."""

    @property
    def path(self) -> Path:
        if not self.startswith("sample:"):
            return Path(self)
        if (name := self.removeprefix("sample:")) not in SAMPLES:
            raise ValueError(f"There is no sample {name!r}. The samples are: {', '.join(SAMPLES)}.")
        return SAMPLES[name]

    def image(self) -> Tensor:
        return read_image(self.path)

    def reference(self) -> Tensor | Style:
        return (
            load_style(self.path) if self.path.suffix.lower() == STYLE_SUFFIX else read_clip(self.path, most=1).frames
        )


def mask_from(file: Input | None) -> Tensor | None:
    mask = None if file is None else read_mask(file.path)
    if mask is not None and mask.max() < EMPTY_MASK:
        logger.warning("The mask %s is empty, so it selects nothing. White selects.", file)
    return mask


def codec_from(options: Namespace) -> Codec | None:
    return None if options.vgg is None else VGGCodec(options.vgg)


def _device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise ArgumentTypeError(f"{name!r} is not a device of this machine") from None


class _Output(Action):
    """A path forgets its closing slash, which says that it names a folder."""

    @override
    def __call__(self, parser: ArgumentParser, options: Namespace, name: Any, flag: str | None = None) -> None:
        options.output, options.names_folder = Path(name), name.endswith(("/", os.sep))


def add_command(commands: Any, name: str, run: Callable[[Namespace], None], output: str) -> ArgumentParser:
    parser: ArgumentParser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    parser.add_argument("-o", "--output", action=_Output, required=True, help=output)
    default = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument(
        "--device", type=_device, default=default, help="cpu, cuda or mps (default: cuda if there is one)"
    )
    return parser


def add_weights(parser: ArgumentParser) -> None:
    parser.add_argument("--weights", type=float, nargs="+", metavar="W", help="one for each input (default: equal)")


def add_metric(parser: ArgumentParser) -> None:
    parser.add_argument("--metric", choices=METRICS, default="bures", help="how styles are mixed (default: bures)")


def add_color_map(parser: ArgumentParser) -> None:
    meaning = "where colour alone changes; affine is the paper's map (default: smooth)"
    parser.add_argument("--color-map", choices=COLOR_MAPS, default="smooth", help=meaning)


def add_codec(parser: ArgumentParser) -> None:
    parser.add_argument("--vgg", type=Path, metavar="FOLDER", help="use the VGG-19 WCT networks in this folder")


def picked(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def _inputs(value: object) -> Iterator[Input]:
    if isinstance(value, Input):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _inputs(item)


def input_files(options: Namespace) -> Iterator[Path]:
    """Every file and folder that the command reads."""
    for path in (given.path for given in _inputs(list(vars(options).values()))):
        yield from [path, *frame_files(path)] if path.is_dir() else [path]


def check_outputs(outputs: list[Path], options: Namespace) -> None:
    """Refuse before any work is done."""

    def identity(path: Path) -> tuple[int, int]:
        """The same under every name and link of a file."""
        status = path.stat()
        return status.st_dev, status.st_ino

    inputs = {identity(path) for path in input_files(options) if path.exists()}
    for output in outputs:
        if (output.is_dir() or options.names_folder) and "takes_folder" not in options:
            raise ValueError(f"{output} is a folder. Name the file to write.")
        if output.exists() and identity(output) in inputs:
            raise ValueError(f"{output} is also an input, and would be lost. Choose another output name.")
