"""Where the parts of the recorder meet: the open trainings, and the calls that are under way."""

from __future__ import annotations

import contextlib
import threading
import weakref
from typing import Any, Callable, ContextManager, Dict, Iterator, Sequence

from tfcompat._common.state import PerThread
from tfcompat._platform.generations import framework
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import tf
from tfcompat._tools.compare.recorder import private
from tfcompat._tools.compare.recorder.served import Served
from tfcompat._tools.compare.recorder.training import Training
from tfcompat._tools.compare.recorder.weights import Weights

#: For each tensor of a session's graph, what takes its value.
Fetches = Dict[Any, Callable[[Any], object]]


class Rerun:
    """What a second run of the script does beside recording. The first run does nothing."""

    #: Keras is to make one update in each call of its compiled step.
    needs_single_steps = False

    def applied(self, journal: Journal) -> ContextManager[object]:
        """Entered for the life of the script."""
        return contextlib.nullcontext()

    def watch_layers(self, layer_class: type) -> ContextManager[object]:
        """Entered for the base class of each Keras's layers."""
        return contextlib.nullcontext()

    def begin(self, training: Training) -> None:
        """The training's first step is about to change its weights."""

    def step(self, training: Training) -> None:
        """A step has run."""

    def serving(self, entry: dict[str, Any]) -> ContextManager[object]:
        """Entered while the results of an entry of ``Served`` are computed."""
        return contextlib.nullcontext()

    def fetches(self, roots: Sequence[Any], is_step: bool) -> Fetches:
        """What else a session is to fetch when it runs these ops."""
        return {}

    def finish(self, record: dict[str, Any]) -> None:
        """Add to the run's record."""


class Journal:
    """Calls nest, as a function's does in ``fit``. Only the outermost is recorded."""

    def __init__(self, rerun: Rerun) -> None:
        self.rerun, self.served = rerun, Served()
        self.trainings: list[Training] = []
        #: By the model, or by a step and what it captures. Each holds on to those.
        self.open: dict[Any, Training] = {}
        #: This thread is in a call that is recorded as a whole.
        self.is_inside = PerThread(False)
        #: The model's training whose step Keras is about to run in this thread.
        self.announced: PerThread[Training | None] = PerThread(None)
        #: The arrays that a session was fed for that step, by their placeholders' names.
        self.fed: PerThread[dict[str, Any]] = PerThread({})
        #: The number of gradient tapes that this thread is inside of.
        self.tapes = PerThread(0)
        self.fitted: list[Model] = []
        self._described: weakref.WeakSet[Model] = weakref.WeakSet()

    def training(self, key: object, name: str, through: str, owners: list[Any]) -> Training:
        """The open training with this key, or a new one."""
        if key not in self.open:
            training = self.open[key] = Training(name, through, owners)
            training.on_begin, training.on_step = self._begin, self._step
            self.trainings.append(training)
        return self.open[key]

    def _begin(self, training: Training) -> None:
        with self.is_inside.set_to(True):
            self.rerun.begin(training)

    def _step(self, training: Training) -> None:
        with self.is_inside.set_to(True):
            self.rerun.step(training)

    @contextlib.contextmanager
    def fitting(self, model: Model, through: str) -> Iterator[Training]:
        """The time of a ``fit``, whose callbacks may train and serve other things."""
        training = self.training(id(model), model.name, through, [model])
        training.weights = None  # The model may have grown.
        training.record.pop("ended", None)
        self.fitted.append(model)
        try:
            with training.clocked(), self.announced.set_to(None), self.is_inside.set_to(False):
                yield training
        finally:
            self.fitted.remove(model)
        training.add_history(getattr(getattr(model, "history", None), "history", {}))
        training.end()

    def is_being_fitted(self, variables: Sequence[Any]) -> bool:
        """Whether one of these plain variables belongs to a model whose ``fit`` is under way."""
        weights = (each for model in self.fitted for each in framework.variables(model))
        return not {id(private.copies(each)[0]) for each in weights}.isdisjoint(map(id, variables))

    def takes_direct_calls(self) -> bool:
        """Whether a model that is called now is called for its results, and in a fixed order."""
        is_busy = self.is_inside.get() or self.tapes.get() or self.fitted
        return not is_busy and threading.current_thread() is threading.main_thread()

    def serve(self, kind: str, name: str, compute: Callable[[], Any]) -> Any:
        """Give the results of ``compute``, and record them unless this is an inner call."""
        entry = None if self.is_inside.get() else self.served.next_entry(kind, name)
        with self.is_inside.set_to(True):
            if entry is None:
                return compute()
            with self.rerun.serving(entry):
                results = compute()
            self.served.add(entry, results)
        return results

    def serve_model(self, kind: str, model: Model, compute: Callable[[], Any]) -> Any:
        """The same for a model of Keras's, whose weights are kept with its first results."""
        entries = self.served.entries
        count, results = len(entries), self.serve(kind, model.name, compute)
        if entries[count:] and model not in self._described and tf.executing_eagerly():
            self._described.add(model)
            entries[-1]["weights"] = Weights([model]).digests()
        return results

    def close(self, session: Any = None) -> None:
        """End all trainings, or those whose weights live in this session."""
        with self.is_inside.set_to(True):
            for key, training in list(self.open.items()):
                if session is None or (training.weights and training.weights.session is session):
                    if "ended" not in training.record:
                        training.end()
                    training.owners, training.weights = [], None
                    del self.open[key]
