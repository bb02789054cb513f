"""Keras without ``train_step``: TensorFlow 1.14 to 2.1, and the base for 1.13.

While we trace, ``Model`` has the methods that 2.2 and 2.8 brought, so that the default step and
a user's own are written as they are today.
"""

from __future__ import annotations

import contextlib
import types
import weakref
from typing import Any, Callable, Iterator, NamedTuple

from tfcompat._backend import replica_context
from tfcompat._backend.keras2 import newer_methods
from tfcompat._backend.keras_base import Keras
from tfcompat._backend.patching import Hook, replace, unconverted, wrap
from tfcompat._backend.runtime_base import Runtime
from tfcompat._backend.stepless.compiled import CompiledLoss
from tfcompat._backend.tf import has, nest, private, tf
from tfcompat._backend.tf1 import histograms
from tfcompat._backend.tf1.layers import family, learning_phase

Model = tf.keras.Model
_optimizers = private("keras.optimizers")


class _Compiled(NamedTuple):
    compilation: Any
    loss: CompiledLoss


class SteplessKeras(Keras):
    """The step is ours, from the arguments of ``compile``."""

    compiled_loss = CompiledLoss
    callback_params = types.MappingProxyType(
        {"metrics": (), "samples": None, "batch_size": None, "do_validation": False}
    )

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._compiled: Any = weakref.WeakKeyDictionary()

    def compilation(self, model: Any) -> Any:
        return None if model.optimizer is None else self._keras_made(model)

    def _keras_made(self, model: Any) -> list[Any]:
        """The metrics that ``compile`` made for Keras's own graph, in a new list each time."""
        return getattr(model, "_compile_metric_functions", [])

    def _of(self, model: Any) -> CompiledLoss:
        compiled = self._compiled.get(model)
        if compiled is None or compiled.compilation is not self.compilation(model):
            names = self.output_names(model) if model._is_graph_network else None
            compiled = _Compiled(self.compilation(model), self.compiled_loss(model, names))
            self._compiled[model] = compiled
        return compiled.loss

    def metrics(self, model: Any) -> list[Any]:
        overridden = type(model).metrics is not Model.metrics
        return list(model.metrics) if overridden else self._all_metrics(model)

    def _all_metrics(self, model: Any) -> list[Any]:
        ours = []
        if model.optimizer is not None:
            loss = self._of(model)
            ours = loss.metrics + loss.compiled_metrics.metrics
        attributes = [each for each in family(model) if isinstance(each, self.metric_class())]
        added = [metric for layer in family(model) for metric in layer._metrics]
        unused = {id(metric) for metric in self._keras_made(model)}
        found = ours + [metric for metric in added + attributes if id(metric) not in unused]
        return list({id(metric): metric for metric in found}.values())

    def reset_metrics(self, model: Any) -> None:
        for metric in {*self.metrics(model), *self._all_metrics(model)}:
            metric.reset_states()

    def adapt_callback(self, callback: Any, model: Any) -> list[Any]:
        is_board = isinstance(callback, tf.keras.callbacks.TensorBoard)
        if has.sessions and is_board and callback.histogram_freq:
            return histograms.without_test_function(callback, model)
        return [callback]

    def build(self, model: Any, x: Any) -> None:
        """Give the model inputs of its own, or it would adopt our tensors as such."""
        if not model.inputs:
            model._set_inputs(list(x) if type(x) is tuple else x)

    @contextlib.contextmanager
    def attempt(self, model: Any) -> Iterator[None]:
        """A 1.x layer takes its dtype from the first input that it sees."""
        unbuilt = [
            (layer, {k: list(v) if type(v) is list else v for k, v in vars(layer).items()})
            for layer in family(model)
            if not layer.built
        ]
        try:
            yield
        except Exception:
            for layer, attributes in unbuilt:
                if layer is model or not layer.built or "float" not in str(layer.dtype):
                    vars(layer).update(attributes)
            raise

    def step_hooks(self, model: Any, mode: str) -> Iterator[Hook]:
        yield from super().step_hooks(model, mode)
        if has.sessions:
            yield learning_phase(mode == "train")

    def trial_hooks(self, model: Any) -> Iterator[Hook]:
        yield from super().trial_hooks(model)
        yield replace(self, "_compiled", weakref.WeakKeyDictionary())

    def scope_hooks(self) -> Iterator[Hook]:
        yield wrap(Model, "compile", _allow_no_loss)
        # It refuses what only Keras's own distributed fit cannot do, such as subclassed models.
        yield replace(Model, "_validate_compile_param_for_distribution_strategy", lambda *_: None)

    def trace_hooks(self) -> Iterator[Hook]:
        yield from super().trace_hooks()
        yield from newer_methods.hooks()
        for step in (self._train_step, self._test_step, self._predict_step):
            yield replace(Model, step.__name__[1:], _as_method(step))
        yield replace(Model, "compiled_loss", property(self._of))
        yield replace(
            Model, "compiled_metrics", property(lambda model: self._of(model).compiled_metrics)
        )
        yield replace(Model, "metrics", property(self._all_metrics))
        yield replace(_optimizers.TFOptimizer, "apply_gradients", _apply_with_tf_train)

    def forward(self, model: Any, x: Any, training: bool) -> Any:
        """Call the model as ``fit`` does."""
        x = nest.map_structure(lambda value: value[:, None] if value.shape.ndims == 1 else value, x)
        x = list(x) if type(x) is tuple else x
        return model(x, training=training) if model._expects_training_arg else model(x)

    def _trainable_weights(self, model: Any) -> list[Any]:
        """The variables that were trainable at ``compile``, each once."""
        weights = getattr(model, "_collected_trainable_weights", model.trainable_weights)
        return list({id(weight): weight for weight in weights}.values())

    def _train_step(self, model: Any, data: Any) -> Any:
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

    def _test_step(self, model: Any, data: Any) -> Any:
        x, y, weight = _unpack(data)
        y_pred = self.forward(model, x, training=False)
        self.runtime.autograph(model.compute_loss)(x, y, y_pred, weight)
        return model.compute_metrics(x, y, y_pred, weight)

    def _predict_step(self, model: Any, data: Any) -> Any:
        return self.forward(model, _unpack(data)[0], training=False)


def _as_method(step: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return unconverted(lambda model, data: step(model, data))


def _unpack(data: Any) -> tuple[Any, ...]:
    return (*data, None, None)[:3] if isinstance(data, tuple) else (data, None, None)


def _allow_no_loss(compile: Callable[..., None], model: Any, *args: Any, **kwargs: Any) -> None:
    """``compile`` demands a loss, unless the model is not built; a step may have its own."""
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


@unconverted
def _apply_with_tf_train(wrapper: Any, grads_and_vars: Any) -> Any:
    """The wrapper's step counter is not distributed, so its optimizer cannot update it."""
    update = wrapper.optimizer.apply_gradients(grads_and_vars)
    replica_context.across_replicas(lambda _: wrapper.iterations.assign_add(1))
    return update
