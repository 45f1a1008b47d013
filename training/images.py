"""Random training crops from folders of images."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from PIL import Image, ImageOps

from . import augment

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


def image_paths(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise ValueError(f"{folder} holds no images ({', '.join(SUFFIXES)}).")
    return paths


def random_crop(path: Path, side: int, zoom: float, rng: random.Random) -> Image.Image:
    image = Image.open(path).convert("RGB")
    window = min(side / zoom, *image.size)
    left, top = (rng.uniform(0, length - window) for length in image.size)
    crop = image.resize((side, side), Image.Resampling.LANCZOS, (left, top, left + window, top + window))
    return ImageOps.mirror(crop) if rng.random() < 0.5 else crop


@dataclass(frozen=True)
class Folders:
    photos: list[Path]
    paintings: list[Path]
    textures: list[Path]

    @classmethod
    def under(cls, root: Path) -> Self:
        return cls(*(image_paths(root / name) for name in ("photos", "paintings", "textures")))

    def content(self, side: int, rng: random.Random) -> Image.Image:
        (paths,) = rng.choices([self.photos, self.paintings, self.textures], [84, 10, 6])
        zoom = rng.uniform(0.6, 1.0) if rng.random() < 0.85 else rng.uniform(1.0, 1.8)
        return random_crop(rng.choice(paths), side, zoom, rng)

    def style(self, side: int, rng: random.Random) -> Image.Image:
        (paths,) = rng.choices([self.photos, self.paintings, self.textures], [14, 76, 10])
        image = random_crop(rng.choice(paths), side, rng.uniform(0.8, 1.0), rng)
        (change,) = rng.choices([None, augment.posterise, augment.line_drawing, augment.shapes], [76, 8, 7, 9])
        if change:
            image = change(image, rng)
        if rng.random() < 0.25:
            image = image.transpose(Image.Transpose.ROTATE_90)
        return augment.recolour(image, rng) if rng.random() < 0.5 else image
