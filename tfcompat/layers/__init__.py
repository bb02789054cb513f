"""Keras layers that exist on every release, compile for a TPU, and follow ``set_deterministic``.

Import this module before you load a model that uses them. For the random ones:

- Call them on images, on ``(images, masks)``, or on a dict with ``"images"`` and
  ``"segmentation_masks"``. An image and its mask get the same draw.
- Images have 4 axes, or 3 for a single one, and come back as floats. Masks may lack the channel
  axis, keep their dtype, and are sampled at the nearest pixel.
- A draw depends on the seed, the number of calls so far, and the row in the global batch. So it is
  the same on any number of replicas.
- They do nothing with ``training=False``, in evaluation and in prediction. They have no weights.
"""

# Models that load_model has opened may name these, and importing them registers them.
import tfcompat._loading.meanings
import tfcompat._loading.operations.layer  # noqa: F401
from tfcompat.layers._flip import RandomFlip
from tfcompat.layers._rotation import RandomRotation
from tfcompat.layers._upsampling import UpSampling2D

__all__ = ["RandomFlip", "RandomRotation", "UpSampling2D"]
