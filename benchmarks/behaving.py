"""Time ``behave_as("2.8")`` beside plain ``tf_keras``: ``python -m benchmarks.behaving``.

Run it where ``tf_keras`` is installed. Both train with the optimizer of 2.8, and take turns.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys

ROUNDS = 3
_PROGRAM = """
import sys, time
started = time.perf_counter()
if sys.argv[1] == "behave_as":
    import tfcompat
    tfcompat.behave_as("2.8")
import numpy as np
import tensorflow as tf
layers = tf.keras.layers
model = tf.keras.Sequential([layers.Dense(64, "relu"), layers.Dropout(0.1), layers.Dense(1)])
model.compile(tf.keras.optimizers.legacy.Adam(), "mse")
x = np.random.rand(32 * 500, 20).astype("float32")
model.train_on_batch(x[:32], x[:32, :1])
start, ends = time.perf_counter() - started, []
clock = tf.keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
model.fit(x, x[:, :1], epochs=8, verbose=0, callbacks=[clock])
print([start, float(min(np.diff(ends))) / 500])
"""


def _timed(way: str) -> list[float]:
    variables = {**os.environ, "TF_USE_LEGACY_KERAS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", _PROGRAM, way], env=variables)
    return json.loads(printed.splitlines()[-1])


def main() -> None:
    rounds = [(_timed("plain"), _timed("behave_as")) for _ in range(ROUNDS)]
    for index, name in enumerate(("Up to the end of the first step", "A step")):
        plain, ours = (min(each[way][index] for each in rounds) for way in (0, 1))
        print(f"{name}: {ours:.3g} s against {plain:.3g} s, {ours / plain:.2f} times as long")


if __name__ == "__main__":
    main()
