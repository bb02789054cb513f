"""Keras without ``train_step``: TensorFlow 2.0 and 2.1, and the base for 1.x.

While we trace, ``Model`` has the methods that 2.2 and 2.8 brought, so that the default step and
a user's own are written as they are today.
"""

from __future__ import annotations

import contextlib
import types
import weakref
from typing import Any, Callable, Iterator, NamedTuple

from tfcompat._common.mode import Mode
from tfcompat._common.state import Part, state
from tfcompat._platform import replica_context
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.keras2 import newer_methods
from tfcompat._platform.keras_base import Keras
from tfcompat._platform.patching import Applied, Patches, Span
from tfcompat._platform.protocols import Model
from tfcompat._platform.stepless.compiled import CompiledLoss
from tfcompat._platform.stepless.nesting import layers_within
from tfcompat._platform.tf import nest, tf

_in_scope = Patches(Span.SCOPE, when="not train_step")
_tracing = Patches(Span.TRACE, when="not train_step")


class _Compiled(NamedTuple):
    compilation: Any
    loss: CompiledLoss


class _CompiledModels(Part):
    def __init__(self) -> None:
        self.by_model: weakref.WeakKeyDictionary[Model, _Compiled] = weakref.WeakKeyDictionary()


class SteplessKeras(Keras):
    """The step is ours, from the arguments of ``compile``."""

    compiled_loss = CompiledLoss
    callback_params = types.MappingProxyType(
        {"metrics": (), "samples": None, "batch_size": None, "do_validation": False}
    )

    def compilation(self, model: Model) -> Any:
        return None if model.optimizer is None else self._keras_made(model)

    def _keras_made(self, model: Model) -> list[Any]:
        """The metrics that ``compile`` made for Keras's own graph, in a new list each time."""
        return getattr(model, "_compile_metric_functions", [])

    def _of(self, model: Model) -> CompiledLoss:
        by_model = state.of(_CompiledModels).by_model
        compiled = by_model.get(model)
        if compiled is None or compiled.compilation is not self.compilation(model):
            names = list(model.output_names) if model._is_graph_network else None
            compiled = _Compiled(
                self.compilation(model), self.compiled_loss(model, names, self.runtime)
            )
            by_model[model] = compiled
        return compiled.loss

    def metrics(self, model: Model) -> list[Any]:
        definer = next(cls for cls in type(model).__mro__ if "metrics" in vars(cls))
        overridden = definer is not tf.keras.Model
        return list(model.metrics) if overridden else self._all_metrics(model)

    @_tracing.replace(
        "tf.keras.Model.metrics",
        reason="It would list the metrics of Keras's own graph, and not those that the step "
        "updates.",
    )
    def _all_metrics(self, model: Model) -> list[Any]:
        ours = []
        if model.optimizer is not None:
            loss = self._of(model)
            ours = loss.metrics + loss.compiled_metrics.metrics
        attributes = [
            each for each in layers_within(model) if isinstance(each, self.metric_class())
        ]
        added = [metric for layer in layers_within(model) for metric in layer._metrics]
        unused = {id(metric) for metric in self._keras_made(model)}
        found = ours + [metric for metric in added + attributes if id(metric) not in unused]
        return list({id(metric): metric for metric in found}.values())

    def reset_metrics(self, model: Model) -> None:
        for metric in {*self.metrics(model), *self._all_metrics(model)}:
            metric.reset_states()

    def step_function_mark(self, model: Model, mode: Mode) -> object:
        # These releases read more of such a function than that it is there.
        return None

    def build(self, model: Model, x: object) -> None:
        """Give the model inputs of its own, or it would adopt our tensors as such."""
        if not model.inputs:
            model._set_inputs(list(x) if type(x) is tuple else x)

    @contextlib.contextmanager
    def undoing_failed_build(self, model: Model) -> Iterator[None]:
        """A 1.x layer takes its dtype from the first input that it sees."""
        unbuilt = [
            (layer, {k: list(v) if type(v) is list else v for k, v in vars(layer).items()})
            for layer in layers_within(model)
            if not layer.built
        ]
        try:
            yield
        except Exception:
            for layer, attributes in unbuilt:
                if layer is model or not layer.built or "float" not in str(layer.dtype):
                    vars(layer).update(attributes)
            raise

    @contextlib.contextmanager
    def with_trial_metrics(self, model: Model) -> Iterator[None]:
        """The model gets another compiled loss and other metrics, and its own back afterwards."""
        by_model = state.of(_CompiledModels).by_model
        own = by_model.pop(model, None)
        try:
            yield
        finally:
            by_model.pop(model, None)
            if own is not None:
                by_model[model] = own

    def scope_patches(self) -> Iterator[Applied]:
        yield _in_scope.applied()

    def trace_patches(self) -> Iterator[Applied]:
        yield from super().trace_patches()
        yield newer_methods.patches.applied()
        yield _tracing.applied(self)

    def forward(self, model: Model, x: object, training: bool) -> Any:
        """Call the model as ``fit`` does."""
        x = nest.map_structure(lambda value: value[:, None] if value.shape.ndims == 1 else value, x)
        x = list(x) if type(x) is tuple else x
        return model(x, training=training) if model._expects_training_arg else model(x)

    def _trainable_weights(self, model: Model) -> list[Any]:
        """The variables that were trainable at ``compile``, each once."""
        weights = getattr(model, "_collected_trainable_weights", model.trainable_weights)
        return list({id(weight): weight for weight in weights}.values())

    @_tracing.add(
        "tf.keras.Model.train_step", reason="tfcompat runs this step, and a user's own may call it."
    )
    def _train_step(self, model: Model, data: object) -> Any:
        x, y, weight = _unpack(data)
        optimizer = model.optimizer
        scales = hasattr(optimizer, "get_scaled_loss")
        with tf.GradientTape() as tape:
            y_pred = self.forward(model, x, training=True)
            loss = self.runtime.autograph(model.compute_loss)(x, y, y_pred, weight)
            loss = optimizer.get_scaled_loss(loss) if scales else loss
        variables = self._trainable_weights(model)
        if variables:
            gradients = tape.gradient(loss, variables)
            gradients = optimizer.get_unscaled_gradients(gradients) if scales else gradients
            optimizer.apply_gradients(list(zip(gradients, variables)))
        return model.compute_metrics(x, y, y_pred, weight)

    @_tracing.add("tf.keras.Model.test_step", reason="The same, for evaluation.")
    def _test_step(self, model: Model, data: object) -> Any:
        x, y, weight = _unpack(data)
        y_pred = self.forward(model, x, training=False)
        self.runtime.autograph(model.compute_loss)(x, y, y_pred, weight)
        return model.compute_metrics(x, y, y_pred, weight)

    @_tracing.add("tf.keras.Model.predict_step", reason="The same, for prediction.")
    def _predict_step(self, model: Model, data: object) -> Any:
        return self.forward(model, _unpack(data)[0], training=False)


