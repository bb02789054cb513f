"""Hand Keras 3's compiled loss and metrics all that was given by name in the outputs' structure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._errors import InputError
from tfcompat._platform.by_name import Places
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import has

patches = Patches(Span.TRACE, when="keras3")


def _outputs(compiled: Any, y_pred: object, *given: object) -> Places | None:
    """The outputs, if anything is given by name."""
    names = vars(compiled).setdefault("_layer_names", compiled.output_names)
    return Places.of(y_pred, names) if any(isinstance(v, Mapping) for v in given) else None


def _batch(outputs: Places, y: object, y_pred: object, weight: object) -> tuple[Any, Any, Any]:
    if outputs.is_dict:
        y, weight = (_keyed(outputs, each) for each in (y, weight))
    return (
        outputs.arranged(y, "y"),
        outputs.arranged(y_pred, "The prediction"),
        outputs.arranged(weight, "sample_weight"),
    )


def _keyed(outputs: Places, given: Any) -> Any:
    """A list with an entry for each output of a dict, as a dict."""
    is_list = isinstance(given, (list, tuple)) and len(given) == len(outputs.keys)
    return outputs.filled(given) if is_list else given


def _is_first_use(compiled: object, outputs: Places) -> bool:
    # Plain Keras may have built it by then, with its own pairing.
    first = not vars(compiled).get("_matched_by_name")
    vars(compiled)["_matched_by_name"] = True
    if first and not outputs.is_single:
        vars(compiled)["output_names"] = sorted(outputs.keys) if outputs.is_dict else outputs.keys
    return first


@patches.wrap(
    "keras.src.trainers.compile_utils:CompileLoss.__call__",
    reason="Losses, their weights, targets and sample weights would be paired in sorted order.",
)
def _losses_by_name(
    call: Callable[..., Any], compiled: Any, y: Any, y_pred: Any, sample_weight: Any = None
) -> Any:
    given = compiled._user_loss, compiled._user_loss_weights
    outputs = _outputs(compiled, y_pred, y, sample_weight, *given)
    if outputs is None:
        return call(compiled, y, y_pred, sample_weight)
    losses, factors = outputs.each(given[0], "loss"), outputs.each(given[1], "loss_weights")
    if isinstance(y, Mapping) and not outputs.is_single:
        for key, loss, target in zip(outputs.keys, losses, outputs.values_in(y, "y")):
            if loss is not None and target is None:
                raise InputError(f"The output {key!r} has a loss, but y has no targets for it.")
    if _is_first_use(compiled, outputs) and any(isinstance(each, Mapping) for each in given):
        compiled.built = False
        del vars(compiled).get("_metrics", [])[:]
    y, y_pred, weight = _batch(outputs, y, y_pred, sample_weight)
    factors = [1.0 if factor is None else float(factor) for factor in factors]
    loss, factor = outputs.filled(losses), outputs.filled(factors)
    # Up to Keras 3.4, only a dict can leave an output without a loss.
    if outputs.is_dict or not (has.output_losses or outputs.is_single):
        scored = [at for at, each in enumerate(losses) if each is not None]
        loss, factor = ({outputs.keys[at]: each[at] for at in scored} for each in (losses, factors))
        if has.output_losses and isinstance(weight, dict):
            weight = {key: weight[key] for key in loss}
    with temporarily(compiled, _user_loss=loss, _user_loss_weights=given[1] and factor):
        return call(compiled, y, y_pred, weight)


@patches.wrap(
    "keras.src.trainers.compile_utils:CompileMetrics.update_state",
    reason="Metrics, targets and sample weights would be paired in sorted order.",
)
def _metrics_by_name(
    update: Callable[..., None], compiled: Any, y: Any, y_pred: Any, sample_weight: Any = None
) -> None:
    given = {"metrics": compiled._user_metrics, "weighted_metrics": compiled._user_weighted_metrics}
    outputs = _outputs(compiled, y_pred, y, sample_weight, *given.values())
    if outputs is None:
        return update(compiled, y, y_pred, sample_weight)
    if _is_first_use(compiled, outputs) and outputs.is_dict:
        compiled.built = False
    by_key = {}
    for argument, metrics in given.items():
        metrics = _keyed(outputs, metrics) if outputs.is_dict and outputs.keys[1:] else metrics
        if isinstance(metrics, Mapping) and not outputs.is_single:
            pairs = zip(outputs.keys, outputs.values_in(metrics, argument))
            by_key[f"_user_{argument}"] = {key: each for key, each in pairs if each is not None}
    with temporarily(compiled, **by_key):
        return update(compiled, *_batch(outputs, y, y_pred, sample_weight))
