"""Style transfer and texton matching in the latents of Stable Diffusion's VAE, through a real ComfyUI."""

import tempfile
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download

from ot_style.core.image_files import write_image
from tests.comfy.server import running

from . import styles, textures
from .material import Material
from .measuring import heading, row

PAIRS = 30


def run(material: Material) -> None:
    weights = hf_hub_download("stabilityai/sd-vae-ft-mse", "diffusion_pytorch_model.safetensors")
    with tempfile.TemporaryDirectory() as base, running(Path(base), "--bf16-vae") as server:
        Path(base, "models", "vae", "sd.safetensors").symlink_to(weights)
        for file, content, style in styles.pairs(material, 16):
            g = server.graph()
            vae = g.VAELoader(vae_name="sd.safetensors")
            x, y = (g.VAEEncode(pixels=picture, vae=vae) for picture in (content, style))
            levels = [
                g.VAEDecode(samples=g.OTCoarseToFine(content=x, style=y, top_level=k), vae=vae) for k in (1, 2, 4)
            ]
            write_image(material.results("latent levels 1, 2, 4") / file, torch.cat(g.run(*levels), 2))
        rules = ("soft", "positional")
        for file, a, b in textures.pairs(material, PAIRS):
            g = server.graph()
            vae = g.VAELoader(vae_name="sd.safetensors")
            x, y = (g.VAEEncode(pixels=picture, vae=vae) for picture in (a, b))
            results = g.run(*(g.VAEDecode(samples=g.OTTextureMorph(a=x, b=y, rule=rule), vae=vae) for rule in rules))
            for rule, result in zip(rules, results, strict=True):
                write_image(material.results(f"latent {rule}") / file, result)
    heading(f"Rule, {PAIRS} pairs", *textures.FIGURES)
    for rule in rules:
        row(rule, *textures.judged(material, f"latent {rule}"))
