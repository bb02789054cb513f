"""Run the catalogue's programs under each mechanism, and tell what that does about each change.

    python -m tests.support.mechanisms [NAME...]           prints the decisions as JSON
    python -m tests.support.mechanisms --record [NAME...]  on the line before a change, keeps its
                                                           model and its output in portable mode
    python -m tests.support.mechanisms --here WAY NAME...  judges one mechanism on this line

Each line judges the changes that ``_line_for`` gives it. ``behave_as`` has tests of its own.
"""

import ast
import importlib.util
import json
import os
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path

from tests.support import old_programs
from tests.support.old_programs import is_same, output_of, recorded
from tfcompat._releases import NEWEST
from tfcompat._releases.changes import CHANGES, PRELUDE
from tfcompat._releases.changes.decisions import REFUSED, REPORTED, RESTORED, UNTOUCHED

#: Each change's model, as the line before it saved it.
MODELS = old_programs.FIXTURE.with_name("changed_models.zip")
_WARNED = "tfcompat has warned\n"
_LISTEN = f"""\
import logging, tfcompat
logging.getLogger("tfcompat").addFilter(lambda record: print({_WARNED!r}, end=""))
logging.getLogger("tfcompat").setLevel("WARNING")
"""
_PORTABLE = """\
tfcompat.set_deterministic(0, portable=True)
keras.Model.fit = lambda *args, **kwargs: tfcompat.fit_dataset(*args, **kwargs)
keras.Model.predict = lambda *args, **kwargs: tfcompat.predict_dataset(*args, **kwargs)


def evaluate(*args, return_dict=False, **kwargs):
    scores = dict(tfcompat.evaluate_dataset(*args, **kwargs))
    return scores if return_dict else list(scores.values()) if len(scores) > 1 else scores["loss"]


keras.Model.evaluate = evaluate
"""


def _line_for(change, mechanism):
    """The switch and ``migrate`` aim at Keras 3. The others are tried where the change came."""
    if change.until:
        return change.release
    if change.is_of_keras3 or mechanism in ("enable_keras2_behavior", "migrate"):
        return NEWEST.name
    return old_programs.first_with(change)


def _decision(output, wanted):
    if "an error" not in output and is_same(wanted, output.replace(_WARNED, "")):
        return RESTORED
    if "an error of tfcompat" in output:
        return REFUSED
    return REPORTED if _WARNED.strip() in output else UNTOUCHED


def _unless_it_is_gone(change, decision):
    """Keras 3 may have gone back to the old meaning by itself."""
    before = recorded(change.last_without)[change.name]
    if decision == RESTORED and not change.is_of_keras3:
        return UNTOUCHED if is_same(before, output_of(PRELUDE + change.program)) else decision
    return decision


def _under_the_switch(change):
    output = output_of(f"{PRELUDE}{_LISTEN}tfcompat.enable_keras2_behavior()\n{change.program}")
    return _unless_it_is_gone(change, _decision(output, recorded(change.last_without)[change.name]))


def _migrated(change):
    from tfcompat._tools.migrate import documents, engine

    outcome = engine.migrate(documents.Document((PRELUDE + change.program).encode()))
    if any(each.code != "TFC103" for each in outcome.after):  # That is about the prelude's seeds.
        return REPORTED
    decision = _decision(output_of(outcome.cells[0]), recorded(change.last_without)[change.name])
    return _unless_it_is_gone(change, decision)


def _portable_output(change):
    return output_of(PRELUDE + _LISTEN + _PORTABLE + change.program)


def _in_portable_mode(change):
    wanted = recorded(f"{change.last_without} portable")[change.name]
    return _decision(_portable_output(change), wanted)


