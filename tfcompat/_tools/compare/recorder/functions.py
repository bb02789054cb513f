"""Record the calls of compiled functions: each that updates weights, and each that predicts."""

from __future__ import annotations

import weakref
from typing import Any, Callable, NamedTuple, Sequence

from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import is_variable, tf
from tfcompat._tools.compare.differences import DIRECT
from tfcompat._tools.compare.recorder import graphs, loops, private
from tfcompat._tools.compare.recorder.journal import Journal

patches = Patches(Span.RECORDING)


class _Plan(NamedTuple):
    effects: graphs.Effects
    #: The places among its inputs of all variables, and of those that it updates.
    variables: list[int]
    updated: list[int]


class Functions:
    """It looks once at each function's graph."""

    def __init__(self, journal: Journal, own_loops: loops.Loops) -> None:
        self._journal, self._loops = journal, own_loops
        self._plans: weakref.WeakKeyDictionary[Any, _Plan] = weakref.WeakKeyDictionary()
        #: By a handle's age, the first copy of its variable if that is trainable.
        self._weights: dict[int, Callable[[], Any] | None] = {}

    @patches.wrap(
        "tensorflow.python.eager.function:ConcreteFunction._call_flat",
        reason="A compiled step or prediction of the script's own is recorded.",
        when="keras_knows_strategies",
    )
    def _record_call(
        self, call: Callable[..., Any], function: Any, inputs: Any, *args: object, **kwargs: object
    ) -> Any:
        inputs = list(inputs)  # Up to 2.3 they come from a generator.

        def run() -> Any:
            return call(function, inputs, *args, **kwargs)

        journal = self._journal
        announced = journal.announced.get()
        if announced and not announced.weights and tf.executing_eagerly():
            if self._plan(function.graph).updated:  # Its trace has built the model.
                announced.begin()
        if journal.is_inside.get() or not tf.executing_eagerly():
            return run()
        plan = self._plan(function.graph)
        if not plan.variables:
            return run()
        given = [*inputs, *function.captured_inputs]
        training = self._loops.begin(self._among(given, plan.updated), private.eager_variables)
        if training:
            with self._loops.running(training):
                results = run()
            self._loops.end(training, loops.named(results), inputs)
            return results
        if not (plan.effects.assigns or plan.effects.takes_gradients):
            if journal.takes_direct_calls() and self._among(given, plan.variables):
                return journal.serve(DIRECT, function.graph.name, run)
        return run()

    def _plan(self, graph: Any) -> _Plan:
        if graph not in self._plans:
            effects = graphs.effects_of(graph.get_operations(), graph)
            places = [at for at, each in enumerate(graph.inputs) if each.dtype == tf.resource]
            updated = [at for at in places if graph.inputs[at].op.name in effects.updated]
            self._plans[graph] = _Plan(effects, places, updated)
        return self._plans[graph]

    def _among(self, inputs: Sequence[Any], places: Sequence[int]) -> list[Any]:
        """The trainable variables whose handles stand at these places."""
        handles = (inputs[place] for place in places if place < len(inputs))
        ages = [private.age_of(each.handle if is_variable(each) else each) for each in handles]
        if not all(map(self._weights.__contains__, ages)):
            self._weights = dict.fromkeys([*self._weights, *ages])
            for variable in loops.trainable(private.eager_variables()):
                self._weights[private.age_of(private.handle_of(variable))] = weakref.ref(variable)
        return [reference() for reference in map(self._weights.get, ages) if reference]
