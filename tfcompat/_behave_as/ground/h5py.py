"""Have h5py 3 read and write as h5py 2 did."""

from __future__ import annotations

import sys
from typing import Any, Callable

from tfcompat._platform.patching import Patches, Span

patches = Patches(Span.BEHAVE_AS, undoes="h5py-3")


@patches.wrap("h5py:AttributeManager.__getitem__")
def _read_bytes_as_bytes(read: Callable[..., Any], attributes: Any, name: str) -> Any:
    value = read(attributes, name)
    if getattr(value, "shape", None) == (0,):
        return value.astype("S")  # Keras makes a list only of names, and then tests its truth.
    strings = sys.modules["h5py"].check_string_dtype(attributes.get_id(name).dtype)
    if strings is None or strings.length is not None or strings.encoding != "ascii":
        return value

    def encoded(text: str | bytes) -> bytes:
        return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text

    np = sys.modules["numpy"]
    return np.frompyfunc(encoded, 1, 1)(value).astype("S") if np.ndim(value) else encoded(value)


@patches.wrap("h5py:AttributeManager.__setitem__")
def _write_lists_of_bytes_at_one_length(
    write: Callable[..., None], attributes: object, name: str, value: Any
) -> None:
    is_list = isinstance(value, list) and all(isinstance(each, bytes) for each in value)
    write(attributes, name, sys.modules["numpy"].array(value) if is_list else value)


@patches.add("h5py:Dataset.value", descriptor=property)
def _value(dataset: Any) -> Any:
    return dataset[()]
