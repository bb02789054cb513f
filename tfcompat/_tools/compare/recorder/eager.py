"""Record eager updates: an optimizer's, and those that a script writes out by itself."""

from __future__ import annotations

from typing import Any, Callable, Iterable

from tfcompat._platform.patching import Applied, Classes, Patches, Span, Target
from tfcompat._platform.tf import is_tensor, is_variable, nest, tf
from tfcompat._tools.compare.recorder import loops, private
from tfcompat._tools.compare.recorder.journal import Journal
from tfcompat._tools.compare.recorder.training import Training

patches = Patches(Span.RECORDING)
_of_optimizers = Patches(Span.RECORDING)


class EagerUpdates:
    """A step's loss is the last value whose gradient was taken for its variables."""

    def __init__(self, journal: Journal, own_loops: loops.Loops) -> None:
        self._journal, self._loops = journal, own_loops
        #: By the ``id`` of each variable that has had a gradient: the loss, and all its variables.
        self._gradients: dict[int, tuple[Any, list[int]]] = {}
        self._sources: dict[int, Any] = {}
        #: The ``id``s of those whose gradient has not been used yet.
        self._waiting: set[int] = set()
        #: The steps that the script has begun to write out, by the ``id``s of their variables.
        self._begun: dict[tuple[int, ...], Training] = {}

    def watch_optimizers(self, optimizer_class: type) -> Applied:
        """Hear a base class of optimizers, inside a ``with``."""
        return _of_optimizers.applied(self, optimizer_class=optimizer_class)

    def forget(self) -> None:
        """End the steps that have left out a variable, and let go of all."""
        for group in list(self._begun):
            self._end(group)
        self._gradients, self._sources, self._waiting = {}, {}, set()
        self._loops.optimizers.clear()

    @patches.wrap(
        "tf.GradientTape.{__enter__,__exit__}",
        reason="A model that is called under a tape is being trained, and not served.",
    )
    def _count_tapes(self, target: Target, method: Callable[..., Any], *args: object) -> Any:
        result, tapes = method(*args), self._journal.tapes
        tapes.set(tapes.get() + (1 if target.name == "__enter__" else -1))
        return result

    @patches.wrap("tf.GradientTape.gradient", reason="It knows the loss of an eager step.")
    def _note_loss(
        self,
        gradient: Callable[..., Any],
        tape: object,
        target: Any,
        sources: Any,
        *a: Any,
        **k: Any,
    ) -> Any:
        gradients = gradient(tape, target, sources, *a, **k)
        if self._is_own():
            variables = _that_have(zip(nest.flatten(gradients), nest.flatten(sources)))
            group = list(map(id, variables))
            for begun in [each for each in self._begun if not set(each).isdisjoint(group)]:
                self._end(begun)
            self._sources.update(zip(group, variables))
            self._gradients.update(dict.fromkeys(group, (target, group)))
            self._waiting.update(group)
        return gradients

    @_of_optimizers.wrap(
        "<the base class of each Keras's optimizers, and of tf.train's>.apply_gradients",
        on=lambda optimizer_class: [optimizer_class],
        reason="An eager update is recorded, and the settings of a compiled one.",
    )
    def _record_optimizer(
        self, apply: Callable[..., Any], optimizer: Any, grads_and_vars: Any, *a: Any, **k: Any
    ) -> Any:
        pairs = list(grads_and_vars)
        return self._applying(optimizer, pairs, lambda: apply(optimizer, pairs, *a, **k))

    @_of_optimizers.wrap(
        "<the base class of Keras 3's optimizers>.apply",
        on=lambda optimizer_class: [optimizer_class],
        only=lambda optimizer_class: hasattr(optimizer_class, "apply"),
        reason="The same, where the gradients and the variables come apart.",
    )
    def _record_keras_3_optimizer(
        self, apply: Callable[..., Any], optimizer: Any, grads: Any, trainable_variables: Any = None
    ) -> Any:
        grads = list(grads)
        variables = None if trainable_variables is None else list(trainable_variables)
        built_for = vars(optimizer).get("_trainable_variables", ())
        pairs = list(zip(grads, variables or built_for))
        return self._applying(optimizer, pairs, lambda: apply(optimizer, grads, variables))

    def _applying(self, optimizer: Any, pairs: list[Any], apply: Callable[[], Any]) -> Any:
        if self._journal.is_inside.get():
            return apply()
        variables = _that_have(pairs)
        self._loops.optimizers.update(dict.fromkeys(map(id, variables), optimizer))
        training = self._is_own() and self._begin(variables)
        if not training:
            return apply()
        with self._loops.running(training):
            result = apply()
        self._waiting.difference_update(map(id, variables))
        self._loops.end(training, self._loss_of(id(variables[0])))
        return result

    @patches.wrap(
        "<the class of variables>.{assign,assign_add,assign_sub}",
        on=lambda: [private.eager_variable_class()],
        classes=Classes.LIBRARY_SUBCLASSES,
        reason="An update that the script writes out by itself is recorded.",
    )
    def _record_assignment(
        self, target: Target, assign: Callable[..., Any], variable: Any, *a: Any, **k: Any
    ) -> Any:
        key = id(variable)
        if not variable.trainable or key in self._loops.optimizers or not self._is_own():
            return assign(variable, *a, **k)
        if key in self._waiting:
            group = tuple(self._gradients[key][1])
            variables = [self._sources[each] for each in group]
        else:
            is_step = key not in self._gradients and target.name != "assign"
            variables = loops.trainable([variable] * is_step)
            group = tuple(map(id, variables))
        training = key in group and self._begin(variables)
        if not training:
            return assign(variable, *a, **k)
        self._begun[group] = training
        with self._loops.running(training):
            result = assign(variable, *a, **k)
        self._waiting.discard(key)
        if self._waiting.isdisjoint(group):
            self._end(group)
        return result

    def _begin(self, variables: list[Any]) -> Training | None:
        training = self._loops.begin(variables, private.eager_variables)
        if training:
            training.begins_after_gradient = True
        return training

    def _end(self, group: tuple[int, ...]) -> None:
        self._loops.end(self._begun.pop(group), self._loss_of(group[0]))

    def _loss_of(self, key: int) -> dict[str, Any]:
        loss: Any = self._gradients.get(key, (None,))[0]
        return {"loss": loss.numpy().sum()} if is_tensor(loss) else {}

    def _is_own(self) -> bool:
        """Whether this is eager code of the script's, and on replicas the first one's."""
        if self._journal.is_inside.get() or not tf.executing_eagerly():
            return False
        replica = tf.distribute.has_strategy() and tf.distribute.get_replica_context()
        return not (replica and int(replica.replica_id_in_sync_group))


def _that_have(pairs: Iterable[tuple[Any, Any]]) -> list[Any]:
    """The plain variables that have a gradient."""
    return [
        private.copies(variable)[0]
        for gradient, variable in pairs
        if gradient is not None and is_variable(variable)
    ]
