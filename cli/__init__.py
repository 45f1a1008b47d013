"""The `ot-style` command."""

import argparse
import logging
import signal
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from ..core import runtime
from . import colors, motion, styles, textures
from .arguments import check_output

QUIET_SECONDS, REDRAW_SECONDS = 3, 1


def _run(options: argparse.Namespace) -> None:
    """On the chosen device, with a bar once the work has taken a while."""
    looks = "{percentage:3.0f}% {bar} {elapsed}, about {remaining} left"
    with tqdm(
        total=1.0, delay=QUIET_SECONDS, mininterval=REDRAW_SECONDS, miniters=0, leave=False, bar_format=looks
    ) as bar:
        settings = replace(runtime.on(options.device), progress=lambda done, _: bar.update(max(0, done - bar.n)))
        with runtime.using(settings):
            options.run(options)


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
    logging.basicConfig(format="ot-style: %(message)s")
    # Leaving through an exception removes any scratch file.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        check_output(options.output, options)
        _run(options)
    except (ValueError, OSError) as error:
        print(f"ot-style: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        signal.signal(signal.SIGTERM, before)
    return 0
