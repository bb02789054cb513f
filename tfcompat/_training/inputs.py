"""Fit a batch to a model: the order of its parts, and their dtypes."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable, Iterator

import numpy as np

from tfcompat._common.mode import Mode
from tfcompat._errors import InputError, TfCompatError
from tfcompat._input import cells, composites
from tfcompat._input.batch import Batch
from tfcompat._platform.generations import framework
from tfcompat._platform.protocols import Model, Tensor
from tfcompat._platform.tf import dims, flatten, nest, tf


def check(model: Model, batch: Batch, mode: Mode) -> None:
    """Refuse data that the model cannot take. A step of the user's decides for itself."""
    if framework.has_own(model, mode.step_method):
        return
    x, y, _ = in_order(model, *batch.parts())
    if (
        mode is not Mode.PREDICT
        and y is None
        and model.loss
        and not framework.has_own(model, "compute_loss")
    ):
        raise InputError("The model's loss needs targets. Pass y, or give batches of (x, y).")
    declared = framework.declared_inputs(model)
    if declared is None or isinstance(x, dict):
        return
    arrays = nest.flatten(x)
    if len(arrays) != len(declared):
        raise InputError(
            f"The model has {len(declared)} input(s), but x holds {len(arrays)} array(s). Give a "
            "list or dict with an array for each; in a batch, that is ((x1, x2), y)."
        )
    for array, tensor in zip(arrays, declared):
        wanted = list(dims(tensor) or ())[1:]
        if wanted and not _fits(list(array.shape[1:]), wanted):
            raise InputError(
                f"The model takes examples of shape {tuple(wanted)}, but a batch has the shape "
                f"{array.shape}. Check x; with a Dataset, pass batch_size only if its elements "
                "are single examples."
            )


def _fits(given: list[int], wanted: list[int | None]) -> bool:
    # Keras adds or drops a last axis of one.
    if len(given) == len(wanted) + 1 and given[-1] == 1:
        given = given[:-1]
    elif len(given) == len(wanted) - 1 and wanted[-1] == 1:
        given = [*given, 1]
    return len(given) == len(wanted) and all(
        w in (None, g) or g is None for g, w in zip(given, wanted)
    )


@contextlib.contextmanager
def text_explained(model: Model, data: Batch) -> Iterator[None]:
    """Name the text that stands where numbers belong, if TensorFlow fails on a string."""
    try:
        yield
    except TfCompatError:
        raise
    except Exception as error:
        takes_text = any(
            "string" in str(each.dtype) for each in framework.declared_inputs(model) or ()
        )
        for name, part in zip(("x", "y", "sample_weight"), data.parts()):
            arrays = (each for each in flatten(part)[1] if isinstance(each, np.ndarray))
            texts = [array for array in arrays if array.dtype == object]
            if name == "x" and (takes_text or framework.declared_inputs(model) is None):
                texts = list(filter(cells.has_numbers_as_text, texts))
            if texts and re.search(r"string|dtype\W+object", str(error), re.IGNORECASE):
                raise InputError(
                    f"{name} is text, with {cells.first_text(texts[0])}, and the model has failed "
                    "on it. Turn it into numbers first."
                ) from error
        raise


def conform(
    model: Model, parts: Any, mode: Mode, as_floats: bool, note_cast: Callable[[Tensor, Any], None]
) -> Any:
    """The tensors ``(x, y, sample_weight)`` as the step takes them.

    With ``as_floats``, integers and booleans in ``x`` become floats. ``note_cast`` gets each
    tensor of ``x`` that is cast, with its new dtype.
    """
    x, y, weight = parts
    declared = None
    if not framework.has_own(model, mode.step_method):
        x, y, weight = in_order(model, x, y, weight)
        declared = framework.declared_inputs(model)

    def cast(value: Any, as_floats: bool) -> Any:
        if value is None or not (value.dtype.is_floating or (as_floats and is_narrow(value.dtype))):
            return value
        return tf.cast(value, float_type(model))

    given = nest.flatten(x)
    declared = declared and _in_order_of(x, model, declared)
    if declared is not None and len(declared) == len(given):
        x = nest.pack_sequence_as(x, [_as_input(*pair) for pair in zip(given, declared)])
    else:
        x = nest.map_structure(lambda value: cast(value, as_floats), x)
    for before, conformed in zip(given, nest.flatten(x)):
        if before is not None and before.dtype != conformed.dtype:
            note_cast(before, conformed.dtype)
    y = nest.map_structure(lambda value: cast(value, value is not None and value.dtype.is_bool), y)
    weight = nest.map_structure(lambda value: cast(value, True), weight)
    if weight is not None:
        return x, y, weight
    if y is not None:
        return x, y
    return (x,) if isinstance(x, (tuple, list)) else x


