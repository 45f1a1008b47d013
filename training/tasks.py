"""What the codec is asked to do in training. Each task returns its named, weighted losses."""

import random

import torch
from torch import Tensor
from torch.nn import functional as F

from ot_style.core.codecs.network import Pyramid, interior
from ot_style.core.transport.gaussian import RIDGE, Gaussian, ridged
from ot_style.core.transport.maps import monge_matrix

from . import losses
from .examples import Content, Reference
from .teacher import Teacher

Losses = dict[str, Tensor]


def encode(network: Pyramid, pixels: Tensor, top: int, dtype: torch.dtype) -> list[Tensor]:
    """Levels 1 to `top`. Throughout training, pixels are in [-1, 1]."""
    levels = [pixels]
    with torch.autocast(pixels.device.type, dtype, enabled=dtype != torch.float32):
        for stage in network.encoder[: top - 1]:
            levels.append(stage.run(levels[-1] if len(levels) > 1 else pixels / 2 + 0.5))
    return levels


def step_down(network: Pyramid, x: Tensor, level: int, dtype: torch.dtype) -> Tensor:
    with torch.autocast(x.device.type, dtype, enabled=dtype != torch.float32):
        x = network.decoder[level - 2].run(x)
    return x if level > 2 else x * 2 - 1


def transport(x: Tensor, style: Tensor, ridge: float) -> Tensor:
    """The Monge map, differentiable in both clouds: a codec trained through detached maps comes out grey."""
    source, target = (Gaussian(*(m.double() for m in losses.moments(y.float()))) for y in (x, style))
    matrix = monge_matrix(*ridged([source, target], ridge))
    cells = x.permute(0, 2, 3, 1).flatten(1, 2)
    moved = torch.baddbmm(
        target.mean[:, None].to(x.dtype), cells - source.mean[:, None].to(x.dtype), matrix.to(x.dtype)
    )
    return moved.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


def distil(levels: list[Tensor], wanted: list[Tensor]) -> Tensor:
    pairs = zip(levels[1:], wanted, strict=False)
    return torch.stack([losses.relative_error(interior(x), interior(y)) for x, y in pairs]).mean()


def rebuild(network: Pyramid, levels: list[Tensor], dtype: torch.dtype) -> tuple[Tensor, Losses]:
    """Decode the last level with no maps, comparing each level on the way down."""
    x, errors = levels[-1], []
    for level in range(len(levels), 1, -1):
        x = step_down(network, x, level, dtype)
        errors.append(losses.relative_error(x, levels[level - 2].detach()))
    return x.float(), {"pixels": 3 * F.l1_loss(x.float(), levels[0]), "levels": torch.stack(errors).mean()}


def warm_up(network: Pyramid, batch: list[Reference], rng: random.Random, dtype: torch.dtype) -> Losses:
    """Imitate the teacher and rebuild the image."""
    levels = encode(network, torch.cat([item.pixels for item in batch]), 5, dtype)
    wanted = [torch.cat(maps) for maps in zip(*(item.levels for item in batch), strict=True)]
    _, rebuilt = rebuild(network, levels[: rng.choice([2, 3, 4, 4, 4, 5])], dtype)
    return {name: 0.3 * loss for name, loss in rebuilt.items()} | {"distil": 2 * distil(levels, wanted)}


def stylize(
    network: Pyramid, teacher: Teacher, content: Content, style: Reference, rng: random.Random, layout: float
) -> Losses:
    """Run the single pass as users do, and ask the teacher what it sees."""
    dtype, (top,) = teacher.dtype, rng.choices([3, 4, 5], [7, 83, 10])
    levels, wanted = (encode(network, item.pixels, top, dtype) for item in (content, style))
    x = levels[-1]
    for level in range(top, 1, -1):
        x = step_down(network, transport(x, wanted[level - 1], RIDGE), level, dtype)
    before = x.float()
    made = transport(before, style.pixels, RIDGE / 10)
    maps = teacher(made[content.window])
    result = {
        "style": losses.style_loss(made[content.window], maps, style.targets),
        "layout": layout * {3: 1.8, 4: 1.0, 5: 0.5}[top] * losses.layout_loss(maps, content.maps),
        "halo": 0.6 * losses.halo_loss(made, content.pixels, style.pixels),
        "range": 2 * (made.abs() - 1).relu().mean() + 0.1 * F.l1_loss(before, made.detach()),
        "distil": 0.15 * distil(wanted, style.levels),
    }
    if rng.random() < 0.3:
        source = levels if rng.random() < 0.6 else wanted
        result |= {n: 0.15 * loss for n, loss in rebuild(network, source[: rng.randint(2, top)], dtype)[1].items()}
    return result
