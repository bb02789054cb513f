"""Judge a step that two runs have made from the same weights, where rounding has had no time.

What rounding can do to a step depends on the model, so no fixed tolerance will do. A layer is held
to what the layers before it have shown, and an update to what its gradients have.
"""

from __future__ import annotations

import math
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from tfcompat._tools.compare.differences import JUMP, SMALLEST_SCALE

#: The key and the name of the output that is the loss.
LOSS = "the loss"
#: A tensor is looked at in at most this many places.
SAMPLES = 4096
#: An output may differ by this much, or by ``JUMP`` times the largest difference before it.
FLOOR = 1e-4
#: A unit that rounding moves across the bend of a ReLU changes all gradients before it, by about
#: the square root of the outputs' difference. In a small net that is rare, but then it is large. So
#: a gradient may differ by this much, and by any amount in fewer than ``STREAK`` steps on end.
GRADIENT_FLOOR, STREAK = 0.02, 3
#: An update may differ by this much more than its gradients explain.
UPDATE_FLOOR = 2e-3
#: An optimizer remembers a gradient that differed. This much of the doubt is left after a step.
MEMORY = 0.99


class Output(NamedTuple):
    """What one call of a layer gave."""

    name: str
    shape: list[int]
    #: The spacing of its numbers, if they have fewer bits than float32.
    precision: float
    values: np.ndarray


class Change(NamedTuple):
    """A difference that rounding does not explain."""

    #: ``output``, ``gradient``, ``update`` or ``statistic``.
    kind: str
    name: str
    size: float


class Moved(NamedTuple):
    """Samples of one weight. The pairs hold the reference's and this run's."""

    name: str
    is_statistic: bool
    #: A bias before a normalisation has only rounding for a gradient, which Adam blows up.
    is_bias: bool
    before: np.ndarray
    after: tuple[np.ndarray, np.ndarray]
    gradients: tuple[np.ndarray, np.ndarray] | None


def sample(value: Any) -> np.ndarray:
    """Entries from all over an array, at places that depend on its size alone."""
    flat = np.asarray(value).reshape(-1)
    if flat.size > SAMPLES:  # The golden ratio keeps them off any row's stride.
        flat = flat[(np.arange(SAMPLES) * 0.6180339887498949 % 1 * flat.size).astype("int64")]
    return np.nan_to_num(flat.astype("float32"), copy=False).clip(-1e30, 1e30)


def _apart(a: np.ndarray, b: np.ndarray, floor: float = 0.0) -> float:
    return _rms(np.subtract(a, b, dtype="float64")) / (max(_rms(a), _rms(b), floor) or 1.0)


def _rms(values: np.ndarray) -> float:
    return math.sqrt(np.square(values, dtype="float64").sum() / (values.size or 1))


class Forward(NamedTuple):
    """What the outputs of one pass through the model show."""

    #: The first output that differs by more than rounding explains.
    change: Change | None
    #: That difference, or another, is still there at the end of the pass.
    reaches_the_end: bool
    #: The largest difference that rounding explains.
    noise: float


def forward(expected: Mapping[str, Output], seen: Mapping[str, Output]) -> Forward:
    """Go through the outputs that both runs have, in the reference's order."""
    change, noise, sizes = None, 0.0, []
    for key, first in expected.items():
        if key in seen and seen[key].shape == first.shape:
            size = _apart(first.values, seen[key].values, SMALLEST_SCALE * (first.name == LOSS))
            if size <= max(FLOOR, JUMP * noise, 4 * first.precision):
                noise = noise if change else max(noise, size)
            elif change is None:
                change = Change("output", first.name, size)
            sizes.append(size)
    return Forward(change, max(sizes[-3:], default=0) > FLOOR, noise)


