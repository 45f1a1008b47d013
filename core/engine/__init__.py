"""What every job shares: encode a canvas, move its features level by level, decode, and refine."""

from .canvas import KEEP_TONES, LARGEST_SEED, VARIATION, Brush, Canvas
from .colors import color_shape, fit_colors
from .descent import Plan, Step, decode_to, descend, take_steps
from .features import Detail, Features, gaussian_of, placed
from .fields import Atlas, Components, Matcher, Search, fit_matcher, fit_search, sampled
from .grading import COLOR_MAPS, color_style_of, fit_grading, graded
from .moves import CellMove, Move, contrast_for, fit_move, fit_restoring, novelty
from .noise import Seeding, fit_seeding
from .refine import MOST_STEPS, RefineLoss, check_refinable, refined
from .scales import Enlarging, base_size, enlarged, octaves
from .style import Style, StylePicture, batched, check_same_codec, distance, mix, total_distance
from .tones import fit_tones
