"""The names that only TensorFlow 1 has outside ``tf.compat.v1``."""

from __future__ import annotations

import re

from tfcompat._tools.migrate import keras_names, known_names
from tfcompat._tools.migrate.known_names import FIRST_GENERATION, KERAS3
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

_OF_GRAPHS = re.compile(
    r"tf\.((Interactive)?Session|(sparse_)?placeholder(_with_default)?|get_variable|variable_scope"
    r"|(global|local|tables)(_variables)?_initializer|initialize_all_variables|get_collection"
    r"|(trainable|global)_variables|get_default_(graph|session)|layers|GraphKeys|assign(_add|_sub)?"
    r"|train\.(Saver|Monitored\w+|Supervisor|import_meta_graph|start_queue_runners|\w+_producer)"
    r"|nn\.(\w+_rnn|rnn_cell)|summary\.(FileWriter|merge(_all)?))(\.|$)"
)


def is_reached_directly(script: Script, node: Node) -> bool:
    """Whether the way to it avoids ``compat``."""
    return ".compat." not in script.written(node)


def of_graphs(script: Script) -> list[Node]:
    """The uses of what builds a graph for a session, or runs one."""
    return [node for node in script.references() if _OF_GRAPHS.match(script.name(node))]


def has_left(written: str) -> bool:
    """Whether 1.x had this name, and the newest release has not."""
    if not written.startswith("tensorflow.") or re.match(r"\w+\.(keras|estimator)\b", written):
        return False
    lines = keras_names.lines_with(written)
    return bool(lines & FIRST_GENERATION) and KERAS3 not in lines


def is_in_compat(written: str) -> bool:
    """Whether the newest release has such a name in ``tf.compat.v1``."""
    while KERAS3 not in keras_names.lines_with(written) and "." in written:
        if known_names.is_listed(written.replace("tensorflow", "tf", 1)):
            return known_names.is_listed(written.replace("tensorflow", "v1", 1))
        written = written.rpartition(".")[0]  # It is a member of a class or of an object.
    return False
