"""The release table: every TensorFlow line that we support, and the pins it is tested with.

``tox.ini``, the pin files, the CI workflow and the docs' support table derive from it.
This package never imports TensorFlow.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

#: It ends the pins of TensorBoard and its needs, where TensorFlow does not bring them itself.
FOR_TENSORBOARD = "  # for TensorBoard"


class Release(NamedTuple):
    """One environment of the matrix."""

    line: str
    version: str
    python: str
    #: Dependencies are resolved as the package index stood on this day.
    date: str
    #: What the release needs, but does not declare.
    extra: tuple[str, ...] = ()
    #: Whether ``.ci/run`` tests this line. It has time for only a few, which differ most.
    in_ci: bool = False
    #: Whether ``tf.keras`` is the ``tf_keras`` package rather than Keras 3.
    legacy_keras: bool = False

    @property
    def name(self) -> str:
        """Its name, such as ``2.8`` or ``2.22-tf_keras``."""
        return self.line + ("-tf_keras" if self.legacy_keras else "")

    @property
    def environment(self) -> str:
        """Its name in tox, which would read a bare ``2.7`` as a version of Python."""
        return f"tf{self.name}"

    @property
    def requirements(self) -> tuple[str, ...]:
        """What the pins are resolved from."""
        if self.legacy_keras:  # tf_keras depends on the distribution named "tensorflow".
            return (f"tensorflow=={self.version}", f"tf-keras=={self.version}", *self.extra)
        wheel = "tensorflow" if self.line in _WITHOUT_CPU_WHEEL else "tensorflow-cpu"
        return (f"{wheel}=={self.version}", *self.extra)

    @property
    def pins(self) -> Path:
        """The file with the exact version of TensorFlow and of all that it depends on."""
        return Path(__file__).parent / "pins" / f"{self.name}.txt"

    def pinned(self) -> dict[str, str]:
        """The version of each package in the pins."""
        lines = self.pins.read_text().replace(FOR_TENSORBOARD, "").splitlines()[1:]
        return {name: version for name, _, version in (line.partition("==") for line in lines)}

    def for_tensorboard(self) -> list[str]:
        """The pinned packages that only ``tf.summary`` and the ``TensorBoard`` callback need."""
        lines = self.pins.read_text().splitlines()
        return [line.partition("==")[0] for line in lines if line.endswith(FOR_TENSORBOARD)]


#: The names under which TensorFlow is distributed.
DISTRIBUTIONS = (
    *("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-tpu", "tensorflow-macos"),
    *("tensorflow-aarch64", "tensorflow-cpu-aws", "tensorflow-intel", "tensorflow-rocm"),
    *("intel-tensorflow", "tf-nightly", "tf-nightly-cpu", "tf-nightly-gpu"),
)
_WITHOUT_CPU_WHEEL = ("1.13", "1.14", "1.15", "2.0")
_EARLY = ("numpy<1.17", "gast==0.2.2")

RELEASES = (
    Release("1.13", "1.13.2", "3.7", "2020-06-01", _EARLY, in_ci=True),
    Release("1.14", "1.14.0", "3.7", "2020-06-01", _EARLY),
    Release("1.15", "1.15.5", "3.7", "2021-02-01"),
    Release("2.0", "2.0.4", "3.7", "2021-02-01"),
    Release("2.1", "2.1.4", "3.7", "2021-07-01"),
    Release("2.2", "2.2.3", "3.7", "2021-07-01"),
    Release("2.3", "2.3.4", "3.7", "2021-09-01"),
    Release("2.4", "2.4.4", "3.8", "2021-12-01"),
    Release("2.5", "2.5.3", "3.8", "2022-03-01"),
    Release("2.6", "2.6.5", "3.9", "2022-06-01"),
    Release("2.7", "2.7.4", "3.9", "2022-10-01"),
    Release("2.8", "2.8.4", "3.9", "2022-12-01", in_ci=True),
    Release("2.9", "2.9.3", "3.9", "2022-12-01"),
    Release("2.10", "2.10.1", "3.10", "2022-12-01"),
    Release("2.11", "2.11.1", "3.10", "2023-04-15"),
    Release("2.12", "2.12.1", "3.11", "2023-08-01"),
    Release("2.13", "2.13.1", "3.11", "2023-10-15"),
    Release("2.14", "2.14.1", "3.11", "2023-12-01"),
    Release("2.15", "2.15.1", "3.11", "2024-04-01"),
    Release("2.16", "2.16.2", "3.11", "2024-07-15"),
    Release("2.17", "2.17.1", "3.12", "2024-11-15", in_ci=True),
    Release("2.18", "2.18.1", "3.12", "2025-04-01"),
    Release("2.19", "2.19.1", "3.12", "2025-09-01"),
    Release("2.20", "2.20.0", "3.12", "2025-12-01"),
    Release("2.21", "2.21.0", "3.13", "2026-06-01"),
    Release("2.22", "2.22.0", "3.13", "2026-12-25", in_ci=True),
    Release("2.22", "2.22.0", "3.13", "2026-12-25", legacy_keras=True),
)
NEWEST = [release for release in RELEASES if not release.legacy_keras][-1]
LINES = [release.line for release in RELEASES if not release.legacy_keras]
#: The lines before Keras 3.
KERAS2_LINES = LINES[: LINES.index("2.16")]


#: The newest Keras in any pins.
NEWEST_KERAS = "3.16"
