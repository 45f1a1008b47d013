"""DINOv2-small (Oquab et al., 2023), whose tokens say what a cell shows, in photographs and paintings alike.

It is an ordinary vision transformer, so torch's own layers run it. Importing `transformers` for it would take several
times as long as painting a picture.
"""

from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..media import cells_of, size_of

PATCH, WIDTH, LAYERS, HEADS = 14, 384, 12, 6
TRAINED_GRID = 37
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Dinov2(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.places = nn.Parameter(torch.empty(1, WIDTH, TRAINED_GRID, TRAINED_GRID))
        self.class_token = nn.Parameter(torch.empty(1, 1, WIDTH))
        layers = (
            nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, "gelu", 1e-6, batch_first=True, norm_first=True)
            for _ in range(LAYERS)
        )
        self.layers = nn.Sequential(*layers, nn.LayerNorm(WIDTH, 1e-6))
        # They stay in training mode. With no dropout, that only avoids a fused kernel which some devices lack.

    @override
    def forward(self, pixels: Tensor) -> Tensor:
        """The tokens (B, h * w, 384) of pixels (B, 3, 14 h, 14 w) in [0, 1]."""
        mean, deviation = (pixels.new_tensor(x).view(3, 1, 1) for x in (IMAGENET_MEAN, IMAGENET_DEVIATION))
        patches = self.embed(((pixels - mean) / deviation).to(self.places.device))
        places = F.interpolate(self.places, size_of(patches), mode="bicubic")
        tokens = torch.cat([self.class_token.expand(len(pixels), -1, -1), cells_of(patches + places)], 1)
        return self.layers(tokens)[:, 1:].to(pixels)


def _layer(published: dict[str, Tensor], index: int) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    for kind in ("weight", "bias"):

        def own(name: str, kind: str = kind) -> Tensor:
            return published[f"encoder.layer.{index}.{name}.{kind}"]

        def scaled(name: str, number: int) -> Tensor:
            """torch's layer has no scale for each branch, so that goes into the branch's last weights."""
            scale = published[f"encoder.layer.{index}.layer_scale{number}.lambda1"]
            return own(name) * (scale[:, None] if own(name).ndim == 2 else scale)

        projections = [own(f"attention.attention.{name}") for name in ("query", "key", "value")]
        weights |= {
            f"self_attn.in_proj_{kind}": torch.cat(projections),
            f"self_attn.out_proj.{kind}": scaled("attention.output.dense", 1),
            f"linear1.{kind}": own("mlp.fc1"),
            f"linear2.{kind}": scaled("mlp.fc2", 2),
            f"norm1.{kind}": own("norm1"),
            f"norm2.{kind}": own("norm2"),
        }
    return {f"layers.{index}.{name}": x for name, x in weights.items()}


def from_published(published: dict[str, Tensor]) -> Dinov2:
    """The network with the weights of `facebook/dinov2-small`."""
    class_place, places = published["embeddings.position_embeddings"].tensor_split([1], 1)
    weights = {
        "class_token": published["embeddings.cls_token"] + class_place,
        "places": places.mT.unflatten(2, (TRAINED_GRID, TRAINED_GRID)),
    }
    for kind in ("weight", "bias"):
        weights[f"embed.{kind}"] = published[f"embeddings.patch_embeddings.projection.{kind}"]
        weights[f"layers.{LAYERS}.{kind}"] = published[f"layernorm.{kind}"]
    for index in range(LAYERS):
        weights |= _layer(published, index)
    with torch.device("meta"):
        network = Dinov2()
    network.load_state_dict(weights, assign=True)
    return network
