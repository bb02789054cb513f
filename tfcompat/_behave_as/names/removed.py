"""Where the names are now that ``make names`` cannot find by itself."""

from __future__ import annotations

from typing import Iterator, Mapping, Tuple, Union

from tfcompat._behave_as.names.table import members

_OURS = "tfcompat._behave_as.libraries."
_MEANINGS = "tfcompat._behave_as.meanings."
_LOSS_SCALES = members("v1.mixed_precision.", "DynamicLossScale FixedLossScale LossScale")
_PRECISION = {
    **members(f"{_OURS}precision:", "LossScaleOptimizer Policy get_layer_policy set_policy"),
    "global_policy": "v2.keras.mixed_precision.global_policy",
}
_WRAPPERS = members(
    "tensorflow.python.keras.wrappers.scikit_learn:", "BaseWrapper KerasClassifier KerasRegressor"
)
_ESTIMATOR = "tensorflow_estimator.python.estimator.api."
_SPARSE_LINALG = ("scipy.sparse.linalg::",)
_Held = Union[Mapping[str, str], Tuple[str, ...]]


def _in_keras(path: str, held: _Held) -> dict[str, _Held]:
    return {f"{keras}.{path}": held for keras in ("tensorflow.python.keras", "keras")}


#: By the change that took them away, or by ``""``. A tuple lists modules that have all the names.
_MOVED: Mapping[str, Mapping[str, _Held]] = {
    "": {
        "tensorflow": {"pywrap_tensorflow": "tensorflow.python.pywrap_tensorflow::"},
        "tensorflow.keras.experimental": members(
            "~optimizers.schedules.learning_rate_schedule:",
            "LinearCosineDecay NoisyLinearCosineDecay",
        ),
        "tensorflow.config": members(f"{_MEANINGS}methods:", "experimental_list_devices"),
        **_in_keras("engine.data_adapter", members(f"{_MEANINGS}training:", "expand_1d")),
        "tensorflow.python.framework.ops": {
            "_TensorLike": "tensorflow.python.types.internal:NativeObject",
            "is_dense_tensor_like": f"{_OURS}standalone_keras:is_dense_tensor_like",
        },
        "tensorflow.python.training.training_ops": ("tensorflow.python.ops.gen_training_ops::",),
        "tensorflow.python.util.nest": {"is_sequence": "v2.nest.is_nested"},
        **_in_keras("engine.network", {"Network": "v2.keras.Model"}),
        **_in_keras("testing_utils", ("~testing_infra.test_utils::",)),
        **_in_keras("keras_parameterized", ("~testing_infra.test_combinations::",)),
        # tf_slim asks for these by the names that they have in TensorFlow's own build.
        "tf_keras.legacy_tf_layers": {},
        "tf_keras.legacy_tf_layers.normalization": ("~legacy_tf_layers.normalization::",),
        "scipy.sparse.linalg.eigen": {},
        "scipy.sparse.linalg.eigen.arpack": _SPARSE_LINALG,
    },
    "experimental-mixed-precision": {
        "tensorflow.keras.mixed_precision.experimental": _PRECISION,
        "tensorflow.mixed_precision.experimental": _LOSS_SCALES,
        "tensorflow.train.experimental": {
            **_LOSS_SCALES,
            **members(
                "v1.mixed_precision.",
                "disable_mixed_precision_graph_rewrite enable_mixed_precision_graph_rewrite",
            ),
        },
    },
    "scikit-learn-wrappers": {
        "tensorflow.keras.wrappers.scikit_learn": _WRAPPERS,
        **_in_keras("wrappers.scikit_learn", _WRAPPERS),
    },
    "estimators": {
        "tensorflow.compat.v1": {"estimator": f"{_ESTIMATOR}_v1.estimator::"},
        "tensorflow.compat.v2": {"estimator": f"{_ESTIMATOR}_v2.estimator::"},
        "tensorflow.python.estimator": ("tensorflow_estimator.python.estimator::",),
    },
}


def moved(undone: frozenset[str]) -> Iterator[tuple[str, Mapping[str, str], tuple[str, ...]]]:
    """Each module that is served, with its single names and its sources."""
    for change, modules in _MOVED.items():
        for module, held in modules.items() if not change or change in undone else ():
            yield (module, {}, held) if isinstance(held, tuple) else (module, held, ())