class Backward:
    """Judges the gradients and updates of one training, step after step."""

    def __init__(self) -> None:
        self._doubts: dict[int, np.ndarray] = {}
        self._shared_doubt = 0.0
        #: For each change that must last to count: the step at which it began, and its length.
        self._streaks: dict[tuple[str, str], tuple[int, Change, int]] = {}
        self._steps = 0

    def judge(
        self, step: int, weights: Sequence[Moved], noise: float, same_history: bool
    ) -> tuple[int, Change] | None:
        """Give a change and the step at which it began, once it is certain.

        ``weights`` come from the oldest to the newest. With ``same_history``, all earlier steps
        were made from the same weights too, so that the optimizers' slots agree.
        """
        self._steps += 1
        self._remember(weights)
        lasting = list(_gradients(weights, noise))
        certain = [] if lasting else list(self._updates(weights, noise, same_history, lasting))
        streaks, self._streaks = self._streaks, {}
        for change in lasting:
            began, first, length = streaks.get(change[:2], (step, change, 0))
            self._streaks[change[:2]] = began, first, length + 1
        return self._longer_than(STREAK - 1) or next(((step, each) for each in certain), None)

    def at_the_end(self) -> tuple[int, Change] | None:
        """Give a change that was there in all steps, if they were too few for a streak."""
        return self._longer_than(self._steps - 1)

    def _longer_than(self, steps: int) -> tuple[int, Change] | None:
        return next((each[:2] for each in self._streaks.values() if each[2] > steps), None)

    def _updates(
        self, weights: Sequence[Moved], noise: float, same_history: bool, lasting: list[Change]
    ) -> Iterator[Change]:
        ratios = []
        for index, weight in enumerate(weights):
            expected, seen = (each.astype("float64") - weight.before for each in weight.after)
            # A float32 weight cannot show its update more finely than this.
            grain = 2.0**-22 * np.maximum(abs(weight.before), abs(weight.after[0]))
            off = np.maximum(abs(seen - expected) - grain, 0)
            typical = max(abs(expected).mean(), abs(seen).mean()) if off.size else 0.0
            if not typical:
                continue
            if weight.is_statistic:
                size = off.max() / _scale_of_statistic(*weights[index : index + 2])
                if size > max(FLOOR, JUMP * noise):
                    yield Change("statistic", weight.name, size)
                continue
            clear = abs(expected) > 1e3 * grain
            ratios.append(seen[clear] / expected[clear])
            size = off.mean() / typical
            if same_history and weight.gradients:
                doubt = 10 * self._doubts[index] + self._shared_doubt
                # Where a gradient is mostly rounding, its update may be anything.
                allowed = np.where(doubt > 0.5, off, doubt * np.maximum(abs(expected), typical))
                if np.maximum(off - allowed, 0).mean() > UPDATE_FLOOR * typical:
                    yield Change("update", weight.name, size)
            elif same_history and size > _gradient_limit(noise) and not weight.is_bias:
                lasting.append(Change("update", weight.name, size))
        joined = np.concatenate([[], *ratios])
        if joined.size:
            factor = float(np.median(joined))
            if not same_history:  # The slots have drifted, and only the update's size can be told.
                factor = float(np.median(abs(joined)))
            if not 1 / 3 < factor < 3 and joined.size > 100:
                yield Change("update", "all weights", abs(factor - 1))
            elif same_history and abs(factor - 1) > UPDATE_FLOOR + self._shared_doubt:
                lasting.append(Change("update", "all weights", abs(factor - 1)))

    def _remember(self, weights: Sequence[Moved]) -> None:
        """Note how far the gradients differ, entry by entry and, as clipping sees them, in all."""
        pairs = [each.gradients for each in weights if each.gradients]
        if pairs:
            expected, seen = map(np.concatenate, zip(*pairs))
            self._shared_doubt = max(MEMORY * self._shared_doubt, _apart(expected, seen))
        for index, weight in enumerate(weights):
            if weight.gradients:
                a, b = weight.gradients
                apart = abs(a - b) / np.maximum(np.maximum(abs(a), abs(b)), 1e-37)
                self._doubts[index] = np.maximum(MEMORY * self._doubts.get(index, 0), apart)


def _scale_of_statistic(statistic: Moved, following: Moved | None = None) -> float:
    """A mean may be nothing but rounding, so it is measured by the spread, which is made next."""
    scales = [abs(statistic.after[0]).max(), SMALLEST_SCALE]
    if following and "mean" in statistic.name and "variance" in following.name:
        scales.append(math.sqrt(abs(following.after[0]).max()))
    return float(max(scales))


def _gradient_limit(noise: float) -> float:
    return max(GRADIENT_FLOOR, JUMP * math.sqrt(noise))


def _gradients(weights: Sequence[Moved], noise: float) -> Iterator[Change]:
    """From the last layer back. A gradient that is nothing but rounding counts as a small one."""
    known = [(each.name, each.gradients) for each in reversed(weights) if each.gradients]
    floor = 1e-2 * max((_rms(pair[0]) for _, pair in known), default=0)
    for name, (expected, seen) in known:
        size = _apart(expected, seen, floor)
        if size > _gradient_limit(noise):
            yield Change("gradient", name, size)