class _FirstRun(ast.NodeTransformer):
    """Splits a program where it first runs a model, which it then gets from ``supply``."""

    def __init__(self, program):
        self.model, self.before, self.after = None, [], []
        for statement in ast.parse(program).body:
            if self.model is None and isinstance(statement, (ast.Expr, ast.Assign)):
                self.visit(statement)
            (self.after if self.model else self.before).append(statement)

    def visit_Call(self, node):
        supplied = ast.parse("supply()", mode="eval").body
        if self.model is None and getattr(node.func, "id", "") == "show":
            self.model, node.args[0] = node.args[0], supplied
        elif self.model is None and getattr(node.func, "attr", "") in ("fit", "evaluate"):
            self.model, node.func.value = node.func.value, supplied
        return self.generic_visit(node)


def _run(statements, names):
    module = ast.parse("")
    module.body = statements
    exec(compile(module, "program", "exec"), names)


def save_model(name, folder, names):
    """In the program's process: save the model that it is about to run."""
    program = _FirstRun(CHANGES[name].program)
    _run(program.before, names)
    model = eval(compile(ast.Expression(program.model), "program", "eval"), names)
    try:
        model.save(os.path.join(folder, "model.h5"))
    except NotImplementedError:  # A vocabulary, or a layer without a config.
        shutil.rmtree(folder)
        model.save(os.path.join(folder, "model"))


def run_on_loaded_model(name, path, names):
    """In the program's process: go on from there with the model of that file."""
    import tfcompat

    program = _FirstRun(CHANGES[name].program)
    for statement in program.before:
        try:
            _run([statement], names)
        except Exception:
            continue  # This Keras may be unable to build the model, which is no longer needed.
    own = {each.name: names[each.name] for each in program.before if hasattr(each, "name")}
    model = tfcompat.load_model(path, custom_objects=own)
    names.update({"supply": lambda: model, getattr(program.model, "id", "_"): model})
    _run(program.after, names)


def _calling(function, change, path):
    call = f"mechanisms.{function.__name__}({change.name!r}, {str(path)!r}, globals())"
    return output_of(f"{PRELUDE}{_LISTEN}from tests.support import mechanisms\n{call}\n")


def _loaded(change):
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(MODELS) as archive:
        archive.extractall(
            folder, [n for n in archive.namelist() if n.startswith(f"{change.name}/")]
        )
        for path in Path(folder).glob("*/*"):
            output = _calling(run_on_loaded_model, change, path)
            return _decision(output, recorded(change.last_without)[change.name])
    return UNTOUCHED  # Its program runs no model that a file could hold.


_JUDGES = {
    "enable_keras2_behavior": _under_the_switch,
    "load_model": _loaded,
    "portable": _in_portable_mode,
    **({"migrate": _migrated} if importlib.util.find_spec("libcst") else {}),
}


def judged(change, line):
    """The mechanisms whose decisions about a change that line can check."""
    return [mechanism for mechanism in _JUDGES if _line_for(change, mechanism) == line]


def _record(line, changes):
    outputs = {each.name: _portable_output(each).replace(_WARNED, "") for each in changes}
    old_programs.keep(f"{line} portable", {**recorded(f"{line} portable"), **outputs})
    with tempfile.TemporaryDirectory() as folder:
        if MODELS.exists():
            shutil.unpack_archive(str(MODELS), folder)
        for change in changes:
            shutil.rmtree(Path(folder, change.name), ignore_errors=True)
            if _FirstRun(change.program).model:
                Path(folder, change.name).mkdir()
                if "an error" in _calling(save_model, change, Path(folder, change.name)):
                    shutil.rmtree(Path(folder, change.name), ignore_errors=True)
        shutil.make_archive(str(MODELS.with_suffix("")), "zip", folder)


def main(arguments):
    old_programs.import_tensorflow()
    line = os.environ.get("TFCOMPAT_RELEASE", NEWEST.name)
    if arguments[:1] == ["--here"]:
        print(json.dumps({name: _JUDGES[arguments[1]](CHANGES[name]) for name in arguments[2:]}))
        return
    changes = [CHANGES[name] for name in arguments if name != "--record"] or CHANGES.values()
    if "--record" in arguments:
        _record(line, [each for each in changes if each.last_without == line])
        return
    found = [(c.name, by, _JUDGES[by](c)) for c in changes for by in judged(c, line)]
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1:])