def _unpack(data: object) -> tuple[Any, ...]:
    return (*data, None, None)[:3] if isinstance(data, tuple) else (data, None, None)


@_in_scope.wrap(
    "tf.keras.Model.compile", reason="It demands a loss, although a `train_step` may have its own."
)
def _allow_no_loss(
    compile: Callable[..., None], model: Model, *args: object, **kwargs: object
) -> None:
    # ``compile`` demands a loss, unless the model is not built; a step may have its own.
    loss = args[1] if len(args) > 1 else kwargs.get("loss")
    built = model.built
    if not args:  # Before 1.15 there is no default, which ``super().compile()`` relies on.
        kwargs.setdefault("optimizer", "rmsprop")
    if not loss and hasattr(model, "train_step"):
        model.built = False
    try:
        compile(model, *args, **kwargs)
    finally:
        model.built = built


@_tracing.replace(
    "tensorflow.python.keras.optimizers:TFOptimizer.apply_gradients",
    reason="The wrapper's step counter is not distributed, so its optimizer cannot update it.",
)
@unconverted
def _apply_with_tf_train(wrapper: Any, grads_and_vars: Any) -> Any:
    update = wrapper.optimizer.apply_gradients(grads_and_vars)
    replica_context.across_replicas(lambda _: wrapper.iterations.assign_add(1))
    return update


@_tracing.add(
    "tf.keras.Model.compiled_loss",
    reason="Steps that were written for later releases call it.",
    descriptor=property,
)
def _compiled_loss(self: SteplessKeras, model: Model) -> CompiledLoss:
    return self._of(model)


@_tracing.add(
    "tf.keras.Model.compiled_metrics",
    reason="Steps that were written for later releases update them.",
    descriptor=property,
)
def _compiled_metrics(self: SteplessKeras, model: Model) -> object:
    return self._of(model).compiled_metrics


@_in_scope.replace(
    "tf.keras.Model._validate_compile_param_for_distribution_strategy",
    reason="It refuses what only Keras's own distributed `fit` cannot do, such as subclassed "
    "models.",
    when="keras_knows_strategies and not train_step",
)
def _allow_any_model(*_: object) -> None:
    pass
