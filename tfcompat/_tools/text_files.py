"""Read and write the user's text files, for the command line."""

from __future__ import annotations

import json
from pathlib import Path

from tfcompat._common import files
from tfcompat._errors import InputError


def read_text(path: Path) -> str:
    """The text, without its byte order mark. ``write`` restores bytes that are not UTF-8."""
    try:
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data), "surrogateescape")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from error


def require_writable(path: Path) -> None:
    """Refuse now what ``write`` would refuse after a long run."""
    if path.is_dir() or not files.can_be_created(path):
        raise InputError(f"Cannot write {path}. Name a file in a folder that you can write to.")


def write(path: Path, content: str | bytes) -> bool:
    """Replace a file in one step, keeping its mode. Returns whether anything has changed."""
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    try:
        if path.exists() and path.read_bytes() == data:
            return False
        with files.replacing(path) as file:
            file.write(data)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    return True
