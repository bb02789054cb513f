"""Read and write the user's text files, for the command line."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from pathlib import Path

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
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}. Name a file in a folder that you can write to.")


def write(path: Path, content: str | bytes) -> bool:
    """Replace a file in one step, keeping its mode. Returns whether anything has changed."""
    data = content.encode("utf-8", "surrogateescape") if isinstance(content, str) else content
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        if target.exists() and target.read_bytes() == data:
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    return True
