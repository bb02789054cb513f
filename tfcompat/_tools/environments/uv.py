"""Call uv."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from tfcompat._errors import UnsupportedError

#: Trust what this machine trusts, as pip does behind a proxy. Older uvs know only the second name.
_CERTIFICATES = ("UV_SYSTEM_CERTS", "UV_NATIVE_TLS")


def start(*arguments: str | Path, **options: Any) -> subprocess.Popen[str]:
    """Start it, with the options of ``Popen``."""
    chosen = next((os.environ[name] for name in _CERTIFICATES if name in os.environ), "1")
    variables = {**dict.fromkeys(_CERTIFICATES, chosen), **os.environ}
    command = [_program(), *map(str, arguments)]
    return subprocess.Popen(command, env=variables, encoding="utf-8", errors="replace", **options)


def _program() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        found = shutil.which("uv")
    if found is None:
        raise UnsupportedError(
            "--tf builds environments with uv, which is not installed. Install tfcompat's extra "
            "[compare], or uv itself (pip install uv); or give your own with --python."
        )
    return found
