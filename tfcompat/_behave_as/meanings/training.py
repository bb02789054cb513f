"""Have ``fit`` and its kin take their inputs and give their results as they did."""

from __future__ import annotations

import inspect
from typing import Any, Callable, Mapping

from tfcompat._behave_as.meanings.private import tf
from tfcompat._common.notices import warn_once
from tfcompat._common.state import PerThread, temporarily
from tfcompat._platform.patching import Patches, Span

patches = Patches(Span.BEHAVE_AS)
#: That of the ``fit`` that is running.
_class_weight: PerThread[object] = PerThread(None)


@patches.wrap("tf.keras.Model.{train,test,predict}_step", undoes="vectors-stay-vectors")
def _make_columns_of_vectors(step: Callable[..., Any], model: object, data: object) -> Any:
    return step(model, expand_1d(data))


def expand_1d(data: object) -> Any:
    """Give each tensor of one axis a second one."""

    def column(value: Any) -> Any:
        is_vector = isinstance(value, tf.Tensor) and value.shape.rank == 1
        return value[:, None] if is_vector else value

    return tf.nest.map_structure(column, data)


@patches.wrap("tf.keras.Model.{train,test}_on_batch", undoes="reset-before-batch")
def _reset_metrics_afterwards(
    run: Callable[..., Any], model: Any, *args: object, **kwargs: object
) -> Any:
    call = inspect.signature(run).bind(model, *args, **kwargs)
    resets, call.arguments["reset_metrics"] = call.arguments.get("reset_metrics", True), False
    result = run(*call.args, **call.kwargs)
    if resets:
        model.reset_metrics()
    return result


@patches.replace("tf.keras.Model._validate_and_get_metrics_result", undoes="logs-from-metrics")
def _keep_last_steps_logs(model: object, logs: object) -> object:
    return logs


@patches.wrap("tf.keras.Model.predict", undoes="predict-progress")
def _predict_silently(predict: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    return predict(*args, **{"verbose": 0, **kwargs} if len(args) < 4 else kwargs)


@patches.wrap("tf.keras.Model.fit", undoes="validation-data-wins")
def _split_despite_validation_data(fit: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    call = inspect.signature(fit).bind(*args, **kwargs)
    if call.arguments.get("validation_split") and call.arguments.pop("validation_data", None):
        warn_once(
            "fit has both validation_split and validation_data. As on TensorFlow 2.2 to 2.8, it "
            "ignores validation_data. Pass only the one that you mean."
        )
    return fit(*call.args, **call.kwargs)


@patches.wrap("tf.keras.Model.{fit,train_on_batch}", undoes="class-weight-must-be-dict")
def _ignore_other_class_weights(fit: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    call = inspect.signature(fit).bind(*args, **kwargs)
    weights = call.arguments.get("class_weight")
    if weights is not None and not isinstance(weights, Mapping):
        del call.arguments["class_weight"]
        warn_once(
            "As before TensorFlow 2.2, a class_weight that is no dict is ignored. To weight the "
            "classes, pass dict(enumerate(weights))."
        )
    return fit(*call.args, **call.kwargs)


@patches.wrap("tf.keras.Model.{evaluate,predict}", undoes="history-is-replaced")
def _keep_history(run: Callable[..., Any], model: Any, *args: object, **kwargs: object) -> Any:
    with temporarily(model, history=model.history):
        return run(model, *args, **kwargs)


@patches.wrap("tf.keras.Model.predict_on_batch", undoes="predictions-are-arrays")
def _predict_tensors(predict: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    return tf.nest.map_structure(tf.convert_to_tensor, predict(*args, **kwargs))


@patches.wrap("tf.keras.Model.{fit,evaluate,predict}", undoes="unweighted-validation")
def _note_class_weight(run: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    weights = inspect.signature(run).bind(*args, **kwargs).arguments.get("class_weight")
    with _class_weight.set_to(weights if isinstance(weights, Mapping) else None):
        return run(*args, **kwargs)


@patches.wrap(
    "tensorflow.python.keras.engine.data_adapter:DataHandler.__init__",
    undoes="unweighted-validation",
)
def _weight_validation_too(make: Callable[..., None], *args: object, **kwargs: object) -> None:
    make(*args, **{"class_weight": _class_weight.get(), **kwargs})
