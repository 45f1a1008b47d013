"""What a picture shows, as parts: how they are found, what a style keeps of them, and how they are matched."""

from .complexion import at_most, color_of, complexion, exposed, in_one_ink, lightness_of, tint_of
from .cues import CUE_WIDTHS, Cues, Survey, survey
from .dinov2 import PATCH
from .matching import plan_between, pooling_of
from .model_file import has_model, model_folders
from .outline import Outline, foreignness
from .people import SKIN, SKIN_HALVES
from .splitting import fit_centres, means_under, split
