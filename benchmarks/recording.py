"""Measure what the recorder of ``compare`` costs: ``python -m benchmarks.recording``.

A script trains a small convolutional net in four ways. Each is run by itself and as ``compare``
runs it, in turns. The time is the processor's, for the whole process.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tfcompat._tools.compare import runs

ROUNDS, STEPS = 2, 500
_PROGRAM = """
import atexit, json, resource, sys, time
import numpy as np
import tensorflow as tf
way, steps, out = sys.argv[1], int(sys.argv[2]), sys.argv[3]
layers = tf.keras.layers
parts = [layers.Conv2D(8, 3, 2), layers.BatchNormalization(), layers.ReLU(), layers.Flatten()]
model = tf.keras.Sequential([tf.keras.Input((28, 28, 1)), *parts, layers.Dense(10)])
model.compile("adam", "mse")
x, y = tf.random.normal((64, 28, 28, 1)), tf.zeros((64, 10))

def step(x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x, training=True) - y) ** 2)
    weights = model.trainable_weights
    model.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights))
    return loss

def report():
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    with open(out, "w") as file:
        json.dump([time.process_time(), memory], file)

atexit.register(report)
if way == "fit":
    model.fit(tf.data.Dataset.from_tensors((x, y)).repeat(steps), verbose=0)
else:
    run = {"compiled": tf.function(step), "eager": step, "train_on_batch": model.train_on_batch}
    for _ in range(steps):
        run[way](x, y)
"""


def _measured(folder: Path, way: str, steps: int, recorded: bool) -> list[float]:
    command = [str(folder / "script.py"), way, str(steps), str(folder / "measured.json")]
    if recorded:
        run = runs.record(runs.Script(command), runs.Place(way, sys.executable, {}), runs.How())
        assert [each["count"] for each in run.trainings] == [steps], run.crash
    else:
        subprocess.run([sys.executable, *command], check=True)
    return json.loads((folder / "measured.json").read_text())


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "script.py").write_text(_PROGRAM)
        for way in ("fit", "train_on_batch", "compiled", "eager"):
            steps = STEPS if way == "eager" else 4 * STEPS
            rounds = [
                [_measured(folder, way, steps, r)[0] for r in (False, True)] for _ in range(ROUNDS)
            ]
            plain, ours = map(min, zip(*rounds))
            print(f"{way}: {ours:.1f} s against {plain:.1f} s, {ours / plain:.2f} times as long")
        for steps in (4 * STEPS, 40 * STEPS):
            print(f"{steps} compiled steps: {_measured(folder, 'compiled', steps, True)[1]:.0f} MB")


if __name__ == "__main__":
    main()
