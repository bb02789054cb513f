"""Arguments that only some releases take, and that so tell which one a call was written for."""

from __future__ import annotations

import functools
import re

from tfcompat._tools.migrate import known_names
from tfcompat._tools.migrate.script import Script, method_of
from tfcompat._tools.migrate.tree import Node, literal, value_of

OPTIMIZER = r"tf\.(keras\.)?optimizers\.[A-Z]\w+"
_LAYERS = r"tf\.keras\.layers\."
_OF_WEIGHTS = {
    "W_regularizer": "kernel_regularizer",
    "b_regularizer": "bias_regularizer",
    "W_constraint": "kernel_constraint",
    "init": "kernel_initializer",
    "bias": "use_bias",
}
#: For each callee, or ``.method``: Keras 1's names, which standalone Keras took, and the new.
_OF_KERAS1 = {
    r"tf\.keras\.(models\.)?Model": {"input": "inputs", "output": "outputs"},
    rf"{_LAYERS}Dense": {"output_dim": "units", **_OF_WEIGHTS},
    rf"{_LAYERS}Conv(olution)?[123]D": {
        "border_mode": "padding",
        "subsample": "strides",
        **_OF_WEIGHTS,
    },
    rf"{_LAYERS}(Max|Average)Pool(ing)?[123]D": {
        "border_mode": "padding",
        "pool_length": "pool_size",
    },
    rf"{_LAYERS}Dropout": {"p": "rate"},
    rf"{_LAYERS}(LSTM|GRU|SimpleRNN)": {
        "output_dim": "units",
        "dropout_W": "dropout",
        "dropout_U": "recurrent_dropout",
    },
    r"\.fit(_generator)?": {"nb_epoch": "epochs"},
}


def keywords(call: Node) -> dict[str, Node]:
    """Its arguments that are given by name."""
    return {each.keyword.value: each for each in call.args if each.keyword}


def callee_of(script: Script, call: Node) -> str:
    """The name of what is called, or else ``.method``."""
    return script.callee(call) or f".{method_of(call)}"


def of_keras1(script: Script, call: Node) -> list[tuple[Node, str]]:
    """The call's arguments that have a name of Keras 1, each with its new name."""
    renamed = _renamed(callee_of(script, call))
    return [(each, renamed[old]) for old, each in keywords(call).items() if old in renamed]


@functools.lru_cache(maxsize=None)
def _renamed(callee: str) -> dict[str, str]:
    return next((row for pattern, row in _OF_KERAS1.items() if re.fullmatch(pattern, callee)), {})


def lines_taking(script: Script, call: Node) -> frozenset[str]:
    """The lines that take the call's arguments."""
    if of_keras1(script, call) and (script.callee(call) or script.calls(r"tf\.keras\..+")):
        return known_names.STANDALONE
    if script.is_call(call, OPTIMIZER):
        is_alone, third = script.written(call.func).startswith("keras."), value_of(call, "", 2)
        if script.callee(call).endswith(".SGD") and isinstance(literal(third), float):
            return known_names.between(
                "1.13", "1.14" if is_alone else "1.13"
            )  # Later it is a flag.
        if "decay" in keywords(call):
            return known_names.between("1.13", "2.12" if is_alone else "2.10")
    return frozenset(known_names.LINES)
