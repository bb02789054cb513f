"""``check_tpu``."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfcompat._common.checks import optional_count
from tfcompat._tpu_check.report import Problem


class TpuReport(NamedTuple):
    """What :func:`check_tpu` found. Print it."""

    #: Each has ``kind``, ``op``, ``layer``, ``location``, ``cause`` and ``remedy``.
    problems: tuple[Problem, ...]
    #: What a check on the CPU cannot tell.
    unknown: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether the step was compiled, and nothing was found."""
        return not self.problems

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        verdict = f"{len(self.problems)} problem(s) for a TPU:"
        lines = ["The training step compiles with XLA." if self.ok else verdict]
        lines += [f"  - {problem}" for problem in self.problems]
        return "\n".join([*lines, "Not checked:", *(f"  - {line}" for line in self.unknown)])


def check_tpu(model: Any, x: Any, y: Any = None, *, batch_size: int | None = None) -> TpuReport:
    """Find, without a TPU, what would keep a model from training on one.

    It compiles the real training step, a ``train_step`` of your own included, with XLA on the CPU.
    It trains nothing: weights, optimizer, metrics and random state stay as they were. A model that
    has no weights yet is built first.

    Args:
        model: A compiled model, built for the CPU or a GPU.
        x: Any input of :func:`fit_dataset`. One batch is read; a generator loses it.
        y: The targets, if ``x`` is arrays.
        batch_size: As for :func:`fit_dataset`.

    Returns:
        A printable report. ``ok`` says that the step was compiled and nothing was found, so it is
        false where XLA is missing. Each of ``problems`` has ``kind``, ``op``, ``layer``,
        ``location`` (path and line), ``cause`` and ``remedy``. ``unknown`` is what the CPU cannot
        tell.
    """
    from tfcompat._input.sources import source_of
    from tfcompat._tpu_check import trial

    batch_size = optional_count("batch_size", batch_size)
    problems, unknown = trial.check(model, lambda: source_of(x, y, batch_size=batch_size))
    return TpuReport(tuple(problems), tuple(unknown))
