"""``RandomRotation``."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from tfcompat._errors import InputError
from tfcompat._platform.protocols import Tensor
from tfcompat._portable import resampling
from tfcompat.layers._augmentation import Augmentation, Draw
from tfcompat.layers._base import choice, registered


@registered
class RandomRotation(Augmentation):
    """Turns each image about its centre by a random angle, in training.

    Call it on images, on ``(images, masks)``, or on a dict with ``"images"`` and
    ``"segmentation_masks"``. Masks are sampled at the nearest pixel, and keep their dtype.

    Args:
        factor: The range of angles, in whole turns anticlockwise: a pair, or ``f`` for
            ``(-f, f)``.
        fill_mode: What lies beyond the edge: ``"reflect"``, ``"constant"``, ``"wrap"`` or
            ``"nearest"``.
        interpolation: ``"bilinear"`` or ``"nearest"``, for images.
        seed: Layers with the same seed draw alike. By default it follows ``set_deterministic``.
        fill_value: The constant beyond an image's edge.
        data_format: ``"channels_last"`` or ``"channels_first"``.
        mask_fill_value: The constant beyond a mask's edge.
    """

    def __init__(
        self,
        factor: Any,
        fill_mode: str = "reflect",
        interpolation: str = "bilinear",
        seed: int | None = None,
        fill_value: float = 0.0,
        data_format: str | None = None,
        *,
        mask_fill_value: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(seed, data_format, **kwargs)
        self._lowest, self._highest = _bounds(factor)
        self.factor = float(factor) if isinstance(factor, Real) else (self._lowest, self._highest)
        self.fill_mode = choice("fill_mode", fill_mode, ("reflect", "constant", "wrap", "nearest"))
        self.interpolation = choice("interpolation", interpolation, ("bilinear", "nearest"))
        self.fill_value, self.mask_fill_value = float(fill_value), float(mask_fill_value)

    def change(self, values: Tensor, draw: Draw, is_mask: bool) -> Any:
        turns = self._lowest + draw(0) * (self._highest - self._lowest)
        sampler = resampling.Sampler(self.interpolation, self.fill_mode, self.fill_value)
        if is_mask:
            sampler = resampling.Sampler("nearest", self.fill_mode, self.mask_fill_value)
        return sampler.at(values, *resampling.turned(values, 2 * math.pi * turns))

    def get_config(self) -> dict[str, Any]:
        names = ("fill_mode", "interpolation", "fill_value", "mask_fill_value")
        factor = self.factor if isinstance(self.factor, float) else [self._lowest, self._highest]
        return {**super().get_config(), "factor": factor, **{n: getattr(self, n) for n in names}}


def _bounds(factor: Any) -> tuple[float, float]:
    pair = (-abs(float(factor)), abs(float(factor))) if isinstance(factor, Real) else factor
    try:
        lowest, highest = map(float, pair)
    except (TypeError, ValueError):
        lowest = highest = math.nan
    if not -math.inf < lowest <= highest < math.inf:
        raise InputError(
            f"factor must be a number of turns, or a pair of them in rising order, not {factor!r}."
        )
    return lowest, highest
