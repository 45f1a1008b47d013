"""Every job, on small inputs. Each takes the inputs and `on`, which says where to compute, and gives a tensor."""

from types import SimpleNamespace

import torch

from ot_style import core
from ot_style.core import stylize
from ot_style.core.transport.rules import RULES
from tests.pictures import left_half, sample

CONTENTS = ("photo", "cut_out", "clip", "film", "stripes", "latent", "video")


def inputs(device, other=None):
    """The contents are on `device`, and styles and masks on `other`."""

    def placed(name, x):
        return x.to(device if name in CONTENTS else other or device)

    generator = torch.Generator().manual_seed(0)
    photo, mask = sample("astronaut", 48, 56), left_half(48, 56)
    tensors = {
        "photo": photo,
        "cut_out": torch.cat([photo, mask[..., None]], 3),
        "clip": torch.cat([photo.roll(shift, 2) for shift in (0, 2, 4)]),
        "film": torch.nn.functional.pad(torch.cat([photo, photo, photo, photo.flip(1)]), (0, 0, 0, 0, 6, 6)),
        "night": sample("starry_night", 64),
        "shapes": sample("shapes", 40),
        "flat": sample("shapes", 128),
        "stripes": (torch.arange(48.0) * 0.7).sin().view(1, 1, 48, 1).expand(1, 48, 48, 3) / 3 + 0.5,
        "mask": mask,
    }
    latents = {"latent": (1, 4, 12, 12), "other_latent": (1, 4, 16, 16), "video": (2, 4, 3, 12, 12)}
    return SimpleNamespace(
        **{name: placed(name, x) for name, x in tensors.items()},
        **{name: {"samples": placed(name, torch.randn(shape, generator=generator))} for name, shape in latents.items()},
    )


def single_steps(x, on):
    style = core.gaussian_stats(core.encode(x.night, **on), x.mask, **on)
    features = core.encode(x.clip, 2, **on)
    features = core.step_down(core.monge_map(features, style, 0.7, mask=x.mask, source_stats="uniform", **on), **on)
    return core.decode(core.monge_map(features, style, [0, 0.5, 1], **on), **on)


def canvas_steps(x, on):
    features, style = core.canvas(x.clip, 3, brush_size=16, **on), core.gaussian_stats(x.night, **on)
    return core.decode(core.add_motifs(core.monge_map(features, style, source_stats="uniform", **on), **on), **on)


def material_maps(x, on):
    matching = core.match_textons([x.photo, x.night], weights=[1, 1], **on)
    return core.blend(core.carry_map(matching, [x.night, x.shapes], "normal", **on), 0.5, **on)


def autoencoder(x, on):
    codec = core.AutoencoderCodec(torch.nn.AvgPool2d(4), torch.nn.Upsample(scale_factor=4), 3, 4, "blocks")
    return stylize(x.photo, x.night, codec=codec, top_level=2, **on)


