"""TensorBoard's histograms on 1.x, where the callback takes them from Keras's own test function."""

from __future__ import annotations

import copy
from typing import Any

from tfcompat._platform.protocols import Callback, Model
from tfcompat._platform.tf import tf


def without_test_function(board: Callback, model: Model) -> list[Any]:
    """Callbacks that write the same scalars, and histograms of the weights as 2.x does."""
    scalars = copy.copy(board)
    scalars.histogram_freq = 0
    summaries: list[Any] = []

    def write(epoch: int, logs: object) -> None:
        if epoch % board.histogram_freq:
            return
        if not summaries:
            named = ((weight.name.replace(":", "_"), weight) for weight in model.weights)
            summaries.extend(tf.summary.histogram(*pair, collections=[]) for pair in named)
        for summary in tf.keras.backend.get_session().run(summaries):
            scalars.writer.add_summary(summary, epoch)

    return [scalars, tf.keras.callbacks.LambdaCallback(on_epoch_end=write)]
