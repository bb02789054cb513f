"""``compile``, with its old arguments and meanings."""

from __future__ import annotations

import inspect
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._errors import InputError
from tfcompat._keras2 import checkpoints, compiled, outputs
from tfcompat._platform import trainable
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import nest, tf

_IDLE = ("sample_weight_mode", "experimental_run_tf_function")
_OLD_ORDER = ("metrics", "loss_weights", "weighted_metrics", "run_eagerly", "steps_per_execution")
_LOSS, _METRICS = "compiled_loss", "_tfcompat_compiled_metrics"


patches = Patches(Span.KERAS2, when="keras3")


@patches.wrap(
    "tf.keras.Model.compile",
    reason="It notes which layers are trainable, takes one metric or one list for all outputs, "
    "and gives the model Keras 2's `compiled_loss`.",
    classes=Classes.DEFINING_BASE,
)
def _old_compile(
    compile: Callable[..., None], model: Model, *args: object, **kwargs: object
) -> None:
    third, fourth = (*args, None, None, None, None)[2:4]
    if _names_metrics(third) or not (fourth is None or _names_metrics(fourth)):
        kwargs.update(zip(_OLD_ORDER, args[2:]))  # Keras 3 has ``loss_weights`` third.
        args = args[:2]
    kwargs = {name: value for name, value in kwargs.items() if name not in _IDLE}
    given = inspect.signature(compile).bind(model, *args, **kwargs).arguments
    del given["self"]
    names = outputs.layer_names_of(model)
    for name in ("metrics", "weighted_metrics"):
        if given.get(name) is not None and not nest.is_nested(given[name]):
            given[name] = [given[name]]
        if given.get(name) and names and names[1:]:  # So that a saved model means the same.
            given[name] = compiled.for_each_output(given[name], len(names))
    # With this method, Keras 3.6 would undo the compile of each model within.
    with temporarily(model, _clear_previous_trainer_metrics=lambda: None):
        compile(model, **given)
    metrics = compiled.CompiledMetrics(given.get("metrics"), given.get("weighted_metrics"), names)
    loss = compiled.CompiledLoss(given.get("loss"), given.get("loss_weights"), metrics, names)
    vars(model).update({_LOSS: loss, _METRICS: metrics})
    for name, ours in [("_compile_loss", loss), ("_compile_metrics", metrics)]:
        if vars(model).get(name) is not None:
            vars(model)[name] = ours
    trainable.note(model)
    checkpoints.restore_waiting_optimizer(model)


def _names_metrics(value: object) -> bool:
    return any(isinstance(each, str) or callable(each) for each in nest.flatten(value))


@patches.add(
    "tf.keras.Model.compiled_metrics",
    reason="It would add the predictions to the logged loss.",
    descriptor=property,
)
def _compiled_metrics(model: Model) -> Any:
    return vars(model).get(_METRICS)


@patches.wrap(
    "tf.keras.Model.compute_loss",
    reason="It logs the loss, also that of a model which only has metrics.",
    classes=Classes.DEFINING_BASE,
)
def _logged_loss(
    compute: Callable[..., Any],
    model: Model,
    x: object = None,
    y: object = None,
    y_pred: object = None,
    sample_weight: object = None,
    training: bool = True,
) -> Any:
    if _LOSS not in vars(model):
        return compute(model, x, y, y_pred, sample_weight, training)
    if training and y is None and model._compile_loss is not None and model.loss:
        raise InputError(f"{model.name} was compiled with a loss, but the data has no targets.")
    total = vars(model)[_LOSS](y, y_pred, sample_weight, model.losses)
    if total is None and training:
        raise InputError("The model has no loss. Pass one to model.compile.")
    return tf.zeros(()) if total is None else total


@patches.wrap(
    "tf.keras.Model.metrics",
    reason="It lists the losses, each compiled metric and those of all layers, in the order of "
    "`evaluate`'s values.",
    classes=Classes.DEFINING_BASE,
)
def _metrics_in_order(get: Callable[[Any], list[Any]], model: Model) -> list[Any]:
    if _METRICS not in vars(model):
        return get(model)
    layers = model._flatten_layers()
    # Early versions track these like any other metric.
    trackers = {id(vars(each).get("_loss_tracker")) for each in layers}
    own = [
        metric
        for layer in layers
        for metric in layer._metrics
        if id(metric) not in trackers and metric.name != "compile_metrics"
    ]
    losses = getattr(vars(model)[_LOSS], "metrics", [])
    if not losses and all(metric.name != "loss" for metric in own):
        losses = [model._loss_tracker]  # Keras 3's steps keep it, whoever computes the loss.
    listed = [*losses, *vars(model)[_METRICS].metrics, *own]
    return list({id(metric): metric for metric in listed}.values())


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
