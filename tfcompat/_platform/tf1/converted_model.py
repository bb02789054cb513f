"""1.13's way to a TPU: ``keras_to_tpu_model``, which trains a copy of the model.

That copy silently loses constraints, frozen submodels and noise, clips each core's gradient, and
starts its optimizer afresh for each batch size. The patches here mend those while it is traced.
"""

from __future__ import annotations

import collections
from typing import Any, Callable, Sequence

import numpy as np
from tensorflow.contrib.tpu.python.tpu import keras_support, keras_tpu_variables

from tfcompat._common.state import PerThread, temporarily
from tfcompat._platform.keras_base import Keras
from tfcompat._platform.patching import Patches, Span
from tfcompat._platform.protocols import Model, Optimizer, Tensor, Variable
from tfcompat._platform.stepless.nesting import layers_within
from tfcompat._platform.tf import is_variable, private, tf
from tfcompat._platform.tf1.layers import learning_phase
from tfcompat._platform.tf1.optimizers_1_13 import reusing

_converting = Patches(Span.TRACE, when="not keras_knows_strategies")
_running = Patches(Span.TRACE, when="not keras_knows_strategies")
_cloning = Patches(Span.TRACE, when="not keras_knows_strategies")
_backend = tf.keras.backend
_normal = private("ops.random_ops").random_normal


class Converted:
    """A model's copy on the TPU. It does not refer to the model, which callers pass in."""

    def __init__(
        self, model: Model, assignment: Any, framework: Keras, traced_core: PerThread[Any]
    ) -> None:
        self._traced_core = traced_core
        session = _backend.get_session()
        if not getattr(session, "_tpu_initialized", False):
            session.run(tf.contrib.tpu.initialize_system())
            session._tpu_initialized = True
        # The host computes the metrics, from the copy's outputs.
        no_metrics = temporarily(model, _compile_metrics=None, _compile_weighted_metrics=None)
        with _converting.applied(), no_metrics:
            self._copy = tf.contrib.tpu.keras_to_tpu_model(model, strategy=assignment)
        # Its variables are named by its id, which must therefore not be used again.
        vars(session.graph).setdefault("_converted_models", []).append(self._copy)
        self._framework, self._cores = framework, assignment._num_cores
        self._variables: list[Any] = []
        self._slots: list[Any] = []
        self._programs: dict[object, dict[str, object]] = collections.defaultdict(dict)
        self._optimizer: Any = None
        self._pushed = self._trained = False

    def run(self, model: Model, x: object, y: object, repeated: bool) -> tuple[list[Any], float]:
        """Predict, and with targets also train. Returns the outputs and the layers' losses.

        If the rows are ``repeated``, they hold the whole batch once for each core.
        """
        train = y is not None
        x, y, _ = model._standardize_user_data(x, y)
        function = self._copy._make_fit_function() if train else self._copy._make_predict_function()
        if train and function._cloned_optimizer is None:
            # Left to the trace, this reads variables from within the TPU's part of the graph, and
            # fails with "not fetchable".
            function._cloned_optimizer = keras_support._clone_optimizer(
                self._copy.cpu_optimizer, worker_name=self._copy._tpu_assignment.worker_name
            )
        # It keeps its programs by a core's shapes, which both kinds of batch may have.
        function._compilation_cache = self._programs[train, repeated]
        occasion = {"model": model, "train": train, "repeated": repeated}
        function._process_outputs = list  # Every core's, one after another.
        with learning_phase(train), _running.applied(self, **occasion):
            with self._traced_core.set_to(None):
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

    @_running.replace(
        "<KerasTPUModel>._initialize_weights",
        reason="A callback may have changed weights or the learning rate since the copy was made.",
        on=lambda self: [self._copy],
    )
    def _push_current_weights(self, model: Model, train: bool, clone: Model) -> None:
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

    @_running.wrap(
        "tensorflow.contrib.tpu.python.tpu.keras_support:_read_tpu_coreid_from_infeed",
        reason="The augmentation layers need the number of the core.",
    )
    def _note_tpu_core(self, read: Callable[..., Any], *args: object, **kwargs: object) -> Any:
        core, rest = read(*args, **kwargs)
        self._traced_core.set(0 if core is None else core)
        return core, rest

    @_running.wrap(
        "tf.keras.Model._make_fit_function",
        reason="The copy must keep its optimizer's slots, and return outputs for the host's "
        "metrics.",
    )
    def _fit_function_with_outputs(
        self, model: Model, make: Callable[[Any], None], clone: Model
    ) -> None:
        trains = {id(variable) for variable in model._collected_trainable_weights}
        pairs = zip(_variables_of(clone), _variables_of(model))
        clone._collected_trainable_weights = [new for new, old in pairs if id(old) in trains]
        self._optimizer, penalty = clone.optimizer, _penalty(clone)
        with tf.control_dependencies([penalty]), reusing(self._slots):
            make(clone)
        clone._fit_function.outputs = [*clone.outputs, penalty]

    @_running.wrap(
        "tensorflow.contrib.tpu.python.tpu.keras_support:KerasCrossShardOptimizer.get_gradients",
        reason="Each core would clip its own gradient before the sum.",
    )
    def _clip_after_cores_sum(
        self, gradients: Callable[..., Any], shared: Any, loss: object, params: object
    ) -> Any:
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


@_running.wrap(
    "tensorflow.contrib.tpu.python.tpu.keras_support:models.clone_model",
    reason="The copy of a model on a TPU would forget which submodels are frozen.",
)
def _clone_faithfully(model: Model, clone_model: Callable[[Any], Any], copy: object) -> Any:
    with _cloning.applied():
        clone = clone_model(copy)
    for new, old in zip(_layers_of(clone), _layers_of(model)):
        new.trainable = old.trainable
    return clone


def _penalty(clone: Model) -> Any:
    return tf.add_n([tf.constant(0.0), *(tf.cast(loss, tf.float32) for loss in clone.losses)])


@_running.wrap(
    "tf.keras.Model._make_predict_function",
    reason="The host needs the layers' losses to evaluate the copy.",
)
def _predict_function_with_penalty(make: Callable[[Any], None], clone: Model) -> None:
    make(clone)
    clone.predict_function.outputs = [*clone.outputs, _penalty(clone)]


@_cloning.wrap(
    "tensorflow.python.ops.random_ops:random_normal",
    reason="Conversion turns normal draws into zeros, also those of noise layers.",
)
def _keep_noise(zeros: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    return (_normal if keras_tpu_variables._enclosing_tpu_context() else zeros)(*args, **kwargs)


@_converting.replace(
    "tensorflow.contrib.tpu.python.tpu.keras_support:setup_tpu_session",
    reason="Converting a model for a TPU would open a new session, and lose other models' weights.",
)
def _keep_tpu_session(resolver: object) -> None:
    pass


@_running.replace(
    "tensorflow.contrib.tpu.python.tpu.keras_tpu_variables:ReplicatedVariable.constraint",
    reason="The copy of a model on a TPU would lose its constraints.",
)
def _keep_constraints(variable: Variable) -> Any:
    return variable._primary_var.constraint


@_running.replace(
    "tensorflow.contrib.tpu.python.tpu.keras_support:_cross_replica_concat",
    reason="Where each core has the whole batch, the loss would get every row several times.",
    only=lambda repeated: repeated,
)
def _keep_own_rows(tensor: Tensor, *_: object, **__: object) -> Tensor:
    return tf.identity(tensor)
