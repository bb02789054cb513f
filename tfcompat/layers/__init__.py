"""Keras layers that exist on every release, compile for a TPU, and follow ``set_deterministic``."""

from tfcompat.layers._flip import RandomFlip
from tfcompat.layers._rotation import RandomRotation
from tfcompat.layers._upsampling import UpSampling2D

__all__ = ["RandomFlip", "RandomRotation", "UpSampling2D"]
