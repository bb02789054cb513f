"""``tfcompat compare``, on real releases and planted differences."""

import html.parser
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.commands import BIN, ONLINE, environment, refusal, report, tfcompat

HERE = Path(__file__).parent
SCRIPT = "my träin.py"
#: Written by the first tfcompat that had baselines, on TensorFlow 1.15, with --portable.
STORED = HERE.parents[1] / "fixtures" / "baseline_v1.json"
AGAINST = ("--against", STORED, "--portable")


@pytest.fixture(autouse=True)
def script():
    shutil.copy(HERE / "script.py", SCRIPT)


def compare(*arguments, status=0, **variables):
    return report("compare", SCRIPT, *arguments, status=status, **variables)["runs"]


def verdicts(runs):
    return [run["verdict"] for run in runs]


def test_plain_keras_from_the_same_weights_and_order_agrees():
    runs = compare("--tf", "1.15", "2.8", "2.22", "--", "--fixed")
    assert verdicts(runs) == ["reference", "within tolerance", "within tolerance"]
    assert [run["versions"]["tensorflow"] for run in runs] == ["1.15.5", "2.8.4", "2.22.0"]
    assert all(run["steps"] == 24 and run["speed"] > 0 and not run["notes"] for run in runs)


def test_each_release_draws_its_own_weights_and_order():
    _, run = compare("--tf", "1.15", "2.8", status=1)
    assert run["where"] == "the initial weights of hidden/kernel" and "--portable" in run["cause"]
    _, run = compare("--tf", "1.15", "2.8", "--", "--fixed", "--shuffle", status=1)
    assert (run["stage"], run["step"]) == ("data", 1) and "own order" in run["cause"]


def test_the_stored_baseline_holds_on_other_releases():
    runs = compare(*AGAINST, "--tf", "2.8", "2.22")
    assert verdicts(runs) == ["reference", "within tolerance", "within tolerance"]
    assert verdicts(compare(*AGAINST, "--tf", "2.8", "--rtol", "0", status=1))[1] == "differs"


def test_a_planted_initializer():
    _, run = compare(*AGAINST, "--tf", "2.8", PLANT="initializer", status=1)
    assert run["where"] == "the initial weights of head/kernel"
    assert run["cause"] == "head.kernel_initializer is he_uniform, not glorot_uniform."


def test_a_planted_shuffle():
    _, run = compare(*AGAINST, "--tf", "2.8", PLANT="shuffle", status=1)
    assert run["where"] == "the data or its order, at step 6"  # Rows 40 on, in batches of 8.


def test_the_lr_that_2_11_ignores_and_keras_3_refuses():
    done = tfcompat(
        "compare", SCRIPT, "--tf", "2.8", "2.11", "2.22", "--", "--fixed", "--lr", status=1
    )
    assert "Starts at: step 2: loss is" in done.stdout
    assert "optimizer.learning_rate is 0.01, not 0.05. If the script passes lr=" in done.stdout
    assert "the update of hidden/kernel is off by 8.0e-01" in done.stdout
    assert done.stdout.count("Known change: new-optimizers") == 2
    assert f"2.22: crashed\n  At {SCRIPT}:27: model.compile(" in done.stdout


def test_own_environments_baselines_and_nan():
    python = environment("an env", "1.15")
    runs = compare(
        "--python", python, "--python", "an env", "--save", "a b/base.json", "--", "--fixed"
    )
    assert verdicts(runs) == ["reference", "identical"]
    saved = Path("a b/base.json").read_bytes()
    twice = ("--python", python, "--python", python, "--save", "a b/base.json")
    runs = compare(*twice, "--", "--fixed", PLANT="nan", status=1)
    assert verdicts(runs) == ["not finite"] * 2 and "loss at step 3" in runs[0]["where"]
    assert Path("a b/base.json").read_bytes() == saved


@pytest.mark.parametrize(
    "code, verdict, cause, line",
    [
        ("print('nothing')", "nothing recorded", "No step ran", None),
        ("import json\njson.loads('{')", "crashed", "JSONDecodeError", 2),
        ("\nimport ctypes\nctypes.string_at(0)", "crashed", "killed by SIGSEGV", 3),
        ("import time\ntime.sleep(100)", "crashed", "no end after 4 s", 2),
        ("import sys\nsys.exit(3)", "crashed", "SystemExit: 3", 2),
        ("\n\nif (new := 1): pass", "crashed", "SyntaxError", 3),
    ],
)
def test_runs_that_are_never_the_same(code, verdict, cause, line):
    Path(SCRIPT).write_bytes(f"{code}  # é\n".replace("\n", "\r\n").encode("utf-8-sig"))
    (run,) = compare("--tf", "1.13", "--timeout", "4", "--save", "base.json", status=1)
    assert run["verdict"] == verdict and cause in run["cause"] and not Path("base.json").exists()
    assert line is None or run["where"].startswith(f"{SCRIPT}:{line}: ")


