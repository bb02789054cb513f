"""The graph of objects in a TensorFlow checkpoint, read as data."""

from __future__ import annotations

import functools
import re
from typing import Any, NamedTuple

from tfcompat._errors import CheckpointError
from tfcompat._loading.description import Array
from tfcompat._loading.readers import messages
from tfcompat._platform.tf import tf

_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
#: The state of training, of metrics, and of layers that Keras 3 gives no weights.
_NO_WEIGHT = re.compile(
    r"optimizer|keras_api|_metrics|/(total|count|num_documents|idf_weights|summary)$|_counter$"
)


class Stored(NamedTuple):
    """One object."""

    prefix: str
    nodes: Any
    #: The value of each node that is a variable.
    arrays: dict[int, Array]
    at: int

    @classmethod
    def root(cls, prefix: str) -> Stored:
        """The object that was saved."""
        try:
            reader = tf.train.load_checkpoint(prefix)
            nodes = messages.nodes("Objects", reader.get_tensor(_GRAPH))
        except tf.errors.OpError as error:
            raise CheckpointError(
                f"{prefix} is damaged, or is no checkpoint of Keras's: {error.message}"
            ) from error
        shapes = reader.get_variable_to_shape_map()
        arrays = {
            at: Array(
                value.key.partition("/.ATTRIBUTES")[0],
                tuple(shapes[value.key]),
                functools.partial(reader.get_tensor, value.key),
            )
            for at, node in enumerate(nodes)
            for value in node.attributes
            if value.name == "VARIABLE_VALUE"
        }
        return cls(prefix, nodes, arrays, 0)

    @property
    def array(self) -> Any:
        """Its value, if it is a variable."""
        return self.arrays.get(self.at)

    def child(self, name: str) -> Stored | None:
        """What it holds under a name. Releases differ in the underscores before one."""
        children = self.nodes[self.at].children
        found = [each for each in children if each.name == name] or [
            each for each in children if each.name.lstrip("_") == name.lstrip("_")
        ]
        return self._replace(at=found[0].node_id) if found else None

    def items(self) -> list[Array]:
        """The values in a list of variables."""
        children = sorted(self.nodes[self.at].children, key=lambda each: int(each.name))
        return [self.arrays[each.node_id] for each in children]

    def slots(self) -> dict[tuple[int, str], Array]:
        """The slots of an optimizer from before 2.11, by the node of their weight and by name."""
        slots = self.nodes[self.at].slots
        return {(each.weight_id, each.name): self.arrays[each.node_id] for each in slots}

    def weights_besides(self, taken: list[Stored]) -> list[str]:
        """The names of the stored weights that are not among these."""
        left = self.arrays.keys() - {each.at for each in taken}
        names = (self.arrays[at].name for at in sorted(left))
        return [name for name in names if not _NO_WEIGHT.search(name)]
