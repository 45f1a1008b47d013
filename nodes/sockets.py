"""Socket types, and the inputs that several nodes share, so that each is named and explained once."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from comfy_api.latest import io

from ..core.checks import Weights
from ..core.choices import (
    DEEPEST_LEVEL,
    KEEP_TONES,
    LARGEST_BRUSH,
    LARGEST_SEED,
    MARKS,
    MATCH,
    METHODS,
    METRICS,
    MOST_STEPS,
    SMALLEST_BRUSH,
    SOURCE_STATS,
    VARIATION,
    WRAPS,
)

Codec = io.Custom("OT_CODEC")
Features = io.Custom("OT_FEATURES")
Style = io.Custom("OT_STYLE")
Regions = io.Custom("OT_REGIONS")
Levels = io.Custom("OT_LEVELS")
WeightList = io.Custom("OT_WEIGHTS")
Matching = io.Custom("OT_MATCHING")
Palette = io.Custom("OT_PALETTE")
Grade = io.Custom("OT_GRADE")

PICTURES = [io.Image, io.Latent]
FOOTAGE = [io.Image, io.Video]
REFERENCES = [io.Image, Style, io.Latent]
MOST_INPUTS, WEIGHT_WIDGETS, LONGEST_SIDE = 100, 4, 16384


def schema(*, node_id: str, name: str, group: str, description: str, aliases: list[str], **parts: Any) -> io.Schema:
    category = f"OT Style/{group}" if group else "OT Style"
    # The editor adds the weights beyond the fourth, and the host sends a cached node's notes again.
    parts["accept_all_inputs"] = any(given.id == "weight_1" for given in parts["inputs"])
    parts["has_intermediate_output"] = not parts.get("is_output_node")
    return io.Schema(node_id, f"OT {name}", category, description=description, search_aliases=aliases, **parts)


def same_kind(*more: Any) -> io.MatchType.Template:
    return io.MatchType.Template("picture", [*PICTURES, *more])


def choice(name: str, options: Iterable[str], tooltip: str, **more: Any) -> io.Input:
    """The first option is the default."""
    listed = list(options)
    return io.Combo.Input(name, listed, default=listed[0], tooltip=tooltip, **more)


def fraction(name: str, default: float, tooltip: str, **more: Any) -> io.Input:
    return io.Float.Input(name, default=default, min=0, max=1, step=0.01, tooltip=tooltip, **more)


def mask(name: str, tooltip: str) -> io.Input:
    return io.Mask.Input(name, optional=True, tooltip=tooltip)


def level(name: str, default: int, tooltip: str, **more: Any) -> io.Input:
    return io.Int.Input(name, default=default, min=1, max=DEEPEST_LEVEL, tooltip=tooltip, **more)


def strength() -> io.Input:
    return fraction(
        "strength", 1.0, "0 returns the input and 1 is the full effect. A list gives a value for each frame."
    )


def content_mask() -> io.Input:
    return mask("mask", "Where to apply the change. Everything outside it stays as it is.")


def style_mask() -> io.Input:
    return mask("style_mask", "The part of the style picture to learn from.")


def fit_mask() -> io.Input:
    return mask("fit_mask", "Fit the change on this part of the content, and apply it everywhere.")


def refine() -> io.Input:
    tooltip = "Gradient steps after the fast result. 30 to 100 bring it closer to the target, for a longer wait."
    return io.Int.Input("refine", default=0, min=0, max=MOST_STEPS, tooltip=tooltip)


def brush_size() -> io.Input:
    tooltip = "The size of the strokes, relative to the picture. Below 1 brings back lettering and small things."
    return io.Float.Input("brush_size", default=1.0, min=SMALLEST_BRUSH, max=LARGEST_BRUSH, step=0.05, tooltip=tooltip)


def seed(tooltip: str, **more: Any) -> io.Input:
    fixed = io.ControlAfterGenerate.fixed
    return io.Int.Input(
        "seed", default=0, min=0, max=LARGEST_SEED, control_after_generate=fixed, tooltip=tooltip, **more
    )


def brush(**more: Any) -> list[io.Input]:
    return [
        seed("Another number gives another take of the same painting.", **more),
        fraction("variation", VARIATION, "How much the seed paints into smooth areas. 0 leaves them plain.", **more),
        fraction(
            "keep_tones", KEEP_TONES, "How closely light and dark follow the content, in the style's colours.", **more
        ),
    ]


def match() -> io.Float.Input:
    tooltip = "How closely like is painted with like: skin as skin, sky as sky. At 0, one map serves the whole picture."
    return fraction("match", MATCH, tooltip, optional=True)


def marks() -> io.Float.Input:
    tooltip = "How far the paint is the style's own colours, flat fills, lines and grain. At 0 it is the network's."
    return fraction("marks", MARKS, tooltip, optional=True)


def motifs(default: float, **more: Any) -> io.Input:
    tooltip = "Lays the style's own stars, foam or dabs. It needs the style's pictures, not a saved style."
    return fraction("motifs", default, tooltip, **more)


def codec() -> io.Input:
    tooltip = "Leave empty for the bundled codec, or connect Load VGG-19 or any VAE."
    return io.MultiType.Input("codec", [Codec, io.Vae], optional=True, tooltip=tooltip)


def method(**more: Any) -> io.Input:
    return choice("method", METHODS, "monge moves features the least. wct and adain are the older baselines.", **more)


def metric() -> io.Input:
    tooltip = "How styles are averaged. arithmetic leans to the busier style, and harmonic to the calmer one."
    return choice("metric", METRICS, tooltip)


def wrap(**more: Any) -> io.Input:
    return choice("wrap", WRAPS, "Keeps a tileable input tileable along these axes.", **more)


def size_inputs(otherwise: str, **more: Any) -> list[io.Input]:
    tooltip = f"Of the result, in pixels, or in cells for a latent. 0 takes that of {otherwise}."
    return [
        io.Int.Input(side, default=0, min=0, max=LONGEST_SIDE, tooltip=tooltip, **more) for side in ("width", "height")
    ]


def size_from(inputs: dict[str, Any]) -> tuple[int, int]:
    """Takes the size inputs out of a node's `inputs`."""
    return inputs.pop("height", 0), inputs.pop("width", 0)


