"""What the names in a script mean."""

from __future__ import annotations

import re
from typing import Any, Iterator

import libcst as cst
from libcst import helpers, metadata

from tfcompat._releases import RELEASES, Release, names
from tfcompat._tools.migrate import keras_names
from tfcompat._tools.migrate.tree import Node, Tree

#: Our functions run in each release's default mode, and on 1.x in Keras's own session.
_OTHER_MODES = (
    r"tf\.(disable_v2_behavior|(dis|en)able_eager_execution|.*Estimator|estimator\.RunConfig"
    r"|keras\.(estimator\..*|backend\.set_session))"
)
#: What these mean if nothing binds them but an ``import *``.
_CUSTOMARY = {"tf": "tf", "np": "numpy", "os": "os", "random": "random"}
SESSION = r"tf\.(Interactive)?Session"
IGNORE = re.compile(r"#\s*tfcompat:\s*ignore\b")
_ONLY_IN_KERAS3 = re.compile(
    r"\bkeras\.(ops|random|config|distribution|tree|KerasTensor|Variable|Layer|utils\.PyDataset)\b"
    r"|\bkeras import [\w, ]*\b(ops|random)\b|KERAS_BACKEND.{1,8}(jax|torch)|\bkeras_hub\b"
)
_ASKS_FOR_KERAS2 = re.compile(r"TF_USE_LEGACY_KERAS\W{1,8}(1|[Tt]rue)|(import|from) tf_keras\b")


