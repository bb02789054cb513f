"""Run small programs of an earlier time, each in a fork, and keep what the real releases printed.

    python -m tests.support.old_programs NAME...      prints their output as JSON
    python -m tests.support.old_programs --record     writes the running release's into the fixture

A name is that of a change in the catalogue, or ``seeded-7`` for the model drawn from that seed.
Under ``TFCOMPAT_AS`` the programs run as that release.
"""

import contextlib
import gc
import io
import json
import os
import re
import sys
import tempfile
import traceback
from pathlib import Path

from tfcompat import TfCompatError
from tfcompat._releases.changes import CHANGES, PRELUDE

FIXTURE = Path(__file__).parents[1] / "fixtures" / "printed.json"
SEEDED_LINES = ("2.4", "2.8", "2.11", "2.15")
SEEDED = [f"seeded-{seed}" for seed in range(30)]
_NUMBER = re.compile(r"(?<![\w\\])-?\d+\.?\d*(?:e[-+]?\d+)?")


def first_with(change):
    """The environment that shows a change. What only tf_keras changed, Keras 3 does not show."""
    return "2.22-tf_keras" if change.source.startswith("tf_keras") else change.release


def names_of(line):
    """The programs whose output on this line is kept."""
    changes = [n for n, c in CHANGES.items() if line in (c.last_without, first_with(c), c.until)]
    return changes + SEEDED * (line in SEEDED_LINES)


def recorded(line):
    return json.loads(FIXTURE.read_text()).get(line, {})


def keep(line, outputs):
    known = {**json.loads(FIXTURE.read_text()), line: outputs}
    FIXTURE.write_text(json.dumps(known, indent=1, sort_keys=True) + "\n")


def is_same(one, other):
    """Whether two outputs have the same words, and the same numbers up to rounding."""
    words = [_NUMBER.sub("#", each).replace(" ", "") for each in (one, other)]
    pairs = zip(*(map(float, _NUMBER.findall(each)) for each in (one, other)))
    return words[0] == words[1] and all(abs(a - b) <= 1e-4 * abs(a) + 1e-6 for a, b in pairs)


def _program(name):
    if name in CHANGES:
        return PRELUDE + CHANGES[name].program
    return f"from tests.support.seeded_models import losses; print(losses({name.split('-')[1]}))"


def output_of(program):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "program.py")  # AutoGraph reads the source.
        file.write_text(program)
        if not os.fork():
            os.chdir(folder)
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                try:
                    exec(compile(file.read_text(), str(file), "exec"), {"__name__": "__main__"})
                except Exception as error:
                    traceback.print_exc()
                    print("an error" + " of tfcompat" * isinstance(error, TfCompatError))
            Path("printed").write_text(printed.getvalue().strip())
            os._exit(0)
        os.wait()
        return Path(folder, "printed").read_text()


def import_tensorflow():
    import tensorflow

    dir(tensorflow.keras.layers)
    gc.freeze()
    sys.path.insert(0, str(FIXTURE.parents[2]))


def main(names):
    import_tensorflow()
    if names[:1] != ["--record"]:
        print(json.dumps({name: output_of(_program(name)) for name in names}))
        return
    line = os.environ["TFCOMPAT_RELEASE"]
    found = {name: output_of(_program(name)) for name in names[1:] or names_of(line)}
    found = {**recorded(line), **found}
    keep(line, {name: found[name] for name in names_of(line) if name in found})


if __name__ == "__main__":
    main(sys.argv[1:])
