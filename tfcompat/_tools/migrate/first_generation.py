"""The names that only TensorFlow 1 has outside ``tf.compat.v1``."""

from __future__ import annotations

import re

from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_OF_GRAPHS = re.compile(
    r"tf\.((Interactive)?Session|(sparse_)?placeholder(_with_default)?|get_variable|variable_scope"
    r"|(global|local|tables)(_variables)?_initializer|initialize_all_variables|get_collection"
    r"|(trainable|global)_variables|get_default_(graph|session)|layers|GraphKeys|assign(_add|_sub)?"
    r"|train\.(Saver|Monitored\w+|Supervisor|import_meta_graph|start_queue_runners|\w+_producer)"
    r"|nn\.(\w+_rnn|rnn_cell)|summary\.(FileWriter|merge(_all)?))(\.|$)"
)
_IN_MATH = (
    "ceil confusion_matrix count_nonzero cumprod erf erfc expm1 floormod is_finite is_inf is_nan "
    "lgamma log log1p log_sigmoid logical_xor mod reciprocal rint rsqrt squared_difference "
    "real imag"
)
#: The same function under a name that every release has.
_MOVED = {
    **{f"tf.{name}": f"tf.math.{name}" for name in _IN_MATH.split()},
    **{
        f"tf.random_{name}": f"tf.random.{name}"
        for name in ("normal", "uniform", "shuffle", "gamma")
    },
    **{
        f"tf.{name}": f"tf.io.{name}"
        for name in ("read_file", "write_file", "FixedLenFeature", "VarLenFeature")
    },
    **{f"tf.matrix_{name}": f"tf.linalg.{name}" for name in ("band_part", "diag", "diag_part")},
    "tf.truncated_normal": "tf.random.truncated_normal",
    "tf.random_crop": "tf.image.random_crop",
}
_STILL_IN_COMPAT = re.compile(
    r"tf\.(ConfigProto|GPUOptions|Dimension|Summary|app|flags|logging|gfile|python_io|div|py_func"
    r"|VERSION"
    r"|(en|dis)able_eager_execution|reset_default_graph|(random\.)?set_random_seed|multinomial|Print"
    r"|to_(float|double|int32|int64)|arg_m(ax|in)|parse_(single_)?example|decode_(raw|csv)|diag"
    r"|depth_to_space|space_to_depth|extract_image_patches|sparse_to_dense|string_\w+|trace|svd"
    r"|(truncated_normal|glorot_\w+|variance_scaling|orthogonal)_initializer|distributions"
    r"|losses\.((sparse_)?softmax|sigmoid)_cross_entropy|losses\.(\w+_loss|absolute_difference)"
    r"|nn\.(softmax_cross_entropy_with_logits_v2|xw_plus_b)|train\.(\w+Optimizer|\w+_decay)"
    r"|train\.get_or_create_global_step"
    r"|image\.resize_(images|area|bicubic|bilinear|nearest_neighbor|image_with_\w+))(\.|$)"
)


def is_reached_directly(script: Script, node: Node) -> bool:
    """Whether the way to it avoids ``compat``."""
    return ".compat." not in script.written(node)


def of_graphs(script: Script) -> list[Node]:
    """The uses of what builds a graph for a session, or runs one."""
    return [node for node in script.references() if _OF_GRAPHS.match(script.name(node))]


def working_name(name: str) -> str | None:
    """Where every release has it. ``None`` if it has not gone, or needs a graph."""
    return _MOVED.get(name) or (f"tf.compat.v1{name[2:]}" if _STILL_IN_COMPAT.match(name) else None)
