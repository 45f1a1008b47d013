"""Style transfer and texture interpolation by optimal transport. Nothing in `core` needs ComfyUI."""

from . import choices
from .codecs import COLOR_SPACES, AutoencoderCodec, BundledCodec, Codec, LatentCodec, VGGCodec, fingerprint
from .color.drift import repair_drift
from .color.grade import Grade, NoSingleGrade, fit_grade
from .engine import Features, Style, distance, mix, placed, total_distance
from .media import Film, Palette, Source
from .motion import propagate
from .runtime import unload
from .styles.palette import style_palette
from .styles.references import mix_references
from .styles.steps import add_motifs, canvas, decode, encode, gaussian_stats, monge_map, step_down
from .styles.style_file import load_style, save_style, style_bytes
from .styles.stylize import Region, stylize
from .textures.blending import blend, blend_many
from .textures.jobs import interpolate, mix_textures, pair_settings, synthesize, texture_palette
from .textures.matching import Matching, carry_map, match_textons
from .textures.sparse import SparseCode, sparse_code

__all__ = [
    "COLOR_SPACES",
    "AutoencoderCodec",
    "BundledCodec",
    "Codec",
    "Features",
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
