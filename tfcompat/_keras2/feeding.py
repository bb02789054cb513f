"""Forms of data that Keras 2's methods took."""

from __future__ import annotations

import collections.abc
import inspect
import itertools
import math
from typing import Any, Callable

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._keras2.outputs import layer_names_of
from tfcompat._platform.by_name import Places
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import nest, tf

patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.Model.{fit,evaluate,predict,train_on_batch,test_on_batch,predict_on_batch}",
    reason="Data may be lists of numbers or any iterator, sample weights may name some outputs, "
    "and a number of steps may be a fraction.",
    classes=Classes.DEFINING_BASE,
)
def _loose_data(method: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    call = inspect.signature(method).bind(*args, **kwargs)
    for name, value in call.arguments.items():
        if name == "validation_data" and isinstance(value, (list, tuple)):
            call.arguments[name] = tuple(map(_as_data, value))
        elif name in ("x", "y", "sample_weight", "validation_data"):
            call.arguments[name] = _as_data(value)
        elif "steps" in name and isinstance(value, (float, np.floating)):
            call.arguments[name] = math.ceil(value)
    given = call.arguments
    if isinstance(given.get("sample_weight"), dict) and given.get("y") is not None:
        given["sample_weight"] = _for_each_target(args[0], given["y"], given["sample_weight"])
    return method(*call.args, **call.kwargs)


def _for_each_target(model: Any, y: Any, weights: dict[str, Any]) -> Any:
    """Give sample weights that name some of the outputs the structure of the targets."""
    targets = Places.of(y, layer_names_of(model))
    if targets is None:
        return weights
    ones = np.ones(len(next(iter(weights.values()))), "float32")
    found = [ones if each is None else each for each in targets.values_in(weights, "sample_weight")]
    return tuple(found) if isinstance(y, tuple) else targets.filled(found)


def _as_data(value: object) -> Any:
    if isinstance(value, (list, tuple)) and value:
        first = nest.flatten(value[0])[:1]
        if first and np.isscalar(first[0]):
            return tf.constant(value) if isinstance(first[0], (str, bytes)) else np.array(value)
    is_keras_own = isinstance(value, (tf.keras.utils.Sequence, tf.data.Iterator))
    if isinstance(value, collections.abc.Iterator) and not is_keras_own:
        return (_as_tuples(batch) for batch in value)
    return value


def _as_tuples(batch: Any) -> Any:
    # ``tf.data`` would take a list of inputs for one tensor.
    if type(batch) not in (list, tuple):
        return batch
    is_numbers = batch and np.isscalar(nest.flatten(batch)[0]) and isinstance(batch, list)
    return np.array(batch) if is_numbers else tuple(map(_as_tuples, batch))


@patches.wrap(
    "tf.keras.Model.test_on_batch",
    reason="A step that makes its metrics is traced twice, and would then find no batch.",
    when="not builds_before_testing",
    classes=Classes.DEFINING_BASE,
)
def _batch_for_each_trace(test: Callable[..., Any], model: Model, *args: Any, **kwargs: Any) -> Any:
    model.make_test_function()
    step = model.test_function

    def on_repeated(batches: Any) -> Any:
        return step(each for each in itertools.cycle(batches))  # It must be a generator.

    with temporarily(model, test_function=on_repeated):
        return test(model, *args, **kwargs)


@patches.wrap(
    "tf.keras.Model.{train_on_batch,test_on_batch}",
    reason="They take `reset_metrics`, and by default log the one batch.",
    classes=Classes.DEFINING_BASE,
)
def _logs_of_one_batch(
    method: Callable[..., Any],
    model: Model,
    *args: object,
    reset_metrics: bool = True,
    **kwargs: object,
) -> Any:
    # Some versions of Keras 3 always reset the metrics, and others never do.
    if reset_metrics:
        model.reset_metrics()
    with temporarily(model, reset_metrics=lambda: None):
        return method(model, *args, **kwargs)


@patches.wrap(
    "keras.src.trainers.data_adapters.py_dataset_adapter:PyDatasetAdapter._standardize_batch",
    reason="A `Sequence` may give several inputs as a list.",
)
def _lists_in_batches(tidy: Callable[..., Any], adapter: object, batch: object) -> Any:
    return tidy(adapter, _as_tuples(batch))


@patches.wrap(
    "keras.src.trainers.data_adapters.py_dataset_adapter:PyDatasetAdapter._get_iterator",
    reason="This version would tidy only the first batches.",
    when="not tidies_batches_and_logs",
)
def _lists_in_all_batches(batches: Callable[..., Any], adapter: object) -> Any:
    return map(_as_tuples, batches(adapter))


@patches.wrap(
    "keras.src.trainers.epoch_iterator:EpochIterator.reset",
    reason="A `Sequence` would be told of an epoch's end, and shuffle, before the first epoch.",
    when="ends_epoch_at_start",
)
def _no_epoch_end_at_start(reset: Callable[[Any], None], iterator: Any) -> None:
    with temporarily(iterator.data_adapter, on_epoch_end=lambda: None):
        reset(iterator)
