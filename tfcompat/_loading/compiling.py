"""Compile a model as it was saved. What cannot come along is named in a note."""

from __future__ import annotations

import inspect
import re
from typing import Any

from tfcompat._loading import limits, optimizers
from tfcompat._loading.context import Context, NoEqual
from tfcompat._loading.description import Config, Function, Training, leaves, mapped
from tfcompat._loading.objects import Objects, of_keras
from tfcompat._loading.scoring import SavedScoring
from tfcompat._loading.weights import Pairing
from tfcompat._platform.generations import framework
from tfcompat._platform.internals import mask_of
from tfcompat._platform.meanings import rules
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import has, tf

#: Metrics that ``compile`` chooses by the loss and the shapes.
_CHOSEN = ("accuracy", "acc", "crossentropy", "ce")
_SHORT = ("mse", "mae", "mape", "msle")
#: In a file of Keras 2, these are functions of the user's.
_NEW_IN_KERAS_3 = ("circle", "ctc", "dice", "tversky")
#: Functions that have had two names.
_PAIRS = [
    ("kullback_leibler_divergence", "kl_divergence"),
    ("logcosh", "log_cosh"),
    ("huber_loss", "huber"),
]


class Compiler:
    """Compiles one model."""

    def __init__(self, model: Model, objects: Objects, context: Context) -> None:
        self._model, self._objects, self._context = model, objects, context
        self._outputs = framework.output_names(model) or [""]
        self._losses: Any = None

    def compile(self, training: Training, pairing: Pairing, with_state: bool) -> None:
        """A failure here leaves a model that predicts, and that the user can compile."""
        saved, notes = training.arguments, self._context.notes
        try:
            self._losses = self._by_output(mapped(self._loss, self._each(saved.get("loss"))))
            given = {
                "loss": self._losses,
                "loss_weights": self._by_output(saved.get("loss_weights"), missing=1.0),
                **{key: self._metrics(saved.get(key)) for key in ("metrics", "weighted_metrics")},
            }
            if not isinstance(saved["optimizer"], Config):  # Only ``.keras`` files have a name.
                saved["optimizer"] = Config(_class_name(saved["optimizer"]), {"use_ema": False})
            optimizer = optimizers.make(saved["optimizer"], self._objects, self._context)
            self._model.compile(optimizer, **given)
        except Exception as error:
            notes.append(f"The model is not compiled: it {_words(error)}. Call its compile.")
            return
        self._keep_scoring()
        try:
            if with_state:
                optimizers.restore(self._model, training, pairing, self._context.version)
        except NoEqual as error:
            notes.append(f"The optimizer starts without its saved state: {error}.")

    def _keep_scoring(self) -> None:
        scoring, notes = SavedScoring(self._model, self._context), self._context.notes
        if has.compute_loss:
            scoring.give_to(self._model)
        elif scoring.has_other_mean and any(
            mask_of(each) is not None for each in getattr(self._model, "outputs", None) or ()
        ):
            notes.append(
                "Its masked loss was the mean over the unmasked steps, and is that over all steps "
                "here. To keep it, use TensorFlow 2.8 or newer."
            )
        is_cosine = any("cosine" in _name_of(each) for each in leaves(self._losses))
        if is_cosine and self._context.version == "2.2.4-tf":  # All that 1.13 to 2.0 say.
            notes.append(
                "Its cosine loss was positive for like vectors on TensorFlow 1.14 and 1.15, and "
                "negative on the others, and the file does not tell which release saved it. It now "
                "has this release's sign. If that is wrong, compile it with a loss of your own."
            )

    def _each(self, loss: object) -> Any:
        """Keras 3 takes one loss for several outputs only without ``loss_weights``."""
        if (
            not has.keras3
            or isinstance(loss, (dict, list, tuple, type(None)))
            or not self._outputs[1:]
        ):
            return loss
        return mapped(lambda _: loss, self._model.output)

    def _by_output(self, value: Any, missing: Any = None) -> Any:
        # Keras 3 takes a dict only for outputs that are one.
        if has.keras3 and isinstance(value, dict) and not isinstance(self._model.output, dict):
            value = [value.get(name, missing) for name in self._outputs]
        is_wrapped = isinstance(value, (list, tuple)) and len(value) == len(self._outputs) == 1
        return value[0] if is_wrapped and missing is None else value

    def _loss(self, saved: object) -> Any:
        return saved if saved is None else self._object(saved, "losses")

    def _metrics(self, saved: Any) -> Any:
        """One list for each output; or a flat one, if there is only one output."""
        if not saved:
            return None
        if isinstance(saved, dict):
            if self._outputs == [""] or not set(saved) <= set(self._outputs):
                return {key: self._listed(each, key) for key, each in saved.items()}
            saved = [[saved.get(name)] for name in self._outputs]
        elif not (isinstance(saved, (list, tuple)) and isinstance(saved[0], (list, tuple))):
            is_each = self._context.from_keras3 and len(self._outputs) > 1
            saved = saved if is_each else [saved] * len(self._outputs)
        names = self._outputs * (len(saved) if len(self._outputs) == 1 else 1)
        lists = [self._listed(each, name) for each, name in zip(saved, names)]
        if len(lists) == 1:
            return lists[0]
        is_listed = self._outputs == [""] or (
            has.keras3 and not isinstance(self._model.output, dict)
        )
        return lists if is_listed else {name: each for name, each in zip(names, lists) if each}

    def _listed(self, saved: object, output: str) -> list[Any]:
        found = []
        for each in filter(None, leaves(saved)):
            try:
                found.append(self._metric(each, output))
            except Exception as error:
                self._context.notes.append(f"A metric is left out: it {_words(error)}.")
        return found

    def _metric(self, saved: object, output: str) -> Any:
        if (
            isinstance(saved, Config)
            and len(self._outputs) > 1
            and saved.name.startswith(f"{output}_")
        ):
            saved.name = saved.settings["name"] = saved.name[len(output) + 1 :]
        logged = str(getattr(saved, "name", saved))
        if isinstance(saved, Config) and saved.kind == "MeanMetricWrapper":
            saved = saved.name if saved.name in (*_CHOSEN, *_SHORT) else saved.settings["fn"]
        if saved in _CHOSEN:
            return self._chosen(saved, output)
        found = self._object(saved, "metrics")
        is_renamed = has.keras3 and not self._context.from_keras3 and not isinstance(saved, Config)
        return _named_as_in_keras_2(found, logged) if is_renamed else found

    def _chosen(self, name: Any, output: str) -> Any:
        """Give the name, or the metric that it stood for if this Keras would choose another."""
        if output == "" or output not in self._outputs:
            return name
        at, losses = self._outputs.index(output), self._losses
        if isinstance(losses, (dict, list, tuple)):
            losses = losses.get(output) if isinstance(losses, dict) else losses[at]
        loss = _name_of(losses).replace("_", "")
        is_single = self._model.outputs[at].shape[-1] == 1
        has_several_labels = loss == "binarycrossentropy" and not is_single
        was_by_loss = rules.of_keras(self._context.version).accuracy_by_loss
        if has_several_labels and self._context.version == "2.3.0-tf":
            self._context.notes.append(
                f"Its {name!r} was binary on TensorFlow 2.1 and categorical on 2.2, and the file "
                "does not tell which saved it. To be sure, compile it with the metric's full name."
            )
        measure = "Accuracy" if name.startswith("acc") else "Crossentropy"
        is_unknown = has.keras3 and measure == "Crossentropy"
        if not is_unknown and not (has_several_labels and was_by_loss != has.accuracy_by_loss):
            return name
        if is_single or (has_several_labels and was_by_loss):
            kind = "Binary"
        else:
            kind = "SparseCategorical" if loss.startswith("sparse") else "Categorical"
        return getattr(tf.keras.metrics, kind + measure)(name=name)

    def _object(self, saved: Any, home: str) -> Any:
        """A loss or a metric: an instance, a function, or a name that Keras knows."""
        homes = (home, "losses", "metrics")
        if isinstance(saved, Config) and saved.kind == "LossFunctionWrapper":
            saved = saved.settings["fn"]
        if isinstance(saved, Config):
            if saved.settings.get("reduction") == "auto":
                del saved.settings["reduction"]
            cls = None if self._objects.users_class(saved) else of_keras(saved.kind, homes)
            return (
                self._objects.construct(cls, saved)
                if inspect.isclass(cls)
                else self._objects.make(saved)
            )
        named = saved if isinstance(saved, Function) else Function(saved)
        may_be_keras = self._context.from_keras3 or named.name not in _NEW_IN_KERAS_3
        if may_be_keras and self._objects.users(named.name) is None:
            for name in (named.name, *(n for pair in _PAIRS if named.name in pair for n in pair)):
                if _is_known(name, home):
                    return name
                if _is_known(name, "losses"):  # Keras 2 had a metric for each of these.
                    return tf.keras.losses.get(name)
        return self._objects.function(named)


