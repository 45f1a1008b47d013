"""The style's own colours and marks: its gamut, its flat fills and lines, and its textons."""

from .measuring import marks_of
from .members import Source
from .planning import marking
from .storing import taken_marks, tensors_of
