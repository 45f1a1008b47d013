"""Style transfer and texture interpolation by optimal transport. Nothing in `core` needs ComfyUI."""

from .codecs.bundled import BundledCodec
from .codecs.codec import Codec
from .codecs.latents import AutoencoderCodec
from .codecs.pixels import COLOR_SPACES
from .codecs.vgg import VGGCodec
from .drift import repair_drift
from .features import Features
from .grade import Grade, fit_grade
from .palette import style_palette
from .sheets import Palette
from .steps import decode, encode, gaussian_stats, mix_references, monge_map, step_down
from .style import Style, distance, mix
from .style_file import load_style, save_style
from .stylize import Region, stylize
from .textures.blending import blend, blend_many
from .textures.jobs import interpolate, mix_textures, sparse_code, texture_palette
from .textures.matching import Matching, carry_map, match_textons

__all__ = [
    "COLOR_SPACES",
    "AutoencoderCodec",
    "BundledCodec",
    "Codec",
    "Features",
    "Grade",
    "Matching",
    "Palette",
    "Region",
    "Style",
    "VGGCodec",
    "blend",
    "blend_many",
    "carry_map",
    "decode",
    "distance",
    "encode",
    "fit_grade",
    "gaussian_stats",
    "interpolate",
    "load_style",
    "match_textons",
    "mix",
    "mix_references",
    "mix_textures",
    "monge_map",
    "repair_drift",
    "save_style",
    "sparse_code",
    "step_down",
    "style_palette",
    "stylize",
    "texture_palette",
]
