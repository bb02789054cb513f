"""Have one run start each step from the weights of another, so that rounding cannot grow.

The leader runs first, and leaves its weights after each step. A follower judges each of its own
steps against them, and then takes them over. When the leader's room is used up, it leaves them only
for a few steps each time that their number doubles. A step is *held* if it has started from the
leader's weights, and only those are judged.
"""

from __future__ import annotations

import collections
import contextlib
from typing import Any, ContextManager, Iterator, Sequence

import numpy as np

from tfcompat._common.state import temporarily
from tfcompat._tools.compare.recorder import private
from tfcompat._tools.compare.recorder.journal import Fetches, Journal, Rerun
from tfcompat._tools.compare.recorder.reruns import one_step, taps
from tfcompat._tools.compare.recorder.reruns.anchors import Anchors
from tfcompat._tools.compare.recorder.reruns.one_step import Change, Moved, Output, sample
from tfcompat._tools.compare.recorder.training import Training
from tfcompat._tools.compare.recorder.weights import Weight

#: Without room, so many steps on end are held, and so many calls of each kind that serves.
WINDOW = 3


class _Lockstep(Rerun):
    """What both runs do. They count the steps of all their trainings together."""

    needs_single_steps = True

    def __init__(self, folder: str) -> None:
        self._anchors, self._steps = Anchors(folder), 0

    def applied(self, journal: Journal) -> ContextManager[object]:
        self._journal, self._taps = journal, taps.Taps(journal)
        return taps.patches.applied(self._taps)

    def watch_layers(self, layer_class: type) -> ContextManager[object]:
        return taps.of_layers.applied(self._taps, layer_class=layer_class)

    def fetches(self, roots: Sequence[Any], is_step: bool) -> Fetches:
        return self._taps.fetches(roots) if is_step or self._taps.is_serving else {}

    def _place_of(self, training: Training) -> tuple[int, int]:
        return self._journal.trainings.index(training), training.record["count"]

    def _gradients(self, training: Training, by_age: dict[int, Any]) -> list[Any]:
        assert training.weights
        handles = (private.handle_of(each.copies[0]) for each in training.weights.all)
        return [by_age.get(private.age_of(each)) for each in handles]


