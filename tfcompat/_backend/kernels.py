"""Each release's switches for deterministic kernels, and what they leave open."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Callable, Iterator

from tfcompat._backend.patches import Patch, lasting, wrap
from tfcompat._backend.protocols import Tensor
from tfcompat._backend.tf import has, tf
from tfcompat._common.state import Part, state
from tfcompat._errors import UnsupportedError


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
            lasting([wrap(Patch.PLAIN_BIAS_SUM, _plain_sum)])
        applied.append("the gradient of bias_add as a plain sum")
    return applied


def are_deterministic() -> bool:
    """Whether we have thrown the switches."""
    return state.of(_Switches).thrown


def _plain_sum(
    _: Callable[..., Any], out_backprop: Tensor, data_format: Any = None, name: str | None = None
) -> Any:
    """The gradient of a bias, from ops that add in a fixed order."""
    rank = out_backprop.shape.ndims or tf.rank(out_backprop)
    if tf.compat.as_str(data_format or "NHWC") == "NCHW":
        return tf.reduce_sum(out_backprop, tf.concat([[0], tf.range(2, rank)], 0), name=name)
    return tf.reduce_sum(out_backprop, tf.range(rank - 1), name=name)


def known_gaps() -> list[str]:
    """What those switches leave open."""
    gaps = [f"on a GPU, {name}: it varies from run to run" for name in has.gpu_varies]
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
    except tf.errors.UnimplementedError as error:
        said = [line.strip() for line in error.message.splitlines() if "eterministic" in line]
        if not (are_deterministic() and said):
            raise
        remedy = "Run that op under tf.device('CPU'), or upgrade TensorFlow"
        if "ResizeNearestNeighbor" in error.message:
            remedy = "Use tfcompat.layers.UpSampling2D in place of Keras's"
        raise UnsupportedError(
            f'An op has no deterministic kernel on this device ("{said[0][:300]}"). {remedy}; '
            "or give up exact repeats with set_deterministic(seed, ops=False)."
        ) from error
