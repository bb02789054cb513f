"""Write a traced loss as a sum of terms, each with the way in which it grows with the batch.

Only the linear ops at the end of the loss are read: sums, means and products. Whatever they start
from counts as 1 in every element, so the size of a term says how its rows are weighted.
"""

from __future__ import annotations

import itertools
from typing import Callable, Iterable, NamedTuple, Sequence

import numpy as np

from tfcompat._platform import graphs
from tfcompat._platform.protocols import Operation, Tensor
from tfcompat._platform.tf import dims

#: A sum with more terms lies inside the network, and is taken as one.
_MOST_TERMS = 64
#: So is whatever lies more ops than this behind the loss.
_DEPTH = 150
_PASSING = """Cast CheckNumerics EnsureShape Enter Exit ExpandDims Identity Neg NextIteration
    PlaceholderWithDefault Reshape Squeeze StopGradient Switch Transpose""".split()  # noqa: SIM905
_ADDING = ("Add", "AddN", "AddV2", "Merge", "Pack", "Sub")
DIVIDING = ("Div", "DivNoNan", "RealDiv")


class Scaling(NamedTuple):
    """An op that multiplies or divides by the number of replicas, or by a number equal to it."""

    op: Operation
    #: Its place among those that the step makes.
    number: int
    #: 1 if it makes a value larger, and -1 if it makes it smaller.
    power: int


class Term(NamedTuple):
    """One term of a sum."""

    size: float = 1.0
    #: The power of the number of rows in ``size``: 1 for a sum over the rows, and 0 for a mean.
    degree: int = 0
    #: The tensors that it starts from. A constant has none.
    origins: tuple[Tensor, ...] = ()
    #: The op that takes a mean in it, or that bends a value which covers all rows, as a root does.
    normaliser: Operation | None = None
    #: It is bent in that way, so that no weight makes the replicas' terms add up to the true one.
    is_coupled: bool = False
    #: It has been made a replica's part of the whole, as by ``average_loss``.
    is_part: bool = False
    #: It uses what the step has got from the other replicas.
    is_exchanged: bool = False
    #: The product of the constants that it is divided by.
    divisor: float = 1.0
    #: The outermost comes first.
    scalings: tuple[Scaling, ...] = ()

    def times(self, other: Term) -> Term:
        """The product of two terms."""
        return Term(
            self.size * other.size,
            self.degree + other.degree,
            self.origins + other.origins,
            self.normaliser or other.normaliser,
            self.is_coupled or other.is_coupled,
            self.is_part or other.is_part,
            self.is_exchanged or other.is_exchanged,
            self.divisor * other.divisor,
            self.scalings + other.scalings,
        )

    def inverse(self) -> Term:
        """One over the term."""
        scalings = tuple(each._replace(power=-each.power) for each in self.scalings)
        divisor = 1.0 if self.origins or self.degree else self.size
        return self._replace(
            size=1 / (self.size or 1), degree=-self.degree, divisor=divisor, scalings=scalings
        )

    @property
    def knows_replicas(self) -> bool:
        """Whether the step has plainly written it for replicas."""
        return self.is_part or self.is_exchanged

    @property
    def reductions(self) -> list[Scaling]:
        """The scalings that make it smaller."""
        return [each for each in self.scalings if each.power < 0]


