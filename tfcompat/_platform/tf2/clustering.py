"""Have XLA compile what each replica computes between two exchanges.

Replicas cannot meet inside a compiled function. TensorFlow's automatic clustering needs none: it
joins the ops of each device into parts, and leaves the exchanges between them. It is turned on for
the calls of one program, and not for the process.
"""

from __future__ import annotations

import re
from typing import Any

from tfcompat._platform.patching import Applied
from tfcompat._platform.runtime_base import FlatFunction
from tfcompat._platform.tf import default_graph, private, tf

#: The exchanges, and the ops that would draw other numbers under XLA.
_LEFT_OUT = re.compile("Collective|Nccl|Random|Rng|Multinomial|TruncatedNormal")


def wanted() -> Applied:
    """Ask for it for the step that is traced inside a ``with``."""
    graph, no = default_graph(), tf.compat.v1.AttrValue(b=False)
    graph.tfcompat_clusters = True
    return graph._attr_scope({"_XlaCompile": lambda op: no if _LEFT_OUT.search(op.op) else None})


def if_wanted(call: FlatFunction, step: Any) -> FlatFunction:
    """Turn it on for a call that runs this concrete function, if that has asked for it."""
    if not hasattr(step.graph, "tfcompat_clusters"):
        return call
    module = private("eager.context")
    context = module.context()
    config = context.config
    options = config.graph_options.optimizer_options
    options.global_jit_level, options.cpu_global_jit = options.ON_1, True
    # Otherwise TensorFlow would first fuse some ops into kernels that XLA does not know.
    config.graph_options.rewrite_options.remapping = config.graph_options.rewrite_options.OFF
    clustering = module.FunctionCallOptions(config_proto=config)

    def clustered(values: Any) -> Any:
        before, context.function_call_options = context.function_call_options, clustering
        try:
            return call(values)
        finally:
            context.function_call_options = before

    return clustered
