"""A child reports each thing as it learns it, in case the next check kills it."""

from __future__ import annotations

import contextlib
import json
import os
import traceback
from typing import Any, Callable

from tfcompat._tools import children


class Reporter:
    """In the child: writes a line of JSON for each report."""

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, children.RESULT)

    def tell(self, **facts: object) -> None:
        """Add facts, or replace earlier ones."""
        with open(self._path, "a") as file:
            print(json.dumps(facts), file=file)

    def check(self, name: str, action: Callable[[], Any]) -> bool:
        """Tell the facts that ``action`` returns, or its error. Returns whether it had none."""
        self.tell(checking=name)
        try:
            self.tell(**(action() or {}), **{f"check:{name}": None})
        except Exception as error:
            self.tell(**{f"check:{name}": [children.in_words(error), traceback.format_exc()]})
            return False
        return True


def facts_of(outcome: children.Outcome) -> dict[str, Any]:
    """In the parent: all that was told. ``check:NAME`` is ``None``, or an error and its place."""
    facts: dict[str, Any] = {}
    for line in (outcome.result or "").splitlines():
        with contextlib.suppress(ValueError):  # The last one may be cut short.
            facts.update(json.loads(line))
    # A check that never reported has not passed, whatever the child's exit status is.
    interrupted = facts.get("checking") or ("exit" if outcome.failure else None)
    if interrupted:
        failure = outcome.failure or children.Failure("Python ended in the middle of it", [])
        frames = "".join(f'File "{name}", line {line}\n' for name, line in failure.frames)
        facts[f"check:{interrupted}"] = [failure.message, frames + failure.message]
    return facts
