"""When ``behave_as`` may be called, whom it reaches, and how it goes with the rest of tfcompat."""

import json

import numpy as np
import pytest

import tfcompat
from tests.support.behaving import INSTALLED, answer, behaving_as, prepared, python, run_script
from tests.support.marks import newest_line, only_on
from tfcompat._platform.tf import has

FIT = """
    import numpy as np
    import tensorflow as tf

    tf.compat.v1.set_random_seed(1)
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,))])
    model.compile(tf.keras.optimizers.Adam(lr=0.1), "mse")
    result = [float(each) for each in model.fit(np.eye(2), np.ones(2), epochs=2).history["loss"]]
"""


def _name_the_installed_release():
    import sys

    before = list(sys.meta_path)
    report = tfcompat.behave_as(INSTALLED)
    assert (report.changes, report.installed, sys.meta_path) == ((), has.tensorflow, before)


def test_naming_the_installed_release_changes_nothing(fresh):
    fresh(_name_the_installed_release)


def test_a_later_release_is_refused():
    with pytest.raises(tfcompat.UnsupportedError, match=r"later 3\.0.*pip install"):
        tfcompat.behave_as("3.0")


@pytest.mark.skipif(INSTALLED == "1.13", reason="no release is earlier")
def test_a_call_after_the_import_is_refused():
    with pytest.raises(tfcompat.UnsupportedError, match=r"too late.*run SCRIPT --as 1\.13"):
        tfcompat.behave_as("1.4")


@newest_line
def test_children_and_spawned_workers_inherit_it(tmp_path):
    (tmp_path / "worker.py").write_text(
        "def optimizer():\n"
        "    import tensorflow as tf\n"
        "    return [tf.__version__, float(tf.keras.optimizers.SGD(lr=0.5).lr)]\n"
    )
    code = """
        import multiprocessing, subprocess, sys
        import tfcompat, worker

        result = None
        if __name__ == "__main__":
            report = tfcompat.behave_as("2.8.1", without=["predict-progress"])
            assert tfcompat.behave_as("2.8", without=report.without) == report
            assert "tensorflow" not in sys.modules and "new-optimizers (2.11)" in str(report)
            try:
                tfcompat.behave_as("2.4")
            except tfcompat.UnsupportedError as error:
                result = [str(error)]
            command = [sys.executable, "-c", "import worker; print(*worker.optimizer())"]
            child = subprocess.Popen(command, stdout=subprocess.PIPE)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                result += [pool.apply(worker.optimizer), child.stdout.read().decode().split()]
    """
    refusal, spawned, child = run_script(tmp_path, code, **prepared("2.8"))
    assert "already behaves as 2.8 without predict-progress" in refusal
    assert (spawned, child) == (["2.8.1", 0.5], ["2.8.1", "0.5"])


@newest_line
def test_what_is_missing_names_the_command(tmp_path):
    code = """
        import tfcompat
        try:
            tfcompat.behave_as("2.1")
            import keras
        except tfcompat.UnsupportedError as error:
            result = str(error)
    """
    prepared("2.1")
    assert "tfcompat prepare 2.1" in run_script(tmp_path, code, TFCOMPAT_CACHE=str(tmp_path))


@newest_line
def test_an_ignored_rate_is_told_once(tmp_path):
    (tmp_path / "script.py").write_text(
        "import tensorflow as tf\n"
        "print([float(tf.keras.optimizers.SGD(lr=0.5).lr) for _ in range(2)])\n"
    )
    done = python("script.py", folder=tmp_path, **behaving_as("2.11"))
    assert answer(done) == pytest.approx([0.01, 0.01])
    assert done.stderr.count("ignored lr=") == 1


