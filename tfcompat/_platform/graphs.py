"""Private parts of TensorFlow's graphs, for following a step's ops as they are made."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, ContextManager, Iterator, Mapping, Sequence

from tfcompat._common.state import PerThread
from tfcompat._platform.protocols import Operation, Tensor
from tfcompat._platform.tf import default_graph, has, private, tf

NO_ATTRIBUTE = tf.compat.v1.AttrValue()
_recording = private("eager.record") if has.record_module else private("eager.tape")
_LINK = "TfcompatLink"
Backward = Callable[[Sequence[Any]], Sequence[Any]]
_unlinked = PerThread(False)


def around_op_creation(handle: Callable[..., Operation]) -> Callable[..., Operation]:
    """Make a patch on the creation of ops, which calls
    ``handle(make, graph, type, inputs, attributes, is_stateful)``."""

    def around(
        create: Callable[..., Operation],
        graph: Any,
        op_type: str,
        inputs: Sequence[Tensor],
        dtypes: object = None,
        input_types: object = None,
        name: str | None = None,
        attrs: Any = None,
        op_def: Any = None,
        *args: object,
        **kwargs: object,
    ) -> Operation:
        def make(kind: str, inputs: Sequence[Tensor]) -> Operation:
            return create(
                graph, kind, list(inputs), dtypes, input_types, name, attrs, op_def, *args, **kwargs
            )

        return handle(
            make, graph, op_type, inputs, attrs or {}, bool(op_def and op_def.is_stateful)
        )

    around.__name__ = handle.__name__
    return around


def attributes_of(op: Operation) -> Mapping[str, Any]:
    """An op's ``AttrValue`` by name."""
    return op.node_def.attr


def holds_graph(op: Operation) -> bool:
    """Whether an op is a branch, a loop or the call of a function."""
    names_one = any(each.func.name or each.list.func for each in attributes_of(op).values())
    return names_one or is_function(op.graph, op.type)


def static_value(tensor: Tensor) -> Any:
    """The array that a tensor is known to be, or ``None``."""
    value = private("framework.tensor_util").constant_value(tensor)
    return value if value is None or hasattr(value, "ravel") else None


def is_symbolic(value: object) -> bool:
    """Whether this is a tensor of a graph."""
    return isinstance(value, tf.Tensor) and not hasattr(value, "numpy")


def is_resource(tensor: Tensor) -> bool:
    """Whether a tensor stands for a variable, a table or another thing with state."""
    return bool(tensor.dtype == tf.resource or tensor.dtype._is_ref_dtype)


def captured(tensor: Tensor, graph: Any = None) -> Any:
    """What stands for an eager tensor in a graph. Any other tensor is itself."""
    return tensor if is_symbolic(tensor) else (graph or default_graph()).capture(tensor)


def control_flow_context() -> Any:
    """The innermost branch or loop of the older kind that is being built, or XLA's context."""
    return default_graph()._get_control_flow_context()


def is_function(graph: Any, name: str) -> bool:
    """Whether an op of this type calls a function of that name."""
    return bool(graph._is_function(name))


def function_graph(graph: Any, name: str) -> Any:
    """The graph of a function that an op of ``graph`` names; ``None`` if it has none."""
    while graph is not None and not graph._is_function(name):
        graph = getattr(graph, "outer_graph", None)
    return graph and getattr(graph._get_function(name), "graph", None)


def graphs_of(op: Operation) -> list[Any]:
    """The graphs that give an op its results: its branches, its body or its function."""
    attributes = attributes_of(op)
    named = [
        each
        for key, value in attributes.items()
        if key != "cond"
        for each in (value.func, *value.list.func)
    ]
    names = [each.name for each in named if each.name] or [op.type]
    return list(filter(None, (function_graph(op.graph, name) for name in names)))


def captured_from(tensor: Tensor) -> Any:
    """The tensor of an outer graph that this one stands for, if any."""
    graph = tensor.op.graph
    if tensor.op.type != "Placeholder" or not hasattr(graph, "external_captures"):
        return None
    pairs = zip(graph.internal_captures, graph.external_captures)
    return next((outer for inner, outer in pairs if inner is tensor and is_symbolic(outer)), None)


@contextlib.contextmanager
def plainly(name: str) -> Iterator[None]:
    """Make ops that do not inherit the placement or the gradient of the op that they precede."""
    graph = default_graph()
    overrides, graph._gradient_override_map = graph._gradient_override_map, {}
    try:
        with graph.name_scope(name):
            yield
    finally:
        graph._gradient_override_map = overrides


def forget_size(tensor: Tensor, axis: int) -> None:
    """Hide the size of one axis from Python. TensorFlow has inferred it from a fixed batch size."""
    sizes = tensor.shape.as_list()
    tensor._shape_val = tf.TensorShape([*sizes[:axis], None, *sizes[axis + 1 :]])


def tensor_class() -> type:
    """The class of a graph's tensors. In 2.13, that of this name is only a stub."""
    symbolic = getattr(private("framework.ops"), "SymbolicTensor", tf.Tensor)
    return symbolic if issubclass(symbolic, tf.Tensor) else tf.Tensor


def unrecorded() -> ContextManager[None]:
    """Hide ops from all tapes."""
    return _recording.stop_recording()


def linked(results: Sequence[Tensor], sources: Sequence[Tensor], backward: Backward) -> list[Any]:
    """The results, with gradients that reach the sources through ``backward`` and go nowhere else.

    ``tf.custom_gradient`` would keep each trace alive, in TensorFlow's registry of gradients.
    """
    if not results:
        return []
    with unrecorded(), default_graph().gradient_override_map({"IdentityN": _LINK}):
        outputs = tf.identity_n([*results, *sources])[: len(results)]
    outputs[0].op.tfcompat_backward = backward
    _recording.record_operation(
        _LINK, outputs, list(sources), lambda *grads: _back(backward, grads)
    )
    return list(outputs)


def _back(backward: Backward, gradients: Sequence[Any]) -> list[Any]:
    given = [each if each is None else tf.convert_to_tensor(each) for each in gradients]
    return given if _unlinked.get() else list(backward(given))


@tf.RegisterGradient(_LINK)  # type: ignore[untyped-decorator]
def _gradient_of_link(op: Any, *gradients: Any) -> list[Any]:
    count = len(gradients) // 2
    return [*[None] * count, *_back(op.tfcompat_backward, gradients[:count])]


def unlinked() -> ContextManager[None]:
    """Let gradients pass a link without its ``backward``, inside a ``with``."""
    return _unlinked.set_to(True)


def has_link_behind(tensor: Tensor) -> bool:
    """Whether a result of ``linked`` is among the tensors that this one is computed from."""
    seen, todo = {tensor.op}, [tensor.op]
    while todo:
        op = todo.pop()
        if hasattr(op, "tfcompat_backward"):
            return True
        new = {each.op for each in op.inputs} - seen
        seen |= new
        todo += new
    return False
