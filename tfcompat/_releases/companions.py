"""The packages of an earlier time that ``behave_as`` runs, and where the cache keeps them.

``pins/companions.txt`` has the hash of each one's wheel. Only their Python code and data are kept.
"""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, NamedTuple

from tfcompat._common.files import cache_folder
from tfcompat._releases import LINES

HASHES = Path(__file__).parent / "pins" / "companions.txt"
#: The version of the layout. It is a part of the folder's name.
VERSION = 1


class Companion(NamedTuple):
    """One wheel."""

    distribution: str
    version: str
    #: The names that it is imported by, each with its path within the wheel.
    modules: Mapping[str, str]
    #: The versions that may serve if they are installed; otherwise, any.
    serving: str = ""
    #: The Python whose wheel for Linux is taken, on every machine.
    python: str = "3.11"

    @property
    def requirement(self) -> str:
        """Its pin."""
        return f"{self.distribution}=={self.version}"

    @property
    def folder(self) -> Path:
        """Where it is unpacked. The folder exists only once it is whole."""
        return shelf() / f"{self.distribution}-{self.version}"

    @property
    def sha256(self) -> str:
        """The hash of its wheel."""
        return dict(map(str.split, HASHES.read_text().splitlines()))[self.requirement]


def shelf() -> Path:
    """The folder of all companions."""
    return cache_folder() / f"packages-{VERSION}"


def _plain(distribution: str, version: str, serving: str = "", python: str = "3.11") -> Companion:
    module = distribution.replace("-", "_")
    return Companion(distribution, version, {module: module}, serving, python)


#: For each installed line.
_TF_KERAS = {
    **{line: f"{line}.0" for line in LINES[LINES.index("2.16") :]},
    "2.15": "2.15.1",
    "2.20": "2.20.1",
}
#: Each of these serves the named lines from that one on.
_BY_FIRST_LINE = (
    {"1.13": _plain("keras", "2.2.4", "<2.4"), "1.15": _plain("keras", "2.3.1", "<2.4")},
    {
        "1.13": _plain("tensorflow-addons", "0.12.1", python="3.7"),
        "2.5": _plain("tensorflow-addons", "0.14.0", python="3.7"),
        "2.7": _plain("tensorflow-addons", "0.17.1", python="3.7"),
        "2.10": _plain("tensorflow-addons", "0.19.0", python="3.7"),
        "2.12": _plain("tensorflow-addons", "0.23.0"),
    },
    # Later versions lack hub.Module.
    {"1.13": _plain("tensorflow-hub", "0.15.0"), "2.2": _plain("tensorflow-hub", "0.16.1")},
)
_FOR_ALL = (
    _plain("keras-applications", "1.0.8"),
    _plain("keras-preprocessing", "1.1.2"),
    _plain("tensorboard", "2.20.0"),
    _plain("tensorflow-estimator", "2.15.0"),
    _plain("tf-slim", "1.1.0"),
    _plain("typeguard", "2.13.3"),
    Companion("pyyaml", "5.4.1", {"yaml": "yaml"}, python="3.9"),
    Companion(
        "setuptools",
        "69.5.1",
        {"distutils": "setuptools/_distutils", "pkg_resources": "pkg_resources"},
        serving="<81",
    ),
    Companion("zombie-imp", "0.0.4", {"imp": "imp.py", "zombie_imp": "zombie_imp"}),
)
CONTRIB_MODULE = "tfcompat_contrib"
#: The second has ``HParams``, whose first home needs an old protobuf.
_FOR_CONTRIB = (
    Companion(
        "tensorflow-cpu", "1.15.0", {CONTRIB_MODULE: "tensorflow_core/contrib"}, "<2", python="3.7"
    ),
    Companion("tensor2tensor", "1.15.7", {"tfcompat_hparams": "tensor2tensor/utils/hparam.py"}),
)


def _is_before(line: str, other: str) -> bool:
    return line in LINES and LINES.index(line) < LINES.index(other)


def has_standalone_keras(named: str) -> bool:
    """Whether ``import keras`` gave a library of its own in the time of that line."""
    return _is_before(named, "2.2")


def inner_keras(named: str, installed: str) -> str:
    """The package with the code of the Keras 2 that the named line runs on."""
    if _is_before(installed, "2.6"):
        return "tensorflow.python.keras"
    if _is_before(installed, "2.13"):
        return "keras"
    # 2.15 can take tf_keras too, which leaves the name free for standalone Keras.
    if _is_before(installed, "2.15" if has_standalone_keras(named) else "2.16"):
        return "keras.src"
    return "tf_keras.src"


def of(named: str, installed: str) -> list[Companion]:
    """What a line may need on an installed one."""
    found = [
        [each for first, each in versions.items() if not _is_before(named, first)][-1]
        for versions in _BY_FIRST_LINE
    ]
    if inner_keras(named, installed) == "tf_keras.src":
        version = _TF_KERAS.get(installed, f"{installed}.0")
        found.insert(0, _plain("tf-keras", version, f"=={installed}.*"))
    lacks_contrib = _is_before(named, "2.0") and not _is_before(installed, "2.0")
    return [*found, *_FOR_ALL, *_FOR_CONTRIB * lacks_contrib]


def every() -> list[Companion]:
    """All that are pinned."""
    found = (each for named in LINES for installed in LINES for each in of(named, installed))
    return list({each.requirement: each for each in found}.values())
