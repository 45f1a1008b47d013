"""Time: how a batch is split into runs of frames, and which frames share a fit."""

from .batches import chunks, joined
from .sharing import SOURCE_STATS, UNIFORM, Sharing