@only_on("2.15")
def test_our_functions_train_as_that_releases_fit(tmp_path):
    code = """
        import numpy as np
        import tensorflow as tf
        import tfcompat
        from tensorflow.keras import layers

        strategy = tfcompat.get_strategy("cpu", replicas=2)
        words, targets = np.array([[1, 2, 0], [3, 0, 0], [2, 2, 1]] * 2), np.ones((6, 3, 1))

        def build():
            tfcompat.set_deterministic(0, ops=False)
            model = tf.keras.Sequential([layers.Embedding(4, 2, mask_zero=True), layers.Dense(1)])
            model.compile(tf.keras.optimizers.Adam(lr=0.1, decay=0.1), "mse")
            return model

        options = dict(batch_size=4, epochs=2, shuffle=False, verbose=0)
        plain = build()
        start = plain.get_weights()
        result = [plain.fit(words, targets, **options).history["loss"]]
        with tfcompat.strategy_scope(strategy):
            model = build()
            model.set_weights(start)
        result.append(tfcompat.fit_dataset(model, words, targets, **options).history["loss"])
        with tfcompat.strategy_scope(strategy):
            rows = np.float32([1, 2, 6])
            mean = tfcompat.run_replica(tfcompat.average_loss, batch=rows, reduce="sum")
        result.append(float(mean))
    """
    plain, ours, mean = run_script(tmp_path, code, **behaving_as("2.8"))
    np.testing.assert_allclose(ours, plain, rtol=1e-5)
    assert mean == pytest.approx(3)


@only_on("2.15")
def test_portable_mode_trains_with_that_releases_optimizers(tmp_path):
    code = """
        import numpy as np
        import tensorflow as tf
        import tfcompat

        strategy = tfcompat.get_strategy("cpu", replicas=2)
        tfcompat.set_deterministic(0, ops=False, portable=True)
        with tfcompat.strategy_scope(strategy):
            layer = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
            model = tf.keras.Sequential([tf.keras.Input((1,)), layer])
            model.compile(tf.keras.optimizers.SGD(lr=0.1), "mse")
        ones = np.ones((4, 1), "float32")
        tfcompat.fit_dataset(model, ones, ones, batch_size=4, epochs=3, verbose=0)
        result = model.get_weights()[0].item()
    """
    # Each step closes a fifth of the distance to 1.
    assert run_script(tmp_path, code, **behaving_as("2.8")) == pytest.approx(1 - 0.8**3, rel=1e-5)


@newest_line
def test_pytest_takes_the_release_before_a_conftest_imports_tensorflow(tmp_path):
    (tmp_path / "conftest.py").write_text("import tensorflow\n")
    (tmp_path / "test_old.py").write_text(
        "import pytest\nfrom keras.layers.core import Dense\n"
        "@pytest.mark.tf('==2.8')\ndef test_old(): assert Dense(1).apply\n"
    )
    arguments = ("-m", "pytest", "-p", "no:cacheprovider", "--tf-as", "2.8")
    printed = python(*arguments, folder=tmp_path, **prepared("2.8")).stdout
    assert "1 passed" in printed and "behaving as 2.8" in printed
    assert (
        f"tensorflow-cpu {has.tensorflow}" in printed or f"tensorflow {has.tensorflow}" in printed
    )


@newest_line
def test_run_takes_a_module_and_this_environment(tmp_path):
    (tmp_path / "old.py").write_text(
        "import json, sys, tensorflow as tf\nprint(json.dumps([tf.VERSION, *sys.argv[1:]]))\n"
    )
    command = ("-m", "tfcompat", "run", "-m", "old", "--as", "1.15", "--", "--tf")
    assert answer(python(*command, folder=tmp_path, **prepared("1.15"))) == ["1.15.5", "--tf"]


@newest_line
@pytest.mark.parametrize("line", ["1.15", "2.8"])
def test_compare_records_under_it_and_tells_the_true_version(tmp_path, line):
    expected = run_script(tmp_path, FIT, **behaving_as(line))
    command = ("-m", "tfcompat", "compare", "script.py", "--as", line, "--save", "baseline.json")
    printed = python(*command, folder=tmp_path, **prepared(line)).stdout
    record = json.loads((tmp_path / "baseline.json").read_text())["content"]["record"]
    assert f"here as {line}" in printed and record["versions"]["tensorflow"] == has.tensorflow
    assert record["trainings"][0]["history"]["loss"] == pytest.approx(expected)
