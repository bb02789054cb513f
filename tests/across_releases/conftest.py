"""The running release, against files and figures that other releases wrote."""

from tests.support.with_tensorflow import *  # noqa: F403
