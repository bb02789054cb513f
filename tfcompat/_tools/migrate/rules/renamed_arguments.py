"""Arguments that Keras 3 knows by another name, and those that it dropped and that did nothing."""

from __future__ import annotations

import functools
import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate import edits, models, old_arguments
from tfcompat._tools.migrate.edits import Edit, Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script, method_of
from tfcompat._tools.migrate.tree import Node, is_plain

_LAYERS = r"tf\.keras\.layers\."
#: For each callee: the dropped arguments, and the values with which each changed no result.
_DROPPED = {
    old_arguments.OPTIMIZER: {"schedule_decay": r"0\.004"},
    r"tf\.keras\.callbacks\.ModelCheckpoint": {"options": "None"},
    r"tf\.keras\.callbacks\.TensorBoard": {
        **dict.fromkeys(("embeddings_layer_names", "embeddings_data"), "None"),
        "batch_size": ".*",
        "write_grads": "False",
    },
    rf"{_LAYERS}BatchNormalization": {
        **dict.fromkeys(("virtual_batch_size", "adjustment"), "None"),
        "fused": "None|True",
    },
    rf"{_LAYERS}(LSTM|GRU|SimpleRNN|RNN|Bidirectional)": {"time_major": "None|False"},
    r"tf\.keras\.utils\.to_categorical": {"dtype": r".*float32.?"},
    r"\.compile": {
        **dict.fromkeys(("sample_weight_mode", "target_tensors", "distribute"), "None"),
        "experimental_run_tf_function": "True",
    },
}
#: These only count where histograms are written.
_FOR_HISTOGRAMS = ("batch_size", "write_grads")


def find(script: Script, project: Project) -> Iterator[Finding]:
    for call in script.all(cst.Call) if project.uses_keras() else ():
        if any(each.keyword for each in call.args):
            yield from _renamed(script, call)
            yield from _dropped(script, call)


def _renamed(script: Script, call: Node) -> Iterator[Finding]:
    given, callee = old_arguments.keywords(call), script.callee(call)
    pairs = old_arguments.of_keras1(script, call)
    if callee == "tf.keras.callbacks.ReduceLROnPlateau" and "epsilon" in given:
        pairs.append((given["epsilon"], "min_delta"))
    if pairs and not callee and not _is_of_keras(script, call):
        yield Finding(call, "If this is a model of Keras's, write epochs= for nb_epoch=.")
        return
    # Keras 1's sizes must first become one argument, or standalone Keras refuses the new names.
    if ".Conv" not in callee or len(call.args) - len(given) < 3:
        for old, new in (pair for pair in pairs if pair[1] not in given):
            message = f"Keras 3 knows {old.keyword.value}= as {new}=."
            yield Finding(old, message, [edits.replace(script, old.keyword, new)])
    if re.fullmatch(r"tf\.keras\.regularizers\.[lL][12]", callee) and list(given) == ["l"]:
        by_position = edits.as_first_positional(script, call, given["l"])
        yield Finding(given["l"], "Keras 3 refuses l=.", list(by_position))


def _is_of_keras(script: Script, call: Node) -> bool:
    """Whether it is a model's ``fit``. Other libraries have one that takes ``nb_epoch`` too."""
    if models.is_likely_model(script, call.func.value):
        return True
    return method_of(call) == "fit_generator" and not script.defines("fit_generator")


def _dropped(script: Script, call: Node) -> Iterator[Finding]:
    given = old_arguments.keywords(call)
    for name, idle in _row(old_arguments.callee_of(script, call)).items():
        if name not in given:
            continue
        value, message = given[name].value, f"Keras 3 refuses {name}="
        frequency = given.get("histogram_freq")
        if name in _FOR_HISTOGRAMS and (not frequency or script.text(frequency.value) == "0"):
            idle = ".*"
        if re.fullmatch(idle, script.text(value), re.S) and is_plain(value):
            plan = functools.partial(_without, script, call, given[name])
            yield edits.rewrite(script, given[name], f"{message}, which is idle here.", plan)
        else:
            yield Finding(given[name], f"{message}, which has an effect here. Do without it.")


@functools.lru_cache(maxsize=None)
def _row(callee: str) -> dict[str, str]:
    return next((row for pattern, row in _DROPPED.items() if re.fullmatch(pattern, callee)), {})


def _without(script: Script, call: Node, argument: Node) -> Iterator[Edit]:
    yield edits.remove_item(script, call.args, argument)
    if argument.keyword.value == "dtype":  # Keras 3's result is float64.
        yield edits.after(script, call, '.astype("float32")')
