"""The names and limits that options take, for interfaces to offer."""

from .codecs import DEEPEST_LEVEL, DEFAULT_LEVEL
from .engine import KEEP_TONES, LARGEST_SEED, MOST_STEPS, VARIATION
from .media import WRAPS
from .motion import SOURCE_STATS
from .styles.options import LARGEST_BRUSH, ORDERS, SMALLEST_BRUSH
from .styles.style_file import STYLE_SUFFIX
from .textures.matching import MAP_KINDS, SOFTNESS
from .textures.path import PATHS
from .transport import METHODS, METRICS, RULES

__all__ = [
    "DEEPEST_LEVEL",
    "DEFAULT_LEVEL",
    "KEEP_TONES",
    "LARGEST_BRUSH",
    "LARGEST_SEED",
    "MAP_KINDS",
    "METHODS",
    "METRICS",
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
