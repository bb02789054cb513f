"""Declare a patch on the function that makes it, and apply a group of patches together.

``docs/patches.md`` is made from the source of these declarations, without importing them. So all
of their arguments but ``on``, ``only`` and ``descriptor`` are written as literals.
"""

from __future__ import annotations

import atexit
import contextlib
import enum
import functools
import inspect
import itertools
from typing import Any, Callable, ContextManager, Iterable, Iterator, Mapping, Sequence, TypeVar

from tfcompat._errors import UnsupportedError
from tfcompat._platform.capabilities import Capabilities, capabilities
from tfcompat._platform.patching import sites
from tfcompat._platform.patching.targets import Classes, Target, expanded, find

#: A patch, or another change, that holds inside a ``with`` and leaves nothing behind.
Applied = ContextManager[object]
Function = TypeVar("Function", bound=Callable[..., Any])


class Span(enum.Enum):
    """When a patch is in place. The values are the headings in ``docs/patches.md``."""

    SCOPE = "Inside `strategy_scope`, and during tfcompat's calls"
    TRACE = "While a step is traced"
    PORTABLE = "In portable mode"
    PORTABLE_TRACE = "While a step is traced in portable mode"
    DETERMINISM = "After `set_deterministic(ops=True)`"
    MASKS = "While a step is traced, in portable mode, and after `enable_keras2_behavior()`"
    MEANINGS = "In portable mode, after `enable_keras2_behavior()`, and in layers from `load_model`"
    SAVED = "In layers from `load_model`"
    SCORES = "After `enable_keras2_behavior()`, and while a loaded model of Keras 2 scores a batch"
    LOADED_SCORES = "While a model from `load_model` scores a batch"
    OWN_VARIABLES = "During `load_model`, in portable mode, and after `enable_keras2_behavior()`"
    CHECK = "During `check_tpu`"
    LOADING = "During `load_model`"
    CONNECTING = "While `connect_tpu` makes TensorFlow's resolver"
    LOADER = "In a forked process that loads batches"
    RECORDING = "In a script that `tfcompat compare` runs"
    KERAS2 = "After `enable_keras2_behavior()`"
    BEHAVE_AS = "After `behave_as`"

    @property
    def reaches_all_threads(self) -> bool:
        """Whether it reaches more than the thread that applies it and that thread's replicas."""
        brief = ("TRACE", "PORTABLE_TRACE", "CHECK", "LOADING", "LOADED_SCORES", "CONNECTING")
        return self.name not in brief


class Patch:
    """One declaration. As a decorator, it notes its function and leaves that as it is.

    The function, ``on`` and ``only`` may begin with parameters that are named like the context of
    ``Patches.applied``, and then get those values. A function's ``target`` gets the ``Target``.

    Args:
        verb: ``wrap``, ``replace``, ``add`` or ``put``, as in ``Patches``.
        targets: ``tf.some.Class.name``, ``some.module:name``, or ``<words>.name``. Braces list
            alternatives, as in ``tf.keras.Model.{fit,evaluate}``.
        reason: What would go wrong without the patch, as a sentence.
        undoes: The name of a change in the catalogue, in place of a reason. The patch applies only
            if that name is among the context's ``undone``.
        when: The capabilities of the releases that need it, as in ``"keras3 and not jit_compile"``.
        classes: Which classes it changes, starting from the one that a target names.
        on: Gives the owners of the targets that are described in angle brackets.
        only: Tells whether this occasion needs the patch.
        order: A call reaches patches of a higher order first, and of equal ones the latest.
        descriptor: Makes an added member of the function, as ``property`` does.
        link: The address of the upstream issue or commit.
    """

    def __init__(
        self,
        verb: str,
        *targets: str,
        reason: str = "",
        undoes: str = "",
        when: str = "",
        classes: Classes = Classes.NAMED,
        on: Callable[..., Sequence[object]] | None = None,
        only: Callable[..., object] | None = None,
        order: int = 0,
        descriptor: Callable[[Any], object] | None = None,
        link: str = "",
    ) -> None:
        self.verb, self.targets = verb, [each for written in targets for each in expanded(written)]
        self.reason = reason or f"It undoes the change `{undoes}`."
        self.undoes, self.link, self.order = undoes, link, order
        self.classes, self.on, self.only, self.descriptor = classes, on, only, descriptor
        terms = [term.split() for term in when.split(" and ") if term]
        #: Each capability in ``when``, and whether it must be there.
        self.conditions = {words[-1]: words[0] != "not" for words in terms}

    def __call__(self, function: Function) -> Function:
        self.function: Callable[..., Any] = function
        return function

    def is_for(self, has: Capabilities) -> bool:
        """Tell whether a release with these capabilities needs the patch."""
        return all(getattr(has, name) == wanted for name, wanted in self.conditions.items())

    def find_targets(self, owners: Sequence[object] = ()) -> list[Target]:
        """Find all that it changes on this release. It is an error if one is missing."""
        found = {}
        for written in self.targets:
            targets = find(
                written, owners, self.classes, must_exist=self.verb not in ("add", "put")
            )
            if targets is None:
                has = capabilities()
                raise UnsupportedError(
                    f"tfcompat's patch {self.function.__name__.strip('_')} needs "
                    f"{written.replace(':', '.')}, which TensorFlow {has.tensorflow} with Keras "
                    f"{has.keras} does not have. The patch's reason: {self.reason} Upgrade "
                    "tfcompat, or install versions that it was tested with, as `tfcompat pin "
                    "latest` prints them."
                )
            found.update({(id(each.owner), each.name): each for each in targets})
        return list(found.values())


