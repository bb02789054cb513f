"""Trace an optimizer's updates no more often than needed. They are most of a step's ops.

A ``tf.function`` whose first trace makes variables, such as an optimizer's, is traced again, and
only the second graph runs. The first therefore gets no updates. In the second, the Python of an
update runs for the first replica, and the others get copies of its ops. What the updates on one
device have in common is made once.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from tfcompat._common.state import temporarily
from tfcompat._platform import graphs
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Applied, Patches, Span, all_of
from tfcompat._platform.protocols import Optimizer
from tfcompat._platform.tf import default_graph, has, is_tensor, tf
from tfcompat._platform.tf2 import shared_ops

_patches = Patches(Span.TRACE)
#: Their updates do nothing in Python but make ops. Keras 2's Nadam, for one, counts its traces.
_PLAIN = ("Adadelta", "Adafactor", "Adagrad", "Adam", "AdamW", "Adamax", "Lion", "RMSprop", "SGD")


def traced_once() -> Applied:
    """Spare the updates that can be spared, inside a ``with`` around one trace."""
    shared = shared_ops.SharedOps(default_graph())
    copier = _Copier(default_graph(), shared)
    return all_of(
        [_patches.applied(copier=copier, counts={}), shared_ops.patches.applied(shared=shared)]
    )


def note_first_trace(function: Any) -> None:
    """Say that the current graph is the first trace of this ``tf.function``."""
    # TensorFlow fills this list as variables are made, and traces again unless it stays empty.
    default_graph().tfcompat_made = function._created_variables


class _Update(NamedTuple):
    """The first replica's update of one variable."""

    variable: Any
    #: The gradient, and the learning rate unless that is a variable or a number.
    arguments: Sequence[Any]
    ops: shared_ops.Ops
    #: Their name scope.
    scope: str


class _Copier:
    """Gives each replica the first one's update, with its own arguments and variables."""

    def __init__(self, graph: Any, shared: shared_ops.SharedOps) -> None:
        self.graph, self._shared = graph, shared
        self._last: _Update | None = None
        #: The mirrored variables, by the ``id`` of the handle of their first copy in the graph.
        self._mirrored: dict[int, Any] = {}
        #: The last optimizer whose variables were added to those.
        self._optimizer: object = None

    def update(
        self, run: Callable[[], None], optimizer: Optimizer, copy: Any, arguments: Sequence[Any]
    ) -> None:
        """Update one replica's ``copy`` of a variable. ``run`` does so in Python."""
        variable, position = _place_of(copy)
        may_copy = position is not None and all(map(is_tensor, arguments))
        with self._shared.update_on(copy.device) as ops:
            if may_copy and position and self._last and self._last.variable is variable:
                self._copy(self._last, position, arguments)
                return
            run()
            if may_copy and position == 0:
                self._note_variables(optimizer, variable)
                update = _Update(variable, arguments, ops, self.graph.get_name_scope())
                self._last = update if self._can_copy(update) else None

    def _note_variables(self, optimizer: Any, variable: Any) -> None:
        state = [] if optimizer is self._optimizer else _variables_of(optimizer)
        self._optimizer = optimizer
        for each in [variable, *state]:
            if type(each) is type(variable):
                self._mirrored[id(graphs.captured(each.values[0].handle))] = each

    def _can_copy(self, update: _Update) -> bool:
        """Tell whether an update's ops use nothing that has no counterpart on other replicas."""
        made = (tensor for op, _ in update.ops for tensor in op.outputs)
        known = set(map(id, [*update.arguments, *made]))
        return all(
            op.device in ("", update.ops[-1][0].device)  # A read goes where its variable is.
            and not (op.control_inputs or op._colocation_dict)
            and not any(each.HasField("func") or each.list.func for each in attributes.values())
            and all(id(each) in known or id(each) in self._mirrored for each in op.inputs)
            for op, attributes in update.ops
        )

    def _copy(self, update: _Update, position: int, arguments: Sequence[Any]) -> None:
        own = dict(zip(map(id, update.arguments), arguments))

        def counterpart(tensor: object) -> Any:
            found = own.get(id(tensor))
            return self._mirrored[id(tensor)].values[position].handle if found is None else found

        for op, attributes in update.ops:
            inputs, dtypes = list(map(counterpart, op.inputs)), [each.dtype for each in op.outputs]
            # TensorFlow regroups a product by its factors' names, and that decides the rounding.
            name = op.name.rpartition(f"{update.scope}/")[2]
            made = self.graph._create_op_internal(
                op.type, inputs, dtypes, None, name, attributes, op.op_def
            )
            own.update(zip(map(id, op.outputs), made.outputs))


def _variables_of(optimizer: Any) -> list[Any]:
    if has.keras3:
        return [each.value for each in optimizer.variables]
    return [*optimizer._variables, optimizer.iterations, optimizer.learning_rate]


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

    if getattr(default_graph(), "tfcompat_made", None):
        return
    if _is_plain_place(copier.graph) and is_library(type(optimizer).__module__) and not kwargs:
        gradient, variable, *rate = args
        copier.update(run, optimizer, variable, [gradient, *filter(is_tensor, rate)])
    else:
        run()


@_patches.wrap(
    "tf.keras.optimizers.experimental.Nadam.update_step",
    reason="It counts its calls in Python and puts that number into the graph, so each replica "
    "would get another update.",
    when="optimizers_build_once and not keras3",
)
def _count_one_replicas_calls(
    counts: dict[int, int], update: Callable[..., None], optimizer: Any, gradient: object, copy: Any
) -> None:
    variable, position = _place_of(copy)
    if position:
        with temporarily(optimizer, _u_product_counter=counts[id(variable)]):
            update(optimizer, gradient, copy)
    else:
        counts[id(variable)] = optimizer._u_product_counter
        update(optimizer, gradient, copy)


def _place_of(copy: object) -> tuple[Any, int | None]:
    """Give the variable that has this copy, and the copy's position if there are several."""
    variable = tf.distribute.get_strategy().extended.value_container(copy)
    copies = getattr(variable, "values", ())
    positions = (at for at, each in enumerate(copies) if each is copy and len(copies) > 1)
    return variable, next(positions, None)


def _is_plain_place(step_graph: Any) -> bool:
    """Tell whether ops now go into the step's own graph, and no other replica can come between."""
    alone = tf.distribute.get_strategy().num_replicas_in_sync == 1
    return (
        default_graph() is step_graph
        and step_graph.building_function
        and not graphs.control_flow_context()
        and (alone or tf.distribute.in_cross_replica_context())
    )
