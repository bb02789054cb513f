"""One finder in front of Python's, through which ``behave_as`` takes part in imports."""

from __future__ import annotations

import collections
import contextlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, ContextManager, Iterator, NamedTuple, Sequence

from tfcompat._platform.patching import all_of


class Request(NamedTuple):
    """A search for a module."""

    name: str
    path: Sequence[str] | None
    #: If not, someone only asks whether it exists, and must get no error.
    is_import: bool

    def installed(self) -> ModuleSpec | None:
        """What Python would find without us."""
        others = (each for each in sys.meta_path if not isinstance(each, Importer))
        found = (
            each.find_spec(self.name, self.path) for each in others if hasattr(each, "find_spec")
        )
        return next(filter(None, found), None)


#: Gives ``None`` for the modules that it has nothing to say about.
Finder = Callable[[Request], "ModuleSpec | None"]


class Importer:
    """Asks our finders before Python's, and runs our code around the first import of a module."""

    def __init__(self) -> None:
        self.finders: list[Finder] = []
        self._around: dict[str, list[Callable[[], ContextManager[object]]]]
        self._around = collections.defaultdict(list)

    @contextlib.contextmanager
    def in_front(self) -> Iterator[None]:
        """Take part in imports inside a ``with``."""
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)

    def around(self, name: str, context: Callable[[], ContextManager[object]]) -> None:
        """Run the module's code inside this context, if it is imported later."""
        self._around[name].append(context)

    def before(self, name: str, action: Callable[[], object]) -> None:
        """Call this when the module is about to be imported."""
        self.around(name, lambda: contextlib.nullcontext(action()))

    def after(self, name: str, action: Callable[[], object]) -> None:
        """Call this once the module is imported, which may be now."""

        @contextlib.contextmanager
        def context() -> Iterator[None]:
            yield
            action()

        if name in sys.modules:
            action()
        else:
            self.around(name, context)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Answer the import system."""
        caller = sys._getframe(1).f_back
        is_import = caller is not None and caller.f_code.co_name == "_find_and_load_unlocked"
        request = Request(name, path, is_import)
        spec = next(filter(None, (finder(request) for finder in self.finders)), None)
        if name in self._around:
            spec = spec or request.installed()
            if spec and spec.loader and not isinstance(spec.loader, _Alias):
                spec.loader = _Surrounded(spec.loader, self._around[name])  # type: ignore[assignment]
        return spec


class _Surrounded:
    """A loader that runs another inside some contexts."""

    def __init__(self, loader: Any, contexts: list[Callable[[], ContextManager[object]]]) -> None:
        self._loader, self._contexts = loader, contexts

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        # In reverse, so that the first one is the first to finish.
        with all_of(context() for context in reversed(self._contexts)):
            self._loader.exec_module(module)


class _Alias(NamedTuple):
    """A loader that gives an existing module another name, and leaves its attributes alone."""

    produce: Callable[[], object]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        del sys.modules[module.__name__]
        sys.modules[module.__name__] = self.produce()  # type: ignore[assignment]


def alias(name: str, produce: Callable[[], object]) -> ModuleSpec:
    """A spec whose import gives what ``produce`` returns."""
    return ModuleSpec(name, _Alias(produce), is_package=True)  # type: ignore[arg-type]
