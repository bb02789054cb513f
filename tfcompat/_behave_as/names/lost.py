"""The public names that are gone for good. Each can be imported, and names its successor if called.

Scripts import such names for a case that they may never meet, as with ``multi_gpu_model``.
"""

from __future__ import annotations

from typing import Iterator, Mapping, NoReturn

from tfcompat._errors import UnsupportedError

_RAW_OPS = "Use the op of that name in tf.raw_ops."
_NOT_NEEDED = "It is no longer needed, so leave it out."
#: For each module below ``tensorflow``, its lost names with their successor.
_SUCCESSORS = {
    "": {
        "batch_mat_mul_v3 quantize_and_dequantize_v4 sparse_segment_sum_grad": _RAW_OPS,
        "tpu_partitioned_output_v2": _RAW_OPS,
    },
    ".autograph.experimental": {"Verbosity": "Use tf.autograph.set_verbosity."},
    ".config.experimental": {
        "disable_mlir_graph_optimization enable_mlir_graph_optimization": _NOT_NEEDED
    },
    ".data.experimental": {
        "StatsAggregator StatsOptions bytes_produced_stats latency_stats": "Use tf.profiler.",
        "MapVectorizationOptions": "Call batch before map.",
        "NestedStructure": "Use tuples and dicts of tf.TensorSpec.",
        "CheckpointInputPipelineHook": "Save the iterator with tf.train.Checkpoint.",
        "filter_for_shard": "Use Dataset.shard.",
    },
    ".keras.backend": {"binary_weighted_focal_crossentropy": "Use binary_focal_crossentropy."},
    ".keras.dtensor.experimental": {"layout_map_scope": "Use LayoutMap.scope."},
    ".keras.experimental": {
        "PeepholeLSTMCell": "Use tfa.rnn.PeepholeLSTMCell, in TensorFlow Addons.",
        "export_saved_model load_from_saved_model": "Use Model.save and load_model.",
        "terminate_keras_multiprocessing_pools": _NOT_NEEDED,
    },
    ".keras.layers.experimental.preprocessing": {"CategoryCrossing": "Use HashedCrossing."},
    ".keras.utils": {
        "HDF5Matrix": "Use the h5py dataset itself, or a Sequence that reads it.",
        "convert_all_kernels_in_model": "Flip the kernels of Theano's weights with NumPy.",
        "multi_gpu_model": "Build the model in the scope of tf.distribute.MirroredStrategy.",
    },
    ".lite.experimental": {"get_potentially_supported_ops": "Convert, and read its errors."},
    ".lite.experimental.nn": {"TFLiteLSTMCell TfLiteRNNCell dynamic_rnn": "Use tf.keras.layers."},
    ".lookup.experimental": {"DatasetInitializer": "Use tf.data.experimental.DatasetInitializer."},
    ".python.keras.utils.multi_gpu_utils": {"multi_gpu_model": ""},
    ".tpu.experimental": {
        "AdagradParameters AdamParameters StochasticGradientDescentParameters": (
            "Use the optimizers in tf.tpu.experimental.embedding."
        )
    },
    ".types.experimental": {"TracingContext": "Use tf.types.experimental.TraceType."},
}
#: tf.estimator is imported only when it is used, so its table is applied then.
OF_ESTIMATORS = dict.fromkeys(
    ("BoostedTreesClassifier", "BoostedTreesEstimator", "BoostedTreesRegressor"),
    "Use the package tensorflow-decision-forests.",
)


def stand_in(name: str, message: str) -> type:
    """Make a class that can be imported and derived from, and raises an error if it is called."""

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise UnsupportedError(message)

    return type(name, (), {"__new__": refuse, "__doc__": message})


def moved() -> Iterator[tuple[str, Mapping[str, str], tuple[str, ...]]]:
    """Each module, with the targets of its lost names."""
    for module, rows in _SUCCESSORS.items():
        names = " ".join(rows).split()
        yield f"tensorflow{module}", {name: f"{__name__}:{name}" for name in names}, ()


def __getattr__(name: str) -> type:
    rows = [row for each in (*_SUCCESSORS.values(), OF_ESTIMATORS) for row in each.items()]
    for names, successor in rows:
        if name in names.split():
            return stand_in(name, f"TensorFlow has removed {name}. {successor}")
    raise AttributeError(name)
