"""``save_checkpoint`` and ``load_checkpoint``."""

from __future__ import annotations

import os
from typing import Any


def save_checkpoint(what: Any, path: str | os.PathLike[str]) -> None:
    """Save weights, optimizer state and step count, in a file that opens on every release.

    The file is replaced atomically. NumPy alone can read it, and it holds no pickle.

    Args:
        what: A model, which includes its optimizers. Or a dict from names to models, optimizers,
            variables and numbers.
        path: The name of the file, used as it is: anything that ``tf.io.gfile`` takes.

    Raises:
        InputError: Something in ``what`` cannot be saved.
        CheckpointError: The file cannot be written. An earlier one is then still whole.
    """
    from tfcompat._engine.checkpoints import archive, entries, saving

    named, path = entries.named(what), archive.checked(path)
    archive.write(path, saving.gather(named))


def load_checkpoint(what: Any, path: str | os.PathLike[str]) -> dict[str, Any]:
    """Load what :func:`save_checkpoint` wrote, on any release and under any strategy.

    In portable mode with the same seed, the random streams go on from where they were too, those
    of Python and NumPy included. Training then continues as if it had never stopped.

    Args:
        what: The model, or a dict with all or some of the saved names. A model that is not
            compiled gets its weights alone.
        path: The name of the file.

    Returns:
        The saved numbers, by name. ``what`` keeps its own.

    Raises:
        CheckpointError: The file is missing, damaged or of a newer format, or it does not fit. No
            weight has changed then.
    """
    from tfcompat._backend import seeds
    from tfcompat._engine.checkpoints import archive, entries
    from tfcompat._engine.checkpoints.loading import Loading

    named, path = entries.named(what), archive.checked(path)
    return Loading(named, path, archive.read(path)).apply(with_streams=seeds.is_portable())