class Script(Tree):
    """Follows names through imports, aliases and scopes."""

    def __init__(self, source: str, python: str, oldest: Release = RELEASES[0]) -> None:
        super().__init__(source, python)
        self._scopes = self._wrapper.resolve(metadata.ScopeProvider)
        self._spellings: dict[Node, list[str]] = {}
        self._names: dict[Node, str] = {}
        self._calls = self.all(cst.Call)
        self._oldest = oldest
        self._starred = [module_of(self.parent(star)) for star in self._by_type[cst.ImportStar]]
        comments = self.all(cst.Comment)
        self._ignored = {self.line_span(c)[0] for c in comments if IGNORE.search(c.value)}
        code = re.sub(r"#.*", "", python)
        #: It uses what only Keras 3 has. Its ``keras`` is then not taken for ``tf.keras``.
        self.is_for_keras3 = bool(_ONLY_IN_KERAS3.search(code))
        #: It has asked for the ``tf_keras`` package.
        self.keeps_keras2 = bool(_ASKS_FOR_KERAS2.search(code))

    def may_use(self, line: str) -> bool:
        """Whether every release that the script must run on has what came with this line."""
        return RELEASES.index(self._oldest) >= RELEASES.index(names.one(line))

    def is_ignored(self, node: Node) -> bool:
        """Whether its first line has the comment that silences findings."""
        return self.line_span(node)[0] in self._ignored

    def name(self, node: Node) -> str:
        """What an imported thing is, such as ``tf.random.set_seed``. Empty for all else."""
        if node not in self._names:
            meanings = set(map(self.public, self._spelled(node)))
            self._names[node] = meanings.pop() if len(meanings) == 1 else ""
        return self._names[node]

    def written(self, node: Node) -> str:
        """The same, by the way that the script takes: ``tensorflow.compat.v1.keras.Model``."""
        return self._spelled(node)[0] if self.name(node) else ""

    def public(self, written: str) -> str:
        """The ``name`` of what is written so."""
        return keras_names.short(written) if self.is_for_keras3 else keras_names.public(written)

    def _spelled(self, node: Node) -> list[str]:
        if node not in self._spellings:
            found = self._spellings[node] = [""]  # An alias may refer to itself.
            if isinstance(node, cst.Attribute) and self.name(node.value):
                found = [f"{each}.{node.attr.value}" for each in self._spelled(node.value)]
            elif isinstance(node, cst.Name) and self._bindings(node):
                bindings = sorted(self._bindings(node), key=lambda each: self.span(each.node))
                first = [each for each in bindings if not self._is_second_try(each.node)]
                found = [self._meaning(each) for each in first or bindings]
            elif isinstance(node, cst.Name) and self._scopes.get(node) and self._starred:
                customary = _CUSTOMARY.get(node.value)
                found = [customary or keras_names.starred(node.value, self._starred)]
            self._spellings[node] = found
        return self._spellings[node]

    def _is_second_try(self, node: Node) -> bool:
        return any(map(self._catches_imports, self.ancestors(node, cst.ExceptHandler)))

    def _catches_imports(self, handler: Node) -> bool:
        caught = self.text(handler.type) if handler.type else "Exception"
        return bool(re.search(r"\b(ImportError|ModuleNotFoundError|Exception)\b", caught))

    def has_fallback(self, statement: Node) -> bool:
        """Whether an import stands in a ``try`` that catches its failure, or in the handler."""
        attempt = self.parent(self.block(statement))
        is_tried = isinstance(attempt, cst.Try) and any(
            map(self._catches_imports, attempt.handlers)
        )
        return is_tried or self._is_second_try(statement)

    def _bindings(self, name: Node) -> list[metadata.Assignment]:
        scope = self._scopes.get(name)
        return self._bindings_in(scope, name.value) if scope else []

    def _bindings_in(self, scope: Any, name: str) -> list[metadata.Assignment]:
        return [each for each in scope[name] if isinstance(each, metadata.Assignment)]

    def meanings_at(self, node: Node, variable: str) -> list[str]:
        """How each binding of a variable, as seen from the node, is ``written``."""
        return [self._meaning(each) for each in self._bindings_in(self._scopes[node], variable)]

    def _meaning(self, binding: metadata.Assignment) -> str:
        if isinstance(binding, metadata.ImportAssignment):
            parts = imported_as_written(binding.node)
            return next((n for _, bound, n in parts if bound == binding.name), "")
        return self.written(self._assigned(binding.node))

    def _assigned(self, target: Node) -> Node:
        parent = self.parent(target)
        if isinstance(parent, cst.AssignTarget):
            return self.parent(parent).value
        return parent.value if isinstance(parent, cst.AnnAssign) and parent.value else None

    def callee(self, node: Node) -> str:
        """The name of what a call calls. Empty for other nodes."""
        return self.name(node.func) if isinstance(node, cst.Call) else ""

    def is_call(self, node: Node, pattern: str) -> bool:
        """Whether it calls something with such a name."""
        return bool(re.fullmatch(pattern, self.callee(node)))

    def calls(self, pattern: str, within: Node = None) -> list[Node]:
        """The calls of whatever has such a name."""
        found = [call for call in self._calls if self.is_call(call, pattern)]
        return [call for call in found if not within or self.holds(within, call)]

    def method_calls(self, *methods: str) -> list[Node]:
        """The calls of methods with these names, on anything."""
        return [call for call in self._calls if method_of(call) in methods]

    def attributes(self, *wanted: str) -> list[Node]:
        """Each ``x.name`` with one of these names, where ``x`` is nothing imported."""
        nodes = (node for node in self._by_type[cst.Attribute] if node.attr.value in wanted)
        return sorted((node for node in nodes if not self.name(node.value)), key=self.span)

    def targets(self, variable: Node) -> list[Node]:
        """All that binds a name or a ``self.name``: targets, parameters, definitions, imports."""
        if isinstance(variable, cst.Name):
            return sorted((each.node for each in self._bindings(variable)), key=self.span)
        return [node for node in self._namesakes(variable) if self._is_target(node)]

    def values(self, node: Node) -> list[Node]:
        """All that a variable is given, or the expression itself. Unknowns are their targets."""
        targets = self.targets(node)
        return [self._assigned(target) or target for target in targets] or [node]

    def constant(self, node: Node) -> Node:
        """The value of a variable that is given only one, else the node."""
        values = self.values(node)
        return values[0] if len(values) == 1 and self.target_of(values[0]) else node

    def uses(self, variable: Node) -> list[Node]:
        """Where a name or a ``self.name`` is read."""
        if not isinstance(variable, cst.Name):
            return [node for node in self._namesakes(variable) if not self._is_target(node)]
        found = {use.node for each in self._bindings(variable) for use in each.references}
        return sorted(found, key=self.span)

    def imports(self) -> list[tuple[Node, str]]:
        """Each part of each import, and what it means."""
        statements = self.all(cst.Import, cst.ImportFrom)
        parts = [part for each in statements for part in imported_as_written(each)]
        return [(alias, self.public(written)) for alias, _, written in parts]

    def references(self) -> list[Node]:
        """Each imported thing that is used, as the longest chain of attributes that names it."""
        nodes = [node for node in self.all(cst.Name, cst.Attribute) if self.name(node)]
        return [
            node
            for node in nodes
            if not isinstance(self.parent(node), (cst.Attribute, cst.AssignTarget))
            and not any(self.ancestors(node, cst.Import, cst.ImportFrom))
            and getattr(self.parent(node), "keyword", None) is not node
        ]

    def reads_of(self, alias: Node) -> list[Node]:
        """Where the name that a part of an import binds is read."""
        statement = self.parent(alias)
        (name,) = [bound for node, bound, _ in imported(statement) if node is alias]
        bindings = self._bindings_in(self._scopes[statement], name)
        return sorted({use.node for each in bindings for use in each.references}, key=self.span)

    def is_used(self, alias: Node) -> bool:
        """Whether the name that a part of an import binds is read."""
        scope = self._scopes[self.parent(alias)]
        (name,) = [bound for node, bound, _ in imported(self.parent(alias)) if node is alias]
        return any(binding.references for binding in scope[name]) if scope else True

    def _namesakes(self, node: Node) -> list[Node]:
        if not isinstance(node, cst.Attribute):
            return []
        owner = next(self.ancestors(node, cst.ClassDef), None)
        alike = [n for n in self._by_type[cst.Attribute] if n.attr.value == node.attr.value]
        alike = [n for n in alike if self.text(n) == self.text(node)]
        return sorted((n for n in alike if not owner or self.holds(owner, n)), key=self.span)

    def _is_target(self, node: Node) -> bool:
        return getattr(self.parent(node), "target", None) is node

    def same(self, one: Node, other: Node) -> bool:
        """Whether both are one variable."""
        return one is other or bool(set(self.targets(one)) & set(self.targets(other)))

    def target_of(self, value: Node) -> Node:
        """What an expression is assigned to, if that is all that happens to it."""
        parent = self.parent(value)
        if isinstance(parent, cst.Assign) and len(parent.targets) == 1:
            return parent.targets[0].target
        return parent.target if isinstance(parent, cst.AnnAssign) else None

    def call_on(self, node: Node) -> Node:
        """The call, if the node is the ``x`` of ``x.method(...)``."""
        call = self.parent(self.parent(node))
        return call if method_of(call) and call.func.value is node else None

    def is_compiled(self, function: Node) -> bool:
        """Whether a definition is decorated with ``tf.function``, or handed to it."""
        decorators = [each.decorator for each in function.decorators]
        if any("tf.function" in (self.name(each), self.callee(each)) for each in decorators):
            return True
        given = [call.args[0].value for call in self.calls(r"tf\.function") if call.args]
        return any(function in self.targets(each) for each in given)

    def in_graph(self, node: Node) -> bool:
        """Whether it stands within a ``tf.function``."""
        return any(map(self.is_compiled, self.ancestors(node, cst.FunctionDef)))

    def require_default_mode(self) -> None:
        """Refuse a script that runs its graphs itself."""
        aimed = [call for call in self.calls(SESSION) if call.args]
        for call in [*self.calls(_OTHER_MODES), *aimed]:
            raise UnsafeError(f"the script uses {self.callee(call)}, and so runs its own graphs")


class UnsafeError(Exception):
    """Says why something that was recognised is not rewritten."""


def method_of(node: Node) -> str:
    """The ``method`` of ``x.method(...)``. Empty for other nodes."""
    is_one = isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute)
    return node.func.attr.value if is_one else ""


def module_of(statement: Node) -> str:
    """The ``module`` of ``from module import ...``."""
    module = helpers.get_full_name_for_node(statement.module) if statement.module else ""
    return f"{'.' * len(statement.relative)}{module}"


def imported_as_written(statement: Node) -> Iterator[tuple[Node, str, str]]:
    """For each part of an import: its node, the name that it binds, and what that stands for."""
    prefix = f"{module_of(statement)}." if isinstance(statement, cst.ImportFrom) else ""
    for alias in () if isinstance(statement.names, cst.ImportStar) else statement.names:
        name = alias.evaluated_name
        bound = alias.evaluated_alias or name.partition(".")[0]
        yield alias, bound, prefix + (name if alias.asname else bound)


def imported(statement: Node) -> Iterator[tuple[Node, str, str]]:
    """The same, with ``tf`` for TensorFlow."""
    for alias, bound, written in imported_as_written(statement):
        yield alias, bound, keras_names.short(written)
