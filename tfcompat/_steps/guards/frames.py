"""Follow one call of a function, instruction by instruction, on a stack of our own.

Python shows a frame's variables, but not its stack. So each instruction is repeated here on what
stands for its operands. An instruction that is not known here counts them all as read in full.
"""

from __future__ import annotations

import dis
import functools
import importlib.util
import inspect
import operator
import sys
import types
from typing import Any, Callable, NamedTuple

from tfcompat._model_state import keras_settings, reach
from tfcompat._platform import autograph
from tfcompat._steps.guards import probes
from tfcompat._steps.guards.accesses import Awaited, is_key
from tfcompat._steps.guards.calls import Call, Calls
from tfcompat._steps.guards.closures import Closures
from tfcompat._steps.guards.ledger import UNKNOWN, Shadow, View
from tfcompat._steps.guards.probes import ABSENT, Lookup

_VERSION = sys.version_info[:2]
#: A later Python may load values by instructions that are not known here.
KNOWS_THIS_PYTHON = _VERSION <= (3, 13)
#: From 3.11, a callable takes two places on the stack, of which one is mostly this.
_NULL = object()
_CALLEES = 2 if _VERSION >= (3, 11) else 1

_IDLE = {
    *("NOP", "RESUME", "PRECALL", "MAKE_CELL", "COPY_FREE_VARS", "DELETE_FAST", "POP_BLOCK"),
    *("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE", "SETUP_LOOP", "SETUP_EXCEPT"),
    "SETUP_FINALLY",
}
#: These let go of values, or move them to where they are seen again.
_DROPPING = {
    *("POP_TOP", "STORE_FAST", "STORE_FAST_STORE_FAST", "END_FOR", "RETURN_VALUE"),
    *("POP_JUMP_IF_NONE", "POP_JUMP_IF_NOT_NONE"),
}
#: These end a ``with`` or a ``finally``, with no more on the stack than a value to be returned.
_ENDING = {"BEGIN_FINALLY", "CALL_FINALLY", "WITH_CLEANUP_START", "POP_EXCEPT"}
#: Names and keys are often made with these.
_ARITHMETIC = {
    **dict.fromkeys(("+", "BINARY_ADD"), operator.add),
    **dict.fromkeys(("-", "BINARY_SUBTRACT"), operator.sub),
    **dict.fromkeys(("//", "BINARY_FLOOR_DIVIDE"), operator.floordiv),
    **dict.fromkeys(("%", "BINARY_MODULO"), operator.mod),
}
_COMPUTING = ("BINARY_", "INPLACE_", "UNARY_", "FORMAT_", "CONVERT_VALUE")


class _Instruction(NamedTuple):
    name: str
    arg: Any
    #: What ``arg`` means, and how that is written.
    value: Any
    text: str
    #: By how much the stack grows.
    effect: int
    offset: int
    next: int
    jump: int | None


@functools.lru_cache(maxsize=4096)
def _instructions(code: types.CodeType, _: int) -> dict[int, _Instruction]:
    """By their offsets, and by those of their prefixes. Equal code may have other constants."""
    found, start, listed = {}, 0, list(dis.get_instructions(code))
    for each, end in zip(listed, [*(it.offset for it in listed[1:]), len(code.co_code)]):
        if each.opname == "EXTENDED_ARG":
            continue
        name = each.opname.replace("JUMP_FORWARD_IF", "JUMP_IF").replace("BACKWARD_IF", "IF")
        jump = each.argval if each.opcode in (*dis.hasjrel, *dis.hasjabs) else None
        effect = 0 if name == "NOP" else dis.stack_effect(each.opcode, each.arg)
        instruction = _Instruction(
            name, each.arg, each.argval, each.argrepr, effect, start, end, jump
        )
        found.update(dict.fromkeys(range(start, each.offset + 1, 2), instruction))
        start = end
    return found


