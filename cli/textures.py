"""Commands for textures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import torch

from .. import core
from ..core.checks import one_of, schedule, within
from ..core.choices import MAP_KINDS, PATHS, RULES, SOFTNESS, WRAPS
from ..core.image_files import format_for, read_clip, read_mask, write_image
from .arguments import Input, add_codec, add_command, add_weights, check_output, codec_from, picked


def _matching_options(options: Namespace) -> dict[str, Any]:
    return picked(options, "rule", "softness", "seed", "wrap", "level") | {"codec": codec_from(options)}


def interpolate(options: Namespace) -> None:
    """make the material between two textures, a painted transition, a strip or a morphing clip"""
    within(options.fps, "--fps", 0.1, 100)
    if options.frames is not None:
        within(options.frames, "--frames", 2, 1000)
    t = schedule(torch.linspace(0, 1, options.frames) if options.frames else options.t, "t")
    t = read_mask(options.mask.path) if options.mask else t
    maps = [
        (str(kind), [read_clip(file.path, is_data=True).frames for file in pair], Path(output))
        for kind, *pair, output in options.map
    ]
    if len({path.resolve() for path in (options.output, *(output for *_, output in maps))}) <= len(maps):
        raise ValueError("Two results would be written to the same file. Give each its own name.")
    options.map = [files[1:3] for files in options.map]
    format_for(options.output)
    for kind, _, output in maps:
        one_of(MAP_KINDS, kind, "kind of map")
        format_for(output)
        check_output(output, options)
    textures, device = [options.a.image(), options.b.image()], options.device
    matching = core.match_textons(textures, path=options.path, device=device, **_matching_options(options))
    blends = {options.output: core.blend(matching, t, refine=options.refine, device=device)}
    blends |= {out: core.blend(core.carry_map(matching, pair, kind, device=device), t) for kind, pair, out in maps}
    results = {output: frames for output, frames in blends.items() if isinstance(frames, torch.Tensor)}
    for output, frames in results.items():
        is_strip = options.strip or format_for(output) not in ("GIF", "WEBP")
        frames = torch.cat(list(frames), 1)[None] if is_strip else frames
        write_image(output, frames, [1000 / options.fps], is_data=output != options.output)
    print(matching.reports[0])


def mix(options: Namespace) -> None:
    """mix any number of textures on the layout of the first, or draw their palette"""
    format_for(options.output)
    textures, settings = [texture.image() for texture in options.textures], _matching_options(options)
    if options.steps and options.weights:
        raise ValueError("A palette shows all weights. Give --steps or --weights, not both.")
    if options.steps is None:
        write_image(options.output, core.mix_textures(textures, options.weights, device=options.device, **settings))
    else:
        write_image(
            options.output, core.texture_palette(textures, options.steps, device=options.device, **settings).sheet
        )


def _add_matching(parser: ArgumentParser) -> None:
    parser.add_argument("--rule", choices=RULES, default="soft", help="how textons find partners (default: soft)")
    parser.add_argument("--softness", type=float, default=SOFTNESS, help=f"of the soft rule (default: {SOFTNESS})")
    parser.add_argument("--seed", type=int, default=0, help="chooses the samples and the handover's regions")
    parser.add_argument("--wrap", choices=WRAPS, default="none", help="keep tileable textures tileable")
    parser.add_argument("--level", type=int, help="1 to 5; higher matches larger textons (default: 4)")
    add_codec(parser)


def add_commands(commands: Any) -> None:
    parser = add_command(
        commands, "interpolate", interpolate, "several frames make an animation in .gif or .webp, else a strip"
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
    parser.add_argument("--fps", type=float, default=12, help="of an animation (default: 12)")
    parser.add_argument("--path", choices=PATHS, default="handover", help="whose layout is used (default: handover)")
    parser.add_argument("--refine", type=int, default=0, metavar="STEPS", help="slower and closer to the mix")
    parser.add_argument(
        "--map",
        type=Input,
        nargs=4,
        action="append",
        default=[],
        metavar=("KIND", "A", "B", "OUT"),
        help="also blend a map of the materials, of the kind normal or data (roughness, height); may be repeated",
    )
    _add_matching(parser)

    parser = add_command(commands, "mix", mix, "the picture to write")
    parser.add_argument("textures", type=Input, nargs="+", metavar="texture")
    add_weights(parser)
    parser.add_argument("--steps", type=int, help="draw a palette of 2 to 4 textures with this many cells along a side")
    _add_matching(parser)
