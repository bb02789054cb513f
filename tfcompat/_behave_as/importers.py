"""Give each importer the ``tensorflow`` that it was written for: that of 1.x, or that of 2.x."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any, Callable, Mapping

from tfcompat._behave_as.stages import Stages
from tfcompat._errors import UnsupportedError
from tfcompat._platform.patching import Patches, Span

_patches = Patches(Span.BEHAVE_AS)
#: The libraries that stand in for parts of 1.x, but are themselves written for 2.x.
_WRITTEN_FOR_2 = (
    *("tensorboard", "tensorflow", "tensorflow_addons", "tensorflow_estimator", "tensorflow_hub"),
    *("tf_keras", "tf_slim", "tfcompat"),
)


def serve(stages: Stages, tensorflow: ModuleType, version_1: ModuleType) -> None:
    """Under 1.x the program gets the names of 1.x. Standalone Keras gets them under 2.x too."""
    if "tensorflow-1-names" in stages.undone:
        sys.modules["tensorflow"] = version_1
    else:
        vars(version_1)["__version__"] = "1.15.5"  # By this, Keras 2.3.1 chooses sessions.
    chooser = _Chooser(stages, tensorflow, version_1)
    stages.hold(_patches.applied(chooser))


class _Chooser:
    def __init__(self, stages: Stages, tensorflow: ModuleType, version_1: ModuleType) -> None:
        self._plan, self._tensorflow, self._version_1 = stages.plan, tensorflow, version_1
        self._keras_is_bundled = stages.plan.keras.startswith("keras")

    @_patches.wrap(
        "builtins:__import__",
        reason="Under releases up to 2.1, the program and the libraries that serve it need "
        "different modules by the name `tensorflow`.",
    )
    def _choose_tensorflow(
        self, load: Callable[..., Any], name: str, globals: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if name.partition(".")[0] == "keras":
            self._refuse_bundled_keras(globals or {})
        module = load(name, globals, *args, **kwargs)
        if module is self._tensorflow or module is self._version_1:
            return self._meant_by(_package_of(globals or {})) or module
        return module

    def _meant_by(self, package: str) -> ModuleType | None:
        if package == "keras":
            return self._tensorflow if self._keras_is_bundled else self._version_1
        return self._tensorflow if package in _WRITTEN_FOR_2 else None

    def _refuse_bundled_keras(self, importer: Mapping[str, Any]) -> None:
        package = _package_of(importer)
        if self._keras_is_bundled and package and package not in ("keras", *_WRITTEN_FOR_2):
            raise UnsupportedError(
                f"With TensorFlow {self._plan.named.line}, `import keras` gave standalone Keras, "
                f"which cannot run beside the Keras of {self._plan.installed}. Upgrade TensorFlow "
                "to 2.15 or later."
            )


def _package_of(namespace: Mapping[str, Any]) -> str:
    return str(namespace.get("__name__", "")).partition(".")[0]
