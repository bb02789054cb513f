"""Give the optimizers of an earlier release, and clip their gradients where it did."""

from __future__ import annotations

import importlib
from typing import Any, Callable

from tfcompat._behave_as.meanings.private import keras, optimizer_modules, tf, v1
from tfcompat._common.notices import warn_once
from tfcompat._common.state import PerThread
from tfcompat._platform.patching import Classes, Patches, Span, Target

patches = Patches(Span.BEHAVE_AS)
#: Whether the gradients that are being applied came from ``minimize`` or ``get_updates``.
_minimizing = PerThread(False)
_in_fit = PerThread(False)


@patches.put(
    "<each tf.keras.optimizers>.{Adadelta,Adagrad,Adam,Adamax,Ftrl,Nadam,Optimizer,RMSprop,SGD}",
    on=optimizer_modules,
    undoes="new-optimizers",
)
def _legacy_optimizers(target: Target) -> type:
    return getattr(tf.keras.optimizers.legacy, target.name)


@patches.wrap("tensorflow.python.keras.optimizers:deserialize", undoes="new-optimizers")
def _make_legacy_optimizers(make: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    return make(*args, **{**kwargs, "use_legacy_optimizer": True})


@patches.wrap(
    "tf.keras.optimizers.experimental.Optimizer._process_kwargs",
    classes=Classes.DEFINING_BASE,
    when="optimizers_build_once",
    reason="The optimizers from 2.11 on ignore `lr=`, which is surely not what the author meant.",
)
def _tell_that_lr_is_ignored(
    process: Callable[..., None], optimizer: Any, options: dict[str, object]
) -> None:
    rate = options.pop("lr", None)
    if rate is not None:
        warn_once(
            f"{type(optimizer).__name__}(lr={rate}) trains at its default rate, since TensorFlow "
            "2.11 to 2.15 ignored lr=. If you meant that rate, write learning_rate=, or name a "
            "release before 2.11.",
            about="lr",
        )
    process(optimizer, options)


@patches.put(
    "<tf.keras.optimizers of 1.x>.{Adadelta,Adagrad,Adam,Adamax,Nadam,Optimizer,RMSprop,SGD}",
    on=lambda: [v1.keras.optimizers],
    undoes="second-optimizers",
)
def _first_optimizers(target: Target) -> type:
    return getattr(_first_generation(), target.name)


def _first_generation() -> Any:
    home = keras("optimizers").TFOptimizer.__module__
    return importlib.import_module(home.replace("tensorflow_core", "tensorflow"))


@patches.wrap("tensorflow.python.keras.optimizers:deserialize", undoes="second-optimizers", order=1)
def _make_first_optimizers(
    make: Callable[..., Any], config: dict[str, Any], *args: object, **kwargs: object
) -> Any:
    classes = {name.lower(): each for name, each in vars(_first_generation()).items()}
    if config["class_name"].lower() not in classes:
        return make(config, *args, **kwargs)
    return classes[config["class_name"].lower()].from_config(config["config"])


@patches.wrap(
    "<the optimizers before 2.11>.{minimize,get_updates}",
    on=lambda: [_legacy_base()],
    undoes="clipping-in-apply-gradients",
)
def _note_minimize(minimize: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    with _minimizing.set_to(True):
        return minimize(*args, **kwargs)


def _legacy_base() -> type:
    return getattr(tf.keras.optimizers, "legacy", tf.keras.optimizers).Optimizer


@patches.wrap("tf.keras.Model.train_step", undoes="clipping-in-fit", when="optimizer_clips")
def _note_fit(step: Callable[..., Any], model: object, data: object) -> Any:
    with _in_fit.set_to(True):
        return step(model, data)


@patches.wrap(
    "<the optimizers before 2.11>._transform_gradients",
    on=lambda: [_legacy_base()],
    undoes="clipping-in-apply-gradients",
)
def _clip_only_where_it_did(clip: Callable[..., Any], optimizer: Any, pairs: object) -> Any:
    if (_minimizing.get() and not _in_fit.get()) or not (optimizer.clipnorm or optimizer.clipvalue):
        return clip(optimizer, pairs)
    where, until, change = (
        ("fit", "2.2", "clipping-in-fit")
        if _in_fit.get()
        else ("apply_gradients", "2.4", "clipping-in-apply-gradients")
    )
    warn_once(
        f"As before TensorFlow {until}, {where} ignores the optimizer's clipnorm and clipvalue. "
        f'To clip there, pass without=["{change}"].'
    )
    return pairs
