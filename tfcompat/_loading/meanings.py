"""Choose the layers that must be stand-ins to compute as they did. All others stay Keras's own."""

from __future__ import annotations

import functools
from typing import Any

from tfcompat._loading import private
from tfcompat._loading.context import Context
from tfcompat._loading.description import Config, Network, Output, leaves
from tfcompat._model_state import layer_paths
from tfcompat._platform import seeds
from tfcompat._platform.generations import framework
from tfcompat._platform.libraries import is_library
from tfcompat._platform.meanings import moving_variance, rules, stand_ins, training
from tfcompat._platform.protocols import Layer, Model
from tfcompat._platform.tf import has, tf

_layers = tf.keras.layers
_PASSING, _ACTIVITY = "recurrent_layers_pass_masks", "activity_by_rows"
#: A release that lacks one of these is mended, and never imitated.
_FAULTS = ("attention_aligns_masks", "bins_fractions")
#: The differences that leave predictions as they are.
_IN_TRAINING = {_ACTIVITY, "batch_norm_heeds_masks"}

stand_ins.register()


def _within(layer: Any) -> list[Any]:
    return [each for _, each in layer_paths.layers(layer)]


def _makes_mask(layer: Any) -> bool:
    is_own = framework.has_own(layer, "compute_mask") or not is_library(type(layer).__module__)
    return is_own or isinstance(layer, _layers.Masking) or getattr(layer, "mask_zero", False)


def _ends_mask(layer: Any) -> bool:
    if hasattr(layer, "return_sequences"):
        return not layer.return_sequences
    may_pass = layer.supports_masking or isinstance(layer, (_layers.Lambda, _layers.Wrapper))
    return not may_pass or isinstance(layer, _layers.GlobalAveragePooling1D)


def _has_mask_argument(spec: Config) -> bool:
    return any(
        name.endswith("mask") and any(isinstance(each, Output) for each in leaves(value))
        for call in spec.calls
        for name, value in call.kwargs.items()
    )


def _differences(layer: Layer, version: str) -> set[str]:
    found = stand_ins.differences(layer, version)
    if seeds.is_portable():
        found |= stand_ins.differences(layer, version, rules.KERAS_2)
    return found - {name for name in _FAULTS if getattr(has, name)}


