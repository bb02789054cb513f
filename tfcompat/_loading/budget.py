"""Stop a file's settings from taking more memory than its weights justify."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._errors import ModelFileError
from tfcompat._loading import limits
from tfcompat._loading.description import Config, size_of, specs
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import tf

_patches = Patches(Span.LOADING)


class Budget:
    """Room for the weights that a file stores, and a little more."""

    def __init__(self, root: Config) -> None:
        states = [each.state for each in specs(root) if each.state]
        self._stored = sum(array.size for array in {a for state in states for a in state.arrays()})
        self._left = 2 * self._stored + limits.FREE_NUMBERS

    def enforced(self) -> Applied:
        """Hold the layers that this thread builds to it, inside a ``with``."""
        return _patches.applied(self)

    @_patches.wrap(
        "tf.keras.layers.Layer.add_weight",
        reason="A small file could ask for weights that fill the memory.",
    )
    def _limit_weights(
        self, add: Callable[..., Any], layer: Layer, *args: object, **kwargs: object
    ) -> Any:
        given = (kwargs.get("shape"), *args[:2])
        shape = next(
            (each for each in given if isinstance(each, (tuple, list, tf.TensorShape))), ()
        )
        self._left -= abs(size_of(size or 1 for size in getattr(shape, "as_list", lambda: shape)()))
        if self._left < 0:
            raise ModelFileError(
                f"Its layer {layer.name!r} asks for weights of the shape {tuple(shape)}, but the "
                f"whole file has only {self._stored:,} numbers."
            )
        return add(layer, *args, **kwargs)
