"""Write files and configs in the formats of an earlier release."""

from __future__ import annotations

import importlib
import inspect
import json
from typing import Any, Callable

from tfcompat._behave_as.meanings.private import keras, tf
from tfcompat._common.state import PerThread
from tfcompat._platform.patching import Patches, Span, Target

patches = Patches(Span.BEHAVE_AS)
_in_new_format = PerThread(False)


@patches.replace(
    "tensorflow.python.keras.saving.saving_lib:saving_v3_enabled", undoes="keras-file-format"
)
def _write_hdf5_for_dot_keras() -> bool:
    return _in_new_format.get()


@patches.wrap(
    "tensorflow.python.keras.saving.saving_lib:{load_model,save_model}", undoes="keras-file-format"
)
def _note_new_format(run: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    """A file that a later release wrote still opens."""
    with _in_new_format.set_to(True):
        return run(*args, **kwargs)


@patches.wrap(
    "tensorflow.python.keras.saving.serialization_lib:in_tf_saved_model_scope",
    "tensorflow.python.keras.saving.legacy.saved_model.{json_utils,utils}:in_tf_saved_model_scope",
    undoes="keras-file-format",
)
def _use_plain_configs(in_scope: Callable[[], bool]) -> bool:
    """Within that scope, Keras keeps to the configs that it always had."""
    return in_scope() or not _in_new_format.get()


@patches.wrap("tf.keras.Model.{load,save}_weights", undoes="keras-file-format")
def _keep_weights_by_layer(
    target: Target, method: Callable[..., Any], *args: object, **kwargs: object
) -> Any:
    """The function for the old formats takes its arguments in another order."""
    (_, model), *named = inspect.signature(method).bind(*args, **kwargs).arguments.items()
    return getattr(keras("saving.legacy.save"), target.name)(model, **dict(named))


@patches.replace("tf.keras.Model.to_yaml", undoes="yaml-models")
def _to_yaml(model: Any, **options: object) -> str:
    return importlib.import_module("yaml").dump(json.loads(model.to_json()), **options)


@patches.replace(
    "tf.keras.models.model_from_yaml",
    "tensorflow.python.keras.models:model_from_yaml",
    undoes="yaml-models",
)
def _from_yaml(yaml_string: str, custom_objects: object = None) -> Any:
    """It builds tuples, which old files hold, but never runs what the text names."""
    yaml = importlib.import_module("yaml")
    loader: Any = type("Loader", (yaml.SafeLoader,), {})
    loader.add_constructor("tag:yaml.org,2002:python/tuple", loader.construct_sequence)
    return tf.keras.models.model_from_json(
        json.dumps(yaml.load(yaml_string, loader)), custom_objects
    )
