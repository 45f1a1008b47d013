"""Pictures, masks and grids of cells: checking, resampling and laying them out."""

from .grids import NO_WRAP, WRAPS, Size, Wrap, cells_of, map_of, per_item, size_of, window
from .picture import MAX_PIXELS, Picture, Source, SourceT, check_size
from .resampling import carried_over, on_grid, resize_mask, resized, scaled, whole_cells
from .sheets import Palette, contact_sheet, to_pil, weight_grid
from .subject import Subject
