"""Remember the release that ``behave_as`` has named, for the code that must know of it."""

from __future__ import annotations

from tfcompat._common.state import Part, state
from tfcompat._errors import UnsupportedError


class NamedRelease(Part):
    """The line that the installed TensorFlow behaves as."""

    outlives_reset = True
    line: str | None = None
    #: TensorFlow 2 is installed, and runs graphs in sessions or under the names of 1.x.
    imitates_tensorflow_1 = False
    #: ``compare`` records the program. For that, the adapters of 1.15 serve in the imitation too.
    is_recorded = False


def require_tensorflow_2_names() -> None:
    """Refuse to train where our adapters would take TensorFlow 2 for what it no longer is."""
    named = state.of(NamedRelease)
    if named.imitates_tensorflow_1 and not named.is_recorded:
        raise UnsupportedError(
            f"tfcompat's other functions cannot run while TensorFlow 2 behaves as {named.line}. "
            "Use TensorFlow's own calls, such as model.fit, or name a release from 2.0 on."
        )
