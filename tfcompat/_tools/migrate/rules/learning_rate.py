"""An optimizer's ``lr=`` (tf#58831). 1.13 has no ``learning_rate=``, but takes the rate first."""

from __future__ import annotations

import functools
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, models
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, UnsafeError
from tfcompat._tools.migrate.tree import Node, argument

_REMEDY = "Keras ignores lr= from 2.11 on, and Keras 3 refuses it."
_AS_FLOAT = "Keras 3 refuses an integer as the learning rate."


def find(script: Script) -> Iterator[Finding]:
    for call in script.calls(models.OPTIMIZER):
        old, new = argument(call, "lr"), argument(call, "learning_rate", 0)
        if old:
            plan = functools.partial(_plan, script, call, old)
            yield edits.rewrite(script, old.keyword, _REMEDY, plan)
        elif new and isinstance(new.value, cst.Integer):
            as_float = edits.replace(script, new.value, str(float(new.value.evaluated_value)))
            yield Finding(new.value, _AS_FLOAT, [as_float])


def _plan(script: Script, call: Node, rate: Node) -> Iterator[Edit]:
    if argument(call, "learning_rate", 0) or any(each.star == "*" for each in call.args):
        raise UnsafeError("the rate may be given twice")
    start, end = script.span(rate.equal.whitespace_after)[1], script.span(rate)[1]
    named_so = any(argument(each, "learning_rate") for each in script.calls(models.OPTIMIZER))
    if script.may_use("1.14") or named_so:
        yield edits.replace(script, rate.keyword, "learning_rate")
    elif rate is call.args[0]:
        yield Edit(script.span(rate)[0], start, "")
    else:
        yield edits.before(script, call.args[0], f"{script.source[start:end]}, ")
        yield edits.remove_item(script, call.args, rate)
