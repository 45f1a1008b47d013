"""Patch matching: for each cell of a canvas, a place in a source picture."""

from .exemplars import Exemplar, covers, exemplar_of
from .patch_grids import SEARCHED_SCALES, PatchGrid, grid_of, patch_grids_of
from .search import Atlas, Matcher, Search, fit_matcher, fit_search, sampled
from .solver import Home, PatchSolver
