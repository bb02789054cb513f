"""What the recorder must know of TensorFlow's and Keras's private names."""

from __future__ import annotations

from typing import Any

from tfcompat._common import alive
from tfcompat._platform.generations import framework, runtime
from tfcompat._platform.protocols import Model, Tensor
from tfcompat._platform.tf import private


def copies(variable: Any) -> list[Any]:
    """The plain variables behind one of any kind, one for each replica."""
    variable = framework.tf_variable(variable)
    if type(variable).__name__.startswith("AutoCast"):
        variable = variable._variable
    container = getattr(variable, "_distributed_container", None) or getattr(
        vars(variable).get("_handle"), "_distributed_container", None
    )
    variable = container() if container and container() is not None else variable
    if not runtime.is_distributed(variable):
        return [variable]
    return list(runtime.components(runtime.strategy_of(variable), variable))


def handle_of(variable: Any) -> Any:
    """What stands for a plain variable: an eager tensor, or an op of a graph."""
    handle = vars(variable).get("_handle")
    return handle if hasattr(handle, "numpy") else variable.op


def age_of(handle: Any) -> int:
    """A number that is larger for what was made later."""
    return int(handle._id)


def eager_variables() -> list[Any]:
    """All plain variables that are alive outside graphs. It takes a tenth of a second."""
    base, objects = eager_variable_class(), alive.objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, base)}
    kinds -= {private("ops.resource_variable_ops")._UnreadVariable}
    found = (each for each in objects if type(each) in kinds)
    return [each for each in found if hasattr(vars(each).get("_handle"), "numpy")]


def eager_variable_class() -> type:
    """The class that defines how such a variable is assigned to."""
    module = private("ops.resource_variable_ops")
    return getattr(module, "BaseResourceVariable", module.ResourceVariable)


def gradients_module() -> Any:
    """The module whose ``_GradientsHelper`` builds the gradients of a graph."""
    module = private("ops.gradients_impl")
    return getattr(module, "gradients_util", module)


def parse_saved_model(content: bytes) -> Any:
    """The protocol buffer in a ``saved_model.pb``."""
    return private("saved_model.loader_impl").saved_model_pb2.SavedModel.FromString(content)


def keras_session() -> Any:
    """The session that tfcompat's own calls use on TensorFlow 1."""
    return private("keras.backend").get_session()


def fed_names(model: Model) -> list[str]:
    """The placeholders of a model's inputs and targets, in graph mode."""
    fed = [getattr(model, name, ()) for name in ("_feed_inputs", "_feed_targets")]
    return [tensor.name for part in fed for tensor in part]


def is_in_a_function(tensor: Tensor) -> bool:
    """Whether a symbolic tensor belongs to a traced function, and not to a session's graph."""
    return bool(tensor.graph.building_function)


def can_call_python(tensor: Tensor) -> bool:
    """Whether the function that it belongs to is not compiled by XLA."""
    return not private("ops.control_flow_util").GraphOrParentsInXlaContext(tensor.graph)


def can_be_fetched(tensor: Any) -> bool:
    """Whether it lies outside all of a session's conditions and loops."""
    return tensor.op._control_flow_context is None and tensor.graph.is_fetchable(tensor.op)
