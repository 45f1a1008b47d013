"""Time: shots, which frames share a fit, and carrying paint along the motion."""

from .batches import chunks, in_chunks, overlap
from .propagation import propagate
from .sharing import SOURCE_STATS, Sharing
from .steadying import Painted, key_frames, steady
