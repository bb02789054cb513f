"""Draw initial weights, dropout and noise as an earlier release did."""

from __future__ import annotations

import importlib
from typing import Any, Callable

import numpy as np

from tfcompat._behave_as.meanings.private import is_training, keras, tf, v1
from tfcompat._common.state import PerThread
from tfcompat._platform.patching import Classes, Patches, Span

patches = Patches(Span.BEHAVE_AS)
#: On a random generator of Keras, this attribute says how its ops are seeded: "numpy" or "fixed".
_SEEDING = "_tfcompat_seeding"
_building = PerThread(False)


@patches.wrap(
    "tensorflow.python.keras.backend:RandomGenerator.__init__", undoes="stateless-initializers"
)
def _draw_weights_statefully(
    undone: frozenset[str],
    make: Callable[..., None],
    generator: Any,
    seed: int | None = None,
    rng_type: str | None = None,
    **options: object,
) -> None:
    was_stateless = seed is not None and "counting-initializer-seeds" in undone
    if rng_type == "stateless" and not was_stateless:
        rng_type = None
    make(generator, seed, rng_type, **options)


@patches.replace("tf.keras.initializers.Initializer._warn_reuse", undoes="stateless-initializers")
def _allow_shared_initializers(initializer: object) -> None:
    """A shared initializer gives each layer other values again, so the warning would be false."""


@patches.wrap(
    "tf.keras.initializers.{Orthogonal,RandomNormal,RandomUniform,TruncatedNormal}.__init__",
    "tf.keras.initializers.VarianceScaling.__init__",
    undoes="counting-initializer-seeds",
    when="not stateless_initializers",
)
def _repeat_seeded_weights(
    make: Callable[..., None], initializer: Any, *args: object, **kwargs: object
) -> None:
    make(initializer, *args, **kwargs)
    initializers = importlib.import_module("tensorflow.python.ops.init_ops_v2")
    initializer._random_generator = initializers._RandomGenerator(initializer.seed)


@patches.wrap(
    "tensorflow.python.keras.backend:RandomGenerator.make_legacy_seed",
    when="counting_seeds",
    reason="It gives the seeds that the patches on dropout and noise layers ask for.",
)
def _give_earlier_seeds(count_up: Callable[[Any], int | None], generator: Any) -> int | None:
    seeding = getattr(generator, _SEEDING, None)
    if seeding is None:
        return count_up(generator)
    if seeding == "numpy" and generator._seed is None:
        return np.random.randint(10**7)
    return generator._seed


@patches.wrap(
    "tf.keras.layers.{AlphaDropout,GaussianDropout,GaussianNoise}.__init__", undoes="noise-seeds"
)
def _seed_noise_from_numpy(
    make: Callable[..., None], layer: Any, *args: object, **kwargs: object
) -> None:
    make(layer, *args, **kwargs)
    setattr(layer._random_generator, _SEEDING, "numpy")


@patches.wrap("tf.keras.layers.Dropout.__init__", undoes="dropout-seeds")
def _keep_dropout_seed(
    make: Callable[..., None], layer: Any, *args: object, **kwargs: object
) -> None:
    make(layer, *args, **kwargs)
    setattr(layer._random_generator, _SEEDING, "fixed")


@patches.wrap(
    "tf.keras.layers.SimpleRNNCell.{_create_dropout_mask,_create_recurrent_dropout_mask}",
    classes=Classes.DEFINING_BASE,
    undoes="dropout-seeds",
)
def _seed_recurrent_dropout_from_numpy(
    make: Callable[..., Any], cell: Any, *args: object, **kwargs: object
) -> Any:
    if not hasattr(cell, "_random_generator"):  # A cell of that time had no need of one.
        vars(cell)["_random_generator"] = keras("backend").RandomGenerator()
    setattr(cell._random_generator, _SEEDING, "numpy")
    return make(cell, *args, **kwargs)


@patches.wrap("tf.keras.layers.Dropout.call", undoes="zero-dropout")
def _spend_a_seed_on_no_dropout(
    call: Callable[..., Any], layer: Any, inputs: Any, training: Any = None
) -> Any:
    if isinstance(layer.rate, (int, float)) and layer.rate == 0:
        phase = is_training(training)
        if tf.is_tensor(phase) or phase:
            v1.get_seed(layer.seed)
    return call(layer, inputs, training)


@patches.wrap("tf.keras.layers.Layer._infer_output_signature", undoes="draws-while-building")
def _note_building(infer: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    with _building.set_to(True):
        return infer(*args, **kwargs)


@patches.wrap("tensorflow.python.keras.backend:in_train_phase", undoes="draws-while-building")
def _trace_training_too(
    choose: Callable[..., Any], x: object, alt: object, training: object = None
) -> Any:
    if _building.get() and callable(x) and not tf.is_tensor(training) and not training:
        x()
    return choose(x, alt, training)