class Frame:
    """One call of watched code, or one stretch of a generator."""

    def __init__(self, frame: types.FrameType, calls: Calls, closures: Closures) -> None:
        self.frame, self.code = frame, frame.f_code
        self._calls, self._ledger, self._closures = calls, calls.ledger, closures
        self._instructions = _instructions(self.code, id(self.code))
        self._stack: list[Any] = []
        self._last: _Instruction | None = None
        #: Ends the last instruction, once it is known where it has led.
        self._then: Callable[[_Instruction], object] | None = None
        #: What watched code has returned during the last instruction, if that waits for it.
        self._returned: list[Any] | None = None
        self._keywords: tuple[str, ...] = ()
        self.is_followed = True

    def receive(self, value: object) -> bool:
        """Take what watched code has returned, unless it goes to a library that this one called."""
        if self._returned is not None:
            self._returned.append(keras_settings.unwrapped(value))
        return self._returned is not None

    def step(self, offset: int) -> None:
        """Called before the instruction at this offset runs."""
        instruction, last = self._instructions[offset], self._last
        if instruction is last and offset != instruction.offset:  # Its prefix was reported too.
            return
        then, self._then, self._last = self._then, None, instruction
        if last is None or instruction.offset in (last.next, last.jump) or last.name == "FOR_ITER":
            then and then(instruction)
        else:  # It has raised an error.
            self._forget()
        self._returned = None
        getattr(self, f"_{instruction.name.lower()}", self._other)(instruction)

    def end(self) -> None:
        """Called as it returns, yields or raises."""
        last, offset = self._last, self.frame.f_lasti
        if self.is_followed and not (last and last.offset <= offset <= last.next):
            self.skim()  # A debugger can make Python stop reporting instructions.
        if self.code.co_flags & inspect.CO_GENERATOR:
            self._forget()

    def skim(self) -> None:
        """Stop following, and count as read all that the code could name."""
        self.is_followed, self._returned, variables = False, None, self.frame.f_locals
        self._forget()
        for name in reach.names_in(self.code):
            self._ledger.note_stray(name)
        for name in reach.names_in(self.code, "LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME"):
            self._ledger.use(self._global(name), sys.modules.get(name))
        for name in self.code.co_freevars:
            self._closures.note(self.frame, name, variables.get(name, ABSENT), whole=True)
        if self.code.co_flags & inspect.CO_OPTIMIZED:
            self._ledger.use(*variables.values())
        else:
            self._ledger.use(*map(variables.get, reach.names_in(self.code)))

    # The stack. What is below its known part is unknown.

    def _pop(self, count: int) -> list[Any]:
        stack = self._stack
        at = max(0, len(stack) - count)
        values = stack[at:]
        del stack[at:]
        return values if len(values) == count else [UNKNOWN] * (count - len(values)) + values

    def _take(self) -> Any:
        return self._stack.pop() if self._stack else UNKNOWN

    def _push(self, result: object, *more: object) -> None:
        if type(result) is not Awaited:
            self._stack += (UNKNOWN if result is ABSENT else result, *more)
            return
        returned = self._returned = []

        def then(_: _Instruction) -> None:
            if result.pick and returned:
                self._push(result.pick(returned), *more)
            else:
                self._ledger.use(*returned[:-1])
                self._push(returned[-1] if returned else UNKNOWN, *more)

        self._then = then

    def _forget(self) -> None:
        self._ledger.use(*(each for each in self._stack if each is not _NULL))
        self._stack.clear()

    def _other(self, it: _Instruction) -> None:
        if it.name in _DROPPING:
            self._pop(-it.effect)
        elif it.name in _ENDING:
            self._stack.clear()
        elif it.name.startswith("BUILD_") and "_UNPACK" in it.name:
            self._push(self._joined(self._pop(it.arg), dict if "MAP" in it.name else tuple))
        elif it.name.startswith(_COMPUTING):
            self._push(self._computed(it, self._pop(1 - it.effect)))
        elif it.name not in _IDLE and it.name != "RETURN_CONST":
            self._forget()

    def _computed(self, it: _Instruction, operands: list[Any]) -> Any:
        function, kinds = _ARITHMETIC.get(it.text or it.name), set(map(type, operands))
        if it.name in ("FORMAT_VALUE", "FORMAT_SIMPLE") and not it.arg:
            function = format
        if function and kinds <= {int, str}:
            return probes.looked_up(operands[0], Lookup(function, tuple(operands[1:])))
        if function is operator.add and kinds <= {tuple, list, View}:
            return View([self._calls.open(each) for each in operands])
        if (it.text == "+=" or it.name == "INPLACE_ADD") and type(operands[0]) is list:
            self._ledger.change(operands[0], self._calls.open(operands[1]))
            return operands[0]
        return self._calls.used(*operands)

    def _reorder(self, *order: int) -> None:
        """Replace the topmost values by these of them, which are counted from the top."""
        values = self._pop(max(order))
        self._stack += (values[-at] for at in order)

    def _dup_top(self, _: _Instruction) -> None:
        self._reorder(1, 1)

    def _dup_top_two(self, _: _Instruction) -> None:
        self._reorder(2, 1, 2, 1)

    def _rot_two(self, _: _Instruction) -> None:
        self._reorder(1, 2)

    def _rot_three(self, _: _Instruction) -> None:
        self._reorder(1, 3, 2)

    def _rot_four(self, _: _Instruction) -> None:
        self._reorder(1, 4, 3, 2)

    def _copy(self, it: _Instruction) -> None:
        self._reorder(*range(it.arg, 0, -1), it.arg)

    def _swap(self, it: _Instruction) -> None:
        self._reorder(1, *range(it.arg - 1, 1, -1), it.arg)

    def _push_null(self, _: _Instruction) -> None:
        self._stack.append(_NULL)

    # Variables.

    def _load_const(self, it: _Instruction) -> None:
        self._stack.append(it.value)

    def _local(self, name: str) -> Any:
        if name == ".0":  # A comprehension's iterator, over what its caller has opened.
            return UNKNOWN
        return keras_settings.unwrapped(self.frame.f_locals.get(name, ABSENT))

    def _load_fast(self, it: _Instruction) -> None:
        self._push(self._local(it.value))

    _load_fast_check = _load_fast_and_clear = _load_closure = _load_fast

    def _load_fast_load_fast(self, it: _Instruction) -> None:
        for name in it.value:
            self._push(self._local(name))

    def _store_fast_load_fast(self, it: _Instruction) -> None:
        self._pop(1)
        self._then = lambda _: self._push(self._local(it.value[1]))

    def _load_deref(self, it: _Instruction) -> None:
        value = self._local(it.value)
        self._closures.note(self.frame, it.value, value)
        self._push(value)

    def _store_deref(self, it: _Instruction) -> None:
        self._pop(-it.effect)
        self._closures.note(self.frame, it.value, self._local(it.value), is_write=True)

    _delete_deref = _store_deref

    def _global(self, name: str) -> Any:
        namespace = self.frame.f_globals
        if name not in namespace and name in self.frame.f_builtins:
            return self.frame.f_builtins[name]
        original = autograph.copied_from(namespace)
        if original is None:
            return self._ledger.read(namespace, probes.item, name)
        if name in original.__code__.co_freevars:
            cell = original.__closure__[original.__code__.co_freevars.index(name)]
            self._ledger.read(cell, probes.cell_value)
        elif name in original.__globals__:
            self._ledger.read(original.__globals__, probes.item, name)
        return keras_settings.unwrapped(namespace.get(name, ABSENT))

    def _load_global(self, it: _Instruction) -> None:
        nulls = [_NULL] * (it.effect - 1)
        before, after = (nulls, []) if _VERSION < (3, 13) else ([], nulls)
        self._stack += before
        self._push(self._global(it.value), *after)

    def _store_global(self, it: _Instruction) -> None:
        self._ledger.write(self.frame.f_globals, probes.item, it.value, *self._pop(-it.effect))

    _delete_global = _store_global

    def _import_name(self, it: _Instruction) -> None:
        level, names = self._pop(2)

        def then(_: _Instruction) -> None:
            package = self.frame.f_globals.get("__package__")
            name = importlib.util.resolve_name("." * level + it.value, package)
            self._push(sys.modules.get(name if names else name.partition(".")[0], UNKNOWN))

        self._then = then

    def _import_from(self, it: _Instruction) -> None:
        self._reorder(1, 1)
        self._push(self._calls.attribute(self._take(), it.value))

    # Attributes and items.

    def _load_attr(self, it: _Instruction) -> None:
        self._push(self._calls.attribute(self._take(), it.value), *[_NULL] * it.effect)

    _load_method = _load_attr

    def _load_super_attr(self, it: _Instruction) -> None:
        callee, *args = self._pop(3)
        owner = self._calls.call(callee, Call(args, {}))
        self._push(self._calls.attribute(owner, it.value), *[_NULL] * (it.effect + 2))

    def _store_attr(self, it: _Instruction) -> None:
        *value, owner = self._pop(-it.effect)
        self._calls.set_attribute(owner, it.value, [*value, None][0])

    _delete_attr = _store_attr

    def _binary_subscr(self, _: _Instruction) -> None:
        owner, key = self._pop(2)
        self._push(self._calls.special(owner, "__getitem__", key))

    def _binary_slice(self, _: _Instruction) -> None:
        owner, *ends = self._pop(3)
        self._push(self._calls.special(owner, "__getitem__", self._slice(ends)))

    def _store_subscr(self, it: _Instruction) -> None:
        *value, owner, key = self._pop(-it.effect)
        self._calls.set_item(owner, key, [*value, None][0])

    _delete_subscr = _store_subscr

    # Comparisons, conditions and loops.

    def _compare_op(self, it: _Instruction) -> None:
        if it.value in ("is", "is not"):
            self._is_op(it)
        elif it.value in ("in", "not in"):
            self._contains_op(it)
        else:
            self._push(self._calls.used(*self._pop(2)))

    def _is_op(self, _: _Instruction) -> None:
        self._push(self._calls.compare_identities(*self._pop(2)))

    def _contains_op(self, _: _Instruction) -> None:
        key, owner = self._pop(2)
        self._calls.special(owner, "__contains__", key)
        self._push(UNKNOWN)

    def _to_bool(self, _: _Instruction) -> None:
        self._push(self._calls.truth(self._take()))

    _unary_not = _to_bool

    def _pop_jump_if_true(self, _: _Instruction) -> None:
        self._calls.truth(self._take())

    _pop_jump_if_false = _pop_jump_if_true

    def _jump_if_true_or_pop(self, it: _Instruction) -> None:
        value = self._take()
        self._calls.truth(value)
        self._then = lambda reached: None if reached.offset == it.next else self._push(value)

    _jump_if_false_or_pop = _jump_if_true_or_pop

    def _get_iter(self, _: _Instruction) -> None:
        self._calls.iterate(self._take())
        self._push(UNKNOWN)

    def _for_iter(self, it: _Instruction) -> None:
        def then(reached: _Instruction) -> None:
            goes_on = reached.offset == it.next or reached.name == "END_FOR"
            self._push(UNKNOWN) if goes_on else self._pop(1)

        self._then = then

    def _unpack_sequence(self, it: _Instruction) -> None:
        items = self._calls.unpack(self._take(), it.arg if it.name == "UNPACK_SEQUENCE" else None)
        self._stack += reversed(items or [UNKNOWN] * (it.effect + 1))

    _unpack_ex = _unpack_sequence

    def _setup_with(self, _: _Instruction) -> None:
        manager = self._take()
        self._forget()
        enter = probes.member(type(manager), "__enter__")
        result = self._calls.call(UNKNOWN if enter is ABSENT else enter, Call([manager], {}))
        self._push(result)

    _before_with = _setup_with

    # New collections, strings and functions.

    def _build_tuple(self, it: _Instruction) -> None:
        self._push(tuple(self._pop(it.arg)))

    def _build_list(self, it: _Instruction) -> None:
        self._push(self._pop(it.arg))

    def _build_set(self, it: _Instruction) -> None:
        self._push(View(self._pop(it.arg)))

    def _build_map(self, it: _Instruction) -> None:
        values = self._pop(2 * it.arg)
        self._push(_as_dict(values[::2], values[1::2]))

    def _build_const_key_map(self, it: _Instruction) -> None:
        *values, keys = self._pop(it.arg + 1)
        self._push(_as_dict(keys, values))

    def _slice(self, ends: list[Any]) -> Any:
        return slice(*ends) if is_key(tuple(ends)) else self._calls.used(*ends)

    def _build_slice(self, it: _Instruction) -> None:
        self._push(self._slice(self._pop(it.arg)))

    def _build_string(self, it: _Instruction) -> None:
        parts = self._pop(it.arg)
        self._push("".join(parts) if all(type(each) is str for each in parts) else UNKNOWN)

    def _joined(self, parts: list[Any], kind: type) -> Any:
        """``[*one, *other]`` or ``{**one, **other}``."""
        views = list(map(self._calls.open if kind is dict else self._calls.iterate, parts))
        if any(type(each) not in ((dict,) if kind is dict else (list, tuple)) for each in parts):
            return View(views)
        return kind(item for each in parts for item in (each.items() if kind is dict else each))

    def _list_extend(self, it: _Instruction) -> None:
        *values, added = self._pop(it.arg + 1)
        kind = dict if it.name.startswith("DICT") else list
        self._stack += [self._joined([values[0], added], kind), *values[1:]]

    _set_update = _dict_update = _dict_merge = _list_extend

    def _list_append(self, it: _Instruction) -> None:
        added = self._pop(-it.effect)
        collection, *others = self._pop(it.arg)
        if type(collection) is not View:
            collection = View([collection])
        collection.of.extend(added)
        self._stack += [collection, *others]

    _set_add = _map_add = _list_append

    def _list_to_tuple(self, _: _Instruction) -> None:
        value = self._take()
        self._push(tuple(value) if type(value) is list else value)

    def _call_intrinsic_1(self, it: _Instruction) -> None:
        self._list_to_tuple(it) if it.text == "INTRINSIC_LIST_TO_TUPLE" else self._forget()

    def _make_function(self, it: _Instruction) -> None:
        self._pop(1 - it.effect)
        self._push(Shadow.FUNCTION)

    _set_function_attribute = _make_function

    # Calls.

    def _make_call(self, call: Call, places: int = _CALLEES) -> None:
        callee, *first = [each for each in self._pop(places) if each is not _NULL]
        self._push(self._calls.call(callee, call.after(*first)))

    def _arguments(self, count: int, keywords: Any) -> Call:
        values = self._pop(count)
        positional = count - len(keywords)
        return Call(values[:positional], dict(zip(keywords, values[positional:])))

    def _kw_names(self, it: _Instruction) -> None:
        self._keywords = self.code.co_consts[it.arg]

    def _call(self, it: _Instruction) -> None:
        keywords, self._keywords = self._keywords, ()
        self._make_call(self._arguments(it.arg, keywords))

    _call_function = _call

    def _call_method(self, it: _Instruction) -> None:
        self._make_call(self._arguments(it.arg, ()), places=2)

    def _call_kw(self, it: _Instruction) -> None:
        self._make_call(self._arguments(it.arg, self._take()))

    _call_function_kw = _call_kw

    def _call_function_ex(self, it: _Instruction) -> None:
        args, kwargs, *_ = *self._pop(1 + (it.arg & 1)), {}
        self._make_call(self._calls.spread(args, kwargs))


def _as_dict(keys: Any, values: list[Any]) -> Any:
    return dict(zip(keys, values)) if is_key(tuple(keys)) else View([*keys, *values])
