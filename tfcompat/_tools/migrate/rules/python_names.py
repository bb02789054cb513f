"""What the newest release's Python and NumPy have dropped, and no rule rewrites."""

from __future__ import annotations

import functools
import re
from typing import Iterator

from tfcompat._releases import NEWEST
from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import root_of

_PYTHON = f"Python {NEWEST.python}"
_ABSTRACT = (
    "Awaitable|Callable|Collection|Container|Coroutine|Generator|Hashable|Iterable|Iterator"
    "|(Items|Keys|Mapping|Values)View|(Mutable)?(Mapping|Sequence|Set)|Reversible|Sized"
)
_WITHOUT_HEIR = (
    "aifc|asynchat|asyncore|audioop|cgi|cgitb|chunk|crypt|imghdr|lib2to3|nntplib|sndhdr|sunau"
    "|telnetlib|uu|xdrlib"
)
#: What a name starts with, who has dropped it, and what takes its place.
_DROPPED = (
    (rf"collections\.({_ABSTRACT})", _PYTHON, r"collections.abc.\2"),
    (r"distutils", _PYTHON, "setuptools, which has a copy of it"),
    (r"imp", _PYTHON, "importlib"),
    (r"pipes", _PYTHON, "shlex"),
    (_WITHOUT_HEIR, _PYTHON, "a package in its place"),
    (r"inspect\.(getargspec|formatargspec|ArgSpec)", _PYTHON, "inspect.signature"),
    (r"time\.clock", _PYTHON, "time.perf_counter"),
    (r"fractions\.gcd", _PYTHON, "math.gcd"),
    (r"base64\.(en|de)codestring", _PYTHON, r"base64.\2codebytes"),
    (r"configparser\.SafeConfigParser", _PYTHON, "ConfigParser"),
    (r"pkg_resources", "Today's setuptools", "importlib.metadata or importlib.resources"),
    (r"numpy\.asscalar", "NumPy 2", "the array's method item"),
    (r"numpy\.(asfarray|cast)", "NumPy 2", "asarray with a dtype"),
    (r"numpy\.math", "NumPy 2", "Python's math"),
    (r"numpy\.NINF", "NumPy 2", "-inf"),
    (r"numpy\.in1d", "NumPy 2", "isin"),
    (r"numpy\.trapz", "NumPy 2", "trapezoid"),
    (r"numpy\.row_stack", "NumPy 2", "vstack"),
    (r"numpy\.unicode", "NumPy 2", "Python's str"),
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    said = {""}
    for node, name in [*script.imports(), *((n, script.name(n)) for n in script.references())]:
        if _message(name) not in said and not script.is_own(name):
            if not any(map(script.has_fallback, [node, *script.targets(root_of(node))])):
                said.add(_message(name))
                yield Finding(node, _message(name))


@functools.lru_cache(maxsize=None)
def _message(name: str) -> str:
    for start, dropper, heir in _DROPPED:
        match = re.match(rf"({start})(?=\.|$)", name)
        if match:
            return f"{dropper} has no {match[1]}. Use {match.expand(heir)}."
    return ""
