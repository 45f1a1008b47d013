"""Commands for textures."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch

from .. import core
from ..core import runtime
from ..core.checks import one_of, schedule, within
from ..core.choices import EDGE_WIDTH, MAP_KINDS, MIX_PATHS, PATHS, RULES, SOFTNESS, WRAPS
from ..core.files.image_reading import read_clip, read_mask
from ..core.files.image_writing import check_range, format_for, image_bytes, write_image
from ..core.files.origin import Origin
from ..core.files.writing import written
from .arguments import Input, add_codec, add_command, add_weights, check_outputs, codec_from, mask_from, picked

FPS = 12


@dataclass(frozen=True)
class Map:
    """The colours or another map of each texture, and the file that their result goes to."""

    kind: str
    images: list[torch.Tensor]
    origin: Origin
    output: Path

    @classmethod
    def read(cls, kind: str, files: list[Input], output: Path) -> Self:
        """The result has the first file's credits, and the depth of the deepest."""
        clips = [read_clip(file.path, is_data=kind != "color") for file in files]
        for clip in clips if kind == "data" else ():
            check_range(output, clip.frames)
        origin = replace(clips[0].origin, bits=max(clip.origin.bits for clip in clips))
        return cls(kind, [clip.frames for clip in clips], origin, output)


def _matching_options(options: Namespace) -> dict[str, Any]:
    return picked(options, "rule", "softness", "seed", "wrap", "level") | {"codec": codec_from(options)}


def _size(options: Namespace) -> tuple[int, int]:
    return options.height, options.width


def _maps(options: Namespace, textures: list[Input]) -> list[Map]:
    """The colours and each --map, read and checked before any work is done."""
    maps = [Map.read("color", textures, options.output)]
    for kind, *files in options.map:
        one_of(MAP_KINDS, kind, "kind of map")
        if len(files) != len(textures) + 1:
            raise ValueError(
                f"--map takes a kind, a file for each of the {len(textures)} textures, and the file to write."
            )
        maps.append(Map.read(str(kind), files[:-1], Path(files[-1])))
    if len({x.output.resolve() for x in maps}) < len(maps):
        raise ValueError("Two results would be written to the same file. Give each its own name.")
    options.map = [files[1:-1] for files in options.map]
    for x in maps:
        format_for(x.output, 2 if _is_animation(options, x.output) else 1, durations=[1000 / options.fps])
        check_outputs([x.output], options)
    return maps


def _is_animation(options: Namespace, output: Path) -> bool:
    """If not, several frames are set side by side."""
    return not options.strip and format_for(output) in ("GIF", "WEBP", "AVIF")


def _matched(maps: list[Map], **settings: Any) -> core.Matching:
    with runtime.share(0, 0.5):
        return core.match_textons(maps[0].images, **settings)


def _write(
    options: Namespace, matching: core.Matching, maps: list[Map], render: Callable[..., Any], **first: Any
) -> None:
    """The colours alone take the keywords in `first`. No file gets its name until all are written."""
    with ExitStack() as files, runtime.share(0.5, 1):
        for index, x in enumerate(maps):
            with runtime.part(index, len(maps)):
                frames = render(core.carry_map(matching, x.images, x.kind)) if index else render(matching, **first)
            frames = frames if _is_animation(options, x.output) else torch.cat(list(frames), 1)[None]
            data = image_bytes(x.output, frames, [1000 / options.fps], x.origin, is_data=index > 0)
            files.enter_context(written(x.output, replace=True)).write_bytes(data)


def interpolate(options: Namespace) -> None:
    """make the material between two textures, a painted transition, a strip or a morphing clip"""
    within(options.fps, "--fps", 0.1, 100)
    if options.frames is not None:
        within(options.frames, "--frames", 2, 1000)
    t = schedule(torch.linspace(0, 1, options.frames) if options.frames else options.t, "t")
    t = read_mask(options.mask.path) if options.mask else t
    heights = options.height_map and read_clip(options.height_map.path, is_data=True).frames
    maps = _maps(options, [options.a, options.b])
    settings = core.pair_settings(maps[0].images[0], t, options.path, _size(options), heights)
    matching = _matched(maps, **settings, **_matching_options(options))
    render = partial(core.blend, t=t, edge_width=options.edge_width, height_map=heights)
    _write(options, matching, maps, render, refine=options.refine)
    for report in matching.reports[:1]:
        print(report)


