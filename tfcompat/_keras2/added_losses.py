"""``add_loss`` and ``add_metric`` with a model's symbolic tensors, and with functions."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._errors import InputError
from tfcompat._model_state import added_ends
from tfcompat._platform.internals import is_symbolic
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Metric, Model
from tfcompat._platform.tf import nest, tf

_LAZY, _SOURCE = "_tfcompat_lazy_losses", "_tfcompat_metric"


patches = Patches(Span.KERAS2, when="keras3")


def has_unsaved(model: Model) -> bool:
    """Whether a loss or a metric was added in a way that no config holds."""
    return any(
        (_LAZY in vars(layer) and is_library(type(layer).__module__))
        or (isinstance(layer, tf.keras.Sequential) and added_ends.has_ends(layer))
        for layer in model._flatten_layers()
    )


@patches.replace(
    "tf.keras.layers.Layer.add_loss",
    "keras.src.models.functional:Functional.add_loss",
    reason="A loss may be computed from a model's inputs, or be a function.",
)
def _add_loss(
    plain_add: Callable[..., None],
    layer: Any,
    losses: object = None,
    inputs: object = None,
    loss: object = None,
) -> None:
    for each in nest.flatten([losses, loss]):
        if is_symbolic(each):
            added_ends.add(layer, each)
        elif callable(each):
            vars(layer)[_LAZY] = (*vars(layer).get(_LAZY, ()), each)
        elif each is not None:
            plain_add(layer, tf.convert_to_tensor(each))


@patches.wrap(
    "tf.keras.layers.Layer._get_own_losses", reason="Losses that were added as functions count too."
)
def _call_lazy_losses(own: Callable[[Any], list[Any]], layer: Layer) -> list[Any]:
    values = (function() for function in vars(layer).get(_LAZY, ()))
    return own(layer) + [tf.convert_to_tensor(each) for each in values if each is not None]


@patches.wrap(
    "tf.keras.metrics.Metric.__call__",
    reason="`add_metric` takes the result of a metric's call, and needs no name for it.",
)
def _result_names_metric(
    call: Callable[..., Any], metric: Metric, *args: object, **kwargs: object
) -> Any:
    result = call(metric, *args, **kwargs)
    if isinstance(result, tf.Tensor):
        setattr(result, _SOURCE, metric)
    return result


@patches.replace(
    "tf.keras.layers.Layer.add_metric", reason="A layer or a model may log the mean of any value."
)
def _add_metric(layer: Any, value: Any, name: str | None = None, aggregation: Any = None) -> None:
    source = getattr(value, _SOURCE, None)
    if source is not None:  # That metric has counted the batch already.
        layer._tracker.track(source)
    elif name is None:
        raise InputError('add_metric needs a name, as in add_metric(value, name="kl").')
    elif is_symbolic(value):
        added_ends.add(layer, value, name)
    else:
        added_ends.mean_named(layer, name).update_state(value)


@patches.wrap(
    "keras.src.models.functional:functional_from_config",
    "keras.src.models.cloning:_clone_functional_model",
    reason="A loaded or cloned model has the added losses and metrics.",
)
def _keep_ends(make: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    ends: list[Any] = []
    ours = {cls.__name__: cls for cls in (added_ends.AddLoss, added_ends.AddMetric)}
    with added_ends.met.set_to(ends), tf.keras.utils.custom_object_scope(ours):
        model = make(*args, **kwargs)
    for end in ends:
        added_ends.extend(model, end)
    return model
