"""The objects of TensorFlow and Keras that we handle, by what every release gives them.

Only public members are listed, so mypy refuses a private one in the code of most features.
"""

from __future__ import annotations

import sys
from typing import Any, Callable, ContextManager, Iterable, Iterator, Sequence

if sys.version_info >= (3, 8):
    from typing import Protocol
else:
    Protocol = object  # These classes serve annotations only.


class Array(Protocol):
    """One column of a batch: a NumPy array, or a SciPy matrix."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, rows: Any) -> Any: ...


class Tensor(Protocol):
    """A dense tensor, eager or symbolic."""

    dtype: Any
    shape: Any
    name: str
    op: Operation
    value_index: int

    def set_shape(self, shape: Any) -> None: ...
    def __getitem__(self, index: Any) -> Tensor: ...
    def __add__(self, other: Any) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __sub__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __mul__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __truediv__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __floordiv__(self, other: Any) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __lt__(self, other: Any) -> Tensor: ...
    def __ge__(self, other: Any) -> Tensor: ...


class Operation(Protocol):
    """A node of a graph."""

    name: str
    type: str
    graph: Any
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    control_inputs: Sequence[Operation]
    op_def: Any
    traceback: Any

    def get_attr(self, name: str) -> Any: ...


class Variable(Protocol):
    """TensorFlow's variable, a distributed one, or Keras 3's."""

    name: str
    dtype: Any
    shape: Any
    trainable: bool
    aggregation: Any

    def assign(self, value: Any, **options: Any) -> Any: ...
    def assign_add(self, value: Any, **options: Any) -> Any: ...
    def assign_sub(self, value: Any, **options: Any) -> Any: ...


class Dataset(Protocol):
    """A ``tf.data.Dataset``, of either API."""

    def batch(self, batch_size: int) -> Dataset: ...
    def __iter__(self) -> Iterator[Any]: ...


class Loader(Protocol):
    """A ``Sequence`` or a ``PyDataset``."""

    num_batches: int | None

    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Any: ...


class Strategy(Protocol):
    """A ``tf.distribute`` strategy."""

    @property
    def num_replicas_in_sync(self) -> int: ...
    @property
    def extended(self) -> Any: ...
    def scope(self) -> ContextManager[Any]: ...


class Resolver(Protocol):
    """A ``TPUClusterResolver``."""

    def master(self) -> str: ...
    def cluster_spec(self) -> Any: ...
    def get_job_name(self) -> str: ...


class Tape(Protocol):
    """A ``tf.GradientTape``."""

    def gradient(self, target: Any, sources: Any) -> Any: ...


class Optimizer(Protocol):
    """An optimizer of Keras's, or of ``tf.train``."""

    def get_config(self) -> dict[str, Any]: ...
    def apply_gradients(self, grads_and_vars: Iterable[tuple[Any, Variable]]) -> Any: ...


class Loss(Protocol):
    """A loss object."""

    reduction: str | None

    def __call__(self, y_true: Any, y_pred: Any, sample_weight: Any = None) -> Tensor: ...


class Metric(Protocol):
    """A metric object."""

    name: str
    variables: list[Variable]

    def update_state(self, *args: Any, **kwargs: Any) -> Any: ...
    def result(self) -> Any: ...


class Layer(Protocol):
    """A layer."""

    name: str
    built: bool
    trainable: bool
    dtype: Any
    activity_regularizer: Callable[[Tensor], Tensor] | None
    weights: list[Variable]
    trainable_weights: list[Variable]
    non_trainable_weights: list[Variable]
    losses: list[Tensor]

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any: ...


class NoiseLayer(Layer, Protocol):
    """A dropout or noise layer. Each kind has some of these settings."""

    rate: Any
    stddev: Any
    noise_shape: Any


class RecurrentLayer(Layer, Protocol):
    """An ``RNN``, with its cell."""

    cell: Any


class NormalizationLayer(Layer, Protocol):
    """A ``BatchNormalization``."""

    axis: int | Sequence[int]


class Model(Layer, Protocol):
    """A model. Some members exist only after ``compile`` or ``fit``, or while we trace."""

    layers: list[Layer]
    inputs: list[Tensor]
    outputs: list[Tensor]
    output: Any
    loss: Any
    optimizer: Optimizer
    metrics: list[Metric]
    stop_training: bool
    stop_evaluating: bool
    stop_predicting: bool
    history: History
    compiled_loss: Callable[..., Tensor]
    compiled_metrics: Any

    def compile(self, optimizer: Optimizer, **options: object) -> None: ...
    def get_metrics_result(self) -> dict[str, Tensor]: ...


class Callback(Protocol):
    """A callback. Its hooks are looked up by name, since 1.13's lack some."""

    #: Only of those that watch a value in the logs.
    monitor: str

    def set_model(self, model: Model) -> None: ...
    def set_params(self, params: dict[str, Any]) -> None: ...


class History(Callback, Protocol):
    """The callback that ``fit`` returns."""

    epoch: list[int]
    history: dict[str, Any]
