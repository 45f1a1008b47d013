"""Grades and drift repair on the evaluation photographs."""

import random
from functools import partial

import torch
from torch import Tensor

from ot_style import core
from ot_style.core.image_files import read_image, to_pil

from .material import Material
from .measuring import heading, row

PAIRS, CASES, SIDE = 16, 216, 384


def _in_levels(image: Tensor) -> Tensor:
    return (image.clamp(0, 1) * 255).round()


def _grown_step(before: Tensor, after: Tensor) -> float:
    """The 99th percentile of what became of steps of under 4 levels."""
    old, new = (
        torch.cat([_in_levels(x).diff(dim=axis).abs().amax(3).flatten() for axis in (1, 2)]) for x in (before, after)
    )
    return float(new[old < 4].quantile(0.99))


def grades(material: Material) -> None:
    photos = [read_image(path) for path in sorted((material.images / "content").glob("*.jpg"))]
    # Each photograph is used once, and no pair is one that the defaults were chosen on.
    random.Random(0).shuffle(photos)
    heading("Grade", "palette", "Largest step, worst pair", "Clipped to black, worst pair")
    for space, codec in core.COLOR_SPACES.items():
        for color_map in core.choices.COLOR_MAPS:
            rows = []
            for content, reference in zip(photos[:PAIRS], photos[PAIRS:], strict=False):
                made = core.stylize(content, reference, codec=codec, color_map=color_map)
                black = (_in_levels(made).amax(3) == 0).float().mean()
                rows.append(
                    (material.judge.palette(to_pil(made[0]), to_pil(reference[0])), _grown_step(content, made), black)
                )
            distances, steps, blacks = torch.tensor(rows).T
            row(f"{color_map}, {space}", float(distances.mean()), int(steps.max()), f"{blacks.max():.1%}")


def _drifted(image: Tensor, kind: str) -> Tensor:
    if kind == "gamma":
        return image ** (1 + 0.1 * torch.randn(3).sign())
    if kind == "uneven":
        return image + 0.02 * torch.randn(3).sign() * torch.linspace(0, 2, SIDE)[:, None]
    return image @ (torch.eye(3) * (1 + 0.03 * torch.randn(3)) + 0.02 * torch.randn(3, 3)) + 0.02 * torch.randn(3)


def drift(material: Material) -> None:
    torch.manual_seed(0)
    chooser, photo = random.Random(0), partial(material.image, "content", width=SIDE)
    grounds = {
        "Photograph": lambda: photo(chooser.randrange(32)),
        "Plain wall": lambda: 0.2 + 0.6 * torch.rand(3) + chooser.choice([0, 2 / 255]) * torch.randn(1, SIDE, SIDE, 3),
    }
    heading(
        "Ground", "Drift", "Error before", "After", "After, worst", "After over before, worst", "The same, in the patch"
    )
    for name, ground in grounds.items():
        for kind in ("affine", "gamma", "uneven"):
            errors = []
            for _ in range(CASES // 6):
                original, mask = _in_levels(ground()) / 255, torch.zeros(1, SIDE, SIDE)
                top, left, side = (chooser.randrange(60, 190) for _ in range(3))
                mask[:, top : top + side, left : left + side] = 1
                wanted = original.lerp(photo(chooser.randrange(32)), mask[..., None])
                drifted = _in_levels(_drifted(wanted, kind)) / 255
                misses = [
                    (x - wanted).abs() * 255 for x in (drifted, core.repair_drift(drifted, original, inpaint_mask=mask))
                ]
                errors.append([x.mean() for x in misses] + [x[mask > 0].mean() for x in misses])
            before, after, patch_before, patch_after = torch.tensor(errors).T
            figures = (
                before.mean(),
                after.mean(),
                after.max(),
                (after / before).max(),
                (patch_after / patch_before).max(),
            )
            row(name, kind, *map(float, figures))
