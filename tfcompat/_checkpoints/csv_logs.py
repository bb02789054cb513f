"""Have each ``CSVLogger`` go on after the rows of the epochs that are in the checkpoint."""

from __future__ import annotations

import contextlib
import csv
import logging
import os
import zlib
from typing import Any

from tfcompat._checkpoints import storage
from tfcompat._common.state import temporarily
from tfcompat._platform.protocols import Callback
from tfcompat._platform.tf import tf

logger = logging.getLogger("tfcompat")


def save(callbacks: list[Callback]) -> list[dict[str, int]]:
    """How far each log reaches now."""
    return [_mark(_text(each)) for each in _among(callbacks)]


class Continued:
    """Make it before ``on_train_begin``. When ``undo`` closes, the loggers are as they were."""

    def __init__(
        self, callbacks: list[Callback], run: dict[str, Any], undo: contextlib.ExitStack
    ) -> None:
        self._columns = []
        for each in _among(callbacks):
            text = _without_unsaved_rows(each, run)
            undo.enter_context(temporarily(each, append=True, append_header=not text, keys=None))
            if text:
                header = text.splitlines()[0].decode(errors="replace")
                self._columns.append((each, next(csv.reader([header], delimiter=each.sep), [])[1:]))

    def before_epoch_end(self, logs: dict[str, Any], is_same_stage: bool) -> None:
        """Keep the columns of a log that is continued.

        Older loggers leave the validation out for good if their first epoch had none.
        """
        for each, columns in self._columns:
            if is_same_stage and _has_validation(logs) and not _has_validation(columns):
                each.keys = columns

    def after_epoch_end(self) -> None:
        """Say so if the new rows do not fit under the header."""
        while self._columns:
            each, columns = self._columns.pop()
            if each.keys is not None and list(each.keys) != columns:
                logger.warning(
                    "The resumed run logs %s, but the header of %s has %s. Give the CSVLogger a "
                    "new file.",
                    each.keys,
                    each.filename,
                    columns,
                )


def _without_unsaved_rows(csv_logger: Any, run: dict[str, Any]) -> bytes:
    """Drop the rows of epochs that will be trained again, if the log is known to be this run's."""
    text = _text(csv_logger)
    for mark in run.get("logs", ()):
        kept, rest = text[: mark["bytes"]], text[mark["bytes"] :]
        next_row = f"{run['epoch']}{csv_logger.sep}".encode()
        if rest and _mark(kept) == mark and next_row.startswith(rest[: len(next_row)]):
            with storage.replacing(os.fspath(csv_logger.filename)) as file:
                file.write(kept)
            return kept
    return text


def _has_validation(names: Any) -> bool:
    return any(name.startswith("val_") for name in names)


def _mark(text: bytes) -> dict[str, int]:
    return {"bytes": len(text), "crc32": zlib.crc32(text)}


def _text(csv_logger: Any) -> bytes:
    path = os.fspath(csv_logger.filename)
    if "://" not in path and not os.path.isfile(path):  # It may be a terminal or a pipe.
        return b""
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            return bytes(file.read())
    except tf.errors.NotFoundError:
        return b""


def _among(callbacks: list[Callback]) -> list[Any]:
    return [each for each in callbacks if isinstance(each, tf.keras.callbacks.CSVLogger)]
