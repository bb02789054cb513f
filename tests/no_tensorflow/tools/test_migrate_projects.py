"""``tfcompat migrate`` takes the files that import one another as one project."""

import sys
from pathlib import Path

import pytest

from tests.no_tensorflow.tools.test_migrate_rules import cases, reports
from tests.support.migrating import migrate, migrate_files
from tfcompat._tools.migrate import diffs, documents, known_names

MODEL = "from keras.layers.core import Dense\nlayer = Dense(1)\n"
SWITCH = "tfcompat.enable_keras2_behavior()"

#: The title is the code, and a part of the message.
OBSTACLES = """
== TFC208 tf.contrib is gone
tf.contrib.layers.flatten(x), tf.contrib.rnn.LSTMCell(2)
== TFC209 apply_class_balancing=True
import tensorflow_addons as tfa
tfa.losses.SigmoidFocalCrossEntropy(), tfa.losses.SigmoidFocalCrossEntropy()
== TFC209 tensorflow_addons does not work
import tensorflow_addons
tf.keras.models.load_model(path)
== TFC210 hub.KerasLayer
import tensorflow_hub as hub
hub.KerasLayer(url), hub.KerasLayer(other), hub.load(url)
== TFC210 FeatureSpace
tf.feature_column.numeric_column("age")
== TFC210 Estimators ended
tf.estimator.DNNClassifier()
== TFC210 has no keras.engine.base_layer.Node
from keras.engine.base_layer import Node
Node, Node
== TFC210 An optimizer of your own
class Mine(tf.keras.optimizers.Optimizer):
    def _resource_apply_dense(self, grad, var): ...
== TFC211 only in tf.compat.v1
tf.Session().run(tf.placeholder("float")), tf.Session()
== TFC211 eager execution on
tf.compat.v1.disable_eager_execution()
model.compile("sgd")
"""


@pytest.mark.parametrize("title, code", cases(OBSTACLES))
def test_one_obstacle_keeps_the_whole_project_and_no_other(title, code):
    files = {
        "train.py": "from lib import nets, odd\n",
        "lib/nets.py": f"import helpers\n{MODEL}",
        "lib/odd.py": f"import tensorflow as tf\n{code}",
        "helpers.py": "import os\n",
        "alone.py": f"import helpers\n{MODEL}",
    }
    outcomes, (name, words) = migrate_files(files), title.split(" ", 1)
    assert [each for each in files if outcomes[each].cells != [files[each]]] == ["alone.py"]
    obstacle, advice = (notice for each in outcomes.values() for notice in each.after)
    assert obstacle.code == name and words in obstacle.message
    assert "train.py --as " in advice.message and "behave_as" in advice.message


def test_behave_as_is_advised_once_with_the_likely_release():
    code = "import tensorflow as tf\ndef main():\n    tf.Session()\n"
    outcomes = migrate_files({f"{name}.py": code for name in "abc"})
    (advice,) = (n for each in outcomes.values() for n in each.after if n.code == "TFC214")
    assert "a.py --as 1.15`" in advice.message


def test_an_obstacle_that_is_silenced_lets_the_project_move():
    code = f"import tensorflow as tf\n{MODEL}tf.Session  # tfcompat: ignore\n"
    assert SWITCH in migrate(code).cells[0]


def test_names_are_followed_into_other_files():
    files = {
        "pkg/__init__.py": "",
        "pkg/common.py": "from keras import backend as K\nfrom keras.layers import *\n",
        "pkg/nets.py": "from .common import *\nK.mean(Dense(output_dim=1))\n",
    }
    outcomes = migrate_files(files)
    assert "    from tensorflow.keras import backend as K\n" in outcomes["pkg/common.py"].cells[0]
    assert "Dense(units=1)" in outcomes["pkg/nets.py"].cells[0]
    assert SWITCH in outcomes["pkg/nets.py"].cells[0]


@pytest.mark.parametrize(
    "name, more, other",
    [
        ("seeds.py", "", "from seeds import set_random_seed\n"),
        ("seeds.py", "", "import seeds as s\ns.set_random_seed\n"),
        ("seeds.py", "", "from seeds import *\nset_random_seed\n"),
        ("seeds.py", "__all__ = ['set_random_seed']\n", ""),
        ("seeds/__init__.py", "", ""),
    ],
)
def test_an_import_that_others_take_is_kept(name, more, other):
    code = f"from tensorflow import set_random_seed\n{more}"
    outcome = migrate_files({name: code, "main.py": other})[name]
    assert outcome.cells == [code] and "another file" in outcome.after[0].message


def test_what_another_file_gives_numpy_is_respected():
    files = {
        "main.py": "import numpy as np, keras, helpers\nnp.int = np.int64\n",
        "helpers.py": "import numpy as np\nnp.int(1), np.float(1)\n",
    }
    assert migrate_files(files)["helpers.py"].cells[0].endswith("np.int(1), float(1)\n")


