"""``RandomFlip``."""

from __future__ import annotations

from typing import Any

from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import tf
from tfcompat.layers._augmentation import Augmentation, Draw
from tfcompat.layers._base import choice, registered


@registered
class RandomFlip(Augmentation):
    """Mirrors each image with a chance of one half, in training.

    Call it on images, on ``(images, masks)``, or on a dict with ``"images"`` and
    ``"segmentation_masks"``. Images come back as floats, and masks in their own dtype.

    Args:
        mode: ``"horizontal"`` (left and right), ``"vertical"`` or ``"horizontal_and_vertical"``.
        seed: Layers with the same seed draw alike. By default it follows ``set_deterministic``.
        data_format: ``"channels_last"`` or ``"channels_first"``.
    """

    def __init__(
        self,
        mode: str = "horizontal_and_vertical",
        seed: int | None = None,
        data_format: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self.mode = choice("mode", mode, ("horizontal", "vertical", "horizontal_and_vertical"))

    def change(self, values: Tensor, draw: Draw, is_mask: bool) -> Any:
        for axis, direction in ((1, "vertical"), (2, "horizontal")):
            if direction in self.mode:
                values = tf.compat.v1.where(draw(axis) < 0.5, tf.reverse(values, [axis]), values)
        return values

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "mode": self.mode}
