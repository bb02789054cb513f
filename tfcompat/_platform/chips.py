"""The TPU chips in this machine, and what must be set for them before TensorFlow is imported."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path

#: The file system in which ``sys``, ``dev`` and ``proc`` are looked up.
ROOT = Path("/")

_GOOGLE = "0x1ae0"
#: PCI device numbers of v2 and v3, and of v4. Google's network and disk devices have others.
_EARLY = {"0x0027", "0x005e"}
#: Those of v5e, v5p and their successors, which TensorFlow reaches only through a PJRT plug-in.
_LATE = {"0x0056", "0x0062", "0x0063", "0x006f", "0x0076", "0x007c", "0x0083"}
_LIBRARY = "TF_PLUGGABLE_DEVICE_LIBRARY_PATH"


def setting(name: str) -> str:
    """An environment variable without stray spaces; empty if it is not set."""
    return os.environ.get(name, "").strip()


def present() -> bool:
    """Whether this machine has TPU chips."""
    return bool(_kinds() & (_EARLY | _LATE))


def _kinds() -> set[str]:
    try:
        return {
            (device / "device").read_text().strip()
            for device in (ROOT / "sys/bus/pci/devices").iterdir()
            if (device / "vendor").read_text().strip() == _GOOGLE
        }
    except OSError:
        return set()


def are_served() -> bool:
    """Whether the chips belong to a pod's workers, so that this process is only their client."""
    return setting("TPU_LOAD_LIBRARY") == "0" or "," in setting("TPU_WORKER_HOSTNAMES").strip(",")


def library() -> str | None:
    """The path of ``libtpu``, found without loading it."""
    package = importlib.util.find_spec("libtpu")
    folders = list(package.submodule_search_locations or ()) if package else []
    paths = [setting("TPU_LIBRARY_PATH"), *(f"{folder}/libtpu.so" for folder in folders)]
    return next(filter(os.path.isfile, [*paths, str(ROOT / "lib/libtpu.so")]), None)


def missing_settings() -> dict[str, str]:
    """The variables that these chips need and that are not set."""
    if not _kinds() & _LATE or are_served():
        return {}
    needed = {
        "PJRT_DEVICE": "TPU",
        "NEXT_PLUGGABLE_DEVICE_USE_C_API": "true",
        _LIBRARY: library() or "/path/to/libtpu.so",
    }
    return {name: value for name, value in needed.items() if not setting(name)}


def prepare(has_tpu_wheel: bool) -> None:
    """Set what is missing, if TensorFlow has yet to read it and can load the plug-in."""
    if has_tpu_wheel and "tensorflow" not in sys.modules and library():
        os.environ.update(missing_settings())


def holders() -> dict[int, str]:
    """The other processes that have a chip open, with their commands; none if this one has."""
    found = {}
    for process in (ROOT / "proc").glob("[0-9]*"):
        try:
            if any(map(_is_chip, (process / "fd").iterdir())):
                command = (process / "cmdline").read_text(errors="replace")
                found[int(process.name)] = command.replace("\0", " ").strip()[:80]
        except OSError:  # It has ended, or is another user's.
            continue
    return {} if os.getpid() in found else found


def _is_chip(descriptor: Path) -> bool:
    try:
        target = os.readlink(descriptor)
    except OSError:
        return False
    return target[-1:].isdecimal() and target.rstrip("0123456789") in ("/dev/accel", "/dev/vfio/")
