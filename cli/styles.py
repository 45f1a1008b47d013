"""Commands for style transfer."""

from argparse import Namespace
from functools import partial
from typing import Any

from .. import core
from ..core.choices import KEEP_TONES, MARKS, MATCH, METHODS, ORDERS, VARIATION, WRAPS
from ..core.files.image_reading import read_mask
from ..core.files.image_writing import format_for, write_image
from .arguments import (
    Input,
    add_codec,
    add_color_map,
    add_command,
    add_metric,
    add_weights,
    codec_from,
    mask_from,
    picked,
)
from .clips import add_content, add_source_stats, render


def stylize(options: Namespace) -> None:
    """paint a picture or a clip in a style, or in a mix of styles"""
    styles: list[Any] = [style.reference() for style in options.styles]
    if options.regions:
        if len(options.regions) != len(styles):
            raise ValueError(
                f"There are {len(styles)} styles but {len(options.regions)} regions. Give a mask for each."
            )
        masks = [read_mask(file.path) for file in options.regions]
        parts = [mask_from(file) for file in options.region_style_masks or [None] * len(styles)]
        if len(parts) != len(styles):
            raise ValueError(f"There are {len(styles)} styles but {len(parts)} masks on them. Give a mask for each.")
        styles = [
            core.Region(style, mask, style_mask=part) for style, mask, part in zip(styles, masks, parts, strict=True)
        ]
    elif options.region_style_masks:
        raise ValueError("--region-style-masks needs --regions. Without regions, use --style-mask.")
    job = partial(
        core.stylize,
        styles=styles,
        codec=codec_from(options),
        color_style=options.color_style and options.color_style.reference(),
        fit_on=options.fit_on and options.fit_on.image(),
        mask=mask_from(options.mask),
        style_mask=mask_from(options.style_mask),
        fit_mask=mask_from(options.fit_mask),
        **picked(
            options, "weights", "strength", "refine", "brush_size", "keep_colors", "photographic", "content_weight"
        ),
        **picked(options, "seed", "variation", "motifs", "keep_tones", "match", "marks", "color_map"),
        **picked(options, "metric", "method", "top_level", "bottom_level", "level_strengths", "order"),
        **picked(options, "source_stats", "target_index", "wrap"),
    )
    render(options, job, keeps_range=options.photographic)


def measure(options: Namespace) -> None:
    """save the style of a mood board, to use in place of its pictures"""
    codec, references = codec_from(options), [style.reference() for style in options.styles]
    style = core.mix_references(references, options.weights, options.metric, codec)
    core.save_style(style, options.output)


def palette(options: Namespace) -> None:
    """draw a labelled line, triangle or square of mixes between 2, 3 or 4 styles"""
    format_for(options.output)
    corners = [corner.reference() for corner in options.styles]
    settings = picked(options, "steps", "strength", "metric")
    write_image(
        options.output,
        core.style_palette(options.content.image(), corners, codec=codec_from(options), **settings).sheet,
    )


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "stylize", stylize, "the picture, video or folder to write")
    add_content(parser)
    parser.add_argument("styles", type=Input, nargs="+", metavar="style", help="pictures or saved styles")
    add_weights(parser)
    add_metric(parser)
    parser.add_argument(
        "--strength", type=float, nargs="+", default=[1.0], help="0 to 1, or one for each frame (default: 1)"
    )
    parser.add_argument("--refine", type=int, default=0, metavar="STEPS", help="slower and closer to the style")
    parser.add_argument("--brush-size", type=float, default=1.0, help="2 makes strokes twice as large (default: 1)")
    parser.add_argument("--seed", type=int, default=0, help="chooses the take (default: 0)")
    for name, default, meaning in (
        ("--variation", VARIATION, "how much the seed paints into smooth areas"),
        ("--motifs", 0.0, "how much of the style's own swirls and dabs to lay"),
        ("--keep-tones", KEEP_TONES, "how closely light and dark follow the content"),
        ("--match", MATCH, "how closely like is painted with like, as skin with the style's skin"),
        ("--marks", MARKS, "how far the paint is the style's own colours, flat fills, lines and grain"),
    ):
        parser.add_argument(name, type=float, default=default, help=f"0 to 1: {meaning} (default: {default:g})")
    parser.add_argument("--keep-colors", action="store_true", help="take only the strokes from the style")
    parser.add_argument("--color-style", type=Input, metavar="STYLE", help="take the colours from this one")
    parser.add_argument("--photographic", action="store_true", help="change colour and tone without painting")
    add_color_map(parser)
    parser.add_argument("--mask", type=Input, help="white where the content is painted")
    parser.add_argument("--style-mask", type=Input, metavar="MASK", help="white where the style is measured")
    parser.add_argument(
        "--regions", type=Input, nargs="+", metavar="MASK", help="a mask for each style, in place of mixing"
    )
    parser.add_argument(
        "--region-style-masks",
        type=Input,
        nargs="+",
        default=[],
        metavar="MASK",
        help="the part of each region's style to use",
    )
    parser.add_argument("--content-weight", type=float, default=0.0, metavar="W", help="mix the content in as a style")
    parser.add_argument("--method", choices=METHODS, default="monge", help="the map at each level (default: monge)")
    parser.add_argument("--top-level", type=int, metavar="LEVEL", help="1 to 5; higher is more abstract (default: 4)")
    parser.add_argument("--bottom-level", type=int, default=1, metavar="LEVEL", help="the finest level (default: 1)")
    parser.add_argument("--level-strengths", type=float, nargs="+", default=(), metavar="S", help="from level 1 up")
    parser.add_argument("--order", choices=ORDERS, default="single_pass", help="the others are the paper's loops")
    add_source_stats(parser)
    parser.add_argument("--fit-on", type=Input, metavar="PICTURE", help="fit the maps on this picture")
    parser.add_argument("--fit-mask", type=Input, metavar="MASK", help="fit the maps on this part")
    parser.add_argument("--wrap", choices=WRAPS, default="none", help="keep a tileable picture tileable")
    add_codec(parser)

    parser = add_command(commands, "measure", measure, "the .safetensors file to write")
    parser.add_argument("styles", type=Input, nargs="+", metavar="style", help="pictures or saved styles")
    add_weights(parser)
    add_metric(parser)
    add_codec(parser)

    parser = add_command(commands, "palette", palette, "the sheet to write")
    parser.add_argument("content", type=Input)
    parser.add_argument("styles", type=Input, nargs="+", metavar="corner", help="styles, or the content itself")
    parser.add_argument("--steps", type=int, default=5, help="cells along a side (default: 5)")
    parser.add_argument("--strength", type=float, default=1.0, help="0 to 1 (default: 1)")
    add_metric(parser)
    add_codec(parser)
