"""``save_checkpoint`` and ``load_checkpoint``."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from tfcompat._common.checks import optional_flag


def save_checkpoint(what: Any, path: str | os.PathLike[str]) -> None:
    """Save weights, vocabularies and optimizer state, in a file that opens on every release.

    The file is replaced atomically. NumPy alone can read it, and it holds no pickle.

    Args:
        what: A model, which includes its optimizers. Or a dict from names to models, optimizers,
            variables and numbers.
        path: The name of the file, used as it is: anything that ``tf.io.gfile`` takes.

    Raises:
        InputError: Something in ``what`` cannot be saved.
        CheckpointError: The file cannot be written, or NaN or infinity would replace it. An
            earlier one is then still whole.
    """
    from tfcompat._checkpoints import entries, saving, storage
    from tfcompat._devices.cluster import require_trainer

    require_trainer("write a checkpoint")
    named, path = entries.named(what), storage.checked(path)
    saving.save(named, path)


def load_checkpoint(
    what: Any, path: str | os.PathLike[str], *, restore_optimizer: bool | None = None
) -> dict[str, Any]:
    """Load what :func:`save_checkpoint` wrote, on any release and under any strategy.

    In portable mode with the same seed, the random streams go on from where they were too, those
    of Python and NumPy included. Training then continues as if it had never stopped.

    Args:
        what: The model, or a dict with all or some of the saved names. A model that is not
            compiled gets its weights alone.
        path: The name of the file.
        restore_optimizer: Whether optimizers get the file's state and learning rate. By default
            they do, unless they have other settings or other weights are frozen; a warning then
            says that a new stage starts.

    Returns:
        The saved numbers, by name. ``what`` keeps its own.

    Raises:
        CheckpointError: The file is missing, damaged or of a newer format, or it does not fit. No
            weight has changed then.
    """
    from tfcompat._checkpoints import archive, entries, storage
    from tfcompat._checkpoints.loading import LoadPlan
    from tfcompat._platform import seeds

    named, path = entries.named(what), storage.checked(path)
    restore = optional_flag("restore_optimizer", restore_optimizer)
    with contextlib.closing(archive.Archive(path)) as file:
        return LoadPlan(named, file, restore).apply(with_streams=seeds.is_portable())
