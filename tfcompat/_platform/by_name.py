"""Match what the user gives by name to a model's inputs and outputs.

Releases sort such dicts, pair them by position, or pass over a name that they do not know.
"""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any, Callable, NamedTuple, Sequence

from tfcompat._errors import InputError
from tfcompat._platform.tf import has


class Places(NamedTuple):
    """A model's inputs or its outputs, if they are one tensor, or a flat list or dict."""

    #: The dict's keys, or else the names of the layers.
    keys: list[Any]
    #: A dict's entries answer to the names of their layers as well.
    layer_names: list[str]
    is_dict: bool
    is_single: bool

    @classmethod
    def of(cls, tensors: Any, layer_names: Sequence[str] | None) -> Places | None:
        """Name the places of a structure, unless it nests deeply.

        ``layer_names`` are in the order in which this release flattens the tensors.
        """
        is_dict, is_list = isinstance(tensors, Mapping), isinstance(tensors, (list, tuple))
        items = list(tensors.values()) if is_dict else list(tensors) if is_list else [tensors]
        if hasattr(tensors, "_fields") or any(isinstance(v, (Mapping, list, tuple)) for v in items):
            return None
        names = list(layer_names or ())
        if len(names) != len(items):
            names = [f"output_{index + 1}" for index in range(len(items))]
        if not is_dict:
            return cls(names, names, False, not is_list)
        keeps_order = has.keras3 and isinstance(tensors, collections.OrderedDict)
        return cls(list(tensors) if keeps_order else sorted(tensors), names, True, False)

    def covered_by(self, given: Mapping[Any, Any]) -> list[Any] | None:
        """The value for each place, if all are there. Other entries are left out."""
        for names in (self.keys, self.layer_names):
            if all(name in given for name in names):
                return [given[name] for name in names]
        return None

    def values_in(self, given: Mapping[Any, Any], argument: str) -> list[Any]:
        """The value for each output, or ``None``. A name that matches nothing is refused."""
        values = self.covered_by(given)
        if values is not None or len(given) == len(self.keys) == 1:
            return list(given.values()) if values is None else values
        for names in (self.keys, self.layer_names):
            if set(given) <= set(names):
                return [given.get(name) for name in names]
        raise InputError(
            f"{argument} has the keys {list(given)}, but the model's outputs are {self.keys}. Use "
            "those names."
        )

    def each(self, given: object, argument: str) -> list[Any]:
        """The value for each output, from a dict by name, a list in order, or one for all."""
        if isinstance(given, Mapping):
            return self.values_in(given, argument)
        if not isinstance(given, (list, tuple)):
            return [given] * len(self.keys)
        if len(given) != len(self.keys):
            raise InputError(
                f"{argument} needs a value for each output of {self.keys}, but has {len(given)}."
            )
        return list(given)

    def filled(self, values: Sequence[Any], kind: Callable[..., Any] = dict) -> Any:
        """The values, in the structure of the tensors."""
        if self.is_dict:
            return kind(zip(self.keys, values))
        return values[0] if self.is_single else list(values)

    def arranged(self, given: object, argument: str) -> Any:
        """A dict by name in the outputs' structure. Anything else stays as it is."""
        if not isinstance(given, Mapping):
            return given
        if self.is_single and not set(given) & set(self.keys):  # A loss may take a dict whole.
            return given
        return self.filled(self.values_in(given, argument))
