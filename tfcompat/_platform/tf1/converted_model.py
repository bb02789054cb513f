"""1.13's way to a TPU: ``keras_to_tpu_model``, which trains a copy of the model.

That copy silently loses constraints, frozen submodels and noise, clips each core's gradient, and
starts its optimizer afresh for each batch size. The patches here mend those while it is traced.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator, Sequence

import numpy as np
from tensorflow.contrib.tpu.python.tpu import keras_support, keras_tpu_variables

from tfcompat._common.state import temporarily
from tfcompat._platform.keras_base import Keras
from tfcompat._platform.patching import Applied, Patch, all_of, instead, wrap
from tfcompat._platform.protocols import Model, Optimizer
from tfcompat._platform.stepless.nesting import layers_within
from tfcompat._platform.tf import is_variable, private, tf
from tfcompat._platform.tf1 import conversion_strategy
from tfcompat._platform.tf1.layers import learning_phase
from tfcompat._platform.tf1.optimizers_1_13 import reusing

_backend = tf.keras.backend
_normal = private("ops.random_ops").random_normal


class Converted:
    """A model's copy on the TPU. It does not refer to the model, which callers pass in."""

    def __init__(self, model: Model, assignment: Any, framework: Keras) -> None:
        session = _backend.get_session()
        if not getattr(session, "_tpu_initialized", False):
            session.run(tf.contrib.tpu.initialize_system())
            session._tpu_initialized = True
        changes: list[Applied] = [
            wrap(Patch.KEEP_TPU_SESSION, lambda _, resolver: None),
            # The host computes the metrics, from the copy's outputs.
            temporarily(model, _compile_metrics=None, _compile_weighted_metrics=None),
        ]
        with all_of(changes):
            self._copy = tf.contrib.tpu.keras_to_tpu_model(model, strategy=assignment)
        # Its variables are named by its id, which must therefore not be used again.
        vars(session.graph).setdefault("_converted_models", []).append(self._copy)
        self._framework, self._cores = framework, assignment._num_cores
        self._variables: list[Any] = []
        self._slots: list[Any] = []
        self._optimizer: Any = None
        self._pushed = self._trained = False

    def run(self, model: Model, x: Any, y: Any) -> tuple[list[Any], float]:
        """Predict, and with targets also train. Returns the outputs and the layers' losses."""
        train = y is not None
        x, y, _ = model._standardize_user_data(x, y)
        function = self._copy._make_fit_function() if train else self._copy._make_predict_function()
        if train and function._cloned_optimizer is None:
            # Left to the trace, this reads variables from within the TPU's part of the graph, and
            # fails with "not fetchable".
            function._cloned_optimizer = keras_support._clone_optimizer(
                self._copy.cpu_optimizer, worker_name=self._copy._tpu_assignment.worker_name
            )
        function._process_outputs = list  # Every core's, one after another.
        with all_of(self._patches(model, train)):
            values = function([*x, *y])
        each = len(values) // self._cores
        *outputs, penalties = (values[start::each] for start in range(each))
        # In training, the cores have joined their outputs already.
        outputs = [parts[0] if train else np.concatenate(parts) for parts in outputs]
        return outputs, float(np.mean(penalties))

    def return_weights(self, model: Model) -> None:
        """Give the model what was trained. Whatever it holds then goes to the next step."""
        trained, self._pushed, self._trained = self._trained, False, False
        if not trained:
            return
        # Batch norm's statistics differ between the cores; the rest does not.
        copies = [v._vars[:1] if v._vars[0].trainable else v._vars for v in self._variables]
        values = [np.mean(each, axis=0) for each in _backend.get_session().run(copies)]
        theirs, ours = _settings(self._optimizer), _settings(model.optimizer)
        values += _backend.batch_get_value([theirs[name] for name in ours])
        _backend.batch_set_value(list(zip([*_variables_of(model), *ours.values()], values)))

    def _push(self, model: Model, train: bool, clone: Model) -> None:
        """Called before each step. A callback may have changed weights or the learning rate."""
        self._variables = self._variables or _variables_of(clone)
        if not self._pushed:
            pairs = list(zip(self._variables, _variables_of(model)))
            if train:
                theirs = _settings(self._optimizer)
                pairs += [(theirs[name], own) for name, own in _settings(model.optimizer).items()]
            values = _backend.batch_get_value([own for _, own in pairs])
            _backend.batch_set_value([(to, value) for (to, _), value in zip(pairs, values)])
        self._pushed, self._trained = True, self._trained or train

    def _patches(self, model: Model, train: bool) -> Iterator[Applied]:
        push = instead(functools.partial(self._push, model, train))
        yield learning_phase(train)  # It sets the phase for good.
        yield wrap(Patch.KEEP_CONSTRAINTS, lambda _, variable: variable._primary_var.constraint)
        yield wrap(Patch.PUSH_CURRENT_WEIGHTS, push, on=[self._copy])
        yield wrap(Patch.NOTE_TPU_CORE, self._note_core)
        yield conversion_strategy.traced_core.set_to(None)
        yield wrap(Patch.CLONE_FAITHFULLY, functools.partial(_clone, model))
        yield wrap(Patch.FIT_FUNCTION_WITH_OUTPUTS, functools.partial(self._training, model))
        yield wrap(Patch.PREDICT_FUNCTION_WITH_PENALTY, _predicting)
        yield wrap(Patch.CLIP_AFTER_CORES_SUM, self._clipped)

    def _note_core(self, read: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        core, rest = read(*args, **kwargs)
        conversion_strategy.traced_core.set(0 if core is None else core)
        return core, rest

    def _training(self, model: Model, make: Callable[[Any], None], clone: Model) -> None:
        trains = {id(variable) for variable in model._collected_trainable_weights}
        pairs = zip(_variables_of(clone), _variables_of(model))
        clone._collected_trainable_weights = [new for new, old in pairs if id(old) in trains]
        self._optimizer, penalty = clone.optimizer, _penalty(clone)
        with tf.control_dependencies([penalty]), reusing(self._slots):
            make(clone)
        clone._fit_function.outputs = [*clone.outputs, penalty]

    def _clipped(self, gradients: Callable[..., Any], shared: Any, loss: Any, params: Any) -> Any:
        optimizer = shared._opt
        with temporarily(shared, _opt=None):  # Hides clipnorm until the cores' sum is taken.
            whole = gradients(shared, loss, params)
        return self._framework.clip(optimizer, whole)


def _layers_of(model: Model) -> list[Any]:
    return [
        layer for layer in layers_within(model) if not isinstance(layer, tf.keras.layers.InputLayer)
    ]


def _variables_of(model: Model) -> list[Any]:
    """In an order that, unlike that of ``weights``, does not depend on what is frozen."""
    owned: Sequence[Any] = [
        variable
        for layer in _layers_of(model)
        for variable in (*layer._trainable_weights, *layer._non_trainable_weights)
    ]
    return list({id(variable): variable for variable in owned}.values())


def _settings(optimizer: Optimizer) -> dict[str, Any]:
    """An optimizer's learning rate, step count and the like."""
    optimizer = getattr(optimizer, "_opt", optimizer)
    return {name: value for name, value in vars(optimizer).items() if is_variable(value)}


def _clone(model: Model, clone_model: Callable[[Any], Any], copy: Any) -> Any:
    def normal(zeros: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """The zeros are meant for initialisers, but noise layers would get them too."""
        return (_normal if keras_tpu_variables._enclosing_tpu_context() else zeros)(*args, **kwargs)

    with wrap(Patch.KEEP_NOISE, normal):
        clone = clone_model(copy)
    for new, old in zip(_layers_of(clone), _layers_of(model)):
        new.trainable = old.trainable
    return clone


def _penalty(clone: Model) -> Any:
    return tf.add_n([tf.constant(0.0), *(tf.cast(loss, tf.float32) for loss in clone.losses)])


def _predicting(make: Callable[[Any], None], clone: Model) -> None:
    make(clone)
    clone.predict_function.outputs = [*clone.outputs, _penalty(clone)]
