"""What the names in a script mean."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst
from libcst import helpers, metadata

from tfcompat._tools.migrate.tree import Node, Tree

#: Our functions run in each release's default mode, and on 1.x in Keras's own session.
_OTHER_MODES = (
    r"tf\.(disable_v2_behavior|(dis|en)able_eager_execution|.*Estimator|estimator\.RunConfig"
    r"|keras\.(estimator\..*|backend\.set_session))"
)
#: What these mean if nothing binds them but an ``import *``.
_CUSTOMARY = {"tf": "tf", "np": "numpy", "os": "os", "random": "random"}
SESSION = r"tf\.(Interactive)?Session"


class Script(Tree):
    """Follows names through imports, aliases and scopes."""

    def __init__(self, source: str, python: str) -> None:
        super().__init__(source, python)
        self._scopes = self._wrapper.resolve(metadata.ScopeProvider)
        self._names: dict[Node, str] = {}
        self._calls = self.all(cst.Call)

    def name(self, node: Node) -> str:
        """What an imported thing is, such as ``tf.random.set_seed``. Empty for all else."""
        if node not in self._names:
            self._names[node] = ""  # An alias may refer to itself.
            if isinstance(node, cst.Attribute) and self.name(node.value):
                self._names[node] = _canonical(f"{self.name(node.value)}.{node.attr.value}")
            elif isinstance(node, cst.Name):
                meanings = {self._meaning(each) for each in self._bindings(node)}
                if not meanings and self._scopes.get(node) and self._by_type[cst.ImportStar]:
                    meanings = {_CUSTOMARY.get(node.value, "")}
                self._names[node] = meanings.pop() if len(meanings) == 1 else ""
        return self._names[node]

    def _bindings(self, name: Node) -> list[metadata.Assignment]:
        scope = self._scopes.get(name)
        found = scope[name.value] if scope else ()
        return [each for each in found if isinstance(each, metadata.Assignment)]

    def _meaning(self, binding: metadata.Assignment) -> str:
        if isinstance(binding, metadata.ImportAssignment):
            return next(n for _, bound, n in imported(binding.node) if bound == binding.name)
        return self.name(self._assigned(binding.node))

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

    def method_calls(self, *names: str) -> list[Node]:
        """The calls of methods with these names, on anything."""
        return [call for call in self._calls if method_of(call) in names]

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
        return [(alias, name) for each in statements for alias, _, name in imported(each)]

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


def imported(statement: Node) -> Iterator[tuple[Node, str, str]]:
    """For each part of an import: its node, the name that it binds, and what that then means."""
    prefix = ""
    if isinstance(statement, cst.ImportFrom):
        module = helpers.get_full_name_for_node(statement.module) if statement.module else ""
        prefix = f"{'.' * len(statement.relative)}{module}."
    for alias in () if isinstance(statement.names, cst.ImportStar) else statement.names:
        name = alias.evaluated_name
        bound = alias.evaluated_alias or name.partition(".")[0]
        yield alias, bound, _canonical(prefix + (name if alias.asname else bound))


def _canonical(name: str) -> str:
    return re.sub(r"^(tensorflow|tf)(\.compat\.v[12])?(?=\.|$)", "tf", name)
