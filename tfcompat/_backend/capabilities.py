"""The one module that compares versions. All other code asks it by name.

Two axes matter: TensorFlow's version, and the Keras behind ``tf.keras``. Every bound is open
towards the future, so a release newer than we know gets the newest path.
"""

from __future__ import annotations

import functools
import importlib
import re
from typing import Any, Mapping, NamedTuple

from tfcompat._errors import InputError, TensorFlowNotFoundError, UnsupportedError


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
    #: ``tf.config`` and ``tf.nest`` exist (from 1.14).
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
    #: Which steps connect a TPU: a key of ``_adapters.tpu.connect.GENERATIONS``.
    tpu_generation: str
    #: A TPU attached to this machine can be reached as ``"local"`` (from 2.4).
    tpu_vm: bool
    #: A Dataset that calls Python can be moved from a TPU's host (all but 2.0 to 2.2).
    copies_python_datasets: bool
    #: A function that runs on several hosts does not hang now and then (all but 2.2).
    functions_span_hosts: bool
    #: ``MultiWorkerMirroredStrategy`` has left ``experimental`` (from 2.4).
    stable_multi_worker: bool
    #: Keras has policies of mixed precision (from 2.0).
    mixed_precision: bool
    #: They are set with ``set_global_policy`` (from 2.4).
    global_policy: bool
    #: The CPU has kernels for the usual layers in bfloat16 (from 2.15).
    cpu_bfloat16: bool
    #: ``tf.function`` takes ``jit_compile`` (from 2.5).
    jit_compile: bool
    #: Integer targets are not cast to the dtype of the output (from 2.7).
    integer_targets: bool
    #: Every format saves a custom layer under the name that it was registered with (from 2.3).
    registered_layer_names: bool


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


def _line(version: str) -> tuple[int, ...]:
    """Major and minor version, so that ``2.4.0-rc1`` counts as 2.4.

    ``compare`` and ``doctor`` run this in environments that may lack ``packaging``.
    """
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def require_supported(tensorflow: str) -> None:
    """Refuse a TensorFlow older than our oldest line."""
    if _line(tensorflow) < (1, 13):
        raise UnsupportedError(
            f"tfcompat needs TensorFlow 1.13 or newer, but {tensorflow} is installed. "
            "Upgrade it: pip install --upgrade tensorflow"
        )


def capabilities_of(tensorflow: str, keras: str) -> Capabilities:
    """Name the capabilities of a pair of versions."""
    require_supported(tensorflow)
    tf, keras_line = _line(tensorflow), _line(keras)
    if tf < (1, 14):
        tpu_generation = "converted_model"
    elif tf < (2, 0):
        tpu_generation = "contrib"
    else:
        tpu_generation = "experimental" if tf < (2, 3) else "stable"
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
        tpu_generation=tpu_generation,
        tpu_vm=tf >= (2, 4),
        copies_python_datasets=not (2, 0) <= tf < (2, 3),
        functions_span_hosts=tf != (2, 2),
        stable_multi_worker=tf >= (2, 4),
        mixed_precision=tf >= (2, 0),
        global_policy=tf >= (2, 4),
        cpu_bfloat16=tf >= (2, 15),
        jit_compile=tf >= (2, 5),
        integer_targets=tf >= (2, 7),
        registered_layer_names=tf >= (2, 3),
    )


def same_line(one: str, other: str) -> bool:
    """Whether two versions differ by no more than a patch."""
    return _line(one) == _line(other)


def own_version() -> str:
    """The version of tfcompat."""
    return importlib.import_module("tfcompat").__version__


def line_of(version: str) -> str:
    """``2.4`` for ``2.4.0-rc1``."""
    return ".".join(map(str, _line(version)))


def satisfies(version: str, specifiers: str) -> bool:
    """Whether a version meets specifiers such as ``>=2.8,<2.16``, by pip's rules."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet
    from packaging.version import InvalidVersion

    try:
        return SpecifierSet(specifiers).contains(version.replace("-tf", ""), prereleases=True)
    except InvalidVersion:
        return False
    except InvalidSpecifier as error:
        raise InputError(f'{specifiers!r} is no range of versions. Write ">=2.8,<2.16".') from error


def line_satisfies(version: str, specifiers: str) -> bool:
    """Like ``satisfies``, but ``2.8`` stands for all of its patches and release candidates."""
    return all(
        satisfies(version if each.count(".") > 1 else line_of(version), each)
        for each in specifiers.split(",")
    )


def requirement(line: str, variables: Mapping[str, str]) -> tuple[str, str] | None:
    """The name and the specifiers in a requirement, if it is one and its markers hold there."""
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    try:
        wanted = Requirement(line)
    except InvalidRequirement:
        return None
    if wanted.marker and not wanted.marker.evaluate({"extra": "", **variables}):
        return None
    return canonicalize_name(wanted.name), str(wanted.specifier)


def installed_version(distribution: str) -> str | None:
    """The version of a distribution, without importing it. Python 3.7 cannot tell."""
    try:
        return importlib.import_module("importlib.metadata").version(distribution)
    except ImportError:  # Also the base of PackageNotFoundError.
        return None


def unmet_requirement(distribution: str, of: str) -> str | None:
    """What the installed distribution ``of`` requires of another, if that is not what is there."""
    version = installed_version(distribution)
    for line in importlib.import_module("importlib.metadata").requires(of) or ():
        name, specifiers = requirement(line, {}) or ("", "")
        if name == distribution and (version is None or not satisfies(version, specifiers)):
            return name + specifiers
    return None


def import_tensorflow() -> Any:
    """Import TensorFlow, whatever its distribution is called."""
    from tfcompat._backend.tpu import chips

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


@functools.lru_cache(maxsize=None)
def capabilities() -> Capabilities:
    """The capabilities of the installed TensorFlow."""
    tf = import_tensorflow()
    # Keras 2 moves in step with TensorFlow, and does not always tell its own version.
    package = tf.keras.Model.__module__.partition(".")[0]
    home = tf.keras if package == "tensorflow" else importlib.import_module(package)
    keras = getattr(home, "__version__", tf.__version__)
    return capabilities_of(tf.__version__, keras)
