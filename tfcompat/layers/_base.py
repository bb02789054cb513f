"""What all our layers share: their registration, and the checks of their arguments."""

from __future__ import annotations

from typing import Any, TypeVar

from tfcompat._errors import InputError
from tfcompat._platform.tf import has, tf

Class = TypeVar("Class", bound=type)


def registered(cls: Class) -> Class:
    """Let ``load_model`` find a layer, under the name that old and that new releases save."""
    cls.__module__ = "tfcompat.layers"
    known = tf.keras.utils.get_custom_objects()
    if not has.registered_layer_names:
        known[cls.__name__] = _Namesakes(cls)
    register = getattr(tf.keras.utils, "register_keras_serializable", None)
    if register is None:
        known[f"tfcompat>{cls.__name__}"] = cls
    else:
        register("tfcompat")(cls)
    return cls


class _Namesakes:
    """Old releases save our layer and Keras's under one name, so the config must tell."""

    #: ``load_model`` must still translate the settings of Keras's layer.
    may_be_keras = True

    def __init__(self, ours: Any) -> None:
        self._ours = ours

    def from_config(self, config: dict[str, Any]) -> Any:
        name = self._ours.__name__
        is_theirs = "data_format" not in config
        if name == "UpSampling2D":
            is_theirs = config.get("interpolation") != "nearest"
        if not is_theirs:
            return self._ours.from_config(config)
        layers = tf.keras.layers
        home = layers if hasattr(layers, name) else layers.experimental.preprocessing
        return getattr(home, name).from_config(config)


def choice(name: str, value: Any, allowed: tuple[str, ...]) -> str:
    """Check an argument that is one of a few words."""
    if value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")
    return str(value)


def layout(data_format: str | None) -> str:
    """Check ``data_format``, or take Keras's default."""
    given = data_format or tf.keras.backend.image_data_format()
    return choice("data_format", given, ("channels_last", "channels_first"))
