"""Have Keras 3 train the weights that Keras 2 trains."""

from __future__ import annotations

from typing import Callable

from tfcompat._platform import trainable
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Model

patches = Patches(Span.PORTABLE, when="keras3")


@patches.wrap(
    "tf.keras.Model.compile",
    reason="A model trains the layers that are trainable when it is compiled.",
    classes=Classes.DEFINING_BASE,
)
def _note_trainable(
    compile: Callable[..., None], model: Model, *args: object, **kwargs: object
) -> None:
    compile(model, *args, **kwargs)
    trainable.note(model)
