"""Style transfer and texture interpolation by optimal transport. Nothing in `core` needs ComfyUI."""

from . import choices
from .codecs import COLOR_SPACES, AutoencoderCodec, BundledCodec, Codec, LatentCodec, VGGCodec, fingerprint
from .color.drift import repair_drift
from .color.grade import Grade, NoSingleGrade, fit_grade
from .engine import Style, distance, mix, placed, total_distance
from .media import Film, Palette, Source
from .motion import propagate
from .paint.palette import style_palette
from .paint.references import mix_references
from .paint.steps import Chain, add_motifs, canvas, decode, encode, gaussian_stats, monge_map, step_down
from .paint.style_file import load_style, save_style, style_bytes
from .paint.stylize import Region, stylize
from .parts import model_folders
from .runtime import unload
from .textures.blending import blend, blend_many
from .textures.jobs import interpolate, mix_textures, pair_settings, synthesize, texture_palette
from .textures.matching import Matching, carry_map, match_textons
from .textures.sparse import SparseCode, sparse_code

__all__ = [
    "COLOR_SPACES",
    "AutoencoderCodec",
    "BundledCodec",
    "Chain",
    "Codec",
    "Film",
    "Grade",
    "LatentCodec",
    "Matching",
    "NoSingleGrade",
    "Palette",
    "Region",
    "Source",
    "SparseCode",
    "Style",
    "VGGCodec",
    "add_motifs",
    "blend",
    "blend_many",
    "canvas",
    "carry_map",
    "choices",
    "decode",
    "distance",
    "encode",
    "fingerprint",
    "fit_grade",
    "gaussian_stats",
    "interpolate",
    "load_style",
    "match_textons",
    "mix",
    "mix_references",
    "mix_textures",
    "model_folders",
    "monge_map",
    "pair_settings",
    "placed",
    "propagate",
    "repair_drift",
    "save_style",
    "sparse_code",
    "step_down",
    "style_bytes",
    "style_palette",
    "stylize",
    "synthesize",
    "texture_palette",
    "total_distance",
    "unload",
]  # fmt: skip
