"""Pictures, masks and grids of cells: checking, resampling and laying them out."""

from .grids import LUMA, NO_WRAP, WRAPS, Size, Wrap, bordered, cells_of, luma, map_of, per_item, size_of, window
from .margins import without_margins
from .picture import MAX_PIXELS, Picture, Source, SourceT, check_size
from .resampling import blurred, carried_over, expanded, on_grid, pooled, resize_mask, resized, scaled, whole_cells
from .sheets import Palette, contact_sheet, to_pil, weight_grid
from .subject import Subject
