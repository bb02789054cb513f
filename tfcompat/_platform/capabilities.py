"""The one module that knows what each release can do. All other code asks it by name.

Two axes matter: TensorFlow's version, and the Keras behind ``tf.keras``. Every bound is open
towards the future, so a release newer than we know gets the newest path.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any, NamedTuple

from tfcompat._common.state import state
from tfcompat._errors import TensorFlowNotFoundError, UnsupportedError
from tfcompat._platform.named_release import NamedRelease
from tfcompat._platform.versions import installed_version, major_minor


class Capabilities(NamedTuple):
    """What one pairing of TensorFlow and Keras has, lacks or gets wrong."""

    tensorflow: str
    keras: str
    #: Runs graphs in sessions, not ``tf.function`` (1.x).
    sessions: bool
    #: Keras, variables and strategies are built to work together (from 1.14).
    keras_knows_strategies: bool
    #: All distributed variables can be used outside their scope (from 1.15).
    variables_enter_scope: bool
    #: ``tf.config``, ``tf.nest`` and the second set of initializers exist (from 1.14).
    config_api: bool
    #: Per-replica values are built from a device map (1.14 to 2.1).
    device_maps: bool
    #: The name of the strategy's method that runs a step.
    run_method: str
    #: AutoGraph parses backslash continuations, and finds a lambda in its line (from 2.4).
    autograph_parses_all: bool
    #: Keras has ``Model.train_step`` (from 2.2).
    train_step: bool
    #: Keras has ``Model.compute_loss`` and ``compute_metrics`` (from 2.8).
    compute_loss: bool
    #: ``apply_gradients`` honours ``clipnorm`` and ``clipvalue`` (from 2.4).
    optimizer_clips: bool
    #: An epoch's logs are the metrics' results even if the step returns other values (from 2.11).
    logs_from_metrics: bool
    keras3: bool
    #: Keras reports each output's loss (all but 3.0 to 3.4).
    output_losses: bool
    #: Their mean over an epoch is meant to weight each batch by its rows (from Keras 3.16).
    output_losses_by_rows: bool
    #: ``enable_op_determinism`` exists (from 2.8).
    op_determinism: bool
    #: ``TF_DETERMINISTIC_OPS`` is read (from 2.1).
    deterministic_ops_variable: bool
    #: ``TF_CUDNN_DETERMINISTIC`` is read (from 1.14).
    cudnn_variable: bool
    #: cuDNN is deterministic only through its front end (2.5 to 2.7).
    needs_cudnn_frontend: bool
    #: GPUs multiply in TensorFloat-32 unless they are told not to (from 2.4).
    tensor_float_32: bool
    #: What varies from run to run on a GPU, whatever is set.
    gpu_varies: tuple[str, ...]
    #: What raises an error there instead, once determinism is on.
    gpu_refuses: tuple[str, ...]
    #: Keras leaves XLA off once determinism is on (all but 3.0 to 3.6).
    xla_yields_to_determinism: bool
    #: Cross-entropy is computed from the logits behind any softmax or sigmoid (from 2.4).
    finds_logits: bool
    #: An activity regulariser is divided by the number of rows (all but Keras 3.0 to 3.13).
    activity_by_rows: bool
    #: Recurrent layers and their wrappers hand on their input's mask (up to Keras 3.15).
    recurrent_layers_pass_masks: bool
    #: ``Bidirectional`` gives zeros for masked steps (all but the standalone Keras up to 2.3).
    bidirectional_zeroes_padding: bool
    #: A functional model keeps the ``training`` that a call was given (all but Keras 3.0 to 3.15).
    keeps_fixed_training: bool
    #: ``MultiHeadAttention`` exists (from 2.4).
    multi_head_attention: bool
    #: It heeds the masks of its inputs (from Keras 2.10).
    attention_heeds_masks: bool
    #: It takes them off those inputs, so that later layers miss them (from Keras 3.8).
    attention_strips_masks: bool
    #: It replaces masked scores, where others add to them (from Keras 3.7).
    attention_replaces_scores: bool
    #: ``Attention`` applies the mask of its values to each query (all but Keras 3.0 to 3.11).
    attention_aligns_masks: bool
    #: ``Softmax`` gives zeros for a row that is all masked (from Keras 3.11).
    softmax_zeroes_masked: bool
    #: ``Discretization`` keeps its inputs' fractions in a graph (all but Keras 3.0 to 3.11).
    bins_fractions: bool
    #: ``Normalization`` takes one mean for all features (all but Keras 3.0 to 3.6).
    broadcasts_means: bool
    #: Batch norm leaves masked steps out of its statistics (from Keras 2.12).
    batch_norm_heeds_masks: bool
    #: ``ReLU`` hands on its input's mask (the standalone Keras, and from 2.5).
    relu_passes_masks: bool
    #: ``Softmax`` heeds its input's mask (from 2.4, whose Keras has the same version as 2.3's).
    softmax_heeds_masks: bool
    #: A masked loss is the mean over the unmasked steps (standalone up to 2.2, and from 2.11).
    averages_unmasked_steps: bool
    #: ``"accuracy"`` is binary beside a binary loss, whatever the shapes (up to 2.1).
    accuracy_by_loss: bool
    #: The cosine loss is positive for like vectors (1.14 and 1.15).
    positive_cosine_loss: bool
    #: The optimizer ``Lion`` exists (from 2.13).
    lion: bool
    #: ``test_on_batch`` makes the metrics before it traces its step (all but Keras 3.0 to 3.6).
    builds_before_testing: bool
    #: ``TPUStrategy`` has left ``experimental`` (from 2.3).
    stable_tpu_strategy: bool
    #: The TPU resolver asks the cloud's metadata service, whatever it is given (1.14 to 2.1).
    resolver_asks_metadata: bool
    #: A TPU attached to this machine can be reached as ``"local"`` (from 2.4).
    tpu_vm: bool
    #: A Dataset that calls Python can be moved from a TPU's host (all but 2.0 to 2.2).
    copies_python_datasets: bool
    #: A function that runs on several hosts does not hang now and then (all but 2.2).
    functions_span_hosts: bool
    #: ``MultiWorkerMirroredStrategy`` has left ``experimental`` (from 2.4).
    stable_multi_worker: bool
    #: A compiled loop can read a remote iterator, and hold a cluster's collectives (from 2.4).
    loops_across_machines: bool
    #: An op's seed depends only on the random ops before it, and not on all others (from 2.2).
    seeds_count_random_ops: bool
    #: Keras has policies of mixed precision (from 2.0).
    mixed_precision: bool
    #: They are set with ``set_global_policy`` (from 2.4).
    global_policy: bool
    #: The CPU has kernels for the usual layers in bfloat16 (from 2.15).
    cpu_bfloat16: bool
    #: A thread's summary writer is kept apart from the eager context (from 2.1).
    summary_state: bool
    #: ``strategy.reduce`` goes through the public ``reduce_to`` (from 2.2).
    reduce_calls_reduce_to: bool
    #: ``tf.function`` takes ``jit_compile`` (from 2.5).
    jit_compile: bool
    #: One call can turn on XLA's automatic clustering, for the CPU too (from 2.7).
    clusters_one_call: bool
    #: A function is traced anew when it is saved (from 2.4).
    retraces_for_saving: bool
    #: Integer targets are not cast to the dtype of the output (from 2.7).
    integer_targets: bool
    #: Every format saves a custom layer under the name that it was registered with (from 2.3).
    registered_layer_names: bool

    #: A strategy may sum across replicas without ``merge_call`` (from 2.5).
    optional_merge_call: bool
    #: Replicas have ``all_gather`` (from 2.4).
    all_gather: bool
    #: ``TPUEmbeddingV2`` reads the number of replicas inside a step (from 2.16).
    sparse_core_embedding: bool
    #: ``tf.random.experimental.Generator`` exists (from 1.14).
    random_generators: bool
    #: A random layer counts up its seed with each trace (Keras 2, from 2.7).
    counting_seeds: bool
    #: An initializer gives the same values each time that it is called (from 2.10).
    stateless_initializers: bool
    #: It may come with a NumPy whose ``float`` refuses an array with axes (from 2.16).
    scalars_need_no_axes: bool
    #: ``RandomFlip`` draws with NumPy (2.9 to 2.11).
    flip_draws_with_numpy: bool
    #: Keras gives its variables an aggregation (from Keras 3.7).
    variable_aggregation: bool
    #: ``EinsumDense`` tells its initializer which axes are inputs (from Keras 3.15).
    einsum_counts_fans: bool
    #: ``fit`` calls the ``on_epoch_end`` of a ``Sequence`` before it begins, too (from Keras 3.9).
    ends_epoch_at_start: bool

    #: All ops are made in ``Graph._create_op_internal``, not in ``create_op`` (from 1.15).
    internal_op_creation: bool
    #: What tapes record is in a module of its own (from 2.13).
    record_module: bool
    #: ``tf.autodiff.ForwardAccumulator`` exists (from 2.1).
    forward_mode: bool
    #: ``TextVectorization`` has left ``experimental`` (from 2.6).
    text_vectorization: bool
    #: Keras is a package of its own, which imports TensorFlow's public names (from 2.6).
    keras_package: bool
    #: A ``Sequential`` saves the shape of its ``InputLayer`` (from 1.14).
    sequential_saves_input: bool
    #: ``fit`` tidies each batch of a ``Sequence``, and flattens the logs (not in Keras 3.6).
    tidies_batches_and_logs: bool
    #: Bilinear ``UpSampling2D`` samples at the pixels' centres, not their corners (from 1.15).
    upsamples_at_centres: bool

    #: Keras 2 hands a mask to the metrics that take no sample weights too (all but 2.2).
    masks_reach_metrics: bool

    #: An optimizer serves only the variables of its first call, and has no ``decay`` (from 2.11).
    optimizers_build_once: bool
    #: ``Sequential`` has ``predict_classes`` (up to 2.5).
    predicts_classes: bool
    #: ``Attention`` has dropout (from 2.2).
    attention_dropout: bool


#: From NVIDIA's framework-reproducibility notes: the line from which an op no longer varies in
#: silence, and that from which it has a deterministic kernel. Between the two it raises.
_GPU_GAPS: dict[str, tuple[tuple[int, int], tuple[int, int] | None]] = {
    "cuDNN's convolutions and max pooling": ((1, 14), (1, 14)),
    "sums compiled by XLA": ((2, 2), (2, 2)),
    "the gradient of bilinear resizing": ((2, 4), (2, 4)),
    "segment sums, as in an embedding's gradient": ((2, 5), (2, 7)),
    "softmax cross-entropy": ((2, 6), (2, 6)),
    "sparse softmax cross-entropy": ((2, 6), (2, 7)),
    "the gradient of ctc_loss": ((2, 6), (2, 6)),
    "the gradient of crop_and_resize": ((2, 6), None),
    "scatter_nd": ((2, 7), (2, 7)),
    "the gradient of depthwise convolutions": ((2, 7), (2, 10)),
    "the gradient of nearest-neighbour resizing (use tfcompat.layers.UpSampling2D)": ((2, 7), None),
    "the gradient of fused batch norm with training=False": ((2, 7), None),
    "bincount and adjust_contrast": ((2, 7), None),
    "sparse_dense_matmul": ((2, 8), None),
}


def require_supported(tensorflow: str) -> None:
    """Refuse a TensorFlow older than our oldest line."""
    if major_minor(tensorflow) < (1, 13):
        raise UnsupportedError(
            f"tfcompat needs TensorFlow 1.13 or newer, but {tensorflow} is installed. "
            "Upgrade it: pip install --upgrade tensorflow"
        )


def capabilities_of(tensorflow: str, keras: str) -> Capabilities:
    """Name the capabilities of a pair of versions."""
    require_supported(tensorflow)
    tf, keras_line = major_minor(tensorflow), major_minor(keras)
    is_standalone = keras_line < (2, 4) and not keras.endswith("tf")
    return Capabilities(
        tensorflow=tensorflow,
        keras=keras,
        sessions=tf < (2, 0),
        keras_knows_strategies=tf >= (1, 14),
        variables_enter_scope=tf >= (1, 15),
        config_api=tf >= (1, 14),
        device_maps=(1, 14) <= tf < (2, 2),
        run_method="run" if tf >= (2, 2) else "experimental_run_v2",
        autograph_parses_all=tf >= (2, 4),
        train_step=tf >= (2, 2),
        compute_loss=tf >= (2, 8),
        optimizer_clips=tf >= (2, 4),
        logs_from_metrics=tf >= (2, 11),
        keras3=keras_line >= (3, 0),
        output_losses=not (3, 0) <= keras_line < (3, 5),
        output_losses_by_rows=keras_line >= (3, 16),
        op_determinism=tf >= (2, 8),
        deterministic_ops_variable=tf >= (2, 1),
        cudnn_variable=tf >= (1, 14),
        needs_cudnn_frontend=(2, 5) <= tf < (2, 8),
        tensor_float_32=tf >= (2, 4),
        gpu_varies=tuple(name for name, (raises, _) in _GPU_GAPS.items() if tf < raises),
        gpu_refuses=tuple(
            name
            for name, (raises, mended) in _GPU_GAPS.items()
            if raises <= tf and (mended is None or tf < mended)
        ),
        xla_yields_to_determinism=not (3, 0) <= keras_line < (3, 7),
        finds_logits=tf >= (2, 4),
        activity_by_rows=not (3, 0) <= keras_line < (3, 14),
        recurrent_layers_pass_masks=keras_line < (3, 16),
        bidirectional_zeroes_padding=not is_standalone,
        keeps_fixed_training=not (3, 0) <= keras_line < (3, 16),
        multi_head_attention=tf >= (2, 4),
        attention_heeds_masks=keras_line >= (2, 10),
        attention_strips_masks=keras_line >= (3, 8),
        attention_replaces_scores=keras_line >= (3, 7),
        attention_aligns_masks=not (3, 0) <= keras_line < (3, 12),
        softmax_zeroes_masked=keras_line >= (3, 11),
        bins_fractions=not (3, 0) <= keras_line < (3, 12),
        broadcasts_means=not (3, 0) <= keras_line < (3, 7),
        batch_norm_heeds_masks=keras_line >= (2, 12),
        relu_passes_masks=is_standalone or keras_line >= (2, 5),
        softmax_heeds_masks=keras_line >= (2, 5) or keras_line == tf == (2, 4),
        averages_unmasked_steps=keras_line >= (2, 11) or (is_standalone and keras_line < (2, 3)),
        accuracy_by_loss=is_standalone
        or keras_line < (2, 3)
        or (keras_line == (2, 3) and tf < (2, 2)),
        positive_cosine_loss=(1, 14) <= tf < (2, 0),
        lion=tf >= (2, 13),
        builds_before_testing=not (3, 0) <= keras_line < (3, 7),
        stable_tpu_strategy=tf >= (2, 3),
        resolver_asks_metadata=(1, 14) <= tf < (2, 2),
        tpu_vm=tf >= (2, 4),
        copies_python_datasets=not (2, 0) <= tf < (2, 3),
        functions_span_hosts=tf != (2, 2),
        stable_multi_worker=tf >= (2, 4),
        loops_across_machines=tf >= (2, 4),
        seeds_count_random_ops=tf >= (2, 2),
        mixed_precision=tf >= (2, 0),
        global_policy=tf >= (2, 4),
        cpu_bfloat16=tf >= (2, 15),
        summary_state=tf >= (2, 1),
        reduce_calls_reduce_to=tf >= (2, 2),
        jit_compile=tf >= (2, 5),
        clusters_one_call=tf >= (2, 7),
        retraces_for_saving=tf >= (2, 4),
        integer_targets=tf >= (2, 7),
        registered_layer_names=tf >= (2, 3),
        optional_merge_call=tf >= (2, 5),
        all_gather=tf >= (2, 4),
        sparse_core_embedding=tf >= (2, 16),
        random_generators=tf >= (1, 14),
        counting_seeds=tf >= (2, 7) and keras_line < (3, 0),
        stateless_initializers=tf >= (2, 10),
        scalars_need_no_axes=tf >= (2, 16),
        flip_draws_with_numpy=(2, 9) <= tf < (2, 12),
        variable_aggregation=keras_line >= (3, 7),
        einsum_counts_fans=keras_line >= (3, 15),
        ends_epoch_at_start=keras_line >= (3, 9),
        internal_op_creation=tf >= (1, 15),
        record_module=tf >= (2, 13),
        forward_mode=tf >= (2, 1),
        upsamples_at_centres=tf >= (1, 15),
        tidies_batches_and_logs=keras_line != (3, 6),
        sequential_saves_input=tf >= (1, 14),
        keras_package=tf >= (2, 6),
        text_vectorization=tf >= (2, 6),
        masks_reach_metrics=tf != (2, 2),
        optimizers_build_once=tf >= (2, 11),
        predicts_classes=tf < (2, 6),
        attention_dropout=tf >= (2, 2),
    )


def untested_warning(tensorflow: str, keras: str) -> str | None:
    """What to tell the user of versions that are newer than all that we have tested."""
    from tfcompat._releases import NEWEST, NEWEST_KERAS

    if major_minor(tensorflow) <= major_minor(NEWEST.line):
        if major_minor(keras) <= major_minor(NEWEST_KERAS):
            return None
    return (
        f"TensorFlow {tensorflow} with Keras {keras} is newer than the versions that tfcompat was "
        f"tested with (up to TensorFlow {NEWEST.line} and Keras {NEWEST_KERAS}), and is treated "
        "like those. Upgrade tfcompat, or check your results with `tfcompat compare`."
    )


def import_tensorflow() -> Any:
    """Import TensorFlow, whatever its distribution is called."""
    from tfcompat._platform import chips  # With pathlib, it would slow down ``import tfcompat``.

    if chips.present():
        chips.prepare(has_tpu_wheel=installed_version("tensorflow-tpu") is not None)
    try:
        tf = importlib.import_module("tensorflow")
        version = tf.__version__
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "tensorflow":
            problem = "TensorFlow is not installed. Install it: pip install tensorflow"
        else:
            problem = (
                f"TensorFlow cannot be imported ({type(error).__name__}: {error}). "
                "Reinstall it with dependencies of its own age; protobuf and NumPy are the "
                "usual causes, and `tfcompat doctor` prints the command."
            )
        raise TensorFlowNotFoundError(problem) from error
    require_supported(version)
    return tf


def capabilities() -> Capabilities:
    """The capabilities of the installed TensorFlow."""
    has, named = _installed(), state.of(NamedRelease)
    if named.imitates_tensorflow_1 and named.is_recorded:
        return capabilities_of("1.15", "2.2")._replace(tensorflow=has.tensorflow, keras=has.keras)
    return has


@functools.lru_cache(maxsize=None)
def _installed() -> Capabilities:
    tf = import_tensorflow()
    # Keras 2 moves in step with TensorFlow, and does not always tell its own version.
    package = tf.keras.Model.__module__.partition(".")[0]
    home = tf.keras if package == "tensorflow" else importlib.import_module(package)
    keras = getattr(home, "__version__", tf.__version__)
    return capabilities_of(tf.__version__, keras)
