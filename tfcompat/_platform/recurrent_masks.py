"""Have Keras 3's recurrent layers and their wrappers heed their masks, and hand them on."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._platform.internals import mask_of
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Layer, Tensor
from tfcompat._platform.tf import is_tensor, nest, tf

#: An attribute of the masks that Keras would have dropped. Models without any are left alone.
_HANDED_ON = "_handed_on_by_tfcompat"
_SEEN = "masks"


#: They reach the layers and models that exist already, and change none of them.
patches = Patches(Span.MASKS, when="not recurrent_layers_pass_masks")


@patches.replace(
    "tf.keras.layers.{RNN,Bidirectional,TimeDistributed}.supports_masking",
    reason="These layers would drop the mask, and later layers would take padding for data.",
)
def _pass_masks_on(layer: Layer) -> bool:
    return True


@patches.wrap(
    "tf.keras.layers.{RNN,Bidirectional}.__call__",
    reason="A layer that is given an initial state, as a decoder is, would not get its input's "
    "mask.",
    when="keras3",
)
def _mask_beside_state(call: Callable[..., Any], layer: Layer, *args: Any, **kwargs: object) -> Any:
    # The arguments are the sequences, the initial state and the mask.
    mask = mask_of(args[0]) if 0 < len(args) < 3 and layer._call_has_mask_arg else None
    if mask is not None and kwargs.get("mask") is None:
        kwargs["mask"] = mask
    return call(layer, *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.{RNN,Bidirectional,TimeDistributed}._set_mask_metadata",
    reason="Only a model in which these layers have met a mask needs the next patch.",
)
def _mark_passed_masks(
    attach: Callable[..., None], layer: Layer, inputs: object, outputs: object, masks: object
) -> None:
    # Only the first outputs get a mask. ``Bidirectional`` can fail over those of its states.
    with temporarily(layer, return_state=False):
        attach(layer, inputs, outputs, masks)
    for mask in filter(is_tensor, nest.flatten(masks)):
        setattr(mask, _HANDED_ON, True)


@patches.wrap(
    "keras.src.ops.symbolic_arguments:SymbolicArguments.fill_in",
    reason="A functional model would keep the masks that it found while they were being dropped.",
)
def _renew_recorded_masks(fill_in: Callable[..., Any], recorded: Any, values: Any) -> Any:
    """Give a call its current masks.

    Keras records the masks that a call had when the model was built.
    ``values`` lasts for one run of the model. It holds each tensor by the ``id`` of its symbol.
    """
    args, kwargs = fill_in(recorded, values)
    names = [name for name in kwargs if name == "mask" or name.endswith("_mask")]
    given = [each for name, each in recorded.kwargs.items() if name not in names]
    inputs = [each for each in nest.flatten([recorded.args, given]) if id(each) in values]
    # Attention takes the masks off its inputs, though later calls may need them.
    seen = values.setdefault(_SEEN, {})
    masked = ((id(each), mask_of(values[id(each)])) for each in inputs)
    seen.update((key, mask) for key, mask in masked if mask is not None)
    if not any(hasattr(mask, _HANDED_ON) for mask in seen.values()):
        return args, kwargs
    for key in seen.keys() & set(map(id, inputs)):
        values[key]._keras_mask = seen[key]
    for name in names:
        masks, renewed = nest.flatten(recorded.kwargs[name]), nest.flatten(kwargs[name])
        for at, mask in enumerate(masks):
            if mask is None:  # A single one, Keras looks up again by itself.
                sources = inputs[at : at + 1] if len(masks) == len(inputs) > 1 else []
            else:
                sources = [each for each in inputs if _is_same(mask, mask_of(each))]
            found = (mask_of(values[id(each)]) for each in sources)
            renewed[at] = next((each for each in found if each is not None), renewed[at])
        kwargs[name] = nest.pack_sequence_as(kwargs[name], renewed)
    return args, kwargs


def _is_same(recorded: Any, attached: Any) -> bool:
    """Whether Keras has taken a recorded mask from an input. In a loaded model it is a copy."""
    both = recorded, attached
    if not all(getattr(each, "_keras_history", None) for each in both):
        return all(map(np.isscalar, both)) and bool(recorded == attached)
    (operation, arguments), (other, others) = map(_making, both)
    if recorded is attached or isinstance(operation, tf.keras.layers.Layer):
        return recorded is attached
    if type(operation).__name__ == "OnesLike" and mask_of(arguments[0]) is not None:
        return True  # Concatenate has put it in the place of the mask that was missing.
    is_alike = type(operation) is type(other) and len(arguments) == len(others)
    return is_alike and all(map(_is_same, arguments, others))


def _making(tensor: Tensor) -> tuple[Any, list[Any]]:
    operation, call, _ = tensor._keras_history
    arguments = operation._inbound_nodes[call].arguments
    return operation, nest.flatten([arguments.args, arguments.kwargs])
