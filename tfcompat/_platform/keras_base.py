"""What a Keras adapter provides, with the spellings that most releases share."""

from __future__ import annotations

import abc
import collections
import contextlib
import weakref
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence

from tfcompat._common.mode import Mode
from tfcompat._common.state import Part, state, temporarily
from tfcompat._platform import replica_context
from tfcompat._platform.by_name import Places
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Applied, Classes, Patches, Span
from tfcompat._platform.protocols import (
    Callback,
    Layer,
    Loss,
    Metric,
    Model,
    Optimizer,
    Strategy,
    Variable,
)
from tfcompat._platform.runtime_base import Runtime
from tfcompat._platform.slots import SlotStorage, storage_of
from tfcompat._platform.tf import has, is_variable, private, tf

#: Stands in front of an optimizer: ``(optimizer, gradients, variables, apply, summed)``, where
#: ``apply(gradients)`` goes on, and ``summed`` says that the caller has summed the replicas.
AroundApply = Callable[[Any, Any, Any, Callable[[Any], Any], bool], Any]


_tracing = Patches(Span.TRACE)
_applying = Patches(Span.TRACE)


class _Precision(Part):
    outlives_reset = True  # Keras keeps the policy.
    policy: str | None = None


class Keras(abc.ABC):
    """Models, optimizers and metrics."""

    #: Whether ``apply_gradients`` sums over replicas, then clips, without our help.
    applies_correctly = has.optimizer_clips

    #: The method with which an optimizer scales a loss.
    scaling_method = "get_scaled_loss"

    #: What this release's callbacks expect in ``params``, beside today's keys.
    callback_params: Mapping[str, Any] = {}
    #: A frozen batch norm layer still normalises by the batch in training.
    frozen_batch_norm_uses_batch = False
    #: For ``check_tpu``: what a TPU refuses on this generation, although XLA takes it.
    unchecked_on_tpu: tuple[str, ...] = ()

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    @property
    def policy(self) -> str | None:
        """The policy that ``set_precision`` chose last."""
        return state.of(_Precision).policy

    @abc.abstractmethod
    def compilation(self, model: Model) -> Any:
        """An object that each ``compile`` replaces; ``None`` before the first."""

    def declared_inputs(self, model: Model) -> list[Any] | None:
        """The symbolic inputs of a model that was built from them."""
        return list(model.inputs) if model._is_graph_network else None

    def input_structure(self, model: Model) -> Any:
        """The declared inputs, in the list or the dict that the model was made with."""
        return getattr(model, "_nested_inputs", model.inputs)

    def input_places(self, model: Model) -> Places | None:
        """The declared inputs with their names, unless there are none or they nest deeply."""
        if self.declared_inputs(model) is None:
            return None
        return Places.of(self.input_structure(model), self._input_names(model))

    def inputs_by_name(self, model: Model, x: Any) -> Any:
        """A dict that names all of the model's inputs, in their structure. Else ``x`` itself."""
        places = self.input_places(model) if isinstance(x, Mapping) else None
        values = places and places.covered_by(x)
        if not (places and values):
            return x
        is_ordered = isinstance(self.input_structure(model), collections.OrderedDict)
        return places.filled(values, collections.OrderedDict if is_ordered else dict)

    def _input_names(self, model: Model) -> list[str]:
        return list(model.input_names)

    @_tracing.wrap(
        "tf.keras.Model.__call__",
        reason="Several releases pair a dict of inputs with the model's by position, and not by "
        "name.",
    )
    def _call_by_name(
        self, call: Callable[..., Any], model: Model, *args: object, **kwargs: object
    ) -> Any:
        if args and not isinstance(model, tf.keras.Sequential):
            args = (self.inputs_by_name(model, args[0]), *args[1:])
        return call(model, *args, **kwargs)

    def output_names(self, model: Model) -> list[str] | None:
        """The names of the declared outputs, unless the model returns them as a dict."""
        gives_dict = isinstance(getattr(model, "_nested_outputs", None), dict)
        return None if gives_dict else list(model.output_names)

    def strategy_of(self, model: Model) -> Any:
        """The strategy that the model was built under, if any."""
        for variable in self.variables(model):
            strategy = self.runtime.strategy_of(variable)
            if strategy is not None:
                return strategy
        return getattr(model, "_distribution_strategy", None)

    def compiled_under(self, model: Model, strategy: Strategy) -> bool:
        """Whether the optimizer and the metrics were made under the model's strategy."""
        return getattr(model.optimizer, "_distribution_strategy", None) in (None, strategy)

    def tf_variable(self, variable: Variable) -> Any:
        """TensorFlow's variable behind one of Keras's."""
        return variable

    def variables(self, model: Model) -> list[Any]:
        """The TensorFlow variables that the model has so far. A vocabulary is none."""
        try:
            return [self.tf_variable(each) for each in model.weights if is_variable(each)]
        except ValueError:  # It is not built yet.
            return []

    def has_own(self, layer: Layer, method: str) -> bool:
        """Whether the user wrote this method of a model or a layer."""
        function = getattr(layer, method, None)
        function = getattr(function, "python_function", function)
        return function is not None and not is_library(getattr(function, "__module__", None))

    def step(self, model: Model, mode: Mode) -> Callable[[Any], Any]:
        """The function that a replica calls on its data."""
        return self.runtime.autograph(getattr(model, mode.step_method))

    def step_patches(self, model: Model, mode: Mode) -> Iterator[Applied]:
        """Patches for the time that this model's step is traced."""
        if getattr(model, "_compiled_trainable_state", None):
            yield _trainable_as_compiled(model)

    def assuming_rows(self, batch_norm: Layer) -> Applied:
        """Without the branch for an empty shard, which Keras 2 adds under a strategy."""
        return temporarily(batch_norm, _support_zero_size_input=lambda: False)

    def with_trial_metrics(self, model: Model) -> Applied:
        """Keep a trial trace from making the metrics that this adapter holds for the model."""
        return contextlib.nullcontext()

    def copy_without_slots(self, optimizer: Optimizer) -> Any:
        """Another optimizer with the same settings."""
        return type(optimizer).from_config(optimizer.get_config())

    def build(self, model: Model, x: object) -> None:
        """Called with a batch before the model's first step is traced."""

    def undoing_failed_build(self, model: Model) -> Applied:
        """Undo what a failed first call leaves in the model."""
        return contextlib.nullcontext()

    def metrics(self, model: Model) -> list[Any]:
        """The metrics that ``fit`` resets each epoch."""
        return list(model.metrics)

    def metric_names(self, model: Model) -> list[str]:
        """The names in the logs, in the order of the metrics, where the logs have lost it."""
        return []

    def reset_metric(self, metric: Metric) -> None:
        """Zero a metric."""
        (getattr(metric, "reset_state", None) or metric.reset_states)()

    def reset_metrics(self, model: Model) -> None:
        """Zero the model's metrics."""
        model.reset_metrics()

    def synchronise(self, model: Model) -> None:
        """Give all replicas the mean of batch norm's statistics, which each keeps by itself."""
        strategy, runtime = self.strategy_of(model), self.runtime
        local = [
            variable
            for variable in model.non_trainable_weights
            if runtime.is_distributed(variable)
            and variable.aggregation.name == "MEAN"
            and not runtime.is_mirrored(variable)
        ]
        if local and not runtime.spans_workers(strategy):
            # The mean of equal copies may be rounded, so those stay as they are.
            copies = [runtime.evaluate(runtime.components(strategy, each)) for each in local]
            local = [v for v, each in zip(local, copies) if any((c != each[0]).any() for c in each)]
        if local:
            self.assign(list(zip(local, tf.keras.backend.batch_get_value(local))))

    def values(self, variables: list[Variable]) -> list[Any]:
        """The NumPy value of each variable's first copy."""
        first = [self.runtime.first_copy(self.tf_variable(each)) for each in variables]
        return self.runtime.evaluate(first) if first else []

    def assign(self, pairs: list[tuple[Any, Any]]) -> None:
        """Give each variable its value, on all replicas."""
        tf.keras.backend.batch_set_value(pairs)

    def wants_xla(self, model: Model) -> bool:
        """Whether the model was compiled with ``jit_compile``."""
        return getattr(model, "_jit_compile", None) is True

    def steps_per_execution(self, model: Model) -> int:
        """The batches in one call that ``compile`` was asked for."""
        return 1

    def step_function_mark(self, model: Model, mode: Mode) -> object:
        """An object that changes when the user asks Keras to compile this mode's step again."""
        name = f"{mode}_function"
        if getattr(model, name, None) is None:
            vars(model)[name] = _LazyStepFunction(model, name)
        return getattr(model, name)

    def adapt_callback(self, callback: Callback, model: Model) -> list[Any]:
        """The callback, or stand-ins if it reaches into this release's own ``fit``."""
        return [callback]

    def count_step(self, model: Model, mode: Mode) -> None:
        """Count a step. It is traced after each one."""

    def begin(self, model: Model, mode: Mode) -> None:
        """What ``fit`` and ``evaluate`` do before they call the callbacks."""

    def resume(self, model: Model, epoch: int, steps: int | None) -> tuple[int, int]:
        """The epoch and step to start at, once ``BackupAndRestore`` has had its say."""
        return epoch, 0

    def finish(self, model: Model) -> None:
        """What ``fit`` does after the last epoch: put an optimizer's averages in the weights."""
        finalize = getattr(model.optimizer, "finalize_variable_values", None)
        if finalize is not None:
            finalize(model.trainable_variables)

    def seed(self, seed: int) -> None:
        """Seed the generators that Keras has of its own."""
        if hasattr(tf.keras.utils, "set_random_seed"):
            tf.keras.utils.set_random_seed(seed)

    def set_policy(self, name: str | None) -> None:
        """Set the dtype policy of the layers that are made from now on, or ``None`` for none."""
        api = tf.keras.mixed_precision
        name = name or (tf.keras.backend.floatx() if has.keras3 else None)
        (api.set_global_policy if has.global_policy else api.experimental.set_policy)(name)
        state.of(_Precision).policy = name

    def loss_scaler_class(self) -> type:
        """The base of the optimizers that scale the loss."""
        api = tf.keras.mixed_precision
        return (api if has.global_policy else api.experimental).LossScaleOptimizer

    def scales_loss(self, optimizer: Optimizer) -> bool:
        """Whether this optimizer has ``scaling_method``."""
        is_scaler = isinstance(optimizer, self.loss_scaler_class())
        return is_scaler and hasattr(optimizer, self.scaling_method)

    def slot_storage(self, given: Optimizer, optimizer: Optimizer) -> SlotStorage:
        """Find where an optimizer keeps its slots. ``given`` may wrap it to scale its loss."""
        return storage_of(given, optimizer)

    def optimizer_classes(self) -> list[type]:
        """The bases of all optimizers."""
        optimizers = tf.keras.optimizers
        spaces: list[Any] = [
            optimizers,
            *(getattr(optimizers, n, ()) for n in ("legacy", "experimental")),
        ]
        bases = [space.Optimizer for space in spaces if hasattr(space, "Optimizer")]
        # On 2.9 and 2.10, `legacy.Optimizer` is an empty subclass of the usual base.
        roots = [base for base in bases if base.__base__ not in bases]
        return [*roots, tf.compat.v1.train.Optimizer]

    def before_applying(self, around: AroundApply) -> Applied:
        """Put ``around`` in front of every optimizer, inside a ``with``."""
        return _applying.applied(self, around=around)

    def clip(self, optimizer: Optimizer, gradients: list[Any]) -> list[Any]:
        """Clip, where ``apply_gradients`` does not."""
        if has.optimizer_clips:
            return gradients
        norm, value = getattr(optimizer, "clipnorm", None), getattr(optimizer, "clipvalue", None)
        if norm is not None:
            gradients = [g if g is None else tf.clip_by_norm(g, norm) for g in gradients]
        if value is not None:
            gradients = [g if g is None else tf.clip_by_value(g, -value, value) for g in gradients]
        return gradients

    def metric_class(self) -> Any:
        """The base of all metrics."""
        return next(c for c in tf.keras.metrics.Mean.__mro__ if c.__name__ == "Metric")

    def loss_class(self) -> type:
        """The base of all loss objects."""
        return next(c for c in tf.keras.losses.MeanSquaredError.__mro__ if c.__name__ == "Loss")

    def scope_patches(self) -> Iterator[Applied]:
        """Patches for the inside of any ``strategy_scope``."""
        yield from ()

    def trace_patches(self) -> Iterator[Applied]:
        """Patches for the time that any step is traced."""
        yield _tracing.applied(self)

    def metric_patches(self) -> Applied:
        """Those of them that have the metrics count each unmasked step once."""
        return contextlib.nullcontext()

    def initializer_modules(self) -> list[Any]:
        """The modules of Keras and of TensorFlow that hold the random initializers."""
        return [tf.keras.initializers, private("ops.init_ops"), private("ops.init_ops_v2")]

    def resolve_training(self, training: object) -> Any:
        """What a random layer of Keras's makes of its argument ``training``."""
        return tf.keras.backend.learning_phase() if training is None else training

    def augments_by_default(self) -> Any:
        """Whether our augmentation layers act when they get no ``training``."""
        return True

    def with_plain_variance(self, layer: Layer, several_values: bool) -> Applied:
        """Have batch norm keep the plain variance, inside a ``with``.

        Batch norm's fused kernel has a factor n / (n - 1) in its variance. It can be undone only if
        each row has ``several_values`` for a channel, so that n is not 1.
        """
        fused = layer.fused and several_values
        return temporarily(layer, _bessels_correction_test_only=False, fused=fused)