class Terms:
    """Reads the graph of one replica's step."""

    def __init__(self, batch: Sequence[Tensor], rows: int) -> None:
        """``rows`` is the number of the replica's rows, or any number if the graph has none."""
        self._batch, self.rows = batch, rows
        #: By ``id``: tensors that stand for others, such as a conversion for its source.
        self.stands_for: dict[int, Tensor] = {}
        #: By ``id``: the tensors whose term is given.
        self.given: dict[int, Term] = {}
        #: By the ``id`` of their ops.
        self.scalings: dict[int, Scaling] = {}
        self._known: dict[int, list[Term]] = {}
        self._depth = 0

    def of_total(self, tensor: Tensor) -> list[Term]:
        """The terms of a tensor's sum, as a gradient takes it, but for constants."""
        return [each.times(self._count(tensor)) for each in self.of(tensor) if each.origins]

    def of(self, tensor: Tensor) -> list[Term]:
        """The terms of each element."""
        if id(tensor) not in self._known:
            self._known[id(tensor)] = []  # A loop of TensorFlow 1 leads back to it.
            self._depth += 1
            terms = self._read(tensor) if self._depth < _DEPTH else None
            self._depth -= 1
            fits = terms is not None and len(terms) <= _MOST_TERMS
            self._known[id(tensor)] = terms if terms is not None and fits else [self._start(tensor)]
        return self._known[id(tensor)]

    def elements(self, tensor: Tensor) -> float:
        """The number of a tensor's elements."""
        return self._count(tensor).size

    def stems_from_batch(self, tensors: Iterable[Tensor]) -> bool:
        """Whether one of the tensors is computed from the batch's values."""
        batch = set(map(id, self._batch))
        return self._has_ancestor(tensors, lambda tensor: id(tensor) in batch)

    def stems_from_draw(self, tensors: Iterable[Tensor]) -> bool:
        """Whether one of them is computed from random numbers, which each replica draws."""
        kinds = ("Random", "Multinomial", "TruncatedNormal", "Rng")
        return self._has_ancestor(tensors, lambda it: any(kind in it.op.type for kind in kinds))

    def _has_ancestor(
        self, tensors: Iterable[Tensor], wanted: Callable[[Tensor], bool], scalars: bool = False
    ) -> bool:
        seen, todo = set(), list(tensors)
        while todo:
            tensor = todo.pop()
            if wanted(tensor):
                return True
            if id(tensor) not in seen and tensor.op.type not in ("Shape", "Size"):
                seen.add(id(tensor))
                outer = self.stands_for.get(id(tensor), graphs.captured_from(tensor))
                inputs = tensor.op.inputs if outer is None else [outer]
                todo += [each for each in inputs if not scalars or dims(each) == []]
        return False

    def _start(self, tensor: Tensor) -> Term:
        """What is not read. A single number that covers the batch has been bent on its way."""
        if dims(tensor) != []:
            return Term(origins=(tensor,))
        if self._has_ancestor([tensor], lambda each: id(each) in self.given, scalars=True):
            return Term(origins=(tensor,), is_exchanged=True)
        if not self.stems_from_batch([tensor]):
            return Term(origins=(tensor,))
        return Term(origins=(tensor,), normaliser=tensor.op, is_coupled=True)

    def _read(self, tensor: Tensor) -> list[Term] | None:
        op, outer = tensor.op, self.stands_for.get(id(tensor), graphs.captured_from(tensor))
        if id(tensor) in self.given:
            return [self.given[id(tensor)]]
        if outer is not None or op.type in _PASSING:
            return self.of(op.inputs[0] if outer is None else outer)
        if op.type in _ADDING or (op.type.startswith("Select") and dims(tensor) == []):
            operands = op.inputs[op.type.startswith("Select") :]
            return [term for each in operands for term in self.of(each)]
        if op.type in ("Mul", "MulNoNan", *DIVIDING):
            return self._product(op)
        if op.type in ("Sum", "Mean", "L2Loss"):
            return self._reduced(op)
        if graphs.holds_graph(op):
            return self._within(tensor) if dims(tensor) == [] else None
        return self._number(tensor)

    def _product(self, op: Operation) -> list[Term] | None:
        first, second = map(self.of, op.inputs)
        if op.type in DIVIDING:
            if not second:
                return None
            # The rest of a denominator keeps it away from zero.
            second = [
                max(second, key=lambda term: (term.knows_replicas, bool(term.origins))).inverse()
            ]
        own = Term(scalings=(self.scalings[id(op)],) if id(op) in self.scalings else ())
        return [own.times(one).times(other) for one, other in itertools.product(first, second)]

    def _reduced(self, op: Operation) -> list[Term] | None:
        source = op.inputs[0]
        if op.type == "L2Loss":
            return [self._count(source)._replace(origins=(source,))]
        axes = graphs.static_value(op.inputs[1])
        if axes is None and dims(op.outputs[0]) != []:
            return None
        count = self._count(source, None if axes is None else axes.ravel().tolist())
        return [
            each.times(Term(normaliser=op) if op.type == "Mean" else count)
            for each in self.of(source)
        ]

    def _count(self, tensor: Tensor, axes: Sequence[int] | None = None) -> Term:
        """The product of the sizes on these axes or on all. The first that fits is the rows'."""
        sizes: list[int | None] = [None] if dims(tensor) is None else dims(tensor) or []
        chosen = range(len(sizes)) if axes is None else [at % (len(sizes) or 1) for at in axes]
        if None in sizes:
            rows = sizes.index(None)
        else:
            has_rows = self.rows in sizes and self.stems_from_batch([tensor])
            rows = sizes.index(self.rows) if has_rows else -1
        known = [
            self.rows if at == rows else size or 1 for at, size in enumerate(sizes) if at in chosen
        ]
        return Term(float(np.prod(known)), int(rows in chosen))

    def _within(self, tensor: Tensor) -> list[Term]:
        """The terms of each branch, of one round of a loop, or of a called function."""
        terms = []
        for graph in graphs.graphs_of(tensor.op):
            outer = list(tensor.op.inputs)[len(tensor.op.inputs) - len(graph.inputs) :]
            self.stands_for.update(zip(map(id, graph.inputs), outer))
            terms += self.of(graph.outputs[tensor.value_index])
        return terms

    def _number(self, tensor: Tensor) -> list[Term] | None:
        """A constant, or a size that the graph measures."""
        op = tensor.op
        if dims(tensor) != []:
            return None
        if op.type == "Size":
            return [self._count(op.inputs[0])]
        if op.type not in ("Prod", "StridedSlice"):
            value = graphs.static_value(tensor)
            is_number = value is not None and value.dtype.kind in "iuf"
            return [Term(abs(float(value)))] if is_number else None
        sizes, given = op.inputs[0], graphs.static_value(op.inputs[1])
        if given is None or len(dims(sizes) or ()) != 1:
            return None
        at = None if op.type == "Prod" else given.tolist()
        if sizes.op.type == "Shape":
            return [self._count(sizes.op.inputs[0], at)]
        known = graphs.static_value(sizes)
        return None if known is None else [Term(abs(float(np.prod(known[at or ...]))))]
