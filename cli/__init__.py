"""The `ot-style` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from . import colors, motion, styles, textures
from .arguments import check_output


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="ot-style",
        description="Style transfer and texture interpolation by optimal transport.",
        epilog="Wherever a picture is read, sample:NAME stands for a shipped sample, such as sample:starry_night.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (styles, motion, textures, colors):
        module.add_commands(commands)
    options = parser.parse_args(arguments)
    # Our own size limit stands in for Pillow's.
    warnings.filterwarnings("ignore", message="Image size")
    try:
        check_output(options.output, options)
        options.run(options)
    except (ValueError, OSError) as error:
        print(f"ot-style: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
