"""Drive Keras's real callbacks."""

from __future__ import annotations

from typing import Any

from tfcompat._common.mode import Mode
from tfcompat._errors import InputError
from tfcompat._platform import internals
from tfcompat._platform.generations import framework
from tfcompat._platform.libraries import is_library
from tfcompat._platform.protocols import Callback, Model
from tfcompat._platform.tf import nest, tf
from tfcompat._training.logs import Logs

_keras = tf.keras.callbacks


class Callbacks:
    """The user's callbacks, in order."""

    def __init__(
        self,
        given: object,
        model: Model,
        verbose: int,
        epochs: int,
        steps: int | None,
        with_history: bool = False,
    ) -> None:
        given = getattr(given, "callbacks", given)  # A CallbackList.
        self.all = [] if given is None else nest.flatten(given)
        for callback in self.all:
            if not (hasattr(callback, "set_model") and hasattr(callback, "on_epoch_end")):
                raise InputError(
                    f"callbacks holds a {type(callback).__name__}. Give instances of "
                    "tf.keras.callbacks.Callback; LambdaCallback wraps a function."
                )
            if isinstance(callback, type):
                raise InputError(
                    f"callbacks holds the class {callback.__name__}. Give an instance."
                )
        # The bar is ours to draw.
        self.all = [each for each in self.all if type(each) is not _keras.ProgbarLogger]
        self.all = [new for old in self.all for new in framework.adapt_callback(old, model)]
        if (
            with_history
        ):  # As in Keras, one among the user's callbacks takes the place of a new one.
            if not any(isinstance(each, _keras.History) for each in self.all):
                self.all.append(_keras.History())
            model.history = [each for each in self.all if isinstance(each, _keras.History)][-1]
            model.history.history = getattr(model.history, "history", {})
        params = {**framework.callback_params, "verbose": verbose, "epochs": epochs, "steps": steps}
        for callback in self.all:
            callback.set_model(model)
            callback.set_params(params)
        self._per_batch = {
            mode: [callback for callback in self.all if _has_batch_hooks(callback, mode)]
            for mode in Mode
        }

    def with_batch_hooks(self, mode: Mode) -> list[Callback]:
        """Those that must see each batch."""
        return self._per_batch[mode]

    def on_batch(self, mode: Mode, moment: str, index: int, logs: object) -> None:
        """Call ``on_<mode>_batch_<moment>``."""
        _call(self._per_batch[mode], f"on_{mode}_batch_{moment}", index, logs)

    def on(self, event: str, *args: object) -> None:
        """Call ``on_<event>``, with the logs as the last argument."""
        _call(self.all, f"on_{event}", *args)


def _call(callbacks: list[Callback], hook: str, *args: object) -> None:
    *leading, logs = args
    for callback in callbacks:
        method = getattr(callback, hook, None)  # 1.13's have no hooks for testing.
        if method is None:
            continue
        monitor = getattr(callback, "monitor", None)
        if isinstance(monitor, str) and isinstance(logs, Logs):
            # Keras 3 looks the name up among the model's metrics, too.
            callback.monitor = logs.spelling(monitor)
        if isinstance(callback, _keras.ModelCheckpoint) and isinstance(logs, Logs):
            method(*leading, logs.with_both_spellings())
        else:
            method(*args)


def _has_batch_hooks(callback: Callback, mode: Mode) -> bool:
    names = [f"on_{mode}_batch_begin", f"on_{mode}_batch_end"]
    names += ["on_batch_begin", "on_batch_end"] if mode is Mode.TRAIN else []
    methods = [getattr(callback, name, None) for name in names]
    overrides = [
        method
        for name, method in zip(names, methods)
        if getattr(method, "__func__", method) is not getattr(_keras.Callback, name, None)
    ]
    if all(is_library(getattr(method, "__module__", None)) for method in overrides):
        return bool(overrides) and not _hooks_are_idle(callback, overrides)
    return True


def _hooks_are_idle(callback: Callback, hooks: list[Any]) -> bool:
    # Some of Keras's callbacks have batch hooks that do nothing unless they are asked to.
    if isinstance(callback, _keras.LambdaCallback):
        return all(getattr(hook, "__name__", None) == "<lambda>" for hook in hooks)
    if isinstance(callback, _keras.TensorBoard):
        profiles = internals.profiles(callback)
        times = getattr(callback, "write_steps_per_second", False)
        return not (profiles or times) and callback.update_freq == "epoch"
    return getattr(callback, "save_freq", None) == "epoch"
