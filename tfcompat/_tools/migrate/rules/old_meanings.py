"""Calls that Keras 3 takes, but that meant something else in standalone Keras or on 1.x.

Where the script's release is known, the old meaning is written out. Else it is reported.
"""

from __future__ import annotations

import functools
from typing import Callable, Iterable, Iterator, NamedTuple

from tfcompat._tools.migrate import (
    edits,
    keras3_only,
    keras_names,
    old_arguments,
    private,
    spelling,
)
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.known_names import FIRST_GENERATION, STANDALONE, between
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, argument, literal, value_of


class _Era(NamedTuple):
    """The lines that had a meaning."""

    in_keras: frozenset[str]
    in_tf_keras: frozenset[str]


class _Meaning(NamedTuple):
    """What a call meant in an era, and how to write that out."""

    era: _Era
    message: str
    plan: Callable[[], Iterable[Edit]]
    #: Whether it is worth a report where the script may be of another era.
    is_suspect: bool = True


_SIZES = _Era(STANDALONE, frozenset())
_RATES = _Era(STANDALONE, between("1.13", "1.13"))
_ORDERS = _Era(between("1.13", "1.14"), between("1.13", "1.13"))
_GATES = _Era(between("1.13", "1.14"), FIRST_GENERATION)
_RESETS = _Era(STANDALONE, FIRST_GENERATION)
_OLD_RATES = {"Adadelta": 1.0, "Adagrad": 0.01, "Adamax": 0.002, "Nadam": 0.002}
#: The parameters of the early optimizers, from the first whose place is another's today.
_OLD_ORDERS = {
    "SGD": (2, "decay nesterov"),
    "RMSprop": (2, "epsilon decay"),
    "Adagrad": (1, "epsilon decay"),
    "Adadelta": (3, "decay"),
    "Adam": (4, "decay amsgrad"),
    "Adamax": (4, "decay"),
}
_RATE = "The default rate of {} was {} in standalone Keras and on 1.13, and is 0.001 later."
_ORDER = "In Keras 2.2 and on 1.13, {} took {} in this place."
_STRIDE = "Standalone Keras took these numbers for the kernel's size. Later, one is the stride."
_GATE = 'Its gates were "hard_sigmoid" in Keras 2.2 and on 1.x, and are "sigmoid" later.'
_RESET = "It had reset_after=False in standalone Keras and on 1.x, and has True later."
_ASK = "Say which you mean, or name the script's release with --from."


def find(script: Script, project: Project) -> Iterator[Finding]:
    kinds = (
        (script.calls(r"tf\.keras\.layers\.Conv(olution)?[23]D"), _of_convolution),
        (script.calls(r"tf\.keras\.layers\.(LSTM|GRU)(Cell)?"), _of_recurrent_layer),
        (script.calls(old_arguments.OPTIMIZER), _of_optimizer),
        (script.method_calls("compile"), _of_compile),
    )
    for calls, meanings_of in kinds:
        for call in (each for each in calls if not any(given.star for given in each.args)):
            for meaning in meanings_of(script, project, call):
                lines = project.lines_of(script, call)
                eras = _lines_of(script, project, call, meaning.era)
                if all(lines <= era for era in eras):
                    yield edits.rewrite(script, call, meaning.message, meaning.plan)
                elif meaning.is_suspect and any(lines & era for era in eras):
                    yield Finding(call, f"{meaning.message} {_ASK}")


def _lines_of(script: Script, project: Project, call: Node, era: _Era) -> list[frozenset[str]]:
    """Those of the era, for each Keras that the call may be of."""
    written = script.written(call.func)
    if not written:
        return [era.in_keras] * project.uses("keras") + [era.in_tf_keras] * project.uses(
            "tensorflow"
        ) or [frozenset()]
    first_versions = keras_names.lines_with_namesake(written) if ".recurrent." in written else ()
    return [
        (era.in_keras if written.startswith("keras.") else era.in_tf_keras).union(first_versions)
    ]


