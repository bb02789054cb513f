"""Keep a forked process away from TensorFlow's runtime, whose threads it does not have."""

from __future__ import annotations

import os
from typing import Any, Callable

from tfcompat._platform.patching import (
    Applied,
    Patches,
    Span,
    lasting,
)
from tfcompat._platform.tf import private

_forking = Patches(Span.LOADER)
_forked = Patches(Span.LOADER)


def while_forking() -> Applied:
    """Keep the copy that ``os.fork`` makes from closing what it has inherited."""
    return _forking.applied(parent=os.getpid())


@_forking.wrap(
    "tensorflow.python.client.session:BaseSession.__del__",
    "tensorflow.python.client.session:BaseSession._Callable.__del__",
    reason="The fork itself frees the sessions of other threads, and closing one would wait for "
    "ever.",
    when="sessions",
)
def _keep_inherited_sessions(parent: int, close: Callable[[object], None], session: object) -> None:
    if os.getpid() == parent:
        close(session)


def bar_running_ops(give_up: Callable[..., Any]) -> None:
    """From now on, call ``give_up`` in place of any op."""
    eager = private("eager.context")
    lasting([_forked.applied(give_up=give_up)])
    # The context stays referred to, since freeing it would wait for its threads as well.
    eager._context = type("Barred", (), {"__getattr__": give_up, "real": eager._context})()


@_forked.replace(
    "tensorflow.python.client.session:BaseSession.{__init__,run}",
    "tensorflow.python.client.session:BaseSession._make_callable_from_options",
    "tensorflow.python.client.session:BaseSession._Callable.__call__",
    reason="An op would wait for ever for threads that were not copied. The eager context is "
    "barred as well.",
)
def _bar_running_ops(give_up: Callable[[], object], *_: object, **__: object) -> None:
    give_up()
