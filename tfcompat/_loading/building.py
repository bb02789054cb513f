"""Make the layers of a description, and connect them."""

from __future__ import annotations

import contextlib
import itertools
from typing import Any, Iterator, Mapping

from tfcompat._errors import ModelFileError
from tfcompat._loading import limits, private, rules
from tfcompat._loading.context import Context, NoEqual
from tfcompat._loading.description import Config, Network, Output, leaves, mapped, specs
from tfcompat._loading.meanings import Meanings
from tfcompat._loading.objects import Objects
from tfcompat._loading.operations import calling
from tfcompat._model_state import added_ends
from tfcompat._platform.tf import has, nest, tf

#: Keras 2 makes these of ``model.add_loss`` and ``model.add_metric``.
_ADDED = ("AddLoss", "AddMetric")


class Unbuildable(ModelFileError):
    """Layers have no equal here. A SavedModel still has its graph."""

    def __init__(self, problems: list[str]) -> None:
        self.problems = problems
        self.listing = "".join(f"\n- {each}." for each in dict.fromkeys(problems))
        super().__init__(f"These layers cannot be built:{self.listing}")


class Builder:
    """First makes every layer, so that one error can list all that are missing."""

    def __init__(self, custom: Mapping[str, Any], context: Context) -> None:
        self._context = context
        self.objects = Objects(custom, context, self._network)
        self._meanings = Meanings(context)
        self._layers: dict[object, Any] = {}
        self._keeps_added = has.train_step and not (context.plain and has.keras3)
        self._helpers = itertools.count()
        self._problems: list[str] = []
        self._refused: set[Config] = set()
        #: For the id of each network that was built, its layers with their specs.
        self.members: dict[int, list[tuple[Config, Any]]] = {}

    def build(self, root: Config) -> Any:
        """The model, with weights that are not yet the file's."""
        for spec in specs(root):
            if self._replacement(spec) is not None:
                continue
            users = None if calling.is_operation(spec) else self.objects.users_class(spec)
            if users is None or getattr(users, "may_be_keras", False):
                with self._noting(spec):
                    rules.translate(spec, self._context)
        for spec in specs(root):
            for layer in spec.layers if isinstance(spec, Network) else ():
                if not any(isinstance(each, Network) for each in specs(layer)):
                    with self._noting(layer):
                        self._layer(layer)
        with self._noting(root):
            model = None if self._problems else self._whole(root)
        if self._problems:
            raise Unbuildable(self._problems)
        self._meanings.settle(root, model, self.members)
        return model

    @contextlib.contextmanager
    def _noting(self, spec: Config) -> Iterator[None]:
        try:
            with self._blaming(spec):
                yield
        except Unbuildable as error:
            if spec not in self._refused:
                self._problems += error.problems
            self._refused.add(spec)

    @contextlib.contextmanager
    def _blaming(self, spec: Config) -> Iterator[None]:
        try:
            yield
        except ModelFileError:
            raise
        except NoEqual as error:
            raise Unbuildable([f"{spec.label} {error}"]) from None
        except Exception as error:
            remedy = "pass a layer under its name in custom_objects"
            raise Unbuildable(
                [f"{spec.label} fails with {limits.gist(error)}; {remedy}"]
            ) from error

    def _whole(self, root: Config) -> Any:
        model = self.objects.make(root)
        if not isinstance(model, tf.keras.Model):
            raise NoEqual("is no model")
        if not model.built or not (isinstance(root, Network) or model.weights):
            if root.input_shape is None:
                raise NoEqual("was saved without the shape of its input; save it once it is built")
            model(_inputs_of(root.input_shape))
        return model

    def _replacement(self, spec: Config) -> Any:
        """What the user has passed under a layer's name, which need not be a function's."""
        given = self.objects.custom.get(spec.name) if spec.name != spec.kind else None
        takes_function = spec.kind == "Lambda" or calling.is_operation(spec)
        return given if takes_function or isinstance(given, tf.keras.layers.Layer) else None

    def _layer(self, spec: Config) -> Any:
        """``None`` for what is no layer here."""
        key = spec if spec.identity is None else (spec.identity, spec.name)
        if key not in self._layers:
            with self._blaming(spec):
                self._layers[key] = self._new_layer(spec)
        return self._layers[key]

    def _new_layer(self, spec: Config) -> Any:
        given = self._replacement(spec)
        if given is not None:
            is_layer = isinstance(given, tf.keras.layers.Layer)
            return given if is_layer else self.objects.wrapping(given, spec)
        if spec.kind in _ADDED:
            if not self._keeps_added:
                what = "loss" if spec.kind == "AddLoss" else "metric"
                note = f"The {what} of model.add_{what} ({spec.name}) is left out."
                self._context.notes.append(note)
        elif calling.is_operation(spec):
            calling.check(spec)
        elif spec.kind != "InputLayer":
            layer = self.objects.make(spec)
            if not isinstance(layer, tf.keras.layers.Layer):
                raise NoEqual("is no layer")
            if spec.name and "name" not in spec.settings:
                private.rename(layer, spec.name.replace("/", "_") if has.keras3 else spec.name)
            self._meanings.adopt(layer, spec)
            return layer
        return None

    def _network(self, spec: Network) -> Any:
        members = [(each, self._layer(each)) for each in spec.layers]
        name = spec.name.replace("/", "_") or None
        model = self._functional(spec, name) if spec.outputs else self._sequential(spec, name)
        self.members[id(model)] = [pair for pair in members if pair[1] is not None]
        return model

    def _sequential(self, spec: Network, name: str | None) -> Any:
        model, first = tf.keras.Sequential(name=name), spec.layers[0]
        shape = _batch_shape(first) or spec.input_shape
        if shape:
            is_stateful = any(each.settings.get("stateful") for each in specs(spec))
            is_input = first.kind == "InputLayer"
            dtype = "string" if first.kind in ("TextVectorization", "StringLookup") else None
            model.add(
                tf.keras.layers.InputLayer(
                    **{
                        "batch_shape" if has.keras3 else "batch_input_shape": _checked(
                            shape, is_stateful
                        )
                    },
                    dtype=_dtype(first) or dtype,
                    name=(first.name if is_input else f"{first.name}_input").replace("/", "_"),
                )
            )
        elif isinstance(first, Network) and has.keras3 and self._layer(first).built:
            model.add(tf.keras.Input(batch_shape=self._layer(first).input_shape))
        for each in spec.layers:
            layer = self._layer(each)
            with self._blaming(each):
                if calling.is_operation(each) and layer is None:
                    layer = calling.alone(each)
                if each.before:
                    model.add(self._helper(each.before))
                if layer is not None:
                    model.add(layer)
                if each.after:
                    model.add(self._helper(each.after))
        private.keep_input_shape(model)
        return model

    def _functional(self, spec: Network, name: str | None) -> Any:
        tensors: dict[Output, Any] = {}
        operations = calling.Operations(self._context.plain)
        last = {each.layer for each in leaves(spec.outputs)}

        def tensor_of(value: object) -> Any:
            return tensors[value] if isinstance(value, Output) else value

        for each in spec.layers:
            if each.kind == "InputLayer":
                with self._blaming(each):
                    tensors[Output(each.name, 0, 0)] = _input(each)
        order = _in_order(spec)
        for each, at in order:
            with self._blaming(each):
                if self._layer(each) is None:
                    result = operations.call(each, at, tensor_of, each.name in last)
                else:
                    result = self._call(each, at, tensor_of)
            for index, tensor in enumerate(nest.flatten(result)):
                tensors[Output(each.name, at, index)] = tensor
        calls = [(each.calls[at].args, each.calls[at].kwargs) for each, at in order]
        taken = {each for each in leaves(calls) if isinstance(each, Output)}
        for each in set(leaves(spec.inputs)) - taken if has.keras3 else ():
            tf.keras.layers.Identity()(tensors[each])  # Some refuse an input that no layer takes.
        inputs, outputs = (
            _unwrapped(mapped(tensor_of, each)) for each in (spec.inputs, spec.outputs)
        )
        model = tf.keras.Model(inputs, outputs, name=name)
        for each in spec.layers:
            if each.kind in _ADDED and self._keeps_added:
                with self._blaming(each):
                    tensor = tensor_of(next(leaves(each.calls[0].args)))
                    added_ends.add(model, tensor, each.settings.get("metric_name"))
        return model

    def _call(self, spec: Config, at: int, tensor_of: Any) -> Any:
        def prepared(value: Any) -> Any:
            if spec.before and isinstance(value, Output):
                return self._helper(spec.before)(tensor_of(value))
            return tensor_of(value)

        args, kwargs = mapped(prepared, (spec.calls[at].args, spec.calls[at].kwargs))
        if calling.is_operation(spec):  # A function of the user's gets its tensors.
            given = [
                each
                for each in leaves([spec.calls[at].args, spec.calls[at].kwargs])
                if isinstance(each, Output)
            ]
            args, kwargs = [_unwrapped(list(map(tensor_of, given)))], {}
        result = self._layer(spec)(*args, **kwargs)
        first, *others = nest.flatten(result)
        return [self._helper(spec.after)(first) if spec.after else first, *others]

    def _helper(self, spec: Config) -> Any:
        spec.name = spec.settings["name"] = f"tfcompat_{next(self._helpers)}{spec.name}"
        return calling.alone(spec) if calling.is_operation(spec) else self.objects.make(spec)


