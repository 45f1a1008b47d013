"""Picture files for programs that use the API. The code is in `core/files/`."""

from .files.image_reading import read_image
from .files.image_writing import write_image
from .media import to_pil

__all__ = ["read_image", "to_pil", "write_image"]
