"""Named in pickles of a ``TpuReport``."""
