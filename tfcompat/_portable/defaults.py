"""Give every release today's defaults of layers, unless they come from a saved model.

Keras 3's ``hard_sigmoid`` is saved under a name of its own.
"""

from __future__ import annotations

import contextlib
import inspect
import sys
from typing import Any, Callable, ContextManager, Iterator

from tfcompat._common.state import PerThread
from tfcompat._model_state import layer_paths
from tfcompat._platform import internals
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Patches, Span, Target
from tfcompat._platform.protocols import Model, Tensor
from tfcompat._platform.tf import has, tf
from tfcompat._portable.uncovered import warn

_GATES = {"recurrent_activation": "sigmoid"}
#: For each layer, the arguments whose default has changed, with today's.
_CHANGED: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("LSTM", "LSTMCell", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D"), _GATES),
    **{name: {**_GATES, "reset_after": True} for name in ("GRU", "GRUCell")},
}


#: The values become settings of the layers, and are saved with the model.
patches = Patches(Span.PORTABLE)


def _layer_classes() -> list[type]:
    return [getattr(tf.keras.layers, name) for name in _CHANGED if hasattr(tf.keras.layers, name)]


@patches.wrap(
    "<LSTM, GRU, their cells and each ConvLSTM>.__init__",
    reason="Their default gates differ between releases.",
    when="not keras3",
    on=_layer_classes,
)
def _todays_layer_defaults(
    target: Target, init: Callable[..., None], *args: object, **kwargs: object
) -> None:
    by_position = list(inspect.signature(init).parameters)[: len(args)]
    unset = {} if is_loading() else _CHANGED[target.owner.__name__]
    init(*args, **{**{k: v for k, v in unset.items() if k not in by_position}, **kwargs})


@contextlib.contextmanager
def without_default_penalties() -> Iterator[None]:
    """Make both factors of ``l1_l2`` 0 by default, also where a script has imported that name."""
    function = tf.keras.regularizers.l1_l2  # In Keras 3 it is a class, with those defaults.
    with contextlib.ExitStack() as stack:
        if not has.keras3:
            stack.callback(setattr, function, "__defaults__", function.__defaults__)
            function.__defaults__ = (0.0, 0.0)
        yield


@patches.wrap(
    "tensorflow.python.keras.losses:{cosine_proximity,cosine_similarity}",
    "tf.keras.losses.cosine_similarity",
    reason="The loss would be positive for like vectors, so that training drives them apart.",
    when="positive_cosine_loss",
)
def _negative_cosine(cosine: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    return -inspect.unwrap(cosine)(*args, **kwargs)


def check(model: Model) -> None:
    """Warn of Keras 2's ``hard_sigmoid``, which only a loaded or an earlier layer still has."""
    for _, layer in () if has.keras3 else layer_paths.layers(model):
        for name in ("activation", "recurrent_activation"):
            if getattr(vars(layer).get(name), "__name__", None) == "hard_sigmoid":
                warn(
                    "Keras 3 gives a saved hard_sigmoid another slope. Open the model with "
                    "tfcompat.load_model, which keeps it."
                )


_loading = PerThread(False)


def as_saved() -> ContextManager[None]:
    """The layers made inside this ``with`` come from a file or a config."""
    return _loading.set_to(True)


def is_loading() -> bool:
    """Whether this thread is inside ``as_saved``."""
    return _loading.get()


@patches.wrap(
    "<the module of layers' configs>.deserialize_keras_object",
    reason="A saved model keeps the slope that it was trained with.",
    when="not keras3",
    on=internals.layer_deserializers,
)
def _note_loading(
    deserialize: Callable[..., Any], config: object, *args: object, **kwargs: object
) -> Any:
    with _loading.set_to(is_loading() or isinstance(config, dict)):
        return deserialize(config, *args, **kwargs)


_KERAS2_HARD_SIGMOID = tf.keras.activations.hard_sigmoid


@patches.replace(
    "tf.keras.activations.hard_sigmoid",
    reason="It may also be called directly.",
    when="not keras3",
)
@unconverted
def hard_sigmoid_sixth(x: Tensor) -> Tensor:
    """``hard_sigmoid`` in Keras 3."""
    return tf.nn.relu6(x + 3.0) / 6.0


def register_slope() -> None:
    """Let Keras 2 load a model that was saved with it."""
    tf.keras.utils.get_custom_objects()[hard_sigmoid_sixth.__name__] = hard_sigmoid_sixth


@patches.wrap(
    "<the module of activations>.get",
    reason="`hard_sigmoid` has a slope of 1/5 in Keras 2, and of 1/6 in Keras 3.",
    when="not keras3",
    on=lambda: [sys.modules[tf.keras.activations.get.__module__]],
)
def _todays_slope(find: Callable[[Any], Any], identifier: object) -> Any:
    found = find(identifier)
    if getattr(found, "__name__", None) != "hard_sigmoid" or not is_library(found.__module__):
        return found
    return _KERAS2_HARD_SIGMOID if is_loading() else hard_sigmoid_sixth
