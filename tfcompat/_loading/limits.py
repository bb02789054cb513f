"""How large and how deep a file may be, and how trouble with it becomes our error."""

from __future__ import annotations

import contextlib
import re
import traceback
from typing import Iterator

from tfcompat._errors import ModelFileError, TfCompatError

#: Bytes of JSON, of metadata, or of a vocabulary.
TEXT = 256 << 20
#: Levels of JSON, or of groups in HDF5.
DEPTH = 100
#: Entries of an archive, or groups and datasets in HDF5.
ENTRIES = 200_000
#: The contents of a file may take this many times its size, or else this many bytes.
GROWTH, FREE_BYTES = 100, 256 << 20
#: Numbers that a model's layers may ask for beyond those that the file has for them.
FREE_NUMBERS = 1 << 24
#: The modules that read the bytes of a format.
_READERS = re.compile(
    r"h5py|zipfile|zlib|json|google\.protobuf|tensorflow.*checkpoint_(reader|utils)"
)


def require(amount: int, limit: int, what: str) -> None:
    """Refuse an amount past its limit."""
    if amount > limit:
        raise ModelFileError(f"It has {amount:,} {what}, and the limit is {limit:,}.")


def require_proportion(unpacked: int, stored: int) -> None:
    """Refuse a small file that would fill the memory or the disk."""
    require(unpacked, max(FREE_BYTES, GROWTH * stored), "bytes when unpacked")


def gist(error: BaseException) -> str:
    """Another library's error, in one line."""
    words = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())[:400]
    return words if isinstance(error, TfCompatError) else f"{type(error).__name__}: {words}"


@contextlib.contextmanager
def blaming(path: str) -> Iterator[None]:
    """Name the file in our errors. It counts as damaged only if a format's own reader fails."""
    try:
        yield
    except ModelFileError as error:
        kind = type(error) if isinstance(error, OSError) else ModelFileError
        raise kind(f"{path} cannot be loaded. {error}") from error.__cause__
    except TfCompatError:
        raise
    except Exception as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        origins = (str(frame.f_globals.get("__name__")), type(error).__module__)
        if isinstance(error, (PermissionError, MemoryError)):
            cause = f"It cannot be read here ({gist(error)})."
        elif any(map(_READERS.match, origins)):
            cause = f"It is damaged or cut short ({gist(error)}). Copy or download it again."
        else:
            cause = (
                f"tfcompat does not understand what it holds ({gist(error)}). If the Keras that "
                "saved it can open it, the fault is tfcompat's; please report it."
            )
        raise ModelFileError(f"{path} cannot be loaded. {cause}") from error
