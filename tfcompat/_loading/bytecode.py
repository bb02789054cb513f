"""Tell whether marshalled code is this Python's. Keras saves no version with it.

Another Python's code can crash this one, in ``marshal.loads`` or when it runs.
"""

from __future__ import annotations

import dis
import marshal
import opcode
import struct
import sys
from types import CodeType


def loads(data: bytes) -> CodeType | None:
    """The code, if all that can be checked says that this Python compiled it."""
    numbers = 6 if (3, 8) <= sys.version_info < (3, 11) else 5
    at = 1 + 4 * numbers
    if len(data) < at + 5 or (data[0] & 0x7F, data[at] & 0x7F) != (ord("c"), ord("s")):
        return None
    (size,) = struct.unpack_from("<i", data, at + 1)
    if not _has_our_instructions(data[at + 5 : at + 5 + size]):
        return None
    try:
        code = marshal.loads(data)
        return code if _has_our_lines(code) and _has_our_operands(code) else None
    except (ValueError, TypeError, EOFError, IndexError, SystemError):
        return None


def _has_our_instructions(raw: bytes) -> bool:
    # From 3.11 each instruction is followed by as many empty ones as its version needs.
    caches, names, at = getattr(opcode, "_inline_cache_entries", {}), [], 0
    while at < len(raw):
        name = dis.opname[raw[at]]
        count = caches.get(name, 0) if isinstance(caches, dict) else caches[raw[at]]
        if name.startswith("<") or name == "CACHE" or any(raw[at + 2 : at + 2 + 2 * count]):
            return False
        names.append(name)
        at += 2 + 2 * count
    resumes = "RESUME" in names or "RESUME" not in dis.opmap
    return resumes and any(name.startswith("RETURN") for name in names)


def _has_our_lines(code: CodeType) -> bool:
    # 3.10 counts jumps in another unit than 3.9, and only its table of lines covers all code.
    if sys.version_info[:2] == (3, 10):
        return sum(code.co_linetable[::2]) == len(code.co_code)
    return sys.version_info > (3, 10) or sum(code.co_lnotab[::2]) < len(code.co_code)


def _has_our_operands(code: CodeType) -> bool:
    # Without jumps, the stack must end with the one value that is returned.
    instructions, depth = list(dis.get_instructions(code)), 0
    if any(each.opcode in (*dis.hasjrel, *dis.hasjabs) for each in instructions):
        return all(
            each.argval < len(code.co_code) for each in instructions if each.opcode in dis.hasjrel
        )
    for each in instructions:
        if each.opname not in ("EXTENDED_ARG", "NOP"):
            depth += dis.stack_effect(each.opcode, each.arg)
    return depth == 0
