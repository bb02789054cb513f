"""``apply_gradients`` for 1.13's Keras optimizers, which only know ``get_updates(loss, params)``.

The optimizer's own ``get_updates`` does the arithmetic, on the first replica's copy of each
variable, and the other copies follow. Its state stays in ``optimizer.weights``, so it is saved.
"""

from __future__ import annotations

import weakref
from typing import Any, Callable, Iterator

from tfcompat import _context
from tfcompat._hooks import Hook, definers, installed, replace, unconverted, wrap
from tfcompat._tf import private, tf

_Optimizer = tf.keras.optimizers.Optimizer
_backend = private("keras.backend")
#: For each optimizer and list of variables, the slots in the order that it asks for them.
_slots: Any = weakref.WeakKeyDictionary()


def scope_hooks() -> Iterator[Hook]:
    """Accept today's name for ``lr``."""
    for cls in definers(_Optimizer, "__init__"):
        if cls.__module__ == _Optimizer.__module__:
            yield wrap(cls, "__init__", _accept_learning_rate)


def trace_hooks() -> Iterator[Hook]:
    """Lend ``apply_gradients`` to the optimizers."""
    yield replace(_Optimizer, "apply_gradients", _apply_gradients)


def _accept_learning_rate(init: Callable[..., None], *args: Any, **kwargs: Any) -> None:
    if "learning_rate" in kwargs:
        kwargs["lr"] = kwargs.pop("learning_rate")
    init(*args, **kwargs)


@unconverted
def _apply_gradients(optimizer: Any, grads_and_vars: Any, name: str | None = None) -> Any:
    """The gradients arrive summed over replicas, and clipped."""
    pairs = [(gradient, variable) for gradient, variable in grads_and_vars if gradient is not None]
    if not pairs:
        raise ValueError("No gradients provided for any variable.")

    def update(strategy: Any, gradients: list[Any]) -> Any:
        first = [tf.convert_to_tensor(strategy.unwrap(gradient)[0]) for gradient in gradients]
        copies = [strategy.unwrap(variable) for _, variable in pairs]
        updates = _updates(optimizer, first, [each[0] for each in copies])
        for original, *others in copies:
            updates += [other.assign(original.read_value()) for other in others]
        return tf.group(updates)

    gradients = [gradient for gradient, _ in pairs]
    return _context.across_replicas(update, gradients)


def _updates(optimizer: Any, gradients: list[Any], variables: list[Any]) -> list[Any]:
    """Call ``get_updates``, which makes new slots each time, and hand it the existing ones."""
    known = _slots.setdefault(optimizer, {})
    # The first time, take over what an earlier ``fit`` or ``load_model`` left.
    settings = list(vars(optimizer).values())
    inherited = [] if known else [w for w in optimizer.weights if w not in settings]
    slots = known.setdefault(tuple(variable.name for variable in variables), inherited)
    given = replace(optimizer, "get_gradients", lambda loss, params: gradients)
    with given, installed(reusing(slots)):
        updates = optimizer.get_updates(None, variables)
    # An update may also be a pair of a variable and its new value.
    return [tf.assign(*each) if isinstance(each, tuple) else each for each in updates]


def reusing(slots: list[Any]) -> Iterator[Hook]:
    """Hooks that give an optimizer these slots, in order, and add the ones that it makes."""
    existing = iter(list(slots))

    def zeros(make: Callable[..., Any], shape: Any, *args: Any, **kwargs: Any) -> Any:
        slot = next(existing, None)
        if slot is None:
            with tf.init_scope():
                slot = make(shape, *args, **kwargs)
            slots.append(slot)
        return slot

    yield wrap(_backend, "zeros", zeros)
    yield replace(tf.keras.backend, "zeros", _backend.zeros)
