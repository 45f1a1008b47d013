"""The evaluation images, the judge and the peers, which are other people's and are not in this repository."""

import runpy
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor


def tensor(image: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(image.convert("RGB")))[None] / 255


@dataclass(frozen=True)
class Material:
    root: Path
    pictures: Path

    @property
    def images(self) -> Path:
        return self.root / "data" / "eval"

    @cached_property
    def judge(self) -> SimpleNamespace:
        return SimpleNamespace(**runpy.run_path(str(self.root / "judge" / "judge.py")))

    @cached_property
    def faces(self) -> SimpleNamespace:
        # It imports the judge by name.
        sys.path.append(str(self.root / "judge"))
        return SimpleNamespace(**runpy.run_path(str(self.root / "judge" / "faces.py")))

    @cached_property
    def wct(self) -> SimpleNamespace:
        return SimpleNamespace(**runpy.run_path(str(self.root / "peers" / "wct.py")))

    @cached_property
    def micro(self) -> SimpleNamespace:
        return SimpleNamespace(**runpy.run_path(str(self.root / "peers" / "micro.py")))

    def image(self, folder: str, index: int, width: int, height: int | None = None) -> Tensor:
        path = sorted((self.images / folder).glob("*.jpg"))[index]
        return tensor(ImageOps.fit(Image.open(path), (width, height or width), Image.Resampling.LANCZOS))

    def photo(self, width: int, height: int | None = None) -> Tensor:
        return self.image("large", 1, width, height)

    def style(self, index: int = 27) -> Tensor:
        return self.image("styles", index, 512)

    def results(self, name: str) -> Path:
        (folder := self.pictures / name).mkdir(parents=True, exist_ok=True)
        return folder