def _named_as_in_keras_2(found: Any, saved_name: str) -> Any:
    """Keras 3 would log a class's metric as ``AUC``, and a renamed function under its new name."""
    if inspect.isclass(getattr(tf.keras.metrics, str(found), None)):
        saved_name = re.sub(r"_\d+$", "", getattr(tf.keras.metrics, found)().name)
    elif getattr(found, "__name__", found) == saved_name:
        return found
    metric = tf.keras.metrics.get(found)
    if not isinstance(metric, tf.keras.metrics.Metric):
        metric = tf.keras.metrics.MeanMetricWrapper(metric)
    metric.name = saved_name
    return metric


def _name_of(loss: object) -> str:
    """In lower case, for a name, a function or an instance."""
    return (
        loss if isinstance(loss, str) else getattr(loss, "__name__", type(loss).__name__)
    ).lower()


def _is_known(name: str, home: str) -> bool:
    # Keras 2 would find any global of its module.
    if not name.isidentifier() or name.startswith(("_", "get", "serialize", "deserialize")):
        return False
    try:
        found = getattr(tf.keras, home).get(name)
    except (ValueError, TypeError):
        return False
    return any(each in getattr(found, "__module__", "") for each in (".losses", ".metrics"))


def _class_name(name: str) -> str:
    return next((each for each in dir(tf.keras.optimizers) if each.lower() == name.lower()), name)


def _words(error: Exception) -> str:
    return str(error) if isinstance(error, NoEqual) else f"fails with {limits.gist(error)}"
