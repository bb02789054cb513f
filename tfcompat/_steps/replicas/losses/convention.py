"""Tell whether a step of ``run_replica`` is written for one device.

By TensorFlow's rule, the replicas' gradients are added up, so each replica's loss must be its part
of the whole. The step is traced once more, alone on the whole batch. It follows the rule if each
term of a replica's loss is that replica's part of the same term there. A mean that is divided by
the count is such a part only while all replicas have equally many rows.
"""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple, Sequence

from tfcompat._platform.tf import dims, is_tensor
from tfcompat._steps.replicas import slices
from tfcompat._steps.replicas.losses.counts import Counts
from tfcompat._steps.replicas.losses.notes import LossNotes
from tfcompat._steps.replicas.losses.terms import Term
from tfcompat._steps.replicas.rows.layouts import MEAN, SUM, Layout, Rows


class Alone(NamedTuple):
    """The step, traced on one replica."""

    notes: LossNotes
    #: It had all rows of the batch. If not, it had those of one replica, or the step has no batch.
    has_all_rows: bool


class ForOneDevice(NamedTuple):
    """The finding that a step is written for one device."""

    #: An op that shows it.
    op: Any
    has_all_rows: bool
    #: For the leaves of its result: whether each was a replica's rows, its part or its own mean.
    results: dict[int, Layout]


def judge(counts: Counts, trace_alone: Callable[[], Alone]) -> ForOneDevice | None:
    """Find what shows that a step is written for one device.

    ``None`` if the step follows the rule. ``counts`` is of its trace on the replicas.
    """
    notes = counts.notes
    terms, lookups = notes.losses(), _lookups_without_rows(notes)
    assigned = [each for each in notes.assigned if notes.graph.stems_from_batch([each])]
    if all(term.knows_replicas for term in terms) and not (lookups or assigned):
        return None
    alone = trace_alone()
    comparison = _Comparison(counts, alone)
    pairs = [
        each for each in comparison.pairs(terms, alone.notes.losses()) if not each[0].knows_replicas
    ]
    whole = [
        term
        for term, other in pairs
        if not comparison.is_part(term, other) and comparison.is_telling(term)
    ]
    counts.require_known(whole)
    showing = [term for term in whole if not counts.of(term)]
    showing += [term for term, other in pairs if comparison.weights_rows_unevenly(term, other)]
    shown_by = [term.normaliser or term.origins[0].op for term in showing]
    if alone.has_all_rows and not comparison.has_part_of_slices():
        shown_by += [each.op for each in lookups]
    shown_by += [each.op for each in assigned]
    return ForOneDevice(shown_by[0], alone.has_all_rows, comparison.results()) if shown_by else None


def _lookups(notes: LossNotes) -> list[Any]:
    return [each for found in notes.sparse_gradients() for each in slices.lookups(found.indices)]


def _lookups_without_rows(notes: LossNotes) -> list[Any]:
    return [each for each in _lookups(notes) if not notes.graph.stems_from_batch([each])]


class _Comparison:
    def __init__(self, counts: Counts, alone: Alone) -> None:
        self._counts, self._notes, self._alone = counts, counts.notes, alone
        self._by_rows = self._notes.graph.rows / alone.notes.graph.rows

    def pairs(self, terms: Sequence[Term], others: Sequence[Term]) -> list[tuple[Term, Term]]:
        """A step that computes something else when it is alone knows that it has peers."""
        return list(zip(terms, others)) if len(terms) == len(others) else []

    def is_part(self, term: Term, alone: Term) -> bool:
        """Whether the replicas' terms add up to the other."""
        shares = [1 / self._counts.replicas, *[self._by_rows] * self._alone.has_all_rows]
        fits = any(math.isclose(term.size, alone.size * share, rel_tol=1e-3) for share in shares)
        return term.is_part or (fits and not term.is_coupled)

    def is_telling(self, term: Term) -> bool:
        """A plain sum can be a replica's part in ways that the batch does not show."""
        graph = self._notes.graph
        if term.normaliser is not None:
            return True
        if not self._alone.has_all_rows:
            return False
        if graph.stems_from_batch(term.origins):  # Python may have divided by rows times replicas.
            divisible = term.divisor % (graph.rows * self._counts.replicas) == 0
            return not (divisible and self._counts.is_read)
        return not graph.stems_from_draw(term.origins)

    def weights_rows_unevenly(self, term: Term, alone: Term) -> bool:
        """Whether a mean is divided by the count, although the replicas' rows differ in number."""
        replicas = self._counts.replicas
        if not self._alone.has_all_rows or self._alone.notes.graph.rows % replicas == 0:
            return False
        is_divided = math.isclose(term.size * replicas, alone.size, rel_tol=1e-3)
        is_divided = is_divided or self._counts.of(term) is not None
        return is_divided and self._notes.graph.stems_from_batch(term.origins)

    def has_part_of_slices(self) -> bool:
        """Whether the replicas' sparse gradients together have as many slices as one device's."""
        own, alone = (
            sum(map(notes.graph.elements, _lookups(notes)))
            for notes in (self._notes, self._alone.notes)
        )
        return math.isclose(own, alone * self._by_rows)

    def results(self) -> dict[int, Layout]:
        """The layouts that the step's results had by the rule."""
        found: dict[int, Layout] = {}
        for at, (own, alone) in enumerate(zip(self._notes.results, self._alone.notes.results)):
            if not (is_tensor(own) and is_tensor(alone)):
                continue
            rows, all_rows = ((dims(each) or [0])[0] for each in (own, alone))
            pairs = self.pairs(self._notes.graph.of(own), self._alone.notes.graph.of(alone))
            if rows is None or rows != all_rows:
                found[at] = Rows()
            elif own.dtype.is_floating or own.dtype.is_integer:
                is_part = any(self.is_part(*pair) and pair[0].size for pair in pairs)
                found[at] = SUM if is_part else MEAN
        return found