class Leader(_Lockstep):
    """The reference's second run."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._has_skipped = False
        self._late_calls: collections.Counter[str] = collections.Counter()

    def step(self, training: Training) -> None:
        self._steps += 1
        outputs, gradients = self._taps.take_out()
        is_sparse = self._has_skipped = self._has_skipped or not self._anchors.has_room
        if not is_sparse or self._steps - (1 << self._steps.bit_length() - 1) <= WINDOW:
            content = {
                "place": self._place_of(training),
                "outputs": {key: tuple(each) for key, each in outputs.items()},
                "gradients": self._gradients(training, gradients),
                "weights": self._weights(self._journal.open.values() if is_sparse else [training]),
            }
            self._anchors.write(f"step {self._steps}", content)

    @contextlib.contextmanager
    def serving(self, entry: dict[str, Any]) -> Iterator[None]:
        name = f"{entry['kind']} {entry['number']}"
        self._late_calls[entry["kind"]] += self._has_skipped
        if self._has_skipped and self._late_calls[entry["kind"]] <= WINDOW:
            self._anchors.write(f"before {name}", self._weights(self._journal.open.values()))
        with temporarily(self._taps, is_serving=True):
            yield
        self._anchors.write(name, {k: tuple(each) for k, each in self._taps.take_out()[0].items()})

    def _weights(self, trainings: Any) -> dict[int, list[Any]]:
        return {
            self._place_of(training)[0]: [
                (weight.path, weight.rank, value if value.dtype.kind == "f" else None)
                for weight, value in training.weights.read()
            ]
            for training in trainings
            if training.weights
        }


class Follower(_Lockstep):
    """Adds ``lockstep`` to its record, and takes from it all that rounding has had time to move."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        #: The trainings that have made a step since they last took over the leader's weights.
        self._adrift: set[Training] = set()
        #: Those in which that has happened at any time, so that their optimizers' slots differ.
        self._drifted: set[Training] = set()
        self._before: dict[Training, dict[str, np.ndarray]] = {}
        self._judges: dict[Training, one_step.Backward] = collections.defaultdict(one_step.Backward)
        self._held, self._noise = 0, 0.0
        self._change: dict[str, Any] | None = None

    def begin(self, training: Training) -> None:
        self._before[training] = {weight.path: sample(v) for weight, v in _values(training)}

    def step(self, training: Training) -> None:
        self._steps += 1
        is_one_update, (outputs, gradients) = not self._taps.has_repeated, self._taps.take_out()
        left = self._anchors.read(f"step {self._steps}")
        left = left if left and left["place"] == self._place_of(training) else None
        is_held = bool(left) and not self._adrift
        if is_held:
            self._held += 1
            self._judge(training, left, outputs, gradients, is_one_update)
        if not (is_held and is_one_update):
            self._drifted.add(training)
            for step in training.record["steps"][-1:]:
                if step["step"] == training.record["count"]:
                    step["values"] = {}
        self._adrift.add(training)
        self._take_over(left["weights"] if left else {})

    @contextlib.contextmanager
    def serving(self, entry: dict[str, Any]) -> Iterator[None]:
        name = f"{entry['kind']} {entry['number']}"
        self._take_over(self._anchors.read(f"before {name}") or {})
        with temporarily(self._taps, is_serving=True):
            yield
        found = self._forward(self._anchors.read(name) or {}, self._taps.take_out()[0])
        entry["is_adrift"] = bool(self._adrift)
        entry["layer"] = found.change and found.change._asdict()

    def finish(self, record: dict[str, Any]) -> None:
        for training, judge in self._judges.items():
            self._note(training, judge.at_the_end())
        for training in self._drifted:
            training.record.update(history={}, final=None)
        record["lockstep"] = {
            "steps": self._steps,
            "held": self._held,
            "is_whole": not self._drifted,
            "noise": self._noise,
            "change": self._change,
        }

    def _forward(self, expected: dict[str, Any], outputs: dict[str, Output]) -> one_step.Forward:
        found = one_step.forward({key: Output(*each) for key, each in expected.items()}, outputs)
        self._noise = max(self._noise, found.noise * (not self._adrift))
        return found

    def _judge(
        self, training: Training, left: Any, outputs: Any, by_age: Any, is_one_update: bool
    ) -> None:
        step, found = training.record["count"], self._forward(left["outputs"], outputs)
        if found.change and found.reaches_the_end:
            self._note(training, (step, found.change))
        own = {weight.path: value for weight, value in _values(training)}
        gradients = dict(zip(own, self._gradients(training, by_age)))
        moved = []
        for weight, index, value in _paired(training, left["weights"][left["place"][0]]):
            pair = left["gradients"][index], gradients[weight.path]
            after = sample(value), sample(own[weight.path])
            before = self._before[training].get(weight.path, after[0])
            known = pair if pair[0] is not None and pair[1] is not None else None
            is_bias = value.ndim <= 1 or "bias" in weight.name
            if is_one_update or not weight.is_statistic:
                moved.append(Moved(weight.name, weight.is_statistic, is_bias, before, after, known))
        # Within several updates, rounding has had time to grow.
        same_history = is_one_update and training not in self._drifted
        self._note(training, self._judges[training].judge(step, moved, found.noise, same_history))

    def _note(self, training: Training, found: tuple[int, Change] | None) -> None:
        if found and not self._change:
            where = {"training": training.record["name"], "step": found[0]}
            self._change = {**where, **found[1]._asdict(), "size": float(found[1].size)}

    def _take_over(self, weights: dict[int, Any]) -> None:
        for index, stored in weights.items():
            for training in self._journal.trainings[index : index + 1]:
                if training.weights:
                    pairs = [(weight, value) for weight, _, value in _paired(training, stored)]
                    training.weights.write(pairs)
                    self._before[training] = {weight.path: sample(v) for weight, v in pairs}
                    self._adrift.discard(training)


def _values(training: Training) -> Iterator[tuple[Weight, np.ndarray]]:
    assert training.weights
    return training.weights.read()


def _paired(training: Training, stored: Sequence[Any]) -> Iterator[tuple[Weight, int, np.ndarray]]:
    """Each weight from the oldest on, with the place and the value of the leader's."""
    assert training.weights
    by_path = {path: index for index, (path, _, _) in enumerate(stored)}
    by_rank = {rank: index for index, (_, rank, _) in enumerate(stored)}
    for weight in sorted(training.weights.all, key=lambda each: each.rank):
        index = by_path.get(weight.path, by_rank.get(weight.rank))
        value = None if index is None else stored[index][2]
        if index is not None and value is not None and weight.copies[0].shape == value.shape:
            yield weight, index, value