def _in_order(network: Network) -> list[tuple[Config, int]]:
    """Each call after those whose results it takes."""
    inputs = [each for each in network.layers if each.kind == "InputLayer"]
    done, order = {(each.name, 0) for each in inputs}, []
    waiting = [
        (
            spec,
            at,
            {(o.layer, o.call) for o in leaves([call.args, call.kwargs]) if isinstance(o, Output)},
        )
        for spec in network.layers
        if spec not in inputs and spec.kind not in _ADDED
        for at, call in enumerate(spec.calls)
    ]
    while waiting:
        before, waiting = waiting, []
        for spec, at, needs in before:
            if needs <= done:
                done.add((spec.name, at))
                order.append((spec, at))
            else:
                waiting.append((spec, at, needs))
        if len(waiting) == len(before):
            raise ModelFileError(
                f"The inputs of {waiting[0][0].label} are missing, or form a circle."
            )
    return order


def _unwrapped(value: object) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _batch_shape(spec: Config) -> Any:
    return spec.settings.get("batch_input_shape") or spec.settings.get("batch_shape")


def _checked(shape: Any, keeps_rows: bool) -> tuple[int | None, ...]:
    """A stateful layer allocates its state for all rows."""
    limits.require(shape[0] or 0, limits.FREE_NUMBERS >> 8, "rows in each batch")
    return (shape[0] if keeps_rows else None, *shape[1:])


def _dtype(spec: Config) -> str | None:
    dtype = spec.settings.get("dtype")
    return dtype if isinstance(dtype, str) else None


def _input(spec: Config) -> Any:
    kinds = {name: True for name in ("sparse", "ragged", "optional") if spec.settings.get(name)}
    rows, *shape = _checked(_batch_shape(spec), keeps_rows=True)
    name = spec.name.replace("/", "_")
    return tf.keras.Input(tuple(shape), batch_size=rows, dtype=_dtype(spec), name=name, **kinds)


def _inputs_of(shape: Any) -> Any:
    if isinstance(shape, dict):
        return {key: _inputs_of(each) for key, each in shape.items()}
    if isinstance(shape[0], (list, tuple)):
        return [_inputs_of(each) for each in shape]
    return tf.keras.Input(tuple(shape[1:]))