def float_type(model: Model) -> str:
    """The dtype that all floats are given to the model in."""
    return "float64" if model.dtype == "float64" else str(tf.keras.backend.floatx())


def is_narrow(dtype: Any) -> bool:
    """Whether this is an integer or boolean type, which layers with weights do not take."""
    return bool(dtype.is_integer or dtype.is_bool)


def _as_input(value: Any, declared: Tensor) -> Any:
    rank = len(dims(declared) or value.shape)
    if len(value.shape) != rank and not composites.is_composite(value):
        value = value[..., None] if len(value.shape) < rank else value[..., 0]
    return value if value.dtype == tf.string else tf.cast(value, declared.dtype)


def sparse_places(model: Model, batch: Batch) -> set[int]:
    """The positions of the batch's columns that go to an ``Input`` with ``sparse=True``."""
    declared = framework.declared_inputs(model) or []
    if not any(map(_is_sparse_input, declared)):
        return set()
    x = in_order(model, batch.parts(range(len(batch.arrays)))[0], None, None)[0]
    pairs = zip(nest.flatten(x), _in_order_of(x, model, declared))
    return {place for place, tensor in pairs if _is_sparse_input(tensor)}


def _is_sparse_input(declared: object) -> bool:
    spec = getattr(declared, "type_spec", declared)
    return bool(getattr(declared, "sparse", False)) or "Sparse" in type(spec).__name__


def _in_order_of(x: object, model: Model, declared: list[Any]) -> list[Any]:
    # ``nest`` sorts a dict.
    places = framework.input_places(model) if isinstance(x, dict) else None
    if places is None:
        return declared
    return [tensor for _, tensor in sorted(zip(places.keys, declared), key=lambda pair: pair[0])]


def in_order(model: Model, x: object, y: object, weight: object) -> tuple[Any, Any, Any]:
    """Dicts by layer name, which releases read differently, as lists, which all read alike."""
    if framework.declared_inputs(model) is None:
        return x, y, weight
    inputs, outputs = framework.input_places(model), framework.output_names(model)
    if isinstance(x, dict) and inputs is not None:
        if not inputs.is_dict:
            x = _by_names(x, inputs.keys, "x", "inputs")
        elif inputs.covered_by(x) is not None or len(x) >= len(
            inputs.keys
        ):  # Else some are optional.
            x = dict(
                zip(inputs.keys, inputs.covered_by(x) or _by_names(x, inputs.keys, "x", "inputs"))
            )
    if outputs is not None and not framework.has_own(model, "compute_loss"):
        if isinstance(y, dict) and (set(outputs) <= set(y) or not set(y) <= set(outputs)):
            y = _by_names(y, outputs, "y", "outputs")
    return tuple(_plain(part) for part in (x, y, weight))


def _plain(part: object) -> Any:
    if not isinstance(part, (tuple, list)) or hasattr(part, "_fields"):
        return part
    return part[0] if len(part) == 1 else list(part)


def _by_names(values: dict[str, Any], names: list[str], name: str, what: str) -> list[Any]:
    if len(values) == len(names) == 1:
        return list(values.values())
    if not set(names) <= set(values):
        raise InputError(
            f"{name} has the keys {sorted(values)}, but the model's {what} are {names}. Use "
            "those names, or a list in that order."
        )
    return [values[each] for each in names]


def describe(x: Any) -> Any:
    """The structure, shapes and dtypes of a batch's inputs, in a form that JSON takes."""
    if isinstance(x, dict):
        return {"dict": {str(key): describe(value) for key, value in x.items()}}
    if isinstance(x, (list, tuple)):
        return {"list": list(map(describe, x))}
    if x is None:
        return None
    form = {"form": composites.form_of(x)} if isinstance(x, composites.Composite) else {}
    return {"shape": list(x.shape[1:]), "dtype": x.dtype.name, **form}


def example(description: Any) -> Any:
    """One row of zeros, as ``describe`` gave it."""
    if description is None:
        return None
    if "dict" in description:
        return {key: example(value) for key, value in description["dict"].items()}
    if "list" in description:
        return list(map(example, description["list"]))
    dtype, form = description["dtype"], description.get("form", composites.DENSE)
    shape = [1, *(1 if size is None else size for size in description["shape"])]
    row = np.full(shape, "" if dtype == "object" else 0, dtype)
    if form == composites.SPARSE:
        return composites.Sparse(row.flat[:1], np.zeros((1, row.ndim)), shape)
    column: Any = row.reshape(-1, *shape[len(form) + 1 :])
    for (splits, width), size in reversed(list(zip(form, shape[1:]))):
        column = composites.Ragged(column, np.arange(0, len(column) + 1, size, dtype=splits), width)
    return column
