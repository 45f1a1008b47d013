"""Time: shots, which frames share a fit, and carrying paint along the motion."""

from .batches import chunks, in_chunks, overlap
from .propagation import propagate
from .shared_fit import SOURCE_STATS, SharedFit
from .steadying import Painted, key_frames, steady