def _positional(call: Node) -> list[Node]:
    return [each for each in call.args if not each.keyword]


def _of_convolution(script: Script, project: Project, call: Node) -> Iterator[_Meaning]:
    sizes = _positional(call)[1:]
    numbers = [literal(script.constant(each.value)) for each in sizes]
    are_numbers = all(isinstance(each, int) for each in numbers)
    if len(sizes) == int(script.callee(call)[-2]) and (
        are_numbers or old_arguments.of_keras1(script, call)
    ):
        as_tuple = [edits.before(script, sizes[0], "("), edits.after(script, sizes[-1], ")")]
        is_odd_stride = not are_numbers or numbers[1] >= max(numbers[0], 2)
        yield _Meaning(_SIZES, _STRIDE, lambda: as_tuple, is_odd_stride)


def _of_recurrent_layer(script: Script, project: Project, call: Node) -> Iterator[_Meaning]:
    has_weights = project.anywhere(_loads_weights)
    if call.args and "GRU" in script.callee(call) and not argument(call, "reset_after"):
        as_before = [edits.after(script, call.args[-1], ", reset_after=False")]
        yield _Meaning(_RESETS, _RESET, lambda: as_before, has_weights)
    given = argument(call, "recurrent_activation", 2) or argument(call, "inner_activation")
    if call.args and not given:
        yield _Meaning(_GATES, _GATE, functools.partial(_with_gates, script, call), has_weights)


def _with_gates(script: Script, call: Node) -> Iterator[Edit]:
    text = 'recurrent_activation="hard_sigmoid"'
    if script.written(call.func).startswith("keras."):
        # Keras 2.2 and 2.3 differ here, and either runs on the same TensorFlow.
        test, imports = keras3_only.test_at(script, call)
        text = f"**(dict({text}) if {test} else {{}})"
        yield from imports
    yield edits.after(script, call.args[-1], f", {text}")


def _loads_weights(script: Script, project: Project) -> bool:
    return bool(script.method_calls("load_weights", "set_weights"))


def _of_optimizer(script: Script, project: Project, call: Node) -> Iterator[_Meaning]:
    kind = script.callee(call).rpartition(".")[2]
    if kind in _OLD_RATES and not (argument(call, "lr", 0) or argument(call, "learning_rate")):
        place = script.span(call.args[0] if call.args else call.whitespace_before_args)[0]
        as_first = Edit(place, place, f"{_OLD_RATES[kind]}{', ' * bool(call.args)}")
        yield _Meaning(_RATES, _RATE.format(kind, _OLD_RATES[kind]), lambda: [as_first])
    first, names = _OLD_ORDERS.get(kind, (0, ""))
    moved = list(zip(_positional(call)[first:], names.split()))
    if moved:
        named = [edits.before(script, each, f"{name}=") for each, name in moved]
        is_flag = script.text(moved[0][0]) in ("True", "False")
        yield _Meaning(_ORDERS, _ORDER.format(kind, moved[0][1]), lambda: named, not is_flag)


def _of_compile(script: Script, project: Project, call: Node) -> Iterator[_Meaning]:
    name = value_of(call, "optimizer", 0)
    kind = str(literal(name)).capitalize()
    if kind in _OLD_RATES:
        plan = functools.partial(_with_rate, script, project, name, kind)
        yield _Meaning(_RATES, _RATE.format(kind, _OLD_RATES[kind]), plan)


def _with_rate(script: Script, project: Project, name: Node, kind: str) -> Iterator[Edit]:
    if (project.uses("keras") and project.uses("tensorflow")) or project.uses(
        private.IN_TENSORFLOW
    ):
        raise UnsafeError("it cannot be told which Keras the model is of")
    package = "keras" if project.uses("keras") else "tensorflow.keras"
    text, imports = spelling.spelled(script, name, f"{package}.optimizers.{kind}")
    yield from imports
    yield edits.replace(script, name, f"{text}({_OLD_RATES[kind]})")
