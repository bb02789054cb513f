"""What the names in a script mean."""

from __future__ import annotations

import collections
import re
from typing import Any, Callable, Iterator, Mapping, TypeVar

import libcst as cst

from tfcompat._tools.migrate import keras_names
from tfcompat._tools.migrate.scopes import Scopes, Variable, bound_name, imported, module_of
from tfcompat._tools.migrate.tree import Node

T = TypeVar("T")
#: Our functions run in each release's default mode, and on 1.x in Keras's own session.
_OTHER_MODES = (
    r"tf\.(disable_v2_behavior|(dis|en)able_eager_execution|.*Estimator|estimator\.RunConfig"
    r"|keras\.(estimator\..*|backend\.set_session))"
)
#: What these mean if nothing binds them but an ``import *``.
_CUSTOMARY = {"tf": "tensorflow", "np": "numpy", "os": "os", "random": "random"}
#: Among the names that a file lends, this stands for all, as in a package's ``__init__.py``.
EVERYTHING = "*"
SESSION = r"tf\.(Interactive)?Session"
IGNORE = re.compile(r"#\s*tfcompat:\s*ignore\b")
_KERAS3_TEST = re.compile(r"""hasattr\(\w+\.keras, ["']ops["']\)""")


class Script(Scopes):
    """Follows names through imports, aliases, scopes and the project's other files."""

    def __init__(self, source: str, python: str, modules: Mapping[str, Script]) -> None:
        """``modules`` has the project's files, by the names under which this one imports them."""
        super().__init__(source, python)
        self._modules = modules
        self._written: dict[int | Variable, str] = {}
        self._remembered: dict[object, Any] = {}
        #: The names that the project's other files take from this one.
        self.lent: set[str] = set()
        comments = self.all(cst.Comment)
        self._ignored = {self.line_span(c)[0] for c in comments if IGNORE.search(c.value)}

    def revised(self, source: str, python: str) -> Script:
        """The same file of the project, with another text."""
        script = Script(source, python, self._modules)
        script.lent = self.lent
        return script

    def remembered(self, key: object, compute: Callable[[], T], meanwhile: Any = None) -> T:
        """Compute something once. A computation that needs itself gets ``meanwhile``."""
        if key not in self._remembered:
            self._remembered[key] = meanwhile
            self._remembered[key] = compute()
        return self._remembered[key]

    def is_ignored(self, node: Node) -> bool:
        """Whether its first line has the comment that silences findings."""
        return bool(self._ignored) and self.line_span(node)[0] in self._ignored

    def name(self, node: Node) -> str:
        """What an imported thing is, such as ``tf.keras.layers.Dense``. Empty for all else."""
        return keras_names.public(self.written(node))

    def written(self, node: Node) -> str:
        """The same, by the way that the script takes: ``keras.layers.core.Dense``."""
        if type(node) is cst.Name:
            variable = self.variable(node)
            return self.meaning(variable) if variable else ""
        if type(node) is cst.Attribute and id(node) not in self._written:
            owner = self.written(node.value)
            self._written[id(node)] = owner and self._followed(f"{owner}.{node.attr.value}")
        return self._written.get(id(node), "")

    def meaning(self, variable: Variable) -> str:
        """How the imported thing is written that a variable always holds. Empty if none."""
        if variable not in self._written:
            self._written[variable] = ""  # An alias may refer to itself.
            first = [each for each in variable.targets if not self._is_second_choice(each)]
            found = [self._bound_by(each) for each in first or variable.targets]
            if len(set(map(keras_names.public, found))) < 2:
                self._written[variable] = found[0] if found else self._starred(variable.name)
        return self._written[variable]

    def _bound_by(self, target: Node) -> str:
        if type(target) is not cst.ImportAlias:
            return self.written(self._assigned(target))
        statement = self.parent(target)
        if type(statement) is cst.Import and not target.asname:
            return bound_name(target)
        return self._followed(dict(imported(statement))[target])

    def _followed(self, path: str) -> str:
        """What one of the project's files has imported under that name, else the path."""
        module, dot, name = path.rpartition(".")
        other = self._modules.get(module if module.strip(".") else module + dot)
        return (other.lend(name) if other else "") or path

    def is_own(self, path: str) -> bool:
        """Whether it leads into one of the project's files."""
        return path.partition(".")[0] in self._modules

    def lend(self, name: str) -> str:
        """Note that another file takes this name, and tell what it means."""
        self.lent.add(name)
        return self.meaning(self.visible(self.module, name))

    def _starred(self, name: str) -> str:
        stars = [module_of(self.parent(star)) for star in reversed(self.all(cst.ImportStar))]
        for module in stars:
            other = self._modules.get(module)
            found = other.lend(name) if other else keras_names.member(module, name)
            if found:
                return found
        return _CUSTOMARY.get(name, "") if stars else ""

    def _is_second_choice(self, target: Node) -> bool:
        """Whether it is an import for the case that another fails, or for Keras 3."""
        if type(target) is not cst.ImportAlias:
            return False
        handlers = self.ancestors(target, cst.ExceptHandler)
        return any(map(self._catches_imports, handlers)) or self.needs_keras3(target) is True

    def _catches_imports(self, handler: Node) -> bool:
        caught = self.text(handler.type) if handler.type else "Exception"
        return bool(re.search(r"\b(ImportError|ModuleNotFoundError|Exception)\b", caught))

    def has_fallback(self, node: Node) -> bool:
        """Whether it stands in a ``try`` that catches a failed import, or in the handler."""
        attempts = self.ancestors(node, cst.Try)
        return any(self._catches_imports(each) for one in attempts for each in one.handlers)

    def is_keras3_test(self, node: Node) -> bool:
        """Whether it is an ``if`` or a conditional expression that asks for Keras 3."""
        is_choice = type(node) in (cst.If, cst.IfExp) and type(node.test) is cst.Call
        return is_choice and bool(_KERAS3_TEST.fullmatch(self.text(node.test)))

    def needs_keras3(self, node: Node) -> bool | None:
        """Whether it runs only with Keras 3 or only without. ``None`` if it runs with both."""
        choices = filter(self.is_keras3_test, self.ancestors(node, cst.If, cst.IfExp))
        return next((self.holds(choice.body, node) for choice in choices), None)

    def _assigned(self, target: Node) -> Node:
        parent = self.parent(target)
        if type(parent) is cst.AssignTarget:
            return self.parent(parent).value
        return parent.value if type(parent) is cst.AnnAssign else None

    def callee(self, node: Node) -> str:
        """The name of what a call calls. Empty for other nodes."""
        return self.name(node.func) if type(node) is cst.Call else ""

    def is_call(self, node: Node, pattern: str) -> bool:
        """Whether it calls something with such a name."""
        return bool(re.fullmatch(pattern, self.callee(node)))

    def calls(self, pattern: str, within: Node = None) -> list[Node]:
        """The calls of whatever has such a name."""
        if within:
            return [n for n in self.all(cst.Call, within=within) if self.is_call(n, pattern)]
        return self._calls_by(self.callee, pattern)

    def method_calls(self, *methods: str) -> list[Node]:
        """The calls of methods with these names, on anything."""
        return self._calls_by(method_of, "|".join(methods))

    def _calls_by(self, name_of: Callable[[Node], str], pattern: str) -> list[Node]:
        def grouped() -> dict[str, list[Node]]:
            groups = collections.defaultdict(list)
            for call in self.all(cst.Call):
                groups[name_of(call)].append(call)
            return groups

        def matching() -> list[Node]:
            groups = self.remembered(name_of, grouped)
            names = [name for name in groups if name and re.fullmatch(pattern, name)]
            return sorted((call for name in names for call in groups[name]), key=self.span)

        return self.remembered((name_of, pattern), matching)

    def is_exported(self, alias: Node) -> bool:
        """Whether other files may take the name that a part of an import binds."""

        def listed() -> set[str]:
            variable = self.visible(self.module, "__all__")
            lines = {self.statement(n, self.block(n)) for n in [*variable.targets, *variable.reads]}
            return {n.raw_value for line in lines for n in self.all(cst.SimpleString, within=line)}

        wanted = self.lent | self.remembered("__all__", listed)
        return self.scope(alias) is self.module and bool(wanted & {bound_name(alias), EVERYTHING})

    def attributes(self, *wanted: str) -> list[Node]:
        """Each ``x.name`` with one of these names."""
        return sorted((node for name in wanted for node in self._attributes[name]), key=self.span)

    def defines(self, function: str) -> bool:
        """Whether it has a function or a method of that name."""
        definitions = self.all(cst.FunctionDef)
        return function in self.remembered("defines", lambda: {n.name.value for n in definitions})

    def values(self, node: Node) -> list[Node]:
        """All that a variable is given, or the expression itself. Unknowns are their targets."""
        targets = self.targets(node)
        if not targets:
            return [node]
        key = "values", self.variable(node)
        return self.remembered(key, lambda: [self._assigned(each) or each for each in targets])

    def constant(self, node: Node) -> Node:
        """The value of a variable that is given only one, else the node."""
        values = self.values(node)
        return values[0] if len(values) == 1 and self.target_of(values[0]) else node

    def imports(self) -> Iterator[tuple[Node, str]]:
        """Each part of each import, and its path as it is written."""
        for statement in self.all(cst.Import, cst.ImportFrom):
            yield from imported(statement)

    def references(self) -> list[Node]:
        """Each imported thing that is read, as the longest chain of attributes that names it."""
        return self.remembered("references", lambda: list(self._references()))

    def _references(self) -> Iterator[Node]:
        for node in self.all(cst.Name):
            if self.written(node):
                while type(self.parent(node)) is cst.Attribute:
                    node = self.parent(node)
                if not self.is_target(node):
                    yield node

    def target_of(self, value: Node) -> Node:
        """What an expression is assigned to, if that is all that happens to it."""
        parent = self.parent(value)
        if type(parent) is cst.Assign and len(parent.targets) == 1:
            return parent.targets[0].target
        return parent.target if type(parent) is cst.AnnAssign else None

    def call_on(self, node: Node) -> Node:
        """The call, if the node is the ``x`` of ``x.method(...)``."""
        call = self.parent(self.parent(node))
        return call if method_of(call) and call.func.value is node else None

    def require_default_mode(self) -> None:
        """Refuse a script that runs its graphs itself."""
        aimed = [call for call in self.calls(SESSION) if call.args]
        for call in [*self.calls(_OTHER_MODES), *aimed]:
            raise UnsafeError(f"the script uses {self.callee(call)}, and so runs its own graphs")


class UnsafeError(Exception):
    """Says why something that was recognised is not rewritten."""


def method_of(node: Node) -> str:
    """The ``method`` of ``x.method(...)``. Empty for other nodes."""
    is_one = type(node) is cst.Call and type(node.func) is cst.Attribute
    return node.func.attr.value if is_one else ""
