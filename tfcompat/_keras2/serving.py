"""What a SavedModel offers its clients: the names of its signature, and a callable object."""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._keras2 import object_graph, outputs
from tfcompat._loading.description import leaves
from tfcompat._platform.patching import Classes, Patches, Span
from tfcompat._platform.protocols import Model
from tfcompat._platform.tf import tf

_FIRST_CALL = "_tfcompat_first_call"


class _FirstCall:
    """Keras would track a bare list or dict."""

    def __init__(self, inputs: object) -> None:
        self.specs = _specs(inputs, outputs.names_in(inputs, "input"), keeps_rows=False)


patches = Patches(Span.KERAS2, when="keras3")


def _specs(inputs: Any, names: list[str], keeps_rows: bool) -> Any:
    def spec(tensor: Any, name: str) -> Any:
        shape = tf.TensorShape(tensor.shape)
        shape = shape if keeps_rows or not shape.rank else [None, *shape[1:]]
        if isinstance(tensor, tf.SparseTensor) or getattr(tensor, "sparse", False):
            return tf.SparseTensorSpec(shape, tensor.dtype)
        if isinstance(tensor, tf.RaggedTensor) or getattr(tensor, "ragged", False):
            return tf.RaggedTensorSpec(shape, tensor.dtype)
        return tf.TensorSpec(shape, tensor.dtype, name)

    tree = tf.keras.tree
    return tree.pack_sequence_as(inputs, list(map(spec, tree.flatten(inputs), names)))


@patches.wrap(
    "tf.keras.Model._maybe_build",
    reason="A model without an `Input` is served with the shapes and dtypes of its first call.",
)
def _note_first_call(build: Callable[..., None], model: Model, call_spec: Any) -> None:
    is_declared = isinstance(getattr(model, "_functional", None) or model, tf.keras.Function)
    build(model, call_spec)
    if _FIRST_CALL not in vars(model) and not is_declared:
        inputs = call_spec.first_arg
        if all(hasattr(each, "dtype") for each in tf.keras.tree.flatten(inputs)):
            vars(model)[_FIRST_CALL] = _FirstCall(inputs)


def _inputs_of(model: Model) -> Any:
    """The specs of its first argument, or ``None`` if they are not known."""
    graph = getattr(model, "_functional", None) or model
    noted = vars(model)[_FIRST_CALL].specs if _FIRST_CALL in vars(model) else None
    if isinstance(graph, tf.keras.Function):
        names = [each._keras_history.operation.name for each in graph.inputs]
        is_one = len(names) == 1 and not isinstance(graph._inputs_struct, dict)
        declared = graph.inputs[0] if is_one else graph._inputs_struct
        return _specs(noted or declared, names, keeps_rows=True)
    shape = next(iter((model._build_shapes_dict or {}).values()), None)
    if noted is None and shape is not None:
        return _FirstCall(tf.keras.tree.map_shape_structure(tf.keras.KerasTensor, shape)).specs
    return noted


@patches.replace(
    "tf.keras.Model._default_save_signature",
    reason="A signature's inputs and outputs have the names of their layers.",
    classes=Classes.DEFINING_BASE,
)
def _named_signature(model: Any) -> Any:
    specs = _inputs_of(model) if isinstance(model, tf.keras.Model) else None
    if specs is None:
        return None

    def serve(inputs: object) -> dict[str, Any]:
        results = model(inputs, **({"training": False} if model._call_has_training_arg else {}))
        names = outputs.Outputs(results, outputs.layer_names_of(model)).names
        return dict(zip(names, tf.keras.tree.flatten(results)))

    return tf.function(serve, input_signature=[specs])


@patches.wrap(
    "tf.keras.layers.Layer._trackable_children",
    reason="A loaded SavedModel can be called, and lists its variables.",
)
def _callable_when_loaded(
    get: Callable[..., Any], layer: Any, save_type: str = "checkpoint", **kwargs: Any
) -> Any:
    children = get(layer, save_type, **kwargs)
    if save_type != "savedmodel":
        return children
    # TensorFlow asks several times, and must get the same objects.
    made = kwargs["cache"].setdefault(__name__, {})
    if id(layer) not in made:
        is_root, made[id(layer)] = not made, {}
        if isinstance(layer, tf.keras.Model):
            made[id(layer)] = _offered(layer, is_root)
    trackable = tf.__internal__.tracking.Trackable
    # On Python 3.12, some releases fail to save a dict.
    listed = {
        name: [each for each in leaves(child) if isinstance(each, trackable)]
        for name, child in children.items()
        if isinstance(child, (dict, list, tuple))
    }
    own = layer._trainable_variables + layer._non_trainable_variables
    return {**{each.name: each.value for each in own}, **children, **listed, **made[id(layer)]}


def _offered(model: Model, is_root: bool) -> dict[str, Any]:
    layers = object_graph.numbered_layers(model)
    offered: dict[str, Any] = {f"layer_with_weights-{at}": each for at, each in enumerate(layers)}
    offered["variables"] = [each.value for each in model.weights]
    offered["trainable_variables"] = [each.value for each in model.trainable_weights]
    specs = _inputs_of(model) if is_root else None
    if specs is None:
        return offered

    def call(inputs: object, training: object = False, mask: object = None) -> Any:
        return model(inputs, **({"training": training} if model._call_has_training_arg else {}))

    offered["__call__"] = function = tf.function(call)
    for training in (False, True):
        function.get_concrete_function(specs, training, None)
    offered["serve"] = tf.function(lambda inputs: call(inputs), input_signature=[specs])
    # Its layers may have made metrics meanwhile, and TensorFlow does not track all of them.
    layers = model._flatten_layers()
    metrics = [each for layer in layers for metric in layer._metrics for each in metric.variables]
    state = [each.value for each in (*model.variables, *metrics)]
    offered["keras_api"] = [*layers[1:], *state]
    return offered
