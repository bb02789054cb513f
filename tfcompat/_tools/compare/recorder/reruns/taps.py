"""Sample each layer's output and each weight's gradient, while the script computes them."""

from __future__ import annotations

import collections
import itertools
import re
import weakref
from typing import Any, Callable, Sequence

import numpy as np

from tfcompat._common.state import PerThread, state
from tfcompat._platform.libraries import is_library
from tfcompat._platform.named_release import NamedRelease
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.tf import has, is_tensor, is_variable, nest, tf
from tfcompat._tools.compare.recorder import graphs, private
from tfcompat._tools.compare.recorder.journal import Fetches, Journal
from tfcompat._tools.compare.recorder.reruns.one_step import LOSS, Output, sample

patches = Patches(Span.RECORDING)
of_layers = Patches(Span.RECORDING)
#: An eager loop that never updates must not fill the memory.
MOST_SAMPLES = 10_000
#: In a session's graph that has no layers, these ops stand in for them.
_PRODUCTS = ("MatMul", "Conv2D", "Conv3D", "DepthwiseConv2dNative")
#: What a tap takes: a layer's key and name, or the age of a variable for its gradient.
Label = Any


class Taps:
    """Holds the samples that have come since they were last taken out."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.is_serving = False
        self._numbers = itertools.count()
        #: By the tap's number: its label, the shape, the precision and the sample.
        self._samples: dict[int, tuple[Label, list[int], float, np.ndarray]] = {}
        #: A tap was passed more than once, as by a compiled loop over several steps.
        self.has_repeated = False
        #: Releases name layers differently, so a key is a class and a number within it.
        self._keys: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self._of_class: collections.Counter[str] = collections.Counter()
        self._caller: PerThread[Any] = PerThread(None)
        self._in_sessions: dict[Any, list[tuple[int, Label, Any]]] = {}
        self._fetches: dict[Any, Fetches] = {}

    def take_out(self) -> tuple[dict[str, Output], dict[int, np.ndarray]]:
        """The outputs in the order of their calls, and the gradients by their variables' ages."""
        outputs: dict[str, Output] = {}
        gradients: dict[int, np.ndarray] = {}
        calls: collections.Counter[str] = collections.Counter()
        samples, self._samples, self.has_repeated = self._samples, {}, False
        for _, (label, shape, precision, values) in sorted(samples.items()):
            if isinstance(label, int):
                gradients[label] = gradients.get(label, 0) + values
            else:
                key, name = label
                calls[key] += 1
                outputs[f"{key} {calls[key]}"] = Output(name, shape, precision, values)
        return outputs, gradients

    def fetches(self, roots: Sequence[Any]) -> Fetches:
        """The taps among the ops that a session is about to run for these ``roots``."""
        key = tuple(roots)
        if key not in self._fetches:
            running = sorted(graphs.ancestors(roots), key=private.age_of)
            taps = [tap for op in running for tap in self._in_sessions.get(op, ())]
            if all(isinstance(label, int) for _, label, _ in taps):
                products = (op for op in running if op.type in _PRODUCTS and "grad" not in op.name)
                taps += [
                    (next(self._numbers), (op.name, f"{op.name} ({op.type})"), op.outputs[0])
                    for op in products
                ]
            self._fetches[key] = {
                tensor: self._taker(number, label, tensor.dtype, None)
                for number, label, tensor in taps
                if private.can_be_fetched(tensor)
            }
        return self._fetches[key]

    @of_layers.wrap(
        "<the Layer of each Keras>.__call__",
        on=lambda layer_class: [layer_class],
        reason="A second run finds the first layer whose output differs.",
    )
    def _tap_output(
        self, call: Callable[..., Any], layer: Any, *args: object, **kwargs: object
    ) -> Any:
        caller = self._caller.get()
        if caller is not None and not _holds_users_layers(caller):
            return call(layer, *args, **kwargs)  # Releases build their own layers differently.
        with self._caller.set_to(layer):
            outputs = call(layer, *args, **kwargs)
        if not (_is_model(layer) and is_library(type(layer).__module__)):
            kind = re.sub(r"V[12]$", "", type(layer).__name__)
            if layer not in self._keys:
                self._of_class[kind] += 1
                self._keys[layer] = f"{kind} {self._of_class[kind]}"
            activation = getattr(getattr(layer, "activation", None), "__name__", "linear")
            kind += f" with {activation}" * (activation != "linear")
            for output in nest.flatten(outputs)[:1]:
                self._tap((self._keys[layer], f"{layer.name} ({kind})"), output)
        return outputs

    @patches.wrap(
        "tf.GradientTape.gradient", reason="It finds the first gradient that differs too."
    )
    def _tap_tape(
        self,
        gradient: Callable[..., Any],
        tape: object,
        target: Any,
        sources: Any,
        *a: Any,
        **k: Any,
    ) -> Any:
        gradients = gradient(tape, target, sources, *a, **k)
        with self._journal.tapes.set_to(1):
            if is_tensor(target) and any(map(is_variable, nest.flatten(sources))):
                self._tap((LOSS, LOSS), target)
            self._tap_gradients(sources, gradients)
        return gradients

    @patches.wrap(
        "<the module that builds a graph's gradients>._GradientsHelper",
        on=lambda: [private.gradients_module()],
        reason="The same, in a session.",
    )
    def _tap_graph(self, build: Callable[..., Any], ys: Any, xs: Any, *a: Any, **k: Any) -> Any:
        gradients = build(ys, xs, *a, **k)
        self._tap_gradients(xs, gradients)
        return gradients

    def _tap_gradients(self, sources: Any, gradients: Any) -> None:
        for source, gradient in zip(nest.flatten(sources), nest.flatten(gradients)):
            if is_variable(source):
                handle = private.handle_of(private.copies(source)[0])
            elif is_tensor(source) and not hasattr(source, "numpy") and "Var" in source.op.type:
                handle = source.op
            else:
                continue
            if isinstance(gradient, tf.IndexedSlices) and self._is_computed_here(gradient.values):
                gradient = tf.convert_to_tensor(gradient)
            self._tap(private.age_of(handle), gradient)

    def _tap(self, label: Label, tensor: Any) -> None:
        if not is_tensor(tensor) or not tensor.dtype.is_floating or tf.distribute.has_strategy():
            return
        number, is_eager = next(self._numbers), hasattr(tensor, "numpy")
        if not is_eager and not private.is_in_a_function(tensor):
            self._in_sessions.setdefault(tensor.op, []).append((number, label, tensor))
        elif (self._journal.tapes.get() or self.is_serving) and self._is_computed_here(tensor):
            take = self._taker(number, label, tensor.dtype, self.is_serving)
            if is_eager:
                take(tensor.numpy())
            else:
                tf.numpy_function(take, [tf.cast(tensor, tf.float32)], tf.bool)

    def _is_computed_here(self, tensor: Any) -> bool:
        """Whether ops can be added behind it that change no seed, and that are never saved."""
        if hasattr(tensor, "numpy"):
            return True
        seeds_count_ops = state.of(NamedRelease).line in ("2.0", "2.1")
        is_free = has.retraces_for_saving and not seeds_count_ops
        return is_free and private.is_in_a_function(tensor) and private.can_call_python(tensor)

    def _taker(
        self, number: int, label: Label, dtype: Any, serving: bool | None
    ) -> Callable[[Any], bool]:
        precision = {"float16": 2.0**-10, "bfloat16": 2.0**-7}.get(dtype.base_dtype.name, 0.0)

        def take(value: Any) -> bool:
            # What was traced for ``evaluate`` also runs when ``fit`` validates.
            if serving in (None, self.is_serving) and len(self._samples) < MOST_SAMPLES:
                self.has_repeated |= number in self._samples and isinstance(label, int)
                if number not in self._samples:
                    self._samples[number] = label, list(np.shape(value)), precision, sample(value)
            return True

        return take


def _is_model(layer: Any) -> bool:
    return hasattr(layer, "fit")


def _holds_users_layers(layer: Any) -> bool:
    return _is_model(layer) or not is_library(type(layer).__module__)
