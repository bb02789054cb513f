"""``optimizers.legacy``: Keras 3's optimizers, with the formulas before 2.11."""

from __future__ import annotations

import functools
import importlib
from typing import Any, Callable

from tfcompat._errors import UnsupportedError
from tfcompat._loading import formulas
from tfcompat._platform.patching import Classes, Patches, Span, Target
from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import tf

patches = Patches(Span.KERAS2, when="keras3")


@functools.lru_cache(maxsize=None)
def _legacy_class(kind: str) -> type:
    """It makes optimizers of Keras's own class, which plain Keras can open in a file."""

    def make(cls: type, *args: object, name: str = kind, **kwargs: object) -> Any:
        return getattr(tf.keras.optimizers, kind)(*args, name=formulas.LEGACY + name, **kwargs)

    def refuse(cls: type) -> None:
        raise UnsupportedError(
            f"{cls.__name__} derives from a legacy optimizer, whose methods Keras 3 never calls. "
            "Run the script with tfcompat.behave_as, in place of enable_keras2_behavior."
        )

    return type(kind, (), {"__new__": make, "__init_subclass__": refuse})


@patches.put(
    "<optimizers.legacy>.{Adadelta,Adagrad,Adam,Adamax,Ftrl,Nadam,RMSprop,SGD}",
    reason="They would only raise an error.",
    on=lambda: [
        tf.keras.optimizers.legacy,
        *(
            importlib.import_module(f"{each}.optimizers.legacy")
            for each in ("keras", "tensorflow.keras")
        ),
    ],
)
def _legacy_optimizer(target: Target) -> type:
    return _legacy_class(target.name)


@patches.wrap(
    "tf.keras.optimizers.Optimizer.__init__",
    reason="A legacy optimizer is known by its name, also when it comes from a config.",
    classes=Classes.DEFINING_BASE,
)
def _earlier_formulas(
    init: Callable[..., None], optimizer: Optimizer, *args: object, **kwargs: object
) -> None:
    init(optimizer, *args, **kwargs)
    if optimizer.name.startswith(formulas.LEGACY):
        formulas.give_earlier(optimizer)