PAINTINGS = {
    "stylize": lambda x, on: stylize(x.photo, x.night, **on),
    "scales": lambda x, on: stylize(x.cut_out, x.night, brush_size=16, strength=0.8, wrap="x", keep_tones=1, **on),
    "motifs": lambda x, on: stylize(
        x.photo, [x.night, x.shapes], motifs=0.6, brush_size=4, mask=x.mask, style_mask=x.mask, **on
    ),
    "flat art": lambda x, on: stylize(x.cut_out, x.flat, brush_size=16, wrap="y", **on),
    "canvas steps": canvas_steps,
    "masks and alpha": lambda x, on: stylize(
        x.cut_out, x.night, mask=x.mask, style_mask=x.mask, strength=0.6, brush_size=4, **on
    ),
    "mix": lambda x, on: stylize(
        x.photo, [x.night, x.shapes], weights=[[1, 0], 1], content_weight=0.5, brush_size=4, **on
    ),
    "regions": lambda x, on: stylize(
        x.photo, [core.Region(x.night, x.mask), core.Region(x.shapes, 1 - x.mask)], brush_size=4, **on
    ),
    "masked regions": lambda x, on: stylize(
        x.photo, [core.Region(x.night, x.photo[..., 0])], mask=x.mask, brush_size=4, **on
    ),
    "a far larger mask": lambda x, on: stylize(x.photo, x.night, mask=x.mask.repeat(1, 1, 200), brush_size=16, **on),
    "refine what is flat": lambda x, on: stylize(x.photo * 0 + 0.5, x.night * 0 + 0.5, refine=2, brush_size=4, **on),
    "refine what is unstyled": lambda x, on: stylize(
        x.photo * 0 + 0.5, x.night, strength=[0, 1], refine=2, brush_size=4, **on
    ),
    "refine": lambda x, on: stylize(x.photo, x.night, refine=2, mask=x.mask, brush_size=4, **on),
    "brush and wrap": lambda x, on: stylize(x.photo, x.night, brush_size=2.5, wrap="both", top_level=5, **on),
    "other colours": lambda x, on: stylize(x.photo, x.night, color_style=x.shapes, brush_size=4, **on),
    "own colours": lambda x, on: stylize(x.photo, x.night, keep_colors=True, brush_size=4, **on),
    "the paper's loop": lambda x, on: stylize(x.photo, x.night, order="coarse_to_fine", strength=0.5, **on),
    "shared fit": lambda x, on: stylize(x.clip, x.night, source_stats="uniform", mask=x.mask, brush_size=16, **on),
    "shots": lambda x, on: stylize(x.film, x.night, strength=[1, 1, 1, 0.5], brush_size=16, **on),
    "key frames": lambda x, on: core.propagate(x.clip, {0: 1 - x.photo, 2: x.cut_out}, **on),
    "fit elsewhere": lambda x, on: stylize(x.clip, x.night, fit_on=x.photo, fit_mask=x.mask, brush_size=4, **on),
    "latent": lambda x, on: stylize(x.latent, x.other_latent, mask=x.mask, **on)["samples"],
    "video latent": lambda x, on: stylize(x.video, x.other_latent, mask=x.mask.repeat(9, 1, 1), **on)["samples"],
    "autoencoder": autoencoder,
    "single steps": single_steps,
    "mood board": lambda x, on: core.mix_references([x.night, x.shapes], **on).at(3).cov,
    "style palette": lambda x, on: core.style_palette(x.photo, [x.night, x.photo], 3, **on).sheet,
    "lab grade": lambda x, on: stylize(x.clip, x.night, codec=core.COLOR_SPACES["lab"], **on),
    "fitted grade": lambda x, on: core.fit_grade(x.clip, x.night, mask=x.mask, **on).apply(x.photo, x.mask, **on),
    "affine grade": lambda x, on: stylize(
        x.photo * 2, x.night, photographic=True, color_map="affine", fit_mask=x.mask, **on
    ),
    "latent drift": lambda x, on: core.repair_drift(x.latent, x.other_latent, **on)["samples"],
    "drift": lambda x, on: core.repair_drift((x.clip * 1.1).clamp(0, 1), x.clip, inpaint_mask=x.mask, overlap=2, **on),
}
# In half precision these may find another arrangement of the same material.
MATERIALS = {
    "morph": lambda x, on: core.interpolate(x.cut_out, x.night, [0, 0.3, 0.5], wrap="both", **on),
    "transition": lambda x, on: core.interpolate(x.photo, x.night, x.mask / 4 + 0.25, **on),
    "wide transition": lambda x, on: core.interpolate(
        x.photo, x.night, x.mask / 50, size=(40, 90), height_map=x.shapes, **on
    ),
    "kept layout": lambda x, on: core.interpolate(x.cut_out, x.night, x.mask * 0.8, path="a_layout", wrap="x", **on),
    "grown tile": lambda x, on: core.synthesize([x.cut_out, x.night], (70, 90), **on),
    "grown lattice": lambda x, on: core.synthesize(x.stripes, (70, 90), **on),
    "mended seams": lambda x, on: core.synthesize(x.night, **on),
    "filled hole": lambda x, on: core.synthesize(x.photo, mask=x.mask, **on),
    "refined mixture": lambda x, on: core.mix_textures([x.photo, x.night, x.shapes], refine=2, **on),
    "matched mixture": lambda x, on: core.blend_many(
        core.match_textons([x.photo, x.night], weights=[1, 1], **on), [3, 1], **on
    ),
    "material maps": material_maps,
    "texture palette": lambda x, on: core.texture_palette([x.photo, x.night], 3, **on).sheet,
    "sparse code": lambda x, on: torch.tensor(core.sparse_code(x.photo, [x.night, x.shapes], **on)),
} | {
    f"{rule} rule on {path}": lambda x, on, rule=rule, path=path: core.interpolate(
        x.photo, x.night, rule=rule, path=path, **on
    )
    for rule in RULES
    for path in ("handover", "a_layout")
}
JOBS = PAINTINGS | MATERIALS
