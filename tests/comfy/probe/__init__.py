"""Nodes for tests only: exact tensors in and out of a graph, a clock, and tiny models with random weights."""

import sys
import time

import comfy.latent_formats
import comfy.ldm.wan.vae
import comfy.model_patcher
import comfy.sd
import comfy.supported_models
import comfy.taesd.taesd
import torch
from comfy_api.latest import ComfyExtension, io

UNET = {
    "use_checkpoint": False, "image_size": 32, "in_channels": 4, "out_channels": 4, "model_channels": 32,
    "num_res_blocks": [1, 1], "channel_mult": [1, 1], "transformer_depth": [1, 1], "transformer_depth_middle": 1,
    "transformer_depth_output": [1, 1, 1, 1], "context_dim": 32, "use_spatial_transformer": True, "legacy": False,
    "use_linear_in_transformer": False, "adm_in_channels": None, "use_temporal_attention": False,
}  # fmt: skip
WAN = {
    "image_model": "wan2.1",
    "model_type": "t2v",
    "dim": 48,
    "ffn_dim": 48,
    "num_heads": 2,
    "num_layers": 1,
    "text_dim": 32,
}


def randomised(network):
    generator = torch.Generator().manual_seed(0)
    for name, weight in network.named_parameters():
        noise = torch.randn(weight.shape, generator=generator)
        is_gain = name.endswith("gamma") or (weight.ndim == 1 and name.endswith("weight"))
        scale = weight[0].numel() ** -0.5 if weight.ndim > 1 else 0.01
        weight.data = torch.ones_like(noise) if is_gain else noise * scale
    return network


class ProbeRead(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("ProbeRead", inputs=[io.String.Input("path")], outputs=[io.AnyType.Output()])

    @classmethod
    def execute(cls, path):
        return io.NodeOutput(torch.load(path, weights_only=True))


class ProbeWrite(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("ProbeWrite", inputs=[io.AnyType.Input("value"), io.String.Input("path")], is_output_node=True)

    @classmethod
    def execute(cls, value, path):
        torch.save(value, path)
        return io.NodeOutput()


class ProbeStart(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        outputs = [io.AnyType.Output(str(index)) for index in range(6)]
        return io.Schema("ProbeStart", inputs=[io.AnyType.Input("values")], outputs=outputs)

    @classmethod
    def execute(cls, values):
        return io.NodeOutput(time.perf_counter(), *values, *[None] * (5 - len(values)))


class ProbeStop(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        inputs = [io.AnyType.Input("started"), io.AnyType.Input("value")]
        return io.Schema("ProbeStop", inputs=inputs, outputs=[io.Float.Output()])

    @classmethod
    def execute(cls, started, value):
        return io.NodeOutput(time.perf_counter() - started)


class ProbeModel(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        outputs = [io.Model.Output(), io.Conditioning.Output()]
        return io.Schema("ProbeModel", inputs=[io.Boolean.Input("video", default=False)], outputs=outputs)

    @classmethod
    def execute(cls, video):
        config = comfy.supported_models.WAN21_T2V(WAN) if video else comfy.supported_models.SD15(UNET)
        config.set_inference_dtype(torch.float32, None)
        model, cpu = config.get_model({}), torch.device("cpu")
        randomised(model.diffusion_model)
        return io.NodeOutput(comfy.model_patcher.ModelPatcher(model, cpu, cpu), [[torch.zeros(1, 4, 32), {}]])


class ProbeVAE(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("ProbeVAE", inputs=[io.Boolean.Input("video", default=False)], outputs=[io.Vae.Output()])

    @classmethod
    def execute(cls, video):
        if video:
            network = comfy.ldm.wan.vae.WanVAE(dim=8, z_dim=16, temperal_downsample=[False, True, True])
            return io.NodeOutput(comfy.sd.VAE(randomised(network).state_dict()))
        scaling = {"vae_scale": torch.tensor(1.0), "vae_shift": torch.tensor(0.0)}
        return io.NodeOutput(comfy.sd.VAE(randomised(comfy.taesd.taesd.TAESD()).state_dict() | scaling))


class Words:
    """Stands in for a text encoder."""

    def tokenize(self, text):
        return len(text)

    def encode_from_tokens_scheduled(self, tokens):
        return [[torch.randn(1, 4, 32, generator=torch.Generator().manual_seed(tokens)), {}]]


class ProbeCheckpoint(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema("ProbeCheckpoint", outputs=[io.Model.Output(), io.Clip.Output(), io.Vae.Output()])

    @classmethod
    def execute(cls):
        return io.NodeOutput(ProbeModel.execute(False)[0], Words(), ProbeVAE.execute(False)[0])


class ProbeFormat(io.ComfyNode):
    """The model with the latents of another."""

    @classmethod
    def define_schema(cls):
        return io.Schema(
            "ProbeFormat", inputs=[io.Model.Input("model"), io.String.Input("name")], outputs=[io.Model.Output()]
        )

    @classmethod
    def execute(cls, model, name):
        model = model.clone()
        model.add_object_patch("latent_format", getattr(comfy.latent_formats, name)())
        return io.NodeOutput(model)


class ProbeMemory(io.ComfyNode):
    """The bytes that the host's cache would count for a value, and how many of the pack's networks are loaded."""

    @classmethod
    def define_schema(cls):
        return io.Schema(
            "ProbeMemory",
            inputs=[io.AnyType.Input("value")],
            outputs=[io.Int.Output("bytes"), io.Int.Output("networks")],
        )

    @classmethod
    def execute(cls, value):
        (placed,) = (module for name, module in list(sys.modules.items()) if name.endswith("core.codecs.placed"))
        return io.NodeOutput(sum(x.nbytes for x in value) if isinstance(value, tuple) else 0, len(placed._copies))


class Probes(ComfyExtension):
    async def get_node_list(self):
        return [
            ProbeRead,
            ProbeWrite,
            ProbeStart,
            ProbeStop,
            ProbeModel,
            ProbeVAE,
            ProbeCheckpoint,
            ProbeFormat,
            ProbeMemory,
        ]


async def comfy_entrypoint():
    return Probes()
