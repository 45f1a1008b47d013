"""The command for key frames."""

from argparse import Namespace
from typing import Any

from .. import core
from .arguments import Input, add_command
from .clips import add_content, render


def propagate(options: Namespace) -> None:
    """carry painted key frames through their shots"""
    keys = {}
    for number, file in options.key:
        if not number.isdecimal() or int(number) in keys:
            raise ValueError(f"--key takes a frame's number, once each, and then its picture, but got {number}.")
        keys[int(number)] = file.image()
    render(options, lambda frames: core.propagate(frames, keys))


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "propagate", propagate, "the video, animation or folder to write")
    add_content(parser)
    parser.add_argument(
        "--key",
        type=Input,
        nargs=2,
        action="append",
        required=True,
        metavar=("FRAME", "PICTURE"),
        help="a frame's number from 0, and the painting of it; may be repeated",
    )
