"""The command for colour grades."""

from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from .. import core
from ..core import runtime
from ..core.choices import LUT_SIZES
from ..core.files.writing import written
from .arguments import Input, add_color_map, add_command, add_weights, mask_from, picked
from .clips import add_content, add_source_stats, render


def grade(options: Namespace) -> None:
    """match a picture's or a clip's colours to references, and export the grade as a LUT"""
    if options.lut and (options.lut.exists() or options.lut.suffix.lower() != ".cube"):
        raise ValueError(f"{options.lut} must be the name of a new .cube file.")
    references = [reference.reference() for reference in options.references]
    settings = picked(options, "weights", "strength", "color_map", "source_stats", "target_index")
    settings |= {name: mask_from(getattr(options, name)) for name in ("mask", "fit_mask", "style_mask")}

    # The LUT gets its name only once the picture has got its own.
    with written(options.lut) if options.lut else nullcontext() as lut:

        def job(content: Any) -> Any:
            if lut:
                with runtime.share(0, 0):
                    lut.write_bytes(
                        core.fit_grade(content, references, space=options.space, **settings).cube(options.lut_size)
                    )
            return core.stylize(content, references, codec=core.COLOR_SPACES[options.space], **settings)

        render(options, job, keeps_range=True)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "grade", grade, "the picture, video or folder to write")
    add_content(parser)
    parser.add_argument("references", type=Input, nargs="+", metavar="reference")
    add_weights(parser)
    parser.add_argument("--strength", type=float, default=1.0, help="0 to 1 (default: 1)")
    parser.add_argument(
        "--space", choices=core.COLOR_SPACES, default="rgb", help="where colours are matched (default: rgb)"
    )
    add_color_map(parser)
    parser.add_argument("--mask", type=Input, help="white where the content is graded")
    parser.add_argument("--style-mask", type=Input, metavar="MASK", help="white where the references are measured")
    parser.add_argument("--fit-mask", type=Input, metavar="MASK", help="fit on this part, and apply everywhere")
    add_source_stats(parser)
    parser.add_argument("--lut", type=Path, metavar="FILE", help="also write one grade for all frames as a .cube file")
    points = f"points along each side of the LUT (default: {LUT_SIZES[0]})"
    parser.add_argument("--lut-size", type=int, choices=LUT_SIZES, default=LUT_SIZES[0], help=points)
