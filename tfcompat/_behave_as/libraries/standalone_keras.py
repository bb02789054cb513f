"""Run the real Keras 2.2.4 or 2.3.1 in a session, as TensorFlow 1.x did."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import sys
import types
import warnings
from typing import Any, Callable, Iterator

from tfcompat._behave_as.stages import Stages
from tfcompat._platform.patching import Patches, Span

_patches = Patches(Span.BEHAVE_AS)


def serve(stages: Stages) -> None:
    """Get ready for its import."""
    if not stages.plan.keras.startswith("keras"):
        stages.importer.around("keras", _doing_without_scipy)
        stages.importer.after("keras", lambda: stages.apply(_patches))


def is_dense_tensor_like(value: object) -> bool:
    """Tell tensors and variables from all else, as the function in ``framework.ops`` did."""
    v2 = importlib.import_module("tensorflow.compat.v2")
    return isinstance(value, (v2.Tensor, v2.Variable))


@contextlib.contextmanager
def _doing_without_scipy() -> Iterator[None]:
    """Keras imports SciPy only to recognise its matrices, and without SciPy there are none."""
    absent = [] if importlib.util.find_spec("scipy") else ["scipy", "scipy.sparse"]
    if absent:
        with contextlib.suppress(ImportError):  # This one would take the stand-in for SciPy.
            importlib.import_module("keras_preprocessing.image")
    for name in absent:
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(issparse=lambda value: False)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SyntaxWarning)  # About its `is 1`, which still works.
            yield
    finally:
        for name in absent:
            del sys.modules[name]


def _is_eager() -> bool:
    return sys.modules["tensorflow"].compat.v1.executing_eagerly()


@_patches.wrap(
    "keras.backend:{get_uid,name_scope,placeholder,variable}",
    only=_is_eager,
    reason="Keras 2.3.1 ran eagerly through code that TensorFlow has removed. It gets a session "
    "once it builds something, so a script that takes only its utilities stays eager.",
)
def _enter_graph_mode(function: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    v1 = sys.modules["tensorflow"].compat.v1
    if v1.executing_eagerly_outside_functions():
        seed = importlib.import_module("tensorflow.python.eager.context").global_seed()
        v1.disable_v2_behavior()
        v1.set_random_seed(seed)
    return function(*args, **kwargs)
