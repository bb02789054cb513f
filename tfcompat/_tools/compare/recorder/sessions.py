"""Record what sessions run: each run that updates weights, and each that predicts."""

from __future__ import annotations

import functools
import weakref
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import tf
from tfcompat._tools.compare.differences import DIRECT
from tfcompat._tools.compare.recorder import graphs, loops, private
from tfcompat._tools.compare.recorder.journal import Journal

patches = Patches(Span.RECORDING)
#: Runs the session with further fetches, and gives their values after the script's own.
Runner = Callable[[Sequence[Any]], Sequence[Any]]


class _Plan(NamedTuple):
    effects: graphs.Effects
    #: The places of the weights that it updates, in the graph's collection of trainable variables.
    updated: list[int]
    reads_weights: bool


class Sessions:
    """It looks once at the ops behind each set of fetches."""

    def __init__(self, journal: Journal, own_loops: loops.Loops) -> None:
        self._journal, self._loops = journal, own_loops
        self._plans: weakref.WeakKeyDictionary[Any, dict[Any, _Plan]] = weakref.WeakKeyDictionary()

    @patches.wrap(
        "tensorflow.python.client.session:BaseSession._do_run",
        reason="A session's steps and predictions are recorded.",
    )
    def _record_run(
        self, run: Callable[..., Any], session: Any, handle: object, *arguments: Any
    ) -> Any:
        targets, fetches, feed, *options = arguments
        if handle is not None:  # A part of a partial run.
            return run(session, handle, *arguments)
        return self._recorded(
            session,
            [*targets, *(tensor.op for tensor in fetches)],
            {(key.deref() if hasattr(key, "deref") else key).name: feed[key] for key in feed},
            lambda more: run(session, None, targets, [*fetches, *more], feed, *options),
        )

    @patches.wrap(
        "tensorflow.python.client.session:BaseSession._make_callable_from_options",
        reason="So are those that Keras has prepared.",
    )
    def _record_callable(self, make: Callable[..., Any], session: Any, options: Any) -> Any:
        names = [name.partition(":")[0] for name in (*options.target, *options.fetch)]
        roots = list(map(session.graph.get_operation_by_name, names))
        made = {(): make(session, options)}

        def run(values: Sequence[Any], keywords: Mapping[str, Any], more: Sequence[Any]) -> Any:
            key: Any = tuple(tensor.name for tensor in more)
            if key not in made:
                wider = type(options).FromString(options.SerializeToString())
                wider.fetch.extend(key)
                made[key] = make(session, wider)
            return made[key](*values, **keywords)

        def call(*values: Any, **keywords: Any) -> Any:
            runner = functools.partial(run, values, keywords)
            return self._recorded(session, roots, dict(zip(options.feed, values)), runner)

        return call

    @patches.wrap(
        "tensorflow.python.client.session:BaseSession.make_callable",
        reason="Without feeds, such a function would pass by the recorder.",
    )
    def _call_through_run(
        self,
        make: Callable[..., Any],
        session: Any,
        fetches: object,
        feed_list: object = None,
        accept_options: bool = False,
    ) -> Any:
        made = make(session, fetches, feed_list, accept_options)
        return made if feed_list is not None else functools.partial(session.run, fetches)

    @patches.wrap(
        "tensorflow.python.client.session:BaseSession.close",
        reason="The final weights must be read while they exist.",
    )
    def _record_before_closing(self, close: Callable[..., Any], session: Any) -> None:
        self._journal.close(session)
        close(session)

    def _recorded(self, session: Any, roots: list[Any], feed: dict[str, Any], run: Runner) -> Any:
        journal, graph = self._journal, session.graph
        announced = journal.announced.get()

        def inspected(is_step: bool) -> Sequence[Any]:
            wanted = journal.rerun.fetches(roots, is_step)
            values = run(list(wanted))
            own = len(values) - len(wanted)
            for take, value in zip(wanted.values(), values[own:]):
                take(value)
            return values[:own]

        if journal.is_inside.get() and not announced:
            return inspected(is_step=False) if feed else run([])
        plan = self._plan(graph, roots)
        if announced and plan.updated:
            with journal.announced.set_to(None):
                announced.begin(session)
            journal.fed.set(feed)
            return inspected(is_step=True)
        if announced:
            return run([])
        collection = graph.get_collection_ref("trainable_variables")
        variables = [private.copies(collection[place])[0] for place in plan.updated]
        training = self._loops.begin(variables, lambda: _variables_of(graph), session)
        if training:
            with self._loops.running(training):
                results = inspected(is_step=True)
            self._loops.end(training, loops.named(list(results)), feed.values())
            return results
        effects = plan.effects
        predicts = plan.reads_weights and any(map(np.ndim, feed.values()))
        if predicts and not (effects.assigns or effects.takes_gradients):
            if journal.takes_direct_calls() and any(op.outputs for op in roots):
                return journal.serve(DIRECT, "session.run", lambda: inspected(is_step=False))
        return run([])

    def _plan(self, graph: Any, roots: list[Any]) -> _Plan:
        plans, key = self._plans.setdefault(graph, {}), tuple(map(private.age_of, roots))
        if key not in plans:
            ops = list(graphs.ancestors(roots))
            effects = graphs.effects_of(ops, graph)
            places = {
                private.copies(variable)[0].op.name: place
                for place, variable in enumerate(graph.get_collection("trainable_variables"))
                if variable.dtype.is_floating
            }
            updated = sorted(places[name] for name in effects.updated if name in places)
            # A frozen graph has its weights in constants.
            reads = any(op.name in places or op.type in ("MatMul", "Conv2D") for op in ops)
            plans[key] = _Plan(effects, updated, reads)
        return plans[key]


def _variables_of(graph: Any) -> list[Any]:
    collection = graph.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)
    return [private.copies(each)[0] for each in collection]
