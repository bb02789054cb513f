"""Named in ``pytest -p``, and in the entry point of an editable install."""

from tfcompat._tools.pytest_plugin import *  # noqa: F403
