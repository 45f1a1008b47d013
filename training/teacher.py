"""Two frozen ImageNet networks whose features define what "alike" means during training.

VGG-16 gives clean strokes. A ResNet is cheap beside it, and a picture that satisfies both
cannot be exploiting the blind spots of one.
"""

from collections.abc import Iterable
from typing import override

import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse
from torch.nn import functional as F
from torchvision.models.feature_extraction import create_feature_extractor

VGG_LAYERS = {"1": "vgg1", "6": "vgg2", "11": "vgg3", "18": "vgg4"}
RESNET_LAYERS = {"relu": "res1", "layer1": "res2", "layer2": "res3", "layer3": "res4"}
WIDEST = 192

type Maps = dict[str, Tensor]


def _weights(name: str) -> dict[str, Tensor]:
    return load_file(hf_hub_download(f"timm/{name}", "model.safetensors"))


def vgg_features() -> nn.Sequential:
    layers = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"])
    weights = _weights("vgg16.tv_in1k")
    layers.load_state_dict({name: weights[f"features.{name}"] for name in layers.state_dict()})
    return layers.eval()


class Teacher(nn.Module):
    def __init__(self, device: torch.device, dtype: torch.dtype, resnet_name: str) -> None:
        super().__init__()
        resnet = torchvision.models.get_model(resnet_name)
        resnet.load_state_dict(_weights(f"{resnet_name}.tv_in1k"))
        self.vgg = create_feature_extractor(vgg_features(), VGG_LAYERS)
        self.resnet = create_feature_extractor(fuse(resnet.eval()), RESNET_LAYERS)
        self.requires_grad_(False).to(device, dtype).to(memory_format=torch.channels_last)
        self.dtype = dtype
        self.centre = torch.tensor([0.485, 0.456, 0.406], device=device).view(3, 1, 1) * 2 - 1
        self.spread = torch.tensor([0.229, 0.224, 0.225], device=device).view(3, 1, 1) * 2
        self.axes: dict[str, tuple[Tensor, Tensor]] = {}

    def _raw(self, pixels: Tensor) -> Maps:
        x = ((pixels - self.centre) / self.spread).to(self.dtype, memory_format=torch.channels_last)
        return self.vgg(x) | self.resnet(x)

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Find each layer's principal axes, after evening out its channels by the root of their deviation."""
        seen = [{name: x.permute(0, 2, 3, 1).flatten(0, 2) for name, x in self._raw(b).items()} for b in batches]
        for name in seen[0]:
            cells = torch.cat([maps[name][:: 1 + len(maps[name]) // 2000] for maps in seen]).float()
            evened = (cells.std(0) + 1e-2).rsqrt()
            values, vectors = torch.linalg.eigh((cells * evened).T.cov())
            axes = evened[:, None] * vectors.flip(1)[:, :WIDEST] / values[-WIDEST:].mean().sqrt()
            self.axes[name] = (axes.T[..., None, None].to(self.dtype), (-cells.mean(0) @ axes).to(self.dtype))

    @override
    def forward(self, pixels: Tensor) -> Maps:
        """Centred maps of unit mean variance, strongest axis first, from pixels in [-1, 1]."""
        maps = self._raw(pixels)
        # Statistics need only a sample of the full-size layer.
        maps["vgg1"] = F.avg_pool2d(maps["vgg1"], 1, 3)
        return {name: F.conv2d(x, *self.axes[name]) for name, x in maps.items()}
