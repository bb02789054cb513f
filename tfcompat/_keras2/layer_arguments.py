"""Arguments that Keras 2's layers took, when they were made and when they were called."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from tfcompat._common.checks import is_integer
from tfcompat._common.state import temporarily
from tfcompat._keras2 import building, names, variables
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import nest, tf

_BATCH_SHAPE = "_tfcompat_batch_shape"
_FILLED_IN = ("training", "mask")


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.layers.Layer.__init__",
    reason="Layers take `batch_input_shape`, `weights` and a slash in their name, and `call` "
    "needs no default for `training`.",
)
def _old_layer_arguments(init: Callable[..., None], layer: Layer, **kwargs: Any) -> None:
    shape, rows = kwargs.pop("batch_input_shape", None), kwargs.pop("batch_size", None)
    if shape is None and rows is not None and kwargs.get("input_shape") is not None:
        shape = (rows, *kwargs.pop("input_shape"))
    weights = kwargs.pop("weights", None)
    kwargs.pop("dynamic", None)
    if "name" in kwargs:
        kwargs["name"] = variables.without_slash(kwargs["name"])
    if "trainable" in kwargs:
        kwargs["trainable"] = bool(kwargs["trainable"])
    if not is_library(type(layer).__module__):
        _give_defaults(type(layer).call)
    init(layer, **kwargs)
    building.prepare_build(layer)
    if shape is not None:
        vars(layer)[_BATCH_SHAPE] = tuple(shape)
    if weights is not None:
        building.when_built(layer, functools.partial(building.set_weights, layer, weights))


def _give_defaults(call: object) -> None:
    # Keras 2 passed ``training`` and ``mask`` whether or not it had values for them.
    if inspect.isfunction(call):
        taken, defaults = inspect.getfullargspec(call).args, call.__defaults__ or ()
        required = taken[: len(taken) - len(defaults)]
        first = min((required.index(n) for n in _FILLED_IN if n in required[2:]), default=None)
        if first is not None:
            call.__defaults__ = (None,) * (len(required) - first) + defaults


@patches.wrap("tf.keras.layers.InputLayer.__init__", reason="An input's shape may be one number.")
def _number_as_shape(
    init: Callable[..., None], layer: Layer, *args: object, **kwargs: object
) -> None:
    name = kwargs.get("name") or names.for_input()
    if args and is_integer(args[0]):
        args = ((args[0],), *args[1:])
    kwargs.update({k: (v,) for k, v in kwargs.items() if k.endswith("shape") and is_integer(v)})
    init(layer, *args, **{**kwargs, "name": variables.without_slash(name)})


@patches.wrap(
    "tf.keras.layers.Dense.__init__", reason="A number of units may be a float, such as `size / 2`."
)
def _float_as_units(
    init: Callable[..., None], layer: Layer, units: Any, *args: Any, **kwargs: Any
) -> None:
    init(layer, int(units), *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.Embedding.__init__", reason="`input_length` gives a `Sequential` its shape."
)
def _input_length(init: Callable[..., None], layer: Layer, *args: object, **kwargs: object) -> None:
    length = kwargs.pop("input_length", None)
    if length is not None and not {"input_shape", "batch_input_shape"} & set(kwargs):
        kwargs["batch_input_shape"] = (kwargs.pop("batch_size", None), *nest.flatten(length))
    init(layer, *args, **kwargs)


@patches.wrap(
    "tf.keras.Sequential.add", reason="`batch_input_shape` gives a `Sequential` its shape."
)
def _batch_input_shape(
    add: Callable[..., None], model: Model, layer: Layer, *args: object, **kwargs: object
) -> None:
    shape = getattr(layer, _BATCH_SHAPE, None)
    if shape is not None and not model._layers:
        add(model, tf.keras.layers.InputLayer(batch_shape=shape))
    add(model, layer, *args, **kwargs)


@patches.wrap("tf.keras.Model.get_layer", reason="A layer is found by the name that it was given.")
def _slash_in_name(
    get: Callable[..., Any], model: Model, name: object = None, index: object = None
) -> Any:
    return get(model, variables.without_slash(name), index)


@patches.wrap(
    "tf.keras.layers.Layer.__call__",
    reason="`training` and other values may be passed by position.",
    order=2,
)
def _positional_training(
    call: Callable[..., Any], layer: Layer, *args: object, **kwargs: object
) -> Any:
    """From the first argument on that Keras 3 refuses by position, all go by name."""
    if args[1:]:
        parameters = list(layer._call_signature.parameters.values())[: len(args)]
        keys = [each.name for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD]
        for at in range(1, len(args)) if len(keys) == len(args) else ():
            is_data = all(hasattr(each, "dtype") for each in nest.flatten(args[at]))
            if keys[at] in _FILLED_IN or not is_data:
                return call(layer, *args[:at], **dict(zip(keys[at:], args[at:])), **kwargs)
    return call(layer, *args, **kwargs)


@patches.wrap("tf.keras.layers.SeparableConv1D.__init__", reason='`padding` may be `"causal"`.')
def _causal_padding(init: Callable[..., None], layer: Any, *args: object, **kwargs: object) -> None:
    given = inspect.signature(init).bind(layer, *args, **kwargs)
    is_causal = given.arguments.get("padding") == "causal"
    given.arguments.update({"padding": "valid"} if is_causal else {})
    init(*given.args, **given.kwargs)
    if is_causal:
        layer.padding = "causal"


@patches.wrap("tf.keras.layers.SeparableConv1D.call", reason="The same.")
def _padded_before(call: Callable[..., Any], layer: Any, inputs: Any) -> Any:
    if layer.padding != "causal":
        return call(layer, inputs)
    widths = [(0, 0), (0, 0)]
    reach = (layer.kernel_size[0] - 1) * layer.dilation_rate[0]
    widths.insert(1 if layer.data_format == "channels_last" else 2, (reach, 0))
    with temporarily(layer, padding="valid"):
        return call(layer, tf.pad(inputs, widths))
