"""One TensorFlow training script, on every release from 1.13 on, with the same results."""

from tfcompat._api.behavior import behave_as
from tfcompat._api.check import check_tpu
from tfcompat._api.checkpoint import load_checkpoint, save_checkpoint
from tfcompat._api.determinism import set_deterministic
from tfcompat._api.keras2_behavior import enable_keras2_behavior
from tfcompat._api.precision import set_precision
from tfcompat._api.replica import average_loss, batches, read_metric, run_replica
from tfcompat._api.saved_models import load_model
from tfcompat._api.strategy import get_strategy, strategy_scope
from tfcompat._api.tpu import connect_tpu
from tfcompat._api.training import evaluate_dataset, fit_dataset, predict_dataset
from tfcompat._errors import (
    CheckpointError,
    DeviceError,
    InputError,
    LoaderError,
    ModelFileError,
    TensorFlowNotFoundError,
    TfCompatError,
    TpuError,
    TpuNotFoundError,
    UnsupportedError,
)

__version__ = "0.2.0"

__all__ = [
    "CheckpointError",
    "DeviceError",
    "InputError",
    "LoaderError",
    "ModelFileError",
    "TensorFlowNotFoundError",
    "TfCompatError",
    "TpuError",
    "TpuNotFoundError",
    "UnsupportedError",
    "average_loss",
    "batches",
    "behave_as",
    "check_tpu",
    "connect_tpu",
    "enable_keras2_behavior",
    "evaluate_dataset",
    "fit_dataset",
    "get_strategy",
    "load_checkpoint",
    "load_model",
    "predict_dataset",
    "read_metric",
    "run_replica",
    "save_checkpoint",
    "set_deterministic",
    "set_precision",
    "strategy_scope",
]


def __getattr__(name: str) -> object:
    """Import ``tfcompat.layers`` on first use, since it needs TensorFlow."""
    if name != "layers":
        raise AttributeError(f"module 'tfcompat' has no attribute {name!r}")
    import importlib

    return importlib.import_module("tfcompat.layers")
