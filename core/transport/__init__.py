"""Optimal transport between clouds of vectors. Nothing here knows about images."""

from .gaussian import (
    RIDGE,
    Gaussian,
    chunk_length,
    concatenate,
    from_moments,
    measure,
    merged,
    moments,
    moments_of_parts,
    w2_squared,
)
from .linalg import diagonal, trace
from .maps import METHODS, AffineMap, BlendedMap, Transport, bounded, fit_map, within_span
from .means import METRICS, frechet_mean
from .partners import Attention, closest, strongest
from .rules import RULES, Cloud, Plan, carried, seeded_sample
from .sinkhorn import TOLERANCE, sinkhorn, squared_distances, uniform
from .sliced import GAUSSIAN_SHAPE, SHAPE, SlicedMap, fit_sliced, quantiles_of, shape_of, sliced_pull
from .splines import fit_table
from .tables import TABLE_SIZE, ColorTable, lattice