def test_the_script_runs_as_python_would_run_it():
    Path("src").mkdir()
    Path("src/helper.py").write_text("NAME = 'beside the script'")
    Path("src/main.py").write_text(
        "import sys, helper\nassert 'tensorflow' not in sys.modules\n"
        "print(__name__, helper.NAME, sys.argv)"
    )
    arguments = (
        "src/main.py",
        "--tf",
        "1.13",
        "--save",
        "b",
        "--show-output",
        "--",
        "--json",
        "a b",
    )
    printed = tfcompat("compare", *arguments, status=1).stderr
    assert "__main__ beside the script ['src/main.py', '--json', 'a b']" in printed


def test_ending_the_command_ends_the_script():
    Path(SCRIPT).write_text("import os, time\nos.mkdir(f'pid {os.getpid()}')\ntime.sleep(100)")
    command = subprocess.Popen([BIN / "tfcompat", "compare", SCRIPT, "--save", "base.json"])
    while not list(Path().glob("pid *")):
        assert command.poll() is None
        time.sleep(0.1)
    command.terminate()
    assert command.wait(10) == 143
    with pytest.raises(ProcessLookupError):
        os.kill(int(next(Path().glob("pid *")).name.split()[1]), 0)


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


LOOP = """
import numpy as np, tensorflow as tf, tfcompat
tfcompat.set_deterministic(5)
weight = tf.Variable(1.0, use_resource=True) if hasattr(tf, "contrib") else tf.Variable(1.0)
def step(x):
    return {NAME: weight.assign_sub(0.1 * weight * tf.reduce_mean(x))}
NAME = '"><script>alert(1)</script> loss é'
for index in range(9):
    tfcompat.run_replica(step, batch=np.full(4, index / 9), reduce="mean")
"""


def test_a_custom_loop_and_its_page():
    Path(SCRIPT).write_text(LOOP)
    runs = compare("--tf", "1.15", "2.8", "--html", "page.html", "--", "<img src=x>")
    assert runs[1]["verdict"] in ("identical", "within tolerance") and not runs[1]["notes"]
    page = Page(Path("page.html").read_text())
    assert '"><script>alert(1)</script> loss é' in page.text and "<img src=x>" in page.text
    assert not {"script", "img", "link"} & {tag for tag, _ in page.tags}
    curves = [each["points"].split() for tag, each in page.tags if tag == "polyline"]
    assert curves[0] == curves[1] and len(curves[0]) == 9


def test_replicas_are_compared_or_the_script_is_told_to_let_them_be_chosen():
    options = ("--tf", "2.8", "--replicas", "1", "4")
    _, run = compare(*options, "--", "--fixed", status=1)
    assert run["verdict"] == "chooses its own replicas" and "strategy_scope" in run["cause"]
    _, run = compare(*options, "--portable")
    assert (run["label"], run["verdict"]) == ("2.8 on 4 replicas", "within tolerance")
    assert "scope" in run["assumed"]


STANDALONE = """
import numpy as np
from keras.layers import Dense
from keras.models import Sequential
model = Sequential([Dense(1, input_shape=(2,), kernel_initializer="ones")])
model.compile("sgd", "mse")
model.fit(np.eye(2), np.zeros(2), shuffle=False, verbose=0)
model.train_on_batch(np.eye(2), np.zeros(2))
model.predict(np.eye(2))
"""


def test_standalone_keras_is_compared_with_tf_keras():
    Path(SCRIPT).write_text(STANDALONE)
    runs = compare("--tf", "1.15", "2.8", **ONLINE)
    assert runs[1]["verdict"] in ("identical", "within tolerance")
    assert [(run["steps"], run["served"], run["notes"]) for run in runs] == [
        (2, {"predict": 1}, [])
    ] * 2


def test_a_baseline_survives_an_editor_and_damage_is_refused():
    stored, path = json.loads(STORED.read_text(), parse_int=float), Path("base.json")
    Path(SCRIPT).write_text("")
    against = ("compare", SCRIPT, "--portable", "--against", path)
    path.write_bytes(json.dumps(stored, indent=1).replace("\n", "\r\n").encode("utf-8-sig"))
    assert verdicts(report(*against, status=1)["runs"]) == ["reference", "nothing recorded"]
    assert "recorded with --portable" in refusal("compare", SCRIPT, "--against", path)
    text = STORED.read_text()
    for damaged, cause in [
        (text[:500], "cut short"),
        (text.replace('"count":24', '"count":25'), "checksum does not match"),
        (text.replace('"version":1', '"version":3'), "format version 3"),
        ("[]", "is no baseline"),
    ]:
        path.write_text(damaged)
        assert cause in refusal(*against)


def test_wrong_use():
    assert "no script at none.py" in refusal("compare", "none.py", "--tf", "2.8", "2.9")
    assert "nothing to compare" in refusal("compare", SCRIPT, "--tf", "2.8")
    assert "would replace" in refusal("compare", SCRIPT, "--save", SCRIPT)
    assert "Cannot write" in refusal("compare", SCRIPT, "--save", ".")
    assert "--tf 2.8" in refusal("compare", SCRIPT)
    assert "not a whole number" in refusal("compare", SCRIPT, "--replicas", "0", "2")
    assert "not a number" in refusal("compare", SCRIPT, "--rtol", "nan")
