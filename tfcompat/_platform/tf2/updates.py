"""Trace an optimizer's updates no more often than needed. They are most of a step's ops.

A ``tf.function`` whose first trace makes variables, such as an optimizer's, is traced again, and
only the second graph runs. The first therefore gets no updates. In the second, the Python of an
update runs for the first replica, and the others get copies of its ops.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from tfcompat._platform import graphs
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import default_graph, has, is_tensor, tf

_patches = Patches(Span.TRACE)
#: Their updates do nothing in Python but make ops. Keras 2's Nadam, for one, counts its traces.
_PLAIN = ("Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "Lion", "RMSprop", "SGD")


def traced_once() -> Applied:
    """Spare the updates that can be spared, inside a ``with`` around one trace."""
    return _patches.applied(copier=_Copier())


def note_first_trace(function: Any) -> None:
    """Say that the current graph is the first trace of this ``tf.function``."""
    # TensorFlow fills this list as variables are made, and traces again unless it stays empty.
    default_graph().tfcompat_made = function._created_variables


class _Update(NamedTuple):
    """The first replica's update of one variable."""

    variable: Any
    #: The gradient, and the learning rate unless that is a variable or a number.
    arguments: Sequence[Any]
    #: Each op, with its attributes.
    ops: list[tuple[Any, dict[str, Any]]]


class _Copier:
    """Gives each replica the first one's update, with its own arguments and variables."""

    def __init__(self) -> None:
        self._last: _Update | None = None
        #: The mirrored variables, by the ``id`` of the handle of their first copy in the graph.
        self._mirrored: dict[int, Any] = {}
        #: The last optimizer whose variables were added to those.
        self._optimizer: object = None

    def update(
        self, run: Callable[[], None], optimizer: Optimizer, copy: Any, arguments: Sequence[Any]
    ) -> None:
        """Update one replica's ``copy`` of a variable. ``run`` does so in Python."""
        variable = tf.distribute.get_strategy().extended.value_container(copy)
        copies = getattr(variable, "values", ())
        position = next((at for at, each in enumerate(copies) if each is copy), None)
        if position is None or len(copies) == 1 or not all(map(is_tensor, arguments)):
            run()
        elif position == 0:
            self._last = self._recorded(run, optimizer, variable, arguments)
        elif self._last and self._last.variable is variable:
            self._copy(self._last, position, arguments)
        else:
            run()

    def _recorded(
        self, run: Callable[[], None], optimizer: Any, variable: Any, arguments: Sequence[Any]
    ) -> _Update | None:
        """Run an update, and give its ops if they use nothing that has no counterpart."""
        graph, state = default_graph(), [] if optimizer is self._optimizer else optimizer.variables
        self._optimizer = optimizer
        for each in [variable, *(slot.value for slot in state)]:
            if type(each) is type(variable):
                self._mirrored[id(graphs.captured(each.values[0].handle))] = each
        start = len(graph.get_operations())
        run()
        ops = [(op, dict(op.node_def.attr)) for op in graph.get_operations()[start:]]
        known = {*map(id, arguments), *(id(tensor) for op, _ in ops for tensor in op.outputs)}
        is_plain = all(
            op.device in ("", ops[-1][0].device)  # A read goes where its variable is.
            and not (op.control_inputs or op.type == "Placeholder" or "_class" in attributes)
            and not any(each.HasField("func") or each.list.func for each in attributes.values())
            and all(id(each) in known or id(each) in self._mirrored for each in op.inputs)
            for op, attributes in ops
        )
        return _Update(variable, arguments, ops) if is_plain else None

    def _copy(self, update: _Update, position: int, arguments: Sequence[Any]) -> None:
        graph, own = default_graph(), dict(zip(map(id, update.arguments), arguments))

        def counterpart(tensor: object) -> Any:
            found = own.get(id(tensor))
            return self._mirrored[id(tensor)].values[position].handle if found is None else found

        for op, attributes in update.ops:
            inputs, dtypes = list(map(counterpart, op.inputs)), [each.dtype for each in op.outputs]
            made = graph._create_op_internal(
                op.type, inputs, dtypes, None, None, attributes, op.op_def
            )
            own.update(zip(map(id, op.outputs), made.outputs))


def _plain_optimizers() -> list[type]:
    found = (getattr(tf.keras.optimizers, name, object) for name in _PLAIN)
    return [cls for cls in found if "update_step" in vars(cls) and is_library(cls.__module__)]


@_patches.wrap(
    "<Keras's optimizers>.update_step",
    reason="A first call would spend most of its time on tracing the same update again and again.",
    when="optimizers_build_once",
    on=_plain_optimizers,
    only=_plain_optimizers,
)
def _trace_update_once(
    copier: _Copier,
    update: Callable[..., None],
    optimizer: Optimizer,
    *args: Any,
    **kwargs: object,
) -> None:
    def run() -> None:
        update(optimizer, *args, **kwargs)

    graph = default_graph()
    if getattr(graph, "tfcompat_made", None):
        return
    is_keras_own = has.keras3 and is_library(type(optimizer).__module__) and not kwargs
    if is_keras_own and graph.building_function and tf.distribute.in_cross_replica_context():
        gradient, variable, rate = args
        copier.update(run, optimizer, variable, [gradient, *filter(is_tensor, [rate])])
    else:
        run()