def mix(options: Namespace) -> None:
    """mix any number of textures into one material, or draw their palette"""
    maps, settings = _maps(options, options.textures), _matching_options(options) | {"path": options.path}
    textures = maps[0].images
    if len(textures) < 2:
        raise ValueError("There is one texture. Give at least two to mix.")
    if options.steps is None:
        weights = options.weights or [1] * len(textures)
        _write(options, _matched(maps, weights=weights, **settings), maps, core.blend_many)
    elif options.weights or options.map:
        raise ValueError("A palette shows the colours at all weights. Give --steps without --weights and --map.")
    else:
        write_image(options.output, core.texture_palette(textures, options.steps, **settings).sheet)


def synthesize(options: Namespace) -> None:
    """grow a texture or a mix to any size, make a photograph tileable, or fill a hole"""
    maps = _maps(options, options.textures)
    settings: dict[str, Any] = picked(options, "seed", "wrap") | {
        "weights": options.weights or [1] * len(options.textures)
    }
    matching = _matched(maps, size=_size(options), mask=mask_from(options.mask), **settings)
    _write(options, matching, maps, core.blend_many)


def _add_size(parser: ArgumentParser) -> None:
    for side in ("width", "height"):
        parser.add_argument(f"--{side}", type=int, default=0, help="of the result (default: the first texture's)")


def _add_arranging(parser: ArgumentParser, wrap: str) -> None:
    parser.set_defaults(strip=False, fps=FPS)
    parser.add_argument("--seed", type=int, default=0, help="another number gives another arrangement")
    parser.add_argument("--wrap", choices=WRAPS, default=wrap, help=f"the axes that tile (default: {wrap})")
    parser.add_argument(
        "--map",
        type=Input,
        nargs="+",
        action="append",
        default=[],
        metavar=("KIND", "FILE"),
        help="a kind (normal, or data for roughness and height), that map of each texture, and the file to write; "
        "may be repeated",
    )


def _add_matching(parser: ArgumentParser) -> None:
    parser.add_argument("--rule", choices=RULES, default="soft", help="how textons find partners (default: soft)")
    parser.add_argument("--softness", type=float, default=SOFTNESS, help=f"of the soft rule (default: {SOFTNESS})")
    _add_arranging(parser, "none")
    parser.add_argument("--level", type=int, help="1 to 5; higher matches larger textons (default: 4)")
    add_codec(parser)


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands, "interpolate", interpolate, "several frames make an animation in .gif, .webp or .avif, else a strip"
    )
    parser.add_argument("a", type=Input)
    parser.add_argument("b", type=Input)
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "-t", type=float, nargs="+", default=0.5, help="0 is a and 1 is b; one for each frame (default: 0.5)"
    )
    where.add_argument("--frames", type=int, help="go from a to b in this many frames")
    where.add_argument("--mask", type=Input, help="t for each pixel: black is a and white is b")
    parser.add_argument("--strip", action="store_true", help="set the frames side by side in any format")
    parser.add_argument("--fps", type=float, default=FPS, help=f"of an animation (default: {FPS})")
    parser.add_argument("--path", choices=PATHS, default="handover", help="whose layout is used (default: handover)")
    parser.add_argument("--refine", type=int, default=0, metavar="STEPS", help="slower and closer to the mix")
    edge = f"the band at a mask's hard edges, as a share of a (default: {EDGE_WIDTH})"
    parser.add_argument("--edge-width", type=float, default=EDGE_WIDTH, help=edge)
    parser.add_argument(
        "--height-map", type=Input, metavar="FILE", help="the heights of a, whose lowest parts become b first"
    )
    _add_size(parser)
    _add_matching(parser)

    parser = add_command(commands, "mix", mix, "the picture to write")
    parser.add_argument("textures", type=Input, nargs="+", metavar="texture")
    add_weights(parser)
    parser.add_argument("--steps", type=int, help="draw a palette of 2 to 4 textures with this many cells along a side")
    parser.add_argument("--path", choices=MIX_PATHS, default="handover", help="a_layout keeps the first one's layout")
    _add_matching(parser)

    parser = add_command(commands, "synthesize", synthesize, "the picture to write")
    parser.add_argument("textures", type=Input, nargs="+", metavar="texture")
    add_weights(parser)
    _add_size(parser)
    parser.add_argument("--mask", type=Input, help="white is a hole to fill, or at another size a part to leave out")
    _add_arranging(parser, "both")
