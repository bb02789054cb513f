"""Take arguments in an earlier release's order, under its names and with its defaults."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._behave_as.meanings.private import tf
from tfcompat._platform.patching import Classes, Patches, Span, Target

patches = Patches(Span.BEHAVE_AS)


def _named(order: str, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
    names = order.split()
    if len(args) > len(names):
        raise TypeError(f"It takes only these arguments by position: {', '.join(names)}.")
    return dict(**dict(zip(names, args)), **kwargs)


@patches.wrap("tf.keras.Model.load_weights", undoes="saving-arguments", order=1)
def _take_by_name_second(
    load: Callable[..., Any], model: object, *args: object, **kwargs: object
) -> Any:
    return load(model, **_named("filepath by_name skip_mismatch options", args, kwargs))


@patches.wrap("tf.keras.Model.save", "tf.keras.models.save_model", undoes="saving-arguments")
def _take_include_optimizer_third(
    save: Callable[..., Any], model: object, *args: object, **kwargs: object
) -> Any:
    order = "filepath overwrite include_optimizer save_format signatures options save_traces"
    return save(model, **_named(order, args, kwargs))


@patches.wrap("tf.keras.optimizers.experimental.Adam.__init__", undoes="adam-arguments")
def _take_amsgrad_fifth(
    make: Callable[..., None], adam: object, *args: object, **kwargs: object
) -> None:
    order = "learning_rate beta_1 beta_2 epsilon amsgrad weight_decay clipnorm clipvalue"
    make(adam, **_named(order, args, kwargs))


@patches.wrap(
    "tf.keras.layers.Layer.add_update", classes=Classes.LIBRARY_SUBCLASSES, undoes="layer-methods"
)
def _take_inputs_of_updates(
    add: Callable[..., None], layer: object, updates: object, inputs: object = None
) -> None:
    add(layer, updates)


@patches.wrap("tf.keras.layers.{Integer,String}Lookup.__init__", undoes="lookup-mask-token")
def _reserve_index_zero(
    target: Target, make: Callable[..., None], layer: object, *args: object, **kwargs: object
) -> None:
    if len(args) < 3 and "mask_value" not in kwargs:
        kwargs.setdefault("mask_token", "" if target.owner.__name__ == "StringLookup" else 0)
    make(layer, *args, **kwargs)


@patches.wrap(
    "<TextVectorization>.__init__",
    on=lambda: [tf.keras.layers.experimental.preprocessing.TextVectorization],
    undoes="text-padding",
)
def _pad_to_max_tokens(
    make: Callable[..., None], layer: object, *args: object, **kwargs: object
) -> None:
    if len(args) < 7 and (args[0] if args else kwargs.get("max_tokens")):
        kwargs.setdefault("pad_to_max_tokens", kwargs.get("output_mode", "int") != "int")
    make(layer, *args, **kwargs)


@patches.wrap(
    "tensorflow.python.eager.function:ConcreteFunction._call_with_structured_signature",
    undoes="concrete-function-defaults",
)
def _supply_constants(
    call: Callable[..., Any], function: Any, args: tuple[object, ...], kwargs: dict[str, object]
) -> Any:
    left = list(function.function_type.parameters.values())[len(args) :]
    constants = {
        each.name: each.type_constraint.value
        for each in left
        if type(each.type_constraint).__name__ == "Literal"
    }
    return call(function, args, {**constants, **kwargs})
