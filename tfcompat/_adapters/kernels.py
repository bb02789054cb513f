"""Each release's switch for deterministic kernels."""

from __future__ import annotations

import os

from tfcompat._tf import has, tf


def make_deterministic() -> list[str]:
    """Throw the switches, and say which."""
    if has.op_determinism:
        tf.config.experimental.enable_op_determinism()
        return ["enable_op_determinism()"]
    names = ["TF_DETERMINISTIC_OPS", "TF_CUDNN_DETERMINISTIC"]
    if has.needs_cudnn_frontend:
        names.append("TF_CUDNN_USE_FRONTEND")
    os.environ.update(dict.fromkeys(names, "1"))
    return [f"{name}=1" for name in names]


def known_gaps() -> list[str]:
    """What those switches leave open."""
    if has.op_determinism:
        return ["GPU ops without a deterministic kernel, which raise an error"]
    gaps = [
        "ops that ran before this call: TensorFlow reads those variables once",
        "on a GPU, segment sums and sparse gradients, as in embeddings",
    ]
    if not has.deterministic_ops_variable:
        gaps.append("on a GPU, the gradient of bias_add, which this release cannot fix")
    return gaps
