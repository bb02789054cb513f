"""What can be wrong on a TPU VM. TensorFlow's own errors, or crashes, name none of it."""

from __future__ import annotations

from tfcompat._errors import TpuError
from tfcompat._platform import chips
from tfcompat._platform.libraries import Origin, origin_of_file
from tfcompat._platform.versions import installed_version, unmet_requirement

_WHEEL = "tensorflow-tpu"
_INSTALL = (
    f"pip install {_WHEEL} -f https://storage.googleapis.com/libtpu-tf-releases/index.html "
    "(uninstall tensorflow first)"
)


def require_ready() -> None:
    """Refuse what can be seen without loading ``libtpu``."""
    wheel = installed_version(_WHEEL)
    # A path of the user's own overrides the installed library, whose version then says nothing.
    wanted = wheel and not _has_own_library() and unmet_requirement("libtpu", of=_WHEEL)
    if wanted:
        raise TpuError(
            f"{_WHEEL} {wheel} needs {wanted}, but libtpu is "
            f'{installed_version("libtpu") or "not installed"}. Run: pip install "{wanted}" -f '
            "https://storage.googleapis.com/libtpu-tf-releases/index.html"
        )
    shared = chips.setting("TPU_VISIBLE_CHIPS") or chips.setting("TPU_VISIBLE_DEVICES")
    if not shared and chips.holders():
        raise _held()


def _has_own_library() -> bool:
    path = chips.setting("TPU_LIBRARY_PATH")
    return bool(path) and origin_of_file(path) is not Origin.INSTALLED


def _held() -> TpuError:
    who = ", ".join(f"{pid} ({command})" for pid, command in chips.holders().items())
    return TpuError(
        f"The TPU is held by another process{': ' * bool(who)}{who}. Only one can use it at a "
        "time. Stop that one (sudo lsof /dev/accel* /dev/vfio/* shows it), or restart its kernel."
    )


def diagnosis(error: Exception, sees_chips: bool) -> TpuError | None:
    """The likely cause of a failed initialisation."""
    if any(sign in str(error) for sign in ("already in use", "resource busy", "libtpu_lockfile")):
        return _held()
    if not sees_chips and installed_version(_WHEEL) is None:
        return TpuError(
            "This is a TPU VM, but the installed TensorFlow is the ordinary build, which cannot "
            f"use its chips. Run: {_INSTALL}"
        )
    missing = chips.missing_settings()
    if missing:
        exports = " ".join(f"{name}={value}" for name, value in missing.items())
        return TpuError(
            "These chips need a plug-in that TensorFlow loads when it is imported. Call "
            f"tfcompat.connect_tpu() before import tensorflow, or run: export {exports}"
        )
    if not sees_chips:
        return TpuError(
            f"TensorFlow sees none of this machine's TPU chips ({error}). Another distribution of "
            f"TensorFlow may have overwritten {_WHEEL}. Run: {_INSTALL}"
        )
    return None
