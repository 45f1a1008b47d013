"""What every job shares: features, styles, the renderer, and the steps that plans are made of."""

from .canvas import LARGEST_SEED, Canvas
from .coding import Clip, Decode, Encode, ToCanvas, ToFullSize, fit_decode
from .colors import color_shape, fit_colors
from .edges import EDGE_LEVEL, fit_edges
from .features import Aim, Features, gaussian_of
from .grading import COLOR_MAPS, color_style_of, fit_grading
from .marks import GAMUT_SIZE, TEXTON_SIDE, FlatArt, Marks
from .matching import USUAL_MATCH, UseMatch, fit_match
from .monge import CellMove, contrast_for, fit_monge, fit_restoring, novelty
from .noise import AddNoise, fit_noise
from .refine import MOST_STEPS, check_refinable, fit_refining, refined
from .renderer import Fit, Move, Plan, Stay, Step, fit, follow, placed, plan_of, render
from .scales import Marking, base_size, enlarging, grid_of, larger_sizes, octaves
from .skin import fit_skin
from .splitting import STYLE_PARTS, parts_of, splitting
from .strokes import fit_strokes
from .style import Parts, Style, StylePicture, batched, check_same_codec, distance, mix, total_distance
from .tones import fit_tones
