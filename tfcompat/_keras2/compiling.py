"""``compile``'s old arguments, and the parts of it that a custom ``train_step`` calls."""

from __future__ import annotations

import types
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform import trainable
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Metric, Model
from tfcompat._platform.tf import nest, tf

_IDLE = ("sample_weight_mode", "experimental_run_tf_function")


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.Model.metrics",
    reason="The loss of a compiled model within it would replace a model's own in the logs.",
    when="not output_losses",
    classes=Classes.DEFINING_BASE,
)
def _own_metrics_only(get: Callable[[Any], list[Any]], model: Model) -> list[Any]:
    inner = (vars(layer) for layer in model._flatten_layers(include_self=False))
    theirs = {
        id(each.get(name)) for each in inner for name in ("_loss_tracker", "_compile_metrics")
    }
    return [metric for metric in get(model) if id(metric) not in theirs]


@patches.add(
    "tf.keras.Model.metrics_names",
    reason="It names each value that `evaluate` returns, and not `compile_metrics` for all.",
    descriptor=property,
)
def _names_of_metrics(model: Model) -> list[str]:
    groups = (each.metrics if each is model._compile_metrics else [each] for each in model.metrics)
    return [metric.name for group in groups for metric in group]


@patches.wrap(
    "tf.keras.Model.compile",
    reason="It notes which layers are trainable, and takes one metric, or one list for all "
    "outputs.",
    classes=Classes.DEFINING_BASE,
)
def _old_compile(
    compile: Callable[..., None], model: Model, *args: object, **kwargs: object
) -> None:
    if len(args) == 3 and _names_metrics(args[2]):  # Keras 3 has ``loss_weights`` third.
        kwargs["metrics"], args = args[2], args[:2]
    for name in ("metrics", "weighted_metrics"):
        if kwargs.get(name) is not None:
            kwargs[name] = _for_each_output(model, kwargs[name])
    kwargs = {name: value for name, value in kwargs.items() if name not in _IDLE}
    # With this method, Keras 3.6 would undo the compile of each model within.
    with temporarily(model, _clear_previous_trainer_metrics=lambda: None):
        compile(model, *args, **kwargs)
    trainable.note(model)


def _names_metrics(value: object) -> bool:
    return any(isinstance(each, str) or callable(each) for each in nest.flatten(value))


def _for_each_output(model: Model, metrics: Any) -> Any:
    if isinstance(metrics, dict):
        return metrics
    metrics = list(metrics) if isinstance(metrics, (list, tuple)) else [metrics]
    count = len(getattr(model, "output_names", ()))
    if count < 2 or len(metrics) in (0, count) or nest.flatten(metrics) != metrics:
        return metrics
    return [list(map(_copy, metrics)) for _ in range(count)]


def _copy(metric: Metric) -> Any:
    has_state = isinstance(metric, tf.keras.metrics.Metric)
    return type(metric).from_config(metric.get_config()) if has_state else metric


@patches.add(
    "tf.keras.Model.compiled_loss",
    reason="It adds only the penalties that it is given, and logs the result.",
)
def _compiled_loss(
    model: Model,
    y_true: object,
    y_pred: object,
    sample_weight: object = None,
    regularization_losses: Any = None,
) -> Any:
    terms = list(map(tf.reduce_sum, regularization_losses or ()))
    if model._compile_loss is not None:
        terms.append(model._compile_loss(y_true, y_pred, sample_weight))
    loss = sum(tf.cast(each, tf.keras.backend.floatx()) for each in terms if each is not None)
    model._loss_tracker.update_state(loss, sample_weight=tf.shape(nest.flatten(y_pred)[0])[0])
    return loss


@patches.add(
    "tf.keras.Model.compiled_metrics",
    reason="It would add the predictions to the logged loss.",
    descriptor=property,
)
def _compiled_metrics(model: Model) -> Any:
    def update_state(y_true: object, y_pred: object, sample_weight: object = None) -> None:
        if model._compile_metrics is not None:
            model._compile_metrics.update_state(y_true, y_pred, sample_weight)

    return types.SimpleNamespace(update_state=update_state)


@patches.wrap(
    "tf.keras.Model.{fit,train_on_batch}",
    reason="A model trains the layers that were trainable when it was compiled.",
    classes=Classes.DEFINING_BASE,
)
def _trainable_as_compiled(
    train: Callable[..., Any], model: Model, *args: object, **kwargs: object
) -> Any:
    with trainable.as_compiled(model):
        return train(model, *args, **kwargs)
