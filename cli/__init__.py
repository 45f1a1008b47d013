"""The `ot-style` command."""

import argparse
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace

from tqdm import tqdm

from ..core import runtime
from . import colors, motion, styles, textures
from .arguments import check_outputs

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
    # AV1's encoder prints its settings unless it is told to print only errors.
    os.environ.setdefault("SVT_LOG", "1")
    # Leaving through an exception removes any scratch file. Under nohup, SIGHUP stays ignored.
    stops = [x for x in signal.Signals if x.name in ("SIGTERM", "SIGHUP") and signal.getsignal(x) != signal.SIG_IGN]
    before = {stop: signal.signal(stop, lambda number, _: sys.exit(128 + number)) for stop in stops}
    try:
        check_outputs([options.output], options)
        _run(options)
    except (ValueError, OSError) as error:
        print(f"ot-style: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)
    return 0
