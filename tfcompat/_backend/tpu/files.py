"""Checkpoints and logs under a remote TPU, whose host would look for the path on its own disk."""

from __future__ import annotations

from typing import Any, Callable, Iterator

from tfcompat._backend.patching import Hook, wrap
from tfcompat._backend.tf import has, private, tf
from tfcompat._errors import UnsupportedError


def hooks(strategy: Any) -> Iterator[Hook]:
    """Hooks that have this process do the reading and writing."""
    resolver = getattr(getattr(strategy, "extended", strategy), "_tpu_cluster_resolver", None)
    if resolver is None or not resolver.master() or has.sessions:
        return
    for module in (private("ops.io_ops"), private("ops.gen_io_ops")):
        for name in ("save_v2", "restore_v2", "merge_v2_checkpoints"):
            yield wrap(module, name, _here)
    yield wrap(private("ops.gen_summary_ops"), "summary_writer", _here)


def _here(operation: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with tf.device("/job:localhost/replica:0/task:0/device:CPU:0"):
        return operation(*args, **kwargs)


def require_writable(callback: Any) -> None:
    """A 1.x session cannot reach back to this process, so only h5py can write a local file."""
    if not has.sessions or not isinstance(callback, tf.keras.callbacks.ModelCheckpoint):
        return
    path, session = str(callback.filepath), tf.keras.backend.get_session()
    by_ops = callback.save_weights_only and not path.endswith((".h5", ".hdf5", ".keras"))
    on_tpu = session.sess_str and any(d.device_type == "TPU" for d in session.list_devices())
    if by_ops and on_tpu and "://" not in path:
        raise UnsupportedError(
            f"The TPU's host would write the checkpoint {path!r} to its own disk. End the name in "
            '".weights.h5", or give a gs:// path.'
        )
