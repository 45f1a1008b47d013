"""Codecs turn pictures into maps of feature vectors, level by level, and back."""

from .brush_network import DETAIL_LEVEL, STROKE_LEVEL
from .brushes import BrushCodec
from .bundled import BundledCodec
from .choice import codec_for
from .codec import DEEPEST_LEVEL, DEFAULT_LEVEL, NOISE_VARIANCE, Codec, fingerprint
from .latents import AutoencoderCodec, LatentCodec, neighbourhoods
from .pixels import COLOR_SPACES
from .placed import Placed, loaded
from .vgg import VGGCodec