@pytest.mark.parametrize("layer, is_trusted", [("Lambda(abs)", True), ("ReLU()", False)])
def test_a_lambda_of_a_neighbouring_script_is_trusted(layer, is_trusted):
    files = {
        "train.py": f"import keras\nkeras.Sequential([keras.layers.{layer}]).save('a.h5')\n",
        "use.py": "import keras\nkeras.models.load_model('a.h5')\n",
    }
    (cell,) = migrate_files(files, named=["use.py"])["use.py"].cells
    assert ("trust=True" in cell) is is_trusted and "else keras.models.load_model('a.h5')" in cell


def test_a_keras_file_stays_as_safe_as_it_was():
    script = "import keras\nkeras.layers.Lambda(abs)\nkeras.models.load_model('a.keras')\n"
    (cell,) = migrate_files({"use.py": script})["use.py"].cells
    assert "tfcompat.load_model('a.keras')" in cell


def test_a_file_that_is_named_alone_is_seen_within_its_project():
    files = {"nets.py": MODEL, "train.py": f"import nets\n{MODEL}"}
    outcomes = migrate_files(files, own="2.8", named=["nets.py"])
    assert "from keras.layers import Dense" in outcomes["nets.py"].cells[0]
    assert outcomes["train.py"].cells == [files["train.py"]]
    assert [notice.code for notice in outcomes["train.py"].after] == ["TFC002"]
    files["train.py"] += "import tensorflow as tf\ntf.Session()\n"
    assert migrate_files(files, named=["nets.py"])["nets.py"].cells == [MODEL]


@pytest.mark.parametrize(
    "required, expected",
    [
        ("tensorflow==2.8.0", "SGD(learning_rate=0.5), optimizers.Adadelta()"),
        ("tensorflow>=2.13,<2.16", "SGD(), optimizers.Adadelta()"),
        ("tensorflow-gpu==1.10", "SGD(0.5), optimizers.Adadelta(1.0)"),
        ("tensorflow==1.15\nKeras==2.2.4", "SGD(0.5), optimizers.Adadelta(1.0)"),
        ("tensorflow", "SGD(lr=0.5), optimizers.Adadelta()"),
    ],
)
def test_the_requirements_tell_the_release(required, expected):
    code = "from keras import optimizers\noptimizers.SGD(lr=0.5), optimizers.Adadelta()\n"
    code = code.replace("keras", "tensorflow.keras") if "2.8" in required else code
    outcome = migrate_files({"a.py": code, "requirements.txt": required})["a.py"]
    assert outcome.cells[0].endswith(f"{expected}\n")
    assert bool(reports(outcome.after)) is (required == "tensorflow")


def test_every_public_name_of_standalone_keras_gets_a_place_that_exists():
    """No name is written that Keras 3 or the script's own release lacks."""
    wanted = [name for name in known_names.names_on("1.15") if name.count(".") == 2]
    wanted = [n for n in wanted if n.startswith(("keras.layers.", "keras.engine.", "keras.utils."))]
    files = {
        f"{at}.py": "from {} import {} as it\nit\n".format(*name.rsplit(".", 1))
        for at, name in enumerate(wanted)
    }
    moved = 0
    for name, outcome in migrate_files(files, own="1.15").items():
        rows = [row.split() for row in outcome.cells[0].splitlines() if "from " in row]
        paths = [f"{row[1]}.{row[3]}".replace("tensorflow", "tf") for row in rows]
        if outcome.cells != [files[name]]:
            moved += 1
            assert known_names.KERAS3 in known_names.lines_with(paths[0]) or (
                not paths[1:] and "pass" in outcome.cells[0]
            )
            assert "1.15" in known_names.lines_with(paths[-1])
    assert moved > 20


def calls_made_by(function, *arguments):
    """A measure of work that does not depend on the machine."""
    count = [0]

    def note(frame, event, argument):
        count[0] += 1

    sys.setprofile(note)
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return count[0]


@pytest.mark.parametrize(
    "piece",
    [
        "x = Dense(3)(flip(x))\nx.shape.as_list()\n",
        "model = keras.Sequential([Dense(output_dim={0})])\nmodel.fit_generator(g{0})\n",
        "def f{0}(self):\n    self.m = keras.models.load_model(np.float({0}))\n    self.m.fit(x)\n",
    ],
    ids=["one variable", "many rewrites", "many functions"],
)
def test_work_grows_in_line_with_the_file(piece):
    def work(pieces):
        top = "import keras, numpy as np\nfrom keras.layers.core import Dense\n"
        top += "flip = keras.layers.RandomFlip()\n"
        code = top + "".join(map(piece.format, range(pieces)))
        document = documents.Document(code.encode())
        diffs.as_patch(Path("a.py"), document, migrate(code).cells)

    work(1)  # It fills the caches.
    small, medium, large = (calls_made_by(work, pieces) for pieces in (20, 60, 180))
    assert (large - medium) / 120 < 1.1 * (medium - small) / 40
