"""What every job shares: encode a canvas, move its features level by level, decode, and refine."""

from .canvas import Canvas
from .descent import Moves, decode_to, descend
from .features import Detail, Features, gaussian_of, placed
from .moves import Move, apply_move, contrast_for, fit_move, novelty
from .refine import RefineLoss, check_refinable, refined
from .style import Style, batched, check_same_codec, distance, mix, total_distance
