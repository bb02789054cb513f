"""Defaults and formulas that have changed. In portable mode, the newer ones hold."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import re
from typing import Any, Callable

import h5py

from tfcompat._loading.activations import hard_sigmoid_fifth, hard_sigmoid_sixth
from tfcompat._platform import seeds
from tfcompat._platform.meanings import moving_variance
from tfcompat._platform.patching import Patches, Span, Target
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import tf
from tfcompat._portable.defaults import as_saved, is_loading

_GATES = {"recurrent_activation": "hard_sigmoid"}
#: For each class, the arguments whose default has changed or gone, with Keras 2.15's.
_CHANGED: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"), _GATES),
    "Lion": {"learning_rate": 0.0001},
    "KLDivergence": {"name": "kullback_leibler_divergence"},
}
_REDUCTIONS = ("auto", "none", "sum", "sum_over_batch_size")


patches = Patches(Span.KERAS2, when="keras3")


def _with_defaults(
    init: Callable[..., None], defaults: dict[str, Any], *args: Any, **kw: Any
) -> None:
    by_position = list(inspect.signature(init).parameters)[: len(args)]
    init(*args, **{**{k: v for k, v in defaults.items() if k not in by_position}, **kw})


@patches.wrap(
    "tf.keras.layers.{ConvLSTM1D,ConvLSTM2D,ConvLSTM3D}.__init__",
    "tf.keras.optimizers.Lion.__init__",
    "tf.keras.metrics.KLDivergence.__init__",
    reason="The gates are `hard_sigmoid` by default, Lion's rate is 0.0001, and the metric has its "
    "long name.",
    order=-1,
)
def _old_defaults(target: Target, init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    defaults = {} if seeds.is_portable() or is_loading() else _CHANGED[target.owner.__name__]
    _with_defaults(init, defaults, *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.{AveragePooling1D,AveragePooling2D,AveragePooling3D}.__init__",
    reason="`pool_size` has a default.",
)
def _pool_of_two(init: Callable[..., None], *args: object, **kwargs: object) -> None:
    _with_defaults(init, {"pool_size": 2}, *args, **kwargs)


@patches.wrap(
    "tf.keras.losses.Loss.__init__", reason='`reduction` comes first, and may be `"auto"`.'
)
def _reduction_comes_first(init: Callable[..., None], loss: object, *args: Any, **kw: Any) -> None:
    if args and args[0] in _REDUCTIONS:
        args, kw = (), {**dict(zip(("reduction", "name"), args)), **kw}
    init(loss, *args, **{key: value for key, value in kw.items() if value != "auto"})


@patches.wrap("tf.keras.metrics.Metric.__init__", reason="`name` comes first.")
def _name_comes_first(init: Callable[..., None], metric: object, *args: Any, **kw: Any) -> None:
    if args and not re.fullmatch(r"(mixed_)?(b?float|u?int)\d+", str(args[0])):
        args, kw = (), {**dict(zip(("name", "dtype"), args)), **kw}
    init(metric, *args, **kw)


def _l1_l2(l1: float = 0.01, l2: float = 0.01) -> Any:
    return tf.keras.regularizers.L1L2(l1, l2)


@patches.put(
    "<the modules of regularizers>.l1_l2",
    reason="Its two factors are 0.01 by default, and not 0.",
    on=lambda: [tf.keras.regularizers, importlib.import_module("keras.regularizers")],
)
def _old_l1_l2() -> Any:
    return _l1_l2


@patches.wrap("keras.src.regularizers:get", reason='The same holds for `"l1_l2"`.')
def _l1_l2_by_name(get: Callable[[Any], Any], identifier: object) -> Any:
    return _l1_l2() if identifier == "l1_l2" else get(identifier)


@patches.wrap(
    "keras.src.ops:hard_sigmoid",
    reason="The activation `hard_sigmoid` has a slope of 1/5, and not of 1/6.",
)
def _old_slope(compute: Callable[[Any], Any], x: Tensor) -> Any:
    return compute(x) if seeds.is_portable() else hard_sigmoid_fifth(tf.keras.ops.add(x, 0.0))


@patches.wrap(
    "keras.src.activations:get",
    reason="A saved model tells its slope by the name, and one that Keras 3 saved keeps its own.",
)
def _slope_by_name(get: Callable[[Any], Any], identifier: object) -> Any:
    found = get(identifier)
    if found is not tf.keras.activations.hard_sigmoid or seeds.is_portable():
        return found
    return hard_sigmoid_sixth if is_loading() else hard_sigmoid_fifth


@patches.wrap("keras.src.saving.saving_lib:load_model", reason="The same, for a `.keras` file.")
def _as_keras_3_saved(load: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    with as_saved():
        return load(*args, **kwargs)


@patches.wrap(
    "keras.src.legacy.saving.legacy_h5_format:load_model_from_hdf5",
    reason="The same, for an `.h5` file.",
)
def _as_its_keras_saved(load: Callable[..., Any], filepath: Any, *args: Any, **kwargs: Any) -> Any:
    with contextlib.ExitStack() as stack:
        is_open = isinstance(filepath, h5py.File)
        file = filepath if is_open else stack.enter_context(h5py.File(filepath, "r"))
        if not str(file.attrs.get("keras_version")).lstrip("b'").startswith("2."):
            stack.enter_context(as_saved())
        return load(file, *args, **kwargs)


@patches.wrap(
    "tf.keras.layers.BatchNormalization.call",
    reason="On images, the moving variance takes the batch's variance times n / (n - 1).",
)
def _variance_of_fused_kernel(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return moving_variance.with_factor(call, *args, **kwargs)
