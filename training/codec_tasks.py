"""Trains the codec: the encoder, and the decoder that rebuilds pictures."""

import random
from argparse import Namespace
from typing import override

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from ot_style.core.codecs.bundled import WEIGHTS
from ot_style.core.codecs.network import Pyramid, interior

from . import losses
from .examples import Content, Pool, Reference
from .passes import encode, gaussian, step_down, transport
from .task import Losses, Task

WARM_UP_SIDE, WARM_UP_BATCH = 96, 4


def distil(levels: list[Tensor], wanted: list[Tensor]) -> Tensor:
    pairs = zip(levels[1:], wanted, strict=False)
    return torch.stack([losses.relative_error(interior(x), interior(y)) for x, y in pairs]).mean()


def rebuild(network: Pyramid, levels: list[Tensor], dtype: torch.dtype) -> tuple[Tensor, Losses]:
    """Decode the last level with no maps, comparing each level on the way down."""
    x, errors = levels[-1], []
    for level in range(len(levels), 1, -1):
        x = step_down(network.decoder, x, level, dtype)
        errors.append(losses.relative_error(x, levels[level - 2].detach()))
    return x.float(), {"pixels": 3 * F.l1_loss(x.float(), levels[0]), "levels": torch.stack(errors).mean()}


class CodecTask(Task):
    network: Pyramid
    file = WEIGHTS.name

    def __init__(self, options: Namespace) -> None:
        super().__init__(options, "resnet18")
        self.network = Pyramid().to(options.device).to(memory_format=torch.channels_last)
        if options.start:
            self.network.load_state_dict(load_file(options.start))
        self.network.encoder.requires_grad_(not options.freeze_encoder)


class WarmUp(CodecTask):
    """Imitate the teacher and rebuild the image."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.crops = Pool(lambda rng: Reference.of(self.any_crop(WARM_UP_SIDE, rng), self.teacher, False), 6, 4000)

    @override
    def losses(self, rng: random.Random) -> Losses:
        batch = [self.crops.draw(rng) for _ in range(WARM_UP_BATCH)]
        levels = encode(self.network, torch.cat([item.pixels for item in batch]), 5, self.dtype)
        wanted = [torch.cat(maps) for maps in zip(*(item.levels for item in batch), strict=True)]
        _, rebuilt = rebuild(self.network, levels[: rng.choice([2, 3, 4, 4, 4, 5])], self.dtype)
        return {name: 0.3 * loss for name, loss in rebuilt.items()} | {"distil": 2 * distil(levels, wanted)}


class Stylize(CodecTask):
    """Run the single pass at one scale, and ask the teacher what it sees."""

    def __init__(self, options: Namespace) -> None:
        super().__init__(options)
        self.contents = Pool(
            lambda rng: Content.of(self.content(options.content_side, rng), self.teacher, rng), 6, 1000
        )
        self.styles = Pool(lambda rng: Reference.of(self.style(options.style_side, rng), self.teacher, True), 10, 800)

    @override
    def losses(self, rng: random.Random) -> Losses:
        network, dtype, (top,) = self.network, self.dtype, rng.choices([3, 4, 5], [7, 83, 10])
        content, style = self.contents.draw(rng), self.styles.draw(rng)
        levels, wanted = (encode(network, item.pixels, top, dtype) for item in (content, style))
        x = levels[-1]
        for level in range(top, 1, -1):
            x = step_down(network.decoder, transport(x, gaussian(wanted[level - 1])), level, dtype)
        made = transport(x, gaussian(style.pixels))
        maps = self.teacher(made[content.window])
        result = {
            "style": losses.style_loss(made[content.window], maps, style.targets),
            "layout": self.options.layout * {3: 1.8, 4: 1.0, 5: 0.5}[top] * losses.layout_loss(maps, content.maps),
            "halo": 0.6 * losses.halo_loss(made, content.pixels, style.pixels),
            "range": losses.range_loss(made) + 0.1 * F.l1_loss(x, made.detach()),
            "distil": 0.15 * distil(wanted, style.levels),
        }
        if rng.random() < 0.3:
            source = levels if rng.random() < 0.6 else wanted
            result |= {n: 0.15 * loss for n, loss in rebuild(network, source[: rng.randint(2, top)], dtype)[1].items()}
        return result