class Meanings:
    """Layers are connected as stand-ins. ``settle`` releases those that no mask can reach."""

    def __init__(self, context: Context) -> None:
        self._context = context
        #: By their ids: the stand-ins, and the reasons for which they must stay so.
        self._adopted: dict[int, Any] = {}
        self._reasons: dict[int, set[str]] = {}

    def adopt(self, layer: Any, spec: Config) -> None:
        """Have a layer compute as in the Keras of its spec."""
        version = spec.as_keras or self._context.version
        is_new = id(layer) not in self._adopted and rules.AS_KERAS not in vars(layer)
        if is_new and not isinstance(layer, tf.keras.Model) and _differences(layer, version):
            stand_ins.adopt(layer, version)
            self._adopted[id(layer)] = layer

    def settle(self, root: Config, model: Any, members: dict[int, list[Any]]) -> None:
        """Call it once the model is built."""
        self._members, version = members, root.as_keras or self._context.version
        self._visit(root, model, False)
        self._keep_variances(model, version)
        # For handing a mask on, an attribute is enough, and plain Keras can open what is saved.
        is_plain = all(
            reasons == {_PASSING} and rules.wanted(self._adopted[key]).recurrent_layers_pass_masks
            for key, reasons in self._reasons.items()
        )
        for key, layer in self._adopted.items():
            if is_plain or key not in self._reasons:
                stand_ins.release(layer)
        if has.keras3 and not rules.of_keras(version).keras3:
            training.count_frozen_penalties(model)
        if self._reasons and isinstance(root, Network):
            vars(model)["get_config"] = functools.partial(_noted_config, model, version)

    def _keep_variances(self, model: Model, version: str) -> None:
        if rules.of_keras(version).keras3 == has.keras3:
            return
        rule = moving_variance.with_factor if has.keras3 else moving_variance.without_factor
        for layer in _within(model):
            is_batch_norm = isinstance(layer, _layers.BatchNormalization)
            if is_batch_norm and not framework.has_own(layer, "call"):
                rules.give(layer, "call", rule)

    def _visit(self, spec: Config, layer: Any, is_masked: bool) -> bool:
        """Tell whether the layer's output can have a mask."""
        is_masked = is_masked or _has_mask_argument(spec)
        if id(layer) in self._members:
            return self._visit_network(spec, layer, is_masked)
        if isinstance(layer, _layers.Wrapper) and id(layer.layer) in self._members:
            is_masked |= self._visit(spec.settings["layer"], layer.layer, is_masked)
            self._keep(spec, layer, is_masked)
            return is_masked
        # What the user's own code does with the layers that it holds is not known.
        within = _within(layer)
        is_made = any(map(_makes_mask, within))
        is_open = any(not is_library(type(each).__module__) for each in within)
        self._keep(spec, layer, is_masked or is_made)
        for each in within[1:]:
            is_run_by_wrapper = isinstance(layer, _layers.TimeDistributed) and is_masked
            self._keep(spec, each, is_open or is_run_by_wrapper, is_open)
        return is_made or (is_masked and not _ends_mask(layer))

    def _visit_network(self, spec: Any, network: Model, is_masked: bool) -> bool:
        members = dict(self._members[id(network)])
        if has.keras3 and any("training" in call.kwargs for one in members for call in one.calls):
            training.keep_fixed_training(network)
        masked = {each.name for each in spec.layers if each.kind == "InputLayer" and is_masked}
        if not spec.outputs:
            for each, layer in members.items():
                is_masked = self._visit(each, layer, is_masked)
            return is_masked
        visited: set[tuple[Config, bool]] = set()
        before = -1
        while len(visited) > before:
            before = len(visited)
            for each, layer in members.items():
                given = leaves([(call.args, call.kwargs) for call in each.calls])
                gets = any(isinstance(one, Output) and one.layer in masked for one in given)
                if (each, gets) not in visited and self._visit(each, layer, gets):
                    masked.add(each.name)
                visited.add((each, gets))
        return any(each.layer in masked for each in leaves(spec.outputs))

    def _keep(self, spec: Config, layer: Any, is_masked: bool, is_held: bool = False) -> None:
        """Note why a layer must be a stand-in."""
        reasons = _differences(layer, spec.as_keras or self._context.version)
        in_prediction = reasons - _IN_TRAINING if is_masked else reasons & {"bins_fractions"}
        in_training = reasons & (_IN_TRAINING if is_masked else {_ACTIVITY})
        if isinstance(layer, _layers.TimeDistributed):
            inner = _within(layer.layer)
            if all(isinstance(each, (_layers.Dense, _layers.Dropout)) for each in inner):
                in_prediction -= {"keras3"}
            if not isinstance(layer.layer, _layers.BatchNormalization):
                in_training -= {"batch_norm_heeds_masks"}
            if any(map(_couples_rows, inner)):
                in_training |= reasons & {"keras3"}
        elif hasattr(layer, "return_sequences") and not is_held:
            is_decoder = any("initial_state" in call.kwargs for call in spec.calls)
            if not is_decoder or private.has_recorded_masks(layer):
                in_prediction -= {"keras3"}
            if not layer.return_sequences:
                in_prediction &= {"keras3"}
        if self._context.plain and in_training and not in_prediction:
            note = f"{spec.label} predicts as it did, but trains by the rules of this Keras."
            self._context.notes.append(note)
        elif in_prediction or in_training:
            self.adopt(layer, spec)
            if id(layer) in self._adopted:
                self._reasons.setdefault(id(layer), set()).update(in_prediction, in_training)


def _couples_rows(layer: Any) -> bool:
    return isinstance(layer, _layers.BatchNormalization) or layer.activity_regularizer is not None


def _noted_config(model: Any, version: str) -> dict[str, Any]:
    """Layers within the user's own are not in the config, so the model speaks for them."""
    return rules.noted_in(type(model).get_config(model), version)
