"""Named in pickles of a ``TpuReport``."""

from tfcompat._engine.tpu_check.report import Problem

__all__ = ["Problem"]
