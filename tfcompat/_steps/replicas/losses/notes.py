"""Note, while a step is traced, what it differentiates and where it scales by the replica count."""

from __future__ import annotations

import itertools
import math
from typing import Any, Callable, Container, Iterator, NamedTuple, Sequence, TypeVar

from tfcompat._platform import graphs, replica_context
from tfcompat._platform.generations import framework
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Operation, Optimizer, Tensor, Variable
from tfcompat._platform.replica_context import Replica
from tfcompat._platform.tf import dims, is_tensor, is_variable, nest, tf
from tfcompat._steps.replicas.losses.terms import DIVIDING, Scaling, Term, Terms

#: Stands for a replica's rows where the graph does not know them.
_SOME_ROWS = 1009
Value = TypeVar("Value")


class _Gradient(NamedTuple):
    """One call that takes a gradient."""

    targets: list[Any]
    seeds: list[Any]
    sources: list[Any]
    results: list[Any]


class LossNotes:
    """One replica's notes."""

    def __init__(
        self,
        replica: Replica,
        replicas: int,
        batch: Sequence[Any],
        by_rule: bool,
        left_out: Container[int],
    ) -> None:
        """The scalings whose numbers are ``left_out`` are made with a 1 instead."""
        self._replicas, self._by_rule, self._left_out = replicas, by_rule, left_out
        columns = [each for each in batch if is_tensor(each) and dims(each) != []]
        rows = (dims(columns[0]) or [None])[0] if columns else None
        self.graph = Terms(columns, rows or _SOME_ROWS * replicas // replica.count)
        #: The values that the step has given to weights by itself, where nothing combines them.
        self.assigned: list[Tensor] = []
        #: The leaves of what the step has returned.
        self.results: list[Any] = []
        self._gradients: list[_Gradient] = []
        #: For each gradient that has reached an optimizer, by its place: what has scaled it since.
        self._applied: dict[int, Term] = {}
        self._is_differentiating = False

    def losses(self) -> list[Term]:
        """The terms of all that the step has differentiated by its weights."""
        return [
            self._applied.get(at, Term()).times(term)
            for at, gradient in enumerate(self._gradients)
            if any(map(is_variable, gradient.sources))
            for term in self._terms_of(gradient)
        ]

    def note(self, values: object, term: Term) -> None:
        """Note what values are that follow TensorFlow's rule, whatever they are made from."""
        for each in filter(is_tensor, nest.flatten(values) if self._by_rule else ()):
            self.graph.given[id(each)] = term._replace(origins=(each,))

    def lacks_count(self, tensor: Tensor) -> bool:
        """Whether a division by the count has been left out of a tensor."""
        terms = self.graph.of(tensor) if self._left_out and graphs.is_symbolic(tensor) else ()
        return any(each.number in self._left_out for term in terms for each in term.scalings)

    def sparse_gradients(self) -> list[Any]:
        """Those of the embeddings."""
        results = (each for gradient in self._gradients for each in gradient.results)
        return [each for each in results if isinstance(each, tf.IndexedSlices)]

    def _terms_of(self, gradient: _Gradient) -> list[Term]:
        """A gradient that starts from an earlier one's result goes on with that one's loss."""
        for earlier in self._gradients:
            if any(seed is each for seed in gradient.seeds for each in earlier.results):
                return self._terms_of(earlier)
        targets = filter(graphs.is_symbolic, gradient.targets)
        return [term for each in targets for term in self.graph.of_total(each)]

    def differentiate(
        self, take: Callable[[], Any], targets: object, sources: object, seeds: object
    ) -> Any:
        """Take a gradient. The calls and the ops that this makes are not the step's."""
        if self._is_differentiating:
            return take()
        self._is_differentiating = True
        try:
            results = take()
        finally:
            self._is_differentiating = False
        flat = [nest.flatten(each) for each in (targets, seeds, sources, results)]
        flat[1] = list(filter(is_tensor, flat[1]))
        self._gradients.append(_Gradient(*flat))
        return results

    def apply(self, gradients: Sequence[Any], variables: Sequence[Variable]) -> None:
        """Note the gradients that an optimizer gets."""
        given = {id(framework.tf_variable(v)): g for g, v in zip(gradients, variables)}
        for at in reversed(range(len(self._gradients))):
            taken = self._gradients[at]
            for source, result in zip(taken.sources, taken.results):
                applied = given.pop(id(framework.tf_variable(source)), None)
                if is_tensor(applied) and at not in self._applied:
                    self._applied[at] = self._scaled_since(applied, result)

    def _scaled_since(self, applied: Tensor, taken: object) -> Term:
        """The scalings between a gradient as it was taken and as it is applied."""
        factor = Term()
        while applied is not taken and graphs.is_symbolic(applied):
            op, scaling = applied.op, self.graph.scalings.get(id(applied.op))
            if id(applied) in self.graph.given:
                return Term(is_exchanged=True)
            if scaling:
                factor = factor.times(Term(self._replicas**scaling.power, scalings=(scaling,)))
            elif op.type not in ("Cast", "Identity", "Mul", *DIVIDING):
                break
            applied = max(op.inputs, key=lambda each: dims(each) != [])
        return factor

    def make(self, make: Callable[..., Operation], kind: str, inputs: Sequence[Tensor]) -> Any:
        """Make a product or a quotient."""
        found = None if self._is_differentiating else self._scaling_operand(kind, inputs)
        if found is None:
            return make(kind, inputs)
        (at, power), number, inputs = found, len(self.graph.scalings), list(inputs)
        if number in self._left_out:
            inputs[at] = tf.ones([], inputs[at].dtype)
        op = make(kind, inputs)
        self.graph.scalings[id(op)] = Scaling(op, number, power)
        return op

    def _scaling_operand(self, kind: str, inputs: Sequence[Tensor]) -> tuple[int, int] | None:
        for at, power in itertools.product((1,) if kind in DIVIDING else (1, 0), (1, -1)):
            if math.isclose(_number_in(inputs[at]), self._replicas**power, rel_tol=1e-3):
                return at, -power if kind in DIVIDING else power
        return None


def _number_in(tensor: Tensor) -> float:
    """The value of a real constant, and else zero."""
    is_plain = tensor.op.type in ("Cast", "Const", "Identity") and not tensor.dtype.is_complex
    value = graphs.static_value(tensor) if is_plain and dims(tensor) == [] else None
    return 0 if value is None else float(value)


#: They stand in front of those that split a step, which rewrite what it asks for.
_patches = Patches(Span.TRACE, order=2)


def patches() -> Iterator[Applied]:
    """Give the patches under which each replica's ``notes`` are kept."""
    yield _patches.applied()
    yield framework.before_applying(_apply)


def as_part(value: Value) -> Value:
    """Note that a value has been made a replica's part of the whole."""
    return _noted(value, Term(is_part=True))


def _noted(value: Value, term: Term) -> Value:
    notes = _current()
    if notes:
        notes.note(value, term)
    return value


def _current() -> LossNotes | None:
    replica = replica_context.current()
    if replica is None or (replica.follower and replica.follower.is_away):
        return None
    return replica.notes


@_patches.wrap(
    "tf.GradientTape.gradient",
    reason="What a step differentiates tells whether it is written for one device or for replicas.",
)
def _note_tapes_loss(
    gradient: Callable[..., Any],
    tape: object,
    target: object,
    sources: object,
    output_gradients: object = None,
    *args: object,
    **kwargs: object,
) -> Any:
    def take() -> Any:
        return gradient(tape, target, sources, output_gradients, *args, **kwargs)

    notes = _current()
    return notes.differentiate(take, target, sources, output_gradients) if notes else take()


@_patches.wrap(
    "tensorflow.python.ops.gradients_util:_GradientsHelper",
    reason="The same, for a step that calls `tf.gradients`.",
    when="keras_knows_strategies",
)
@_patches.wrap(
    "tensorflow.python.ops.gradients_impl:_GradientsHelper",
    reason="The same, where 1.13 has that function.",
    when="not keras_knows_strategies",
)
def _note_graphs_loss(
    gradients: Callable[..., Any],
    ys: object,
    xs: object,
    grad_ys: object = None,
    *args: object,
    **kwargs: object,
) -> Any:
    def take() -> Any:
        return gradients(ys, xs, grad_ys, *args, **kwargs)

    notes = _current()
    return notes.differentiate(take, ys, xs, grad_ys) if notes else take()


@_patches.wrap(
    "tf.Graph._create_op_internal",
    reason="A step may divide its loss by a replica count that it has read elsewhere.",
    when="internal_op_creation",
)
@_patches.wrap(
    "tf.Graph.create_op",
    reason="The same, where this method makes the ops.",
    when="not internal_op_creation",
)
@graphs.around_op_creation
def _note_scalings(make: Callable[..., Any], _: object, kind: str, inputs: Any, *__: object) -> Any:
    notes = _current() if kind == "Mul" or kind in DIVIDING else None
    return notes.make(make, kind, inputs) if notes else make(kind, inputs)


@_patches.wrap(
    "tf.distribute.ReplicaContext.merge_call",
    reason="A loss that uses what the other replicas have is written for replicas.",
)
def _note_exchanges(merge_call: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    return _noted(merge_call(*args, **kwargs), Term(is_exchanged=True))


def _apply(
    _: Optimizer, gradients: list[Any], variables: list[Variable], apply: Any, summed: bool
) -> Any:
    notes = _current()
    if notes:
        notes.apply(gradients, variables)
    return apply(gradients)