class Patches:
    """A group of patches that are in place together.

    ``defaults`` are arguments of ``Patch`` for each of them, such as ``when``.
    """

    def __init__(self, span: Span, **defaults: object) -> None:
        self.span, self._defaults = span, defaults
        self.declared: list[Patch] = []

    def wrap(self, *targets: str, **options: object) -> Patch:
        """Declare a function that is called as ``function(original, *args, **kwargs)``.

        The original of a property is its getter.
        """
        return self._declare("wrap", targets, options)

    def replace(self, *targets: str, **options: object) -> Patch:
        """Declare a function that is called in place of the original."""
        return self._declare("replace", targets, options)

    def add(self, *targets: str, **options: object) -> Patch:
        """Declare a method or a property for a class that may lack it."""
        return self._declare("add", targets, options)

    def put(self, *targets: str, **options: object) -> Patch:
        """Declare a function that gives each target its value, for all threads."""
        return self._declare("put", targets, options)

    def _declare(self, verb: str, targets: Sequence[str], options: Mapping[str, Any]) -> Patch:
        self.declared.append(Patch(verb, *targets, **{**self._defaults, **options}))
        return self.declared[-1]

    def applied(self, owner: object = None, **context: object) -> Applied:
        """Put those that this release needs in place, inside a ``with``.

        Those that are methods get ``owner`` as their ``self``.
        """
        return self._applied({**context, "self": owner}, self.span.reaches_all_threads)

    def applied_in_thread(self) -> Applied:
        """Put them in place for this thread alone, whatever their span."""
        return self._applied({}, everywhere=False)

    def _applied(self, context: Mapping[str, Any], everywhere: bool) -> Applied:
        changes = (self._changes(each, context, everywhere) for each in self.declared)
        return all_of(itertools.chain.from_iterable(changes))

    def _changes(
        self, patch: Patch, context: Mapping[str, Any], everywhere: bool
    ) -> Iterator[Applied]:
        if patch.undoes and patch.undoes not in context["undone"]:
            return
        if patch.conditions and not patch.is_for(capabilities()):  # Others need no TensorFlow.
            return
        if patch.only and not _bound(patch.only, context)():
            return
        adds = patch.verb == "add"
        for target in patch.find_targets(_bound(patch.on, context)() if patch.on else ()):
            if adds and everywhere:
                yield _put(
                    target, patch.descriptor(patch.function) if patch.descriptor else patch.function
                )
                continue
            function = _bound(patch.function, {**context, "target": target})
            if patch.verb == "put":
                yield _put(target, function())
                continue
            around = function if patch.verb == "wrap" else functools.partial(_instead, function)
            route = sites.Route(patch, around, patch.order, everywhere)
            yield sites.routed(*target, route, as_property=patch.descriptor is property)


def _bound(function: Callable[..., Any], context: Mapping[str, object]) -> Callable[..., Any]:
    values = [context[name] for name in itertools.takewhile(context.__contains__, _names(function))]
    return functools.partial(function, *values) if values else function


@functools.lru_cache(maxsize=None)
def _names(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def _instead(*args: Any, **kwargs: Any) -> Any:
    function, _original, *rest = args
    return function(*rest, **kwargs)


@contextlib.contextmanager
def _put(target: Target, member: object) -> Iterator[None]:
    """Set the member itself, which may be any descriptor, since no thread is to miss it."""
    with contextlib.ExitStack() as stack:
        if target.name in vars(target.owner):
            stack.callback(setattr, *target, vars(target.owner)[target.name])
        else:
            stack.callback(delattr, *target)
        setattr(target.owner, target.name, member)
        yield


@contextlib.contextmanager
def all_of(changes: Iterable[Applied]) -> Iterator[None]:
    """Enter several changes, in order."""
    with contextlib.ExitStack() as stack:
        for change in changes:
            stack.enter_context(change)
        yield


def lasting(changes: Iterable[Applied]) -> contextlib.ExitStack:
    """Enter changes until the result is closed, or the program ends."""
    stack = contextlib.ExitStack()
    stack.enter_context(all_of(changes))
    atexit.register(stack.close)  # Left to the interpreter's teardown, they would print errors.
    stack.callback(atexit.unregister, stack.close)
    return stack
