"""Pictures, masks and grids of cells: checking, resampling and laying them out."""

from .bands import Bands, dissolved, energies_of, weighted_sum
from .films import Film, without_bars
from .filters import dilated, gaussian_blur, gradients, mean_of_like, ridges, sharpened, slope, smoothed_along, tangents
from .grids import (
    LUMA,
    NO_WRAP,
    WRAPS,
    Size,
    Wrap,
    bordered,
    cells_of,
    continued,
    luma,
    map_of,
    middle,
    per_item,
    ramp,
    size_of,
    window,
)
from .lattices import Lattice, find_lattice
from .lighting import EVEN_LIGHT, Lighting, fit_lighting
from .margins import without_margins
from .masked import MaskedPicture, drawn
from .picture import MAX_PIXELS, OVERSHOOT, Emit, Picture, Source, check_size
from .resampling import (
    blurred,
    box_mean,
    carried_over,
    expanded,
    filled,
    halved,
    local_mean,
    on_grid,
    pooled,
    pooled_halves,
    resized,
    resized_bilinear,
    resized_planes,
    scaled,
    whole_cells,
)
from .sheets import Palette, contact_sheet, to_pil, weight_grid
