"""What fails in an environment that imports, and is broken all the same."""

from __future__ import annotations

import os
import tempfile
from typing import Any, Callable

import numpy as np

import tfcompat
from tfcompat._devices import cluster
from tfcompat._devices.tpu.discovery import discover
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Layer
from tfcompat._platform.tf import has, tf


def _paths() -> dict[str, Any]:
    report = tfcompat.set_deterministic(0)
    step = "model.train_step" if has.train_step else "a step of tfcompat's own"
    switch = "enable_op_determinism()" if has.op_determinism else "environment variables"
    return {
        "paths": {
            "connect_tpu": runtime.tpu_description,
            "strategy_scope": f"{runtime.mirrored_description} for several devices",
            "set_deterministic": f"the seeds, then {switch}",
            "run_replica": runtime.run_description,
            "fit_dataset": f"tfcompat's loop around {step}",
        },
        "determinism": {
            "applied": [line for line in report.applied if "PYTHONHASHSEED" not in line],
            "not_covered": list(report.not_covered),
        },
    }


def _devices() -> dict[str, Any]:
    """Nothing is contacted: a TPU or a cluster is only named."""
    devices, gpus, tpu = [f"CPU ({os.cpu_count()} cores)"], runtime.gpu_count(), discover()
    devices += [f"{gpus} GPU(s)"] * bool(gpus)
    devices += [f"a TPU at {tpu.tpu} (not contacted)"] if tpu else []
    devices += ["the workers in TF_CONFIG (not contacted)"] * cluster.trains_with_others()
    return {"devices": devices}


def _train(layer: Layer) -> Any:
    model = tf.keras.Sequential([layer(2, input_shape=(3, 2)), tf.keras.layers.Flatten()])
    model.compile("sgd", "mse")
    before = model.get_weights()
    model.train_on_batch(np.ones((4, 3, 2), "float32"), np.ones((4, *model.output_shape[1:])))
    after = model.get_weights()
    if not all(np.isfinite(weight).all() for weight in after):
        raise ArithmeticError("the weights became NaN or infinite")
    if all(map(np.array_equal, before, after)):
        raise ArithmeticError("the weights did not change")
    return model


def _dense() -> None:
    _train(tf.keras.layers.Dense)


def _lstm() -> None:
    _train(tf.keras.layers.LSTM)


def _h5() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.h5")
        tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(1,))]).save(path)
        tf.keras.models.load_model(path, compile=False)


def _magnitude(value):  # type: ignore[no-untyped-def]  # 1.13's AutoGraph fails on annotations.
    if value < 0:
        value = -value
    return value


def _autograph() -> None:
    tf.autograph.to_graph(_magnitude)(tf.constant(-2.0))


TRIALS: dict[str, Callable[[], Any]] = {
    "tfcompat": _paths,
    "devices": _devices,
    "training": _dense,
    "lstm": _lstm,
    "h5": _h5,
    "autograph": _autograph,
}
