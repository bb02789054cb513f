"""Private attributes of TensorFlow and Keras that need no adapter, behind names of our own."""

from __future__ import annotations

import importlib
from typing import Any, ContextManager, Sequence

from tfcompat._common.state import temporarily
from tfcompat._platform.protocols import Callback, Layer, Loader, Loss, Operation, Tensor, Variable
from tfcompat._platform.tf import has, private, tf


def is_symbolic(value: object) -> bool:
    """Tell whether a value is an input of Keras 3's, or made from one."""
    return has.keras3 and isinstance(value, tf.keras.KerasTensor)


def mask_of(tensor: Tensor) -> Tensor | None:
    """The mask that Keras has attached to a layer's output."""
    return getattr(tensor, "_keras_mask", None)


def copy_mask(source: Tensor, target: Tensor) -> None:
    """Attach one tensor's mask to another."""
    if mask_of(source) is not None:
        set_mask(target, mask_of(source))


def set_mask(tensor: Tensor, mask: Tensor | None) -> None:
    """Attach a mask to a tensor, or take it off."""
    if mask is not mask_of(tensor):
        tensor._keras_mask = mask


def without_mask(tensor: Tensor) -> ContextManager[None]:
    """Hide a tensor's mask inside a ``with``."""
    return temporarily(tensor, _keras_mask=None)


def given_seed(initializer: Any) -> Any:
    """The seed that the user gave an initializer. Keras 3 makes one up if there is none."""
    return getattr(initializer, "_init_seed", initializer.seed)


def is_uninitialised(variable: Variable) -> bool:
    """Whether Keras 3 has yet to give this variable its value."""
    return variable._value is None


def is_scaled_by_caller(loss: Loss) -> bool:
    """Whether Keras 2's compiled loss calls this loss object, and scales its result."""
    return bool(getattr(loss, "_allow_sum_over_batch_size", False))


def weights_at_compile(model: Layer) -> Sequence[Variable]:
    """The weights that plain ``fit`` trains, on the releases that collect them at ``compile``."""
    return getattr(model, "_collected_trainable_weights", ())


def compute_dtype(layer: Layer) -> str:
    """The float type in which a layer computes."""
    names = [getattr(layer, name, None) for name in ("compute_dtype", "_compute_dtype")]
    return str(next((n for n in names if "float" in str(n)), tf.keras.backend.floatx()))


def keep_input_dtypes(layer: Layer) -> None:
    """Stop Keras from casting a layer's inputs to its compute dtype."""
    setattr(layer, "autocast" if has.keras3 else "_autocast", False)


def own_workers(loader: Loader) -> tuple[int, bool]:
    """The number of workers that a ``PyDataset`` asks for, and whether they are processes."""
    return getattr(loader, "_workers", None) or 1, getattr(loader, "_use_multiprocessing", False)


def profiles(board: Callback) -> bool:
    """Whether a ``TensorBoard`` callback profiles some batches."""
    return bool(getattr(board, "_should_trace", True))


def choose_direction(callback: Callback) -> None:
    """Have a callback of Keras 3 decide now whether its monitored value is to rise or to fall."""
    callback._set_monitor_op()


def has_xla_kernel(op: Operation) -> bool:
    """Whether XLA can compile this op for the CPU."""
    kernels = private("framework.kernels").get_registered_kernels_for_op(op.type).kernel
    return op.graph._is_function(op.type) or any(k.device_type == "XLA_CPU_JIT" for k in kernels)


def maker_of_ops() -> Any:
    """The module or the class whose function makes each op of a graph."""
    library = private("framework.op_def_library")
    return getattr(library, "OpDefLibrary", library)


def scoped_objects() -> dict[str, Any]:
    """Those of the open ``custom_object_scope`` in Keras 3, where a further one would hide them."""
    if not has.keras3:
        return {}
    shared = importlib.import_module("keras.src.backend.common.global_state")
    return shared.get_global_attribute("custom_objects_scope_dict", {})


def layer_deserializers() -> list[Any]:
    """The modules through whose ``deserialize_keras_object`` Keras 2 makes a layer of a config."""
    if has.keras3:
        return []
    package = tf.keras.Model.__module__.partition(".engine")[0]
    home = importlib.import_module(f"{package}.layers.serialization")
    names = ("generic_utils", "serialization", "serialization_lib", "legacy_serialization")
    modules = [home, *(getattr(home, name, None) for name in names)]
    return [each for each in modules if hasattr(each, "deserialize_keras_object")]
