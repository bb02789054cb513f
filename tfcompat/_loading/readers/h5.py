"""The ``.h5`` format: JSON in attributes, and one list of weights for each outermost layer."""

from __future__ import annotations

from tfcompat._errors import ModelFileError
from tfcompat._loading.description import (
    Array,
    Config,
    Description,
    Network,
    StoredState,
    name_in_order,
)
from tfcompat._loading.readers import configs
from tfcompat._loading.readers.hdf5 import Contents


def has_model(file: Contents) -> bool:
    """Whether it has more than weights."""
    return bool(file.text("model_config"))


def read(file: Contents) -> Description:
    """A file that ``model.save`` wrote."""
    root = configs.model(configs.parsed(file.text("model_config")))
    attach_weights(root, file)
    training = configs.training(configs.parsed(file.text("training_config") or "null"))
    if training and "optimizer_weights" in file.groups:
        training.listed = _listed(file, "optimizer_weights")
    return Description(root, version(file), training)


def version(file: Contents) -> str:
    """The version of the Keras that wrote it."""
    if file.text("backend") == "theano":
        raise ModelFileError(
            "Keras saved it on Theano, whose convolutions flip their kernels. Load and save it "
            "once with Keras 2.2 on TensorFlow."
        )
    return file.text("keras_version")


def has_weights(file: Contents) -> bool:
    """Tell whether it has weights in this format, with or without a model."""
    return bool(file.names("layer_names", _home(file)))


def weights_in(file: Contents) -> tuple[dict[str, list[Array]], list[Array]]:
    """List the weights of each outermost layer, and the model's own."""
    home = _home(file)
    prefix = home and f"{home}/"
    lists = {name: _listed(file, prefix + name) for name in file.names("layer_names", home)}
    own = f"{prefix}top_level_model_weights"
    return lists, _listed(file, own) if own in file.groups else []


def attach_weights(root: Config, file: Contents) -> None:
    """Give each layer its list. What belongs to no layer goes to the root, and is missed there."""
    lists, rest = weights_in(file)
    layers = root.layers if isinstance(root, Network) else []
    name_in_order(layers, list(lists))
    for layer in layers:
        layer.state = StoredState(listed=lists.pop(layer.name, []))
    rest += [array for arrays in lists.values() for array in arrays]
    root.state = StoredState(own={array.name: array for array in rest})


def _home(file: Contents) -> str:
    return "model_weights" if "model_weights" in file.groups else ""


def _listed(file: Contents, group: str) -> list[Array]:
    names = file.names("weight_names", group)
    arrays = [file.arrays[f"{group}/{name.strip('/')}"] for name in names]
    if len(set(arrays)) != len(arrays):
        raise ModelFileError(f"It lists two weights of {group!r} under one name.")
    return arrays
