"""The Keras of TensorFlow 1.14 and 1.15, and the base for 1.13's."""

from __future__ import annotations

from typing import Any, Iterator

from tfcompat._common.mode import Mode
from tfcompat._errors import UnsupportedError
from tfcompat._platform import replica_context
from tfcompat._platform.patching import Applied
from tfcompat._platform.protocols import Callback, Model
from tfcompat._platform.stepless.adapter import SteplessKeras
from tfcompat._platform.tf import is_tensor, tf
from tfcompat._platform.tf1 import histograms
from tfcompat._platform.tf1.layers import learning_phase


class SessionKeras(SteplessKeras):
    """Its layers follow a global learning phase, and its callbacks use the session."""

    frozen_batch_norm_uses_batch = True

    def step_patches(self, model: Model, mode: Mode) -> Iterator[Applied]:
        yield from super().step_patches(model, mode)
        yield learning_phase(mode is Mode.TRAIN)

    def adapt_callback(self, callback: Callback, model: Model) -> list[Callback]:
        if isinstance(callback, tf.keras.callbacks.ModelCheckpoint):
            _require_writable(callback)
        if isinstance(callback, tf.keras.callbacks.TensorBoard) and callback.histogram_freq:
            return histograms.without_test_function(callback, model)
        return [callback]

    def augments_by_default(self) -> Any:
        phase = tf.keras.backend.learning_phase()
        return True if is_tensor(phase) and replica_context.current() else phase


def _require_writable(callback: Callback) -> None:
    # A 1.x session cannot reach back to this process, so only h5py can write a local file.
    path, session = str(callback.filepath), tf.keras.backend.get_session()
    by_ops = callback.save_weights_only and not path.endswith((".h5", ".hdf5", ".keras"))
    on_tpu = session.sess_str and any(d.device_type == "TPU" for d in session.list_devices())
    if by_ops and on_tpu and "://" not in path:
        raise UnsupportedError(
            f"The TPU's host would write the checkpoint {path!r} to its own disk. End the name in "
            '".weights.h5", or give a gs:// path.'
        )