class _LazyStepFunction:
    """Takes the place of ``model.train_function = None``, so that we see when it is set again."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self._name = weakref.ref(model), name

    def __call__(self, *args: object, **kwargs: object) -> Any:
        # Plain Keras wants its function after all.
        model = self._model()
        if getattr(model, self._name) is self:
            vars(model)[self._name] = None
            getattr(model, f"make_{self._name}")()
        return getattr(model, self._name)(*args, **kwargs)

    def __reduce__(self) -> Any:
        return type(None), ()


@_tracing.wrap(
    "<Loss>._get_reduction",
    reason="Under a strategy, a loss's default reduction would be refused.",
    when="keras_knows_strategies and not keras3",
    on=lambda self: [self.loss_class()],
)
def _allow_mean_loss(get_reduction: Callable[[Any], str], loss: Loss) -> str:
    # We scale a mean ourselves.
    mean = "sum_over_batch_size"
    return mean if loss.reduction in ("auto", mean) else get_reduction(loss)


@contextlib.contextmanager
def _trainable_as_compiled(model: Model) -> Iterator[None]:
    # Keras 2 trains what was trainable at ``compile``; a GAN's combined model relies on it.
    current = model._get_trainable_state()
    model._set_trainable_state(model._compiled_trainable_state)
    try:
        yield
    finally:
        model._set_trainable_state(current)


@_applying.wrap(
    "<Optimizer>.apply_gradients",
    reason="Gradients must be summed, scaled or made dense before the optimizer clips them. "
    "`compare` also listens here for training that it does not record.",
    when="not keras3",
    classes=Classes.LIBRARY_SUBCLASSES,
    on=lambda self: self.optimizer_classes(),
)
def _before_apply_gradients(
    around: AroundApply,
    original: Callable[..., Any],
    optimizer: Optimizer,
    grads_and_vars: Iterable[tuple[Any, Variable]],
    *args: Any,
    **kw: Any,
) -> Any:
    """Leave the user's own override alone, so that it still gets AutoGraph."""
    pairs = list(grads_and_vars)
    gradients, variables = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    summed = kw.get("skip_gradients_aggregation") or not kw.get(
        "experimental_aggregate_gradients", True
    )

    def apply(gradients: Sequence[Any]) -> Any:
        return original(optimizer, list(zip(gradients, variables)), *args, **kw)

    return around(optimizer, gradients, variables, apply, summed)


@_applying.wrap(
    "keras.src.optimizers.base_optimizer:BaseOptimizer.apply",
    reason="Keras 3 clips each replica's gradient before the sum, and up to 3.4 it forgets the "
    "sum. `compare` also listens here for training that it does not record.",
    when="keras3",
    classes=Classes.ALL_SUBCLASSES,
)
def _before_apply(
    around: AroundApply,
    original: Callable[..., Any],
    optimizer: Optimizer,
    grads: Iterable[Any],
    trainable_variables: Iterable[Variable] | None = None,
) -> Any:
    variables = list(trainable_variables or optimizer._trainable_variables)
    if not optimizer.built and replica_context.current():
        replica_context.outside_replicas(lambda: optimizer.build(variables))
    return around(
        optimizer, list(grads), variables, lambda new: original(optimizer, new, variables), False
    )
