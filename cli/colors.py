"""The command for colour grades."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import core
from ..core.image_files import format_for, read_clip, write_image
from .arguments import Input, add_command, add_weights, mask_from, picked


def grade(options: Namespace) -> None:
    """match a picture's or an animation's colours to references, and export the grade as a LUT"""
    clip = read_clip(options.content.path)
    format_for(options.output, len(clip.frames), clip.frames.shape[3] == 4)
    if options.lut and (options.lut.exists() or options.lut.suffix.lower() != ".cube"):
        raise ValueError(f"{options.lut} must be the name of a new .cube file.")
    references, mask = [reference.reference() for reference in options.references], mask_from(options.mask)
    if mask is not None and not mask.any() and not options.lut:
        write_image(options.output, clip.frames, clip.durations)
        return
    grade = core.fit_grade(
        clip.frames,
        references,
        mask=mask,
        fit_mask=mask_from(options.fit_mask),
        style_mask=mask_from(options.style_mask),
        **picked(options, "weights", "strength", "space", "device"),
    )
    result = grade.apply(clip.frames, mask, device=options.device)
    if options.lut:
        grade.save_cube(options.lut)
    write_image(options.output, result, clip.durations)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "grade", grade, "the picture to write")
    parser.add_argument("content", type=Input)
    parser.add_argument("references", type=Input, nargs="+", metavar="reference")
    add_weights(parser)
    parser.add_argument("--strength", type=float, default=1.0, help="0 to 1 (default: 1)")
    parser.add_argument(
        "--space", choices=core.COLOR_SPACES, default="rgb", help="where colours are matched (default: rgb)"
    )
    parser.add_argument("--mask", type=Input, help="white where the content is graded")
    parser.add_argument("--style-mask", type=Input, metavar="MASK", help="white where the references are measured")
    parser.add_argument("--fit-mask", type=Input, metavar="MASK", help="fit on this part, and apply everywhere")
    parser.add_argument("--lut", type=Path, metavar="FILE", help="also write the grade as a .cube file")
