"""Named in pickles of a ``TpuReport``."""

from tfcompat._tpu_check.report import Problem

__all__ = ["Problem"]