def source_stats() -> list[io.Input]:
    tooltip = (
        "auto gives each shot one fit, and unrelated pictures their own. uniform fits once for the whole batch, and "
        "target_frame on one frame. Strokes follow the motion, except under per_frame, which treats each frame alone."
    )
    return [
        choice("source_stats", ["auto", *SOURCE_STATS], tooltip),
        io.Int.Input(
            "target_index", default=0, min=0, max=100_000, advanced=True, tooltip="The frame for target_frame, from 0."
        ),
    ]


def chosen_stats(name: str) -> str | None:
    return None if name == "auto" else name


def steps() -> io.Input:
    return io.Int.Input("steps", default=5, min=2, max=16, tooltip="Cells along each side of the palette.")


def growing(name: str, template: io.Input, first: int = 1, last: int = MOST_INPUTS, **more: Any) -> io.Input:
    """Numbered inputs named after `template`. One more appears whenever the last is connected, and any may be empty."""
    names = io.Autogrow.TemplateNames(template, [f"{template.id}_{number}" for number in range(first, last + 1)], 0)
    return io.Autogrow.Input(name, names, tooltip=template.tooltip, **more)


def by_number(grown: Mapping[str, Any]) -> dict[int, Any]:
    return dict(sorted((int(name.rsplit("_", 1)[1]), value) for name, value in grown.items() if value is not None))


def weight_inputs(of: str) -> list[io.Input]:
    widgets = [
        io.Float.Input(
            f"weight_{number}",
            default=1.0,
            min=0,
            max=100,
            step=0.05,
            tooltip=f"The share of {of}_{number}. Only ratios matter. A list gives a value for each frame.",
        )
        for number in range(1, WEIGHT_WIDGETS + 1)
    ]
    tooltip = f"A weight for every connected {of}, in place of the widgets."
    return [*widgets, WeightList.Input("weights", optional=True, tooltip=tooltip)]


def weights_for(numbers: Collection[int], inputs: dict[str, Any]) -> Weights:
    """Takes the weight inputs out of a node's `inputs`. A weight belongs to the input of its own number."""
    widgets = by_number({name: inputs.pop(name) for name in list(inputs) if re.fullmatch(r"weight_\d+", name)})
    wired = inputs.pop("weights", None)
    if wired is None:
        return [widgets.get(number, 1.0) for number in numbers]
    return [wired[number - 1] for number in numbers] if len(wired) == max(numbers, default=0) else wired


def picture_outputs() -> list[io.Output]:
    return [
        io.Image.Output("image", tooltip="The result, when images were encoded."),
        io.Latent.Output("latent", tooltip="The result, when latents were encoded."),
    ]
