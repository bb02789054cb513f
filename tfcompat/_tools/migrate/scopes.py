"""Tell which names are one variable, by Python's rules."""

from __future__ import annotations

import collections
from typing import Iterator

import libcst as cst
from libcst import helpers

from tfcompat._tools.migrate.tree import Node, Tree

_COMPREHENSIONS = (cst.GeneratorExp, cst.ListComp, cst.SetComp, cst.DictComp)
_SCOPES = {cst.Module, cst.FunctionDef, cst.Lambda, cst.ClassDef, *_COMPREHENSIONS}
_UNPACKING = {cst.Tuple, cst.List, cst.Element, cst.StarredElement}
_DEFINITIONS = {cst.FunctionDef, cst.ClassDef}
#: For each kind of node, the field in which a name is no variable of its own.
_LABELS: dict[type, str] = {cst.Attribute: "attr", cst.Arg: "keyword", cst.NameItem: "name"}


class Variable:
    """A name in one scope, or an attribute such as ``self.name`` in one class."""

    def __init__(self, name: str) -> None:
        self.name = name
        #: Targets, parameters, definitions and the parts of imports, in the order of the text.
        self.targets: list[Node] = []
        self.reads: list[Node] = []


class Scopes(Tree):
    """A tree whose variables are known."""

    def __init__(self, source: str, python: str) -> None:
        super().__init__(source, python)
        self._variables: dict[tuple[int, str], Variable] = {}
        self._of_node: dict[int, Variable] = {}
        self._foreign = {
            (id(self.scope(item)), item.name.value): type(self.parent(item))
            for item in self.all(cst.NameItem)
        }
        self._imported = {
            id(name)
            for statement in self.all(cst.Import, cst.ImportFrom)
            for name in self.all(cst.Name, within=statement)
        }
        self._attributes: dict[str, list[Node]] = collections.defaultdict(list)
        for node in self.all(cst.Attribute):
            self._attributes[node.attr.value].append(node)
        self._collect()

    def _collect(self) -> None:
        reads = []
        for node in self.all(cst.Name, cst.ImportAlias):
            parent = self.parent(node)
            if type(node) is cst.ImportAlias:
                self._bind(self.scope(node), bound_name(node), node)
            elif (
                id(node) in self._imported
                or getattr(parent, _LABELS.get(type(parent), ""), 0) is node
            ):
                continue
            elif type(parent) in _DEFINITIONS:
                self._bind(self.scope(parent), node.value, parent)
            elif type(parent) is cst.Param and parent.name is node:
                self._bind(self.parent(self.parent(parent)), node.value, parent)
            elif self.is_target(node):
                self._bind(self.scope(node), node.value, node)
            else:
                reads.append(node)
        for node in reads:
            self._of_node[id(node)] = self.visible(node, node.value)
            self._of_node[id(node)].reads.append(node)

    def _bind(self, scope: Node, name: str, target: Node) -> None:
        declared = self._foreign.get((id(scope), name))
        if declared is cst.Nonlocal:
            variable = self.visible(scope, name)
        else:
            variable = self._in_scope(self.module if declared else scope, name)
        variable.targets.append(target)
        self._of_node[id(target)] = variable

    def _in_scope(self, scope: Node, name: str) -> Variable:
        if (id(scope), name) not in self._variables:
            self._variables[id(scope), name] = Variable(name)
        return self._variables[id(scope), name]

    def scope(self, node: Node) -> Node:
        """The module, function, class or comprehension whose code the node is part of."""
        for outer in self.ancestors(node):
            if type(outer) in _SCOPES:
                if outer is self.module or getattr(outer, "body", node) is node:
                    return outer
            node = outer
        return self.module

    def visible(self, node: Node, name: str) -> Variable:
        """The variable that a name means at the node. One that nothing binds has no targets."""
        scope = first = self.scope(node)
        while scope is not self.module and self._foreign.get((id(scope), name)) is not cst.Global:
            if (id(scope), name) in self._variables and (
                scope is first or type(scope) is not cst.ClassDef
            ):
                return self._variables[id(scope), name]
            scope = self.scope(scope)
        return self._in_scope(self.module, name)

    def is_target(self, node: Node) -> bool:
        """Whether it is assigned to."""
        while type(self.parent(node)) in _UNPACKING:
            node = self.parent(node)
        parent = self.parent(node)
        return getattr(parent, "target", None) is node or type(parent) is cst.AsName

    def variable(self, node: Node) -> Variable | None:
        """That of a name, a ``self.name`` or a target."""
        if type(node) is cst.Attribute and id(node) not in self._of_node:
            for each in self._attributes[node.attr.value]:
                owner = next(self.ancestors(each, cst.ClassDef), None)
                variable = self._of_node[id(each)] = self._in_scope(owner, f".{self.text(each)}")
                (variable.targets if self.is_target(each) else variable.reads).append(each)
        return self._of_node.get(id(node))

    def targets(self, node: Node) -> list[Node]:
        """All that binds a name or a ``self.name``."""
        variable = self.variable(node)
        return variable.targets if variable else []

    def uses(self, node: Node) -> list[Node]:
        """Where a name or a ``self.name`` is read."""
        variable = self.variable(node)
        return variable.reads if variable else []

    def same(self, one: Node, other: Node) -> bool:
        """Whether both are one variable."""
        return one is other or bool(
            self.targets(one) and self.variable(one) is self.variable(other)
        )


def bound_name(alias: Node) -> str:
    """The name that a part of an import binds."""
    return alias.evaluated_alias or alias.evaluated_name.partition(".")[0]


def module_of(statement: Node) -> str:
    """The ``module`` of ``from module import ...``."""
    module = helpers.get_full_name_for_node(statement.module) if statement.module else ""
    return f"{'.' * len(statement.relative)}{module}"


def imported(statement: Node) -> Iterator[tuple[Node, str]]:
    """Each part of an import, and the whole path that it imports. A star gives its module."""
    if isinstance(statement.names, cst.ImportStar):
        yield statement.names, module_of(statement)
        return
    module = module_of(statement) if isinstance(statement, cst.ImportFrom) else ""
    for alias in statement.names:
        yield alias, module + "." * bool(module.strip(".")) + alias.evaluated_name
