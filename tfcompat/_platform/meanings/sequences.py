"""Recurrent layers and their wrappers."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform import replica_context
from tfcompat._platform.internals import mask_of, set_mask, without_mask
from tfcompat._platform.meanings.rules import of_saved_layers, patches, wanted
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import dims, has, nest, sizes_of, tf


def _passes_masks(layer: Layer) -> bool:
    """Our steps give the right answer, whichever release saved the layer."""
    return wanted(layer).recurrent_layers_pass_masks or replica_context.current() is not None


@of_saved_layers.wrap(
    "tf.keras.layers.{RNN,Bidirectional,TimeDistributed}.compute_mask",
    reason="From Keras 3.16 these layers end a mask.",
    when="not recurrent_layers_pass_masks",
)
def _mask_after_recurrence(
    compute: Callable[..., Any], layer: Any, inputs: object, mask: object = None
) -> Any:
    if not (_passes_masks(layer) and getattr(layer, "return_sequences", True)):
        return None
    if has.keras3 and isinstance(layer, tf.keras.layers.Bidirectional):  # It fails over states.
        return nest.flatten(mask)[:1] * (1 if layer.merge_mode else 2)
    return compute(layer, inputs, mask)


@of_saved_layers.wrap(
    "tf.keras.layers.{RNN,Bidirectional}.__call__",
    reason="In Keras 3, a layer that is given an initial state does not get its input's mask.",
    when="keras3",
)
def _mask_beside_state(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    sequences, *states = nest.flatten([args[:2], kwargs.get("initial_state")])
    mask = mask_of(sequences) if args else None
    is_given = kwargs.get("mask") is not None or len(args) > 2
    if mask is None or is_given or all(each is None for each in states):
        return call(layer, *args, **kwargs)
    if not wanted(layer).keras3 or replica_context.current():
        return call(layer, *args, **{**kwargs, **({"mask": mask} if has.keras3 else {})})
    with without_mask(sequences):
        result = call(layer, *args, **kwargs)
    if layer.return_sequences and _passes_masks(layer):
        set_mask(nest.flatten(result)[0], mask)
    return result


@of_saved_layers.wrap(
    "tf.keras.layers.Bidirectional.call",
    reason="In the standalone Keras, a masked step repeats the output before it.",
    when="not bidirectional_zeroes_padding",
)
def _repeated_outputs(call: Callable[..., Any], layer: Any, *args: Any, **kwargs: Any) -> Any:
    zeroes = layer.return_sequences and wanted(layer).bidirectional_zeroes_padding
    for each in (layer.forward_layer, layer.backward_layer):
        each.zero_output_for_mask = zeroes
    return call(layer, *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.TimeDistributed.call",
    reason="Keras 3 runs the inner layer for each step alone, without its masks and its activity "
    "regulariser. Keras 2 calls it once, with the steps as rows.",
    when="keras3",
)
def _distributed(
    call: Callable[..., Any], layer: Any, inputs: Any, training: Any = None, mask: Any = None
) -> Any:
    inner = layer.layer
    takes = inner._call_has_training_arg if has.keras3 else inner._expects_training_arg
    options = {"training": training} if takes else {}
    if wanted(layer).keras3:
        is_alike = isinstance(inner, tf.keras.layers.Dense) and inner.activity_regularizer is None
        if has.keras3 or is_alike or (dims(inputs) or [None] * 2)[1] is None:
            return call(layer, inputs, training, mask)
        masks = [None] * inputs.shape[1] if mask is None else tf.unstack(mask, axis=1)
        steps = zip(tf.unstack(inputs, axis=1), masks)
        takes_mask = mask is not None and inner._expects_mask_arg
        return tf.stack(
            [inner.call(x, **options, **({"mask": m} if takes_mask else {})) for x, m in steps], 1
        )
    if not has.keras3:
        return call(layer, inputs, training, mask)
    return _on_rows(inner, inputs, mask, options)


@patches.wrap(
    "tf.keras.layers.TimeDistributed.call",
    reason="Before 2.12 it gives batch norm no mask.",
    when="not batch_norm_heeds_masks",
)
def _distributed_batch_norm(
    call: Callable[..., Any], layer: Any, inputs: Any, training: Any = None, mask: Any = None
) -> Any:
    lacks_mask = wanted(layer).batch_norm_heeds_masks and not has.batch_norm_heeds_masks
    is_batch_norm = isinstance(layer.layer, tf.keras.layers.BatchNormalization)
    if mask is None or not (lacks_mask and is_batch_norm) or wanted(layer).keras3:
        return call(layer, inputs, training, mask)
    return _on_rows(layer.layer, inputs, mask, {"training": training})


def _on_rows(inner: Any, inputs: Any, mask: Any, options: dict[str, Any]) -> Any:
    """Call a layer once, with the steps as rows."""
    outer = sizes_of(inputs)[:2]
    rows = _as_rows(inputs)
    set_mask(rows, None if mask is None else _as_rows(mask))
    found = inner(rows, **options)
    if isinstance(inner, tf.keras.Sequential) or hasattr(inner, "_run_through_graph"):
        # Keras 2 runs a model once more to find its mask, and so adds its losses twice.
        inner(rows, **options)
    result = nest.map_structure(lambda each: _as_steps(each, outer), found)
    for before, after in zip(nest.flatten(found), nest.flatten(result)):
        if mask_of(before) is not None:
            set_mask(after, _as_steps(mask_of(before), outer))
        elif mask is not None:
            set_mask(after, tf.reduce_any(mask, list(range(2, len(mask.shape)))))
    return result


def _as_rows(steps: Any) -> Any:
    return tf.reshape(steps, [-1, *sizes_of(steps)[2:]])


def _as_steps(rows: Any, outer: list[Any]) -> Any:
    return tf.reshape(rows, [*outer, *sizes_of(rows)[1:]])
