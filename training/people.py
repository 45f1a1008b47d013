"""Fits the linear readings of DINOv2's tokens that tell skin and hair, by logistic regression."""

import argparse
import random
from pathlib import Path

import torch
from PIL import Image, ImageEnhance, ImageOps
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.functional import to_tensor
from tqdm import tqdm

from ot_style.core.media import cells_of
from ot_style.core.parts.dinov2 import PATCH, WIDTH
from ot_style.core.parts.model_file import has_model, parts_model

from . import augment

GRID = 18
DECAY, FOUND_WEIGHT = 1e-3, 3
# The labels miss some faces. Cells that a first fit finds this surely do not count against it.
MISSED = 0.7


def _views(picture: Image.Image, mask: Image.Image, rng: random.Random) -> list[tuple[Image.Image, Image.Image]]:
    """The whole picture, and a closer, changed view of any skin, so that neither size nor colour tells it."""
    skin = (to_tensor(mask)[0] > 0.9).nonzero().tolist()
    if not skin:
        return [(picture, mask)]
    (y, x), reach = rng.choice(skin), min(len(skin) ** 0.5 * rng.uniform(0.7, 1.6) + 16, min(picture.size) / 2)
    x, y = (min(max(at, reach), side - reach) for at, side in zip((x, y), picture.size, strict=True))
    box = (x - reach, y - reach, x + reach, y + reach)
    close, close_mask = (image.resize((GRID * PATCH,) * 2, box=box) for image in (picture, mask))
    darker = ImageEnhance.Brightness(close).enhance(rng.uniform(0.4, 0.8))
    grey = ImageOps.grayscale(close).convert("RGB")
    drawn = (change(close, rng) for change in (augment.recolour, augment.line_drawing))
    return [(picture, mask), (rng.choice([close, close, darker, grey, *drawn]), close_mask)]


@torch.no_grad()
def _cells(picture: Image.Image, mask: Image.Image) -> tuple[Tensor, Tensor, Tensor]:
    """Each cell's token, and for skin and for hair the share of the cell that is that, and the share that is known."""
    pixels, labels = (to_tensor(image.resize((GRID * PATCH,) * 2))[None] for image in (picture, mask))
    found, known = (
        cells_of(F.avg_pool2d(x[:, :2].float(), PATCH))[0] for x in (labels > 0.75, (labels - 0.5).abs() > 0.25)
    )
    return parts_model()(pixels)[0], found / known.clamp_min(1e-3), known


def _fit(tokens: Tensor, found: Tensor, weights: Tensor) -> torch.nn.Linear:
    probe = torch.nn.Linear(WIDTH, 2)
    optimiser = torch.optim.LBFGS(probe.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        error = F.binary_cross_entropy_with_logits(probe(tokens), found, weights / weights.mean())
        (total := error + DECAY * probe.weight.square().sum(1).mean()).backward()
        return total

    optimiser.step(loss)
    return probe.requires_grad_(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "images", type=Path, help="NAME.jpg, with NAME.png: red is skin, green is hair, and half is unknown"
    )
    parser.add_argument("weights", type=Path, help="the file to write")
    options, rng, cells = parser.parse_args(), random.Random(0), []
    torch.manual_seed(0)
    if not has_model():
        raise SystemExit(1)
    for path in tqdm(sorted(options.images.glob("*.jpg"))):
        picture, mask = Image.open(path).convert("RGB"), Image.open(path.with_suffix(".png")).convert("RGB")
        cells += [_cells(*view) for view in _views(picture, mask, rng)]
    tokens, found, known = map(torch.cat, zip(*cells, strict=True))
    weights = known * (1 + FOUND_WEIGHT * found)
    first = _fit(tokens, found, weights)
    probe = _fit(tokens, found, weights * ((found > 0) | (first(tokens).sigmoid() < MISSED)))
    save_file(probe.state_dict(), options.weights)


if __name__ == "__main__":
    main()
