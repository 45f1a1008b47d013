"""Stand-ins for the published VGG-19 networks, with random weights."""

import torch
from safetensors.torch import save_file
from torch import nn

# The published layout at an eighth of the width: a number is a convolution's outputs, and None a change of scale.
VGG = [8, 8, None, 16, 16, None, 32, 32, 32, 32, None, 64, 64, 64, 64, None, 64]


def published(level):
    encoder, decoder, width = [nn.Conv2d(3, 3, 1)], [], 3
    for layer in VGG[: [1, 4, 7, 12, 17][level - 1]]:
        if layer is None:
            encoder.append(nn.MaxPool2d(2, ceil_mode=True))
            decoder.insert(0, nn.Upsample(scale_factor=2))
        else:
            encoder += [nn.ReflectionPad2d(1), nn.Conv2d(width, layer, 3), nn.ReLU()]
            decoder[:0] = [nn.ReflectionPad2d(1), nn.Conv2d(layer, width, 3), *[nn.ReLU()] * (width != 3)]
            width = layer
    networks = nn.Sequential(*encoder), nn.Sequential(*decoder)
    for weight in (p for network in networks for p in network.parameters() if p.ndim == 4):
        nn.init.kaiming_normal_(weight)
    return networks


def write_vgg(folder, depth):
    """In a subfolder for each level, as published. Gives the deepest encoder and decoder."""
    for level in range(1, depth + 1):
        encoder, decoder = published(level)
        (own := folder / f"vgg19_{level}").mkdir(parents=True)
        torch.save(encoder.state_dict(), own / f"vgg_normalised_conv{level}_1.pth")
        save_file(decoder.state_dict(), own / f"feature_invertor_conv{level}_1.safetensors")
    return encoder, decoder
