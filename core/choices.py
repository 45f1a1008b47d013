"""The names and limits that options take, for interfaces to offer."""

from .codecs import DEEPEST_LEVEL, DEFAULT_LEVEL
from .color.grade import LUT_SIZES
from .engine import COLOR_MAPS, LARGEST_SEED, MOST_STEPS
from .media import WRAPS
from .motion import SOURCE_STATS
from .paint.by_scales import KEEP_TONES, MARKS, MATCH, VARIATION
from .paint.options import LARGEST_BRUSH, ORDERS, SMALLEST_BRUSH
from .paint.references import EMPTY_MASK
from .paint.style_file import STYLE_SUFFIX
from .textures.kinds import MAP_KINDS
from .textures.matching import MIX_PATHS, PATHS
from .textures.rules import SOFTNESS
from .textures.transitions import EDGE_WIDTH
from .transport import METHODS, METRICS, RULES

__all__ = [
    "COLOR_MAPS",
    "DEEPEST_LEVEL",
    "DEFAULT_LEVEL",
    "EDGE_WIDTH",
    "EMPTY_MASK",
    "KEEP_TONES",
    "LARGEST_BRUSH",
    "LARGEST_SEED",
    "LUT_SIZES",
    "MAP_KINDS",
    "MARKS",
    "MATCH",
    "METHODS",
    "METRICS",
    "MIX_PATHS",
    "MOST_STEPS",
    "ORDERS",
    "PATHS",
    "RULES",
    "SMALLEST_BRUSH",
    "SOFTNESS",
    "SOURCE_STATS",
    "STYLE_SUFFIX",
    "VARIATION",
    "WRAPS",
]  # fmt: skip
