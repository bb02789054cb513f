"""Arguments that Keras 3 knows by another name, and those that it dropped and that did nothing."""

from __future__ import annotations

import functools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, models, removed
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.script import Script, method_of
from tfcompat._tools.migrate.tree import Node, is_plain

_LAYERS = r"tf\.keras\.layers\."
_RECURRENT = rf"{_LAYERS}(LSTM|GRU|SimpleRNN|RNN)"
_PENALTIES = {
    "W_regularizer": "kernel_regularizer",
    "b_regularizer": "bias_regularizer",
    "W_constraint": "kernel_constraint",
    "init": "kernel_initializer",
    "bias": "use_bias",
}
#: For each callee, or ``.method``: the old names and the new.
_RENAMED = {
    r"tf\.keras\.(models\.)?Model": {"input": "inputs", "output": "outputs"},
    rf"{_LAYERS}Dense": {"output_dim": "units", **_PENALTIES},
    rf"{_LAYERS}Conv(olution)?[123]D": {"border_mode": "padding", **_PENALTIES},
    rf"{_LAYERS}(Max|Average)Pool(ing)?[123]D": {
        "border_mode": "padding",
        "pool_length": "pool_size",
    },
    rf"{_LAYERS}Dropout": {"p": "rate"},
    _RECURRENT: {"output_dim": "units", "dropout_W": "dropout", "dropout_U": "recurrent_dropout"},
    r"tf\.keras\.callbacks\.ReduceLROnPlateau": {"epsilon": "min_delta"},
    r"\.fit(_generator)?": {"nb_epoch": "epochs"},
}
_ANY, _OFF = ".*", "None|False"
#: For each callee: the dropped arguments, and the values with which each changed no result.
_DROPPED = {
    models.OPTIMIZER: {"decay": r"0\.?0*", "epsilon": "None", "schedule_decay": r"0\.004"},
    r"tf\.keras\.callbacks\.ModelCheckpoint": {"period": "1", "options": "None"},
    r"tf\.keras\.callbacks\.TensorBoard": {
        **dict.fromkeys(("batch_size", "write_grads"), _ANY),
        **dict.fromkeys(("embeddings_layer_names", "embeddings_data"), "None"),
    },
    rf"{_LAYERS}BatchNormalization": {
        "fused": _ANY,
        "virtual_batch_size": "None",
        "adjustment": "None",
    },
    rf"{_RECURRENT}|{_LAYERS}Bidirectional": {"time_major": _OFF},
    r"tf\.keras\.losses\.[A-Z]\w+": {"reduction": r".*\bAUTO|.auto."},
    r"tf\.keras\.utils\.to_categorical": {"dtype": r".*float32.?"},
    r"\.compile": {
        "experimental_run_tf_function": _ANY,
        **dict.fromkeys(("sample_weight_mode", "target_tensors", "distribute"), "None"),
    },
}
#: Other values of these are brought back by ``enable_keras2_behavior``, or still work.
_STILL_USABLE = ("decay", "epsilon", "period", "reduction", "sample_weight_mode")


def find(script: Script) -> Iterator[Finding]:
    for call in (
        () if script.is_for_keras3 or not models.has_tensorflow(script) else script.all(cst.Call)
    ):
        given = {each.keyword.value: each for each in call.args if each.keyword}
        callee = script.callee(call) or f".{method_of(call)}"
        for old, new in _row(_RENAMED, callee).items():
            if old in given and new not in given:
                renaming = edits.replace(script, given[old].keyword, new)
                yield Finding(given[old], f"Keras 3 knows {old}= as {new}=.", [renaming])
        if re.fullmatch(r"tf\.keras\.regularizers\.[lL][12]", callee) and list(given) == ["l"]:
            factor = given["l"]  # Its later name would fail on early releases.
            by_position = edits.replace(script, factor, script.text(factor.value))
            yield Finding(factor, "Keras 3 refuses l=.", [by_position])
        for name, idle in _row(_DROPPED, callee).items():
            if name not in given:
                continue
            value, message = given[name].value, f"Keras 3 refuses {name}="
            if re.fullmatch(idle, script.text(value), re.S) and is_plain(value):
                plan = functools.partial(_without, script, call, given[name])
                yield edits.rewrite(script, given[name], f"{message}, which is idle here.", plan)
            elif name not in _STILL_USABLE and not script.keeps_keras2:
                yield Finding(given[name], f"{message}. Do without it. {removed.TF_KERAS}")


def _row(table: dict[str, dict[str, str]], callee: str) -> dict[str, str]:
    return next((row for pattern, row in table.items() if re.fullmatch(pattern, callee)), {})


def _without(script: Script, call: Node, argument: Node) -> Iterator[Edit]:
    yield edits.remove_item(script, call.args, argument)
    if argument.keyword.value == "dtype":  # Keras 3's result is float64.
        yield edits.after(script, call, '.astype("float32")')
