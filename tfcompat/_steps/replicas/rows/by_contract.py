"""Calls that treat each row by itself by their definition, whatever ops they are made of."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._platform import graphs
from tfcompat._platform.patching import Patches, Span, Target
from tfcompat._platform.protocols import Layer, Operation
from tfcompat._platform.tf import is_tensor, nest, tf
from tfcompat._steps.replicas.rows import sameness
from tfcompat._steps.replicas.rows.follower import Follower, active
from tfcompat._steps.replicas.rows.layouts import FIRST, WHOLE, Rows, Spread, is_whole
from tfcompat._steps.replicas.rows.node import Node
from tfcompat._steps.replicas.rows.rules import effects

patches = Patches(Span.TRACE, order=1)


@patches.wrap(
    "tensorflow.python.ops.control_flow_ops:Assert",
    "tensorflow.python.ops.weights_broadcast_ops:assert_broadcastable",
    reason="A replica can check its own rows, but 1.x makes each check a branch of the step.",
    when="sessions",
)
def _check_own_rows(check: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    follower = active()
    if follower is None:
        return check(*args, **kwargs)
    if args and follower.layout_of(args[0]) is Spread.ANY:
        args = (follower.settled(args[0]), *args[1:])
    with follower.looking(away=True):
        return check(*args, **kwargs)


@patches.wrap(
    "keras.src.random.seed_generator:SeedGenerator.next",
    reason="Each replica's seed is its own, so a draw without rows must come from the first.",
    when="keras3",
)
def _follow_own_seed(next_seed: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    follower = active()
    if follower is None:
        return next_seed(*args, **kwargs)
    with follower.looking(away=True):
        seed = next_seed(*args, **kwargs)
    follower.declare(seed, FIRST)
    return seed


@patches.wrap(
    "tf.keras.layers.TextVectorization.call",
    reason="With a fixed length, the layer treats each text by itself.",
    when="text_vectorization",
)
def _vectorize_own_texts(call: Callable[..., Any], layer: Layer, inputs: Any) -> Any:
    """Its ops work on ragged tensors. Without a fixed length it pads to the batch's longest."""
    follower, settings = active(), layer.get_config()  # type: ignore[attr-defined]
    fixed = settings["output_mode"] != "int" or settings["output_sequence_length"] is not None
    if follower is None or not (fixed and is_tensor(inputs)):
        return call(layer, inputs)
    return follower.row_by_row(lambda rows: call(layer, rows), inputs)


@patches.wrap(
    "tensorflow.python.ops.parallel_for.control_flow_ops:_pfor_impl",
    reason="Any other vectorized loop would rewrite our exchanges, so such a step runs whole.",
)
def _no_split_pfor(pfor: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    # It rewrites the ops of its body, and would rewrite our exchanges too.
    follower = active()
    if follower is None:
        return pfor(*args, **kwargs)
    follower.give_up("a vectorized loop")
    with follower.looking(away=True):
        return pfor(*args, **kwargs)


class _Body:
    """Watches the function that is mapped. It may use only its row and whole tensors."""

    def __init__(self, follower: Follower, elements: list[Any]) -> None:
        self._follower, self._own = follower, set(map(id, elements))
        self.draws = False
        #: The digest of the constants inside.
        self.constants = 0

    def see(self, node: Node, op: Operation) -> None:
        """Called for each op that the mapping makes."""
        takes_others = any(
            not (is_whole(layout) or id(tensor) in self._own)
            for tensor, layout in zip(node.inputs, node.layouts)
        )
        if (
            takes_others
            or (effects.written_by(node) and not graphs.holds_graph(op))
            or op.type in effects.PYTHON
        ):
            self._follower.ledger.give_up(f"the op {op.type}, in a function that it maps", op)
        self.draws |= "Random" in op.type or op.type in ("Multinomial", "TruncatedNormal")
        self.constants = sameness.of_constant(op, self.constants)
        self._own.update(map(id, op.outputs))


@patches.wrap(
    "tensorflow:map_fn",
    "tf.compat.v1.map_fn",
    reason="A replica can map its own rows, which the loop's ops do not show.",
)
@patches.wrap(
    "tensorflow:vectorized_map",
    "tensorflow.python.ops.parallel_for.control_flow_ops:vectorized_map",
    reason="The same, for the vectorized form.",
    when="keras_knows_strategies",
)
@patches.wrap(
    "tensorflow.compat.v2:vectorized_map",
    reason="Keras 2 calls that function through a module of its own.",
    when="keras_package and not keras3",
)
def _map_own_rows(
    target: Target,
    map_fn: Callable[..., Any],
    fn: object,
    elems: object,
    *args: object,
    **kwargs: object,
) -> Any:
    follower, elements = active(), nest.flatten(elems)
    if follower is None or not follower.at_top or not all(map(is_tensor, elements)):
        return map_fn(fn, elems, *args, **kwargs)
    layouts = [follower.layout_of(each) for each in elements]
    rows = next((each for each in layouts if isinstance(each, Rows) and not each.uncut), None)
    rows = rows if rows and rows.axis == 0 and rows.extent.mask is None else None
    if rows is None and target.name == "map_fn":
        return map_fn(fn, elems, *args, **kwargs)
    elements = [follower.as_layout(each, rows or WHOLE) for each in elements]
    body = _Body(follower, elements)
    with follower.looking(away=True, watch=body.see):
        result = map_fn(fn, nest.pack_sequence_as(elems, elements), *args, **kwargs)
        result = nest.map_structure(
            lambda each: tf.identity(each) if is_tensor(each) else each, result
        )
    follower.digests.count(elements, body.constants)
    for each in filter(is_tensor, nest.flatten(result)):
        follower.declare(each, rows or (FIRST if body.draws else WHOLE))
    return result
