"""Scripts and notebooks as cells of code, which can be put back without touching another byte."""

from __future__ import annotations

import io
import json
import re
import tokenize
from pathlib import Path
from typing import Any, Iterator, Sequence

from tfcompat._errors import InputError

#: In bytes. Most of a large notebook is output, which is not analysed.
LARGEST_CODE, LARGEST_NOTEBOOK = 1_000_000, 100_000_000
#: A project has code with one of these. A model may come from another file.
MENTIONS_TENSORFLOW = re.compile(
    r"tensorflow|keras|tfcompat|\btf\.|\.(fit|evaluate|predict)_generator\b"
    r"|\.(fit|evaluate|predict)\b[^\0]{0,2000}?\b(workers|use_multiprocessing|max_queue_size)\b"
)
_SPACE = re.compile(r"[\s\ufeff]*")
_decode = json.JSONDecoder().raw_decode


def lines_of(text: str) -> list[str]:
    """With their ends, which are those that Python knows."""
    return io.StringIO(text, newline="").readlines()


class Document:
    """A script, which is one cell."""

    is_notebook = False

    def __init__(self, data: bytes) -> None:
        self.encoding = tokenize.detect_encoding(iter(data.splitlines(True)).__next__)[0]
        self.cells = [data.decode(self.encoding)]
        #: Each cell's place among all of a notebook's, from 1.
        self.numbers: Sequence[int | None] = [None]
        if self.encoded(self.cells) != data:
            raise ValueError(f"it would change if it were written as {self.encoding}")

    def encoded(self, cells: Sequence[str]) -> bytes:
        """The file, with these cells in place of its own."""
        return cells[0].encode(self.encoding)

    def mentions_tensorflow(self) -> bool:
        """Whether its code shows any sign of TensorFlow or Keras."""
        return any(map(MENTIONS_TENSORFLOW.search, self.cells))


class Notebook(Document):
    """Its code cells. The JSON is edited as text, since each program lays it out in its own way."""

    is_notebook = True

    def __init__(self, data: bytes) -> None:
        self._text = text = data.decode("utf-8")
        whole = json.loads(text.lstrip("\ufeff"))
        if not isinstance(whole, dict) or not isinstance(whole.get("cells"), list):
            raise ValueError("it is no notebook of format 4; open and save it in Jupyter")
        code = {}
        for index, start, _ in _members(text, _spans(text, _past_space(text, 0))["cells"][0]):
            cell = whole["cells"][index]
            if isinstance(cell, dict) and cell.get("cell_type") == "code" and cell.get("source"):
                code[index + 1] = _spans(text, start)["source"]
        self.numbers, self._spans = list(code), list(code.values())
        try:
            self.cells = ["".join(whole["cells"][number - 1]["source"]) for number in code]
        except TypeError as error:
            raise ValueError("a cell's source is not text") from error

    def encoded(self, cells: Sequence[str]) -> bytes:
        text = self._text
        for (start, end), old, new in reversed(list(zip(self._spans, self.cells, cells))):
            if new != old:
                text = text[:start] + self._like(text[start:end], new) + text[end:]
        return text.encode("utf-8")

    def _like(self, old: str, code: str) -> str:
        """``code`` as JSON, laid out as ``old`` is. Lines that stay keep their escapes."""
        escape = old.isascii()
        if old[0] == '"':
            return json.dumps(code, ensure_ascii=escape)
        spans = list(_spans(old, 0).values())
        known = {json.loads(old[start:end]): old[start:end] for start, end in spans}
        opening, closing = old[: spans[0][0]], old[spans[-1][1] :]
        comma = old[spans[0][1] : spans[1][0]] if spans[1:] else f",{opening[1:]}"
        lines = [known.get(n) or json.dumps(n, ensure_ascii=escape) for n in lines_of(code)]
        return opening + comma.join(lines) + closing if lines else "[]"


def _past_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _members(text: str, at: int) -> Iterator[tuple[Any, int, int]]:
    """The key or index, the start and the end of each value in the object or array at ``at``."""
    has_keys, index = text[at] == "{", 0
    at = _past_space(text, at + 1)
    while text[at] not in "]}":
        key = index
        if has_keys:
            key, at = _decode(text, at)
            at = _past_space(text, _past_space(text, at) + 1)
        end = _decode(text, at)[1]
        yield key, at, end
        at, index = _past_space(text, end), index + 1
        at = _past_space(text, at + (text[at] == ","))


def _spans(text: str, at: int) -> dict[Any, tuple[int, int]]:
    return {key: (start, end) for key, start, end in _members(text, at)}


def read(path: Path) -> Document:
    """Read a script or a notebook.

    Raises:
        InputError: It is too large.
        SyntaxError, ValueError: It is not what its name says.
    """
    kind = Notebook if path.suffix.lower() == ".ipynb" else Document
    _require_size(path, path.stat().st_size, LARGEST_NOTEBOOK if kind is Notebook else LARGEST_CODE)
    document = kind(path.read_bytes())
    if document.mentions_tensorflow():
        _require_size(path, sum(map(len, document.cells)), LARGEST_CODE)
    return document


def _require_size(path: Path, size: int, largest: int) -> None:
    if size > largest:
        raise InputError(
            f"{path} is too large, at {size:,} bytes; the limit is {largest:,}. Split it, or "
            "clear a notebook's outputs."
        )
