"""Which kernels run: each release's switches for exact ones, and what those leave open."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Any, Iterator

from tfcompat._common.state import Part, state
from tfcompat._errors import UnsupportedError
from tfcompat._platform.patching import Patches, Span, lasting
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.tf import default_graph, has, private, tf

#: How kernels refuse. Their messages also quote the user's code, where the bare word may stand.
_REFUSAL = re.compile(
    r"[^\n]*\b(determinism is |deterministic( \w+)? (implementation|version|kernel|algorithm)).*",
    re.IGNORECASE,
)


_deterministic = Patches(Span.DETERMINISM)


class _Switches(Part):
    outlives_reset = True  # TensorFlow reads its variables once.

    def __init__(self) -> None:
        self.thrown = False


def make_deterministic() -> list[str]:
    """Throw the switches, and say which of them this release heeds."""
    switches = state.of(_Switches)
    first, switches.thrown = not switches.thrown, True
    if has.op_determinism:
        tf.config.experimental.enable_op_determinism()
        xla = [] if has.xla_yields_to_determinism else ["no XLA unless fit_dataset is asked for it"]
        return ["enable_op_determinism()", *xla]

    # NVIDIA's own builds read these earlier than the official ones.
    heeded = {
        "TF_DETERMINISTIC_OPS": has.deterministic_ops_variable,
        "TF_CUDNN_DETERMINISTIC": has.cudnn_variable,
    }
    if has.needs_cudnn_frontend:
        heeded["TF_CUDNN_USE_FRONTEND"] = True
    os.environ.update(dict.fromkeys(heeded, "1"))
    applied = [f"{name}=1" + " (for NVIDIA's builds)" * (not read) for name, read in heeded.items()]
    if not has.deterministic_ops_variable:
        if first:
            lasting([_deterministic.applied()])
        applied.append("the gradient of bias_add as a plain sum")
    return applied


def are_deterministic() -> bool:
    """Whether we have thrown the switches."""
    return state.of(_Switches).thrown


@_deterministic.replace(
    "tensorflow.python.ops.gen_nn_ops:bias_add_grad",
    reason="The kernel's threads add to the result in any order.",
    when="not deterministic_ops_variable",
)
def _plain_bias_sum(
    out_backprop: Tensor, data_format: object = None, name: str | None = None
) -> Any:
    """The gradient of a bias, from ops that add in a fixed order."""
    rank = out_backprop.shape.ndims or tf.rank(out_backprop)
    if tf.compat.as_str(data_format or "NHWC") == "NCHW":
        return tf.reduce_sum(out_backprop, tf.concat([[0], tf.range(2, rank)], 0), name=name)
    return tf.reduce_sum(out_backprop, tf.range(rank - 1), name=name)


def known_gaps() -> list[str]:
    """What those switches leave open."""
    gaps = [
        "under XLA, as on a TPU: random ops in a loop, or in a step that tfcompat does not trace"
    ]
    gaps += [f"on a GPU, {name}: it varies from run to run" for name in has.gpu_varies]
    gaps += [f"on a GPU, {name}: it raises an error" for name in has.gpu_refuses]
    if has.op_determinism:
        return [*gaps, "on a GPU, other ops without a deterministic kernel, which raise an error"]
    gaps.append("ops that ran before this call: TensorFlow reads those variables once")
    gaps.append("random ops in a Dataset.map with num_parallel_calls, which draw in any order")
    if os.environ.get("TF_CUDNN_USE_AUTOTUNE", "").lower() in ("0", "false"):
        gaps.append("on a GPU, convolutions: unset TF_CUDNN_USE_AUTOTUNE, which defeats the choice")
    return gaps


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Add the remedy when a kernel refuses to run because it is not deterministic."""
    try:
        yield
    except tf.errors.OpError as error:
        said = _REFUSAL.search(error.message)
        if not (are_deterministic() and said):
            raise
        remedy = "Replace that op, run it under tf.device('CPU'), or upgrade TensorFlow"
        if "XLA" in said[0]:
            remedy = "Leave jit_compile out"
        if "ResizeNearestNeighbor" in error.message:
            remedy = "Use tfcompat.layers.UpSampling2D in place of Keras's"
        raise UnsupportedError(
            f'An op has no deterministic kernel on this device ("{said[0].strip()[:300]}"). '
            f"{remedy}; or give up exact repeats with set_deterministic(seed, ops=False)."
        ) from error


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Keep GPUs from multiplying in TensorFloat-32, which has 10 of float32's 23 bits."""
    config = tf.config.experimental if has.tensor_float_32 else None
    if config is None or not config.tensor_float_32_execution_enabled():
        yield
        return
    config.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        config.enable_tensor_float_32_execution(True)


def under_xla() -> bool:
    """Whether XLA will compile the ops that are made now, for a TPU or for another device."""
    graph = default_graph()
    while graph is not None and not private("ops.control_flow_util").InXlaContext(graph):
        graph = getattr(graph, "outer_graph", None)
    return graph is not None


def device_integers() -> Any:
    """The dtype for many integers. A GPU leaves int32 to the host, and a TPU emulates int64."""
    return tf.int32 if under_xla() else tf.int64
