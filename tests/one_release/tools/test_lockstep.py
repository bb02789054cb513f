"""Second runs in lockstep tell a planted change from noise of the size of rounding."""

import json

import numpy as np
import pytest
import tensorflow as tf

from tests.support.keras import layers
from tests.support.marks import main_lines
from tfcompat._platform.tf import has
from tfcompat._tools.compare import differences, rounding
from tfcompat._tools.compare.recorder.recording import Recorder
from tfcompat._tools.compare.recorder.reruns import anchors, rerun_for
from tfcompat._tools.compare.runs import How

numbers = np.random.RandomState(0)
X, Y = numbers.rand(96, 6).astype("float32"), numbers.rand(96, 1).astype("float32")
EPOCHS, ROWS = 4, 8
#: Before 2.4, the layers of a compiled step cannot be looked at.
NAMES_LAYERS = has.sessions or has.retraces_for_saving


def steeper_gradient(x):
    return 2 * x - tf.stop_gradient(x)


def network(plant):
    """The biases before its batch norms have only rounding for a gradient."""
    slope = 0.01 if plant == "slope" else 0.0
    parts = [layers.Dense(16, input_shape=(6,), name="first"), layers.BatchNormalization()]
    parts += [layers.Lambda(steeper_gradient if plant == "gradient" else tf.identity)]
    parts += [layers.Dense(16), layers.BatchNormalization(momentum=0.9 + 0.05 * (plant == "mean"))]
    parts += [layers.Lambda(lambda x: tf.nn.leaky_relu(x, slope), name="bend"), layers.Dense(1)]
    model = tf.keras.Sequential(parts)
    draw = np.random.RandomState(1)
    model.set_weights([draw.normal(size=w.shape) if w.ndim > 1 else w for w in model.get_weights()])
    several = {"steps_per_execution": 4} if has.retraces_for_saving else {}
    model.compile(tf.keras.optimizers.Adam(0.03), "mse", **several)
    return model


def run(how, plant, budget=anchors.BUDGET):
    anchors.BUDGET = budget
    recorder, model = Recorder(False, rerun_for(how)), network(plant)
    x = np.nextafter(X, 1) if plant else X

    def rate(epoch, *_):
        return 0.03 * ({"late rate": 1.02, "late drop": 0.1}.get(plant, 1) if epoch > 1 else 1)

    schedule = tf.keras.callbacks.LearningRateScheduler(rate)
    model.fit(x, Y, ROWS, EPOCHS, verbose=0, shuffle=False, callbacks=[schedule])
    scale = 1.01 if plant == "served" else 1.0
    tf.keras.Sequential([model, layers.Lambda(lambda y: scale * y, name="last")]).predict(x)
    record = json.loads(json.dumps(recorder.finish(), allow_nan=False))
    for name in ("lr", "learning_rate"):  # The rate is to be told from the updates alone.
        record["trainings"][0]["history"].pop(name, None)
    return record


@pytest.fixture
def explain(fresh, tmp_path):
    def lead(**options):
        leader = fresh(run, How(lead=str(tmp_path)), None, *options.values())
        return lambda plant: rounding.in_lockstep(
            leader, fresh(run, How(follow=str(tmp_path)), plant), 1e-4
        )

    return lead


def test_rounding_that_has_grown_is_told_from_a_slope(fresh, explain):
    apart = differences.between(fresh(run, How(), None), fresh(run, How(), "rounding"))
    assert max(each.size for each in apart) > 1e-3
    against_leader = explain()
    shown = against_leader("rounding")
    assert shown.is_rounding and shown.evidence.startswith("48 of 48 steps") and not shown.doubts
    shown = against_leader("slope")
    assert not shown.is_rounding
    if NAMES_LAYERS:
        assert (shown.change["name"], shown.change["step"]) == ("bend (Lambda)", 1)


@main_lines
def test_changes_that_no_output_of_a_step_shows(explain):
    against_leader = explain()
    found = {each: against_leader(each).change for each in ("gradient", "mean", "late rate")}
    assert {plant: (each["kind"], each["step"]) for plant, each in found.items()} == {
        "gradient": ("gradient", 1),
        "mean": ("statistic", 1),
        "late rate": ("update", 25),
    }
    served = against_leader("served")
    assert served.change is None and served.difference.layer["name"] == "last (Lambda)"


@main_lines
def test_without_room_for_all_steps_some_are_still_judged(explain):
    against_leader = explain(budget=500_000)
    shown = against_leader("rounding")
    assert shown.is_rounding and shown.doubts and shown.evidence.startswith("17 of 48 steps")
    assert against_leader("late drop").change["step"] == 33


@main_lines
def test_a_baseline_is_judged_by_how_far_a_nudge_carries(fresh):
    baseline = fresh(run, How(), None)
    for plant, is_rounding in [("rounding", True), ("slope", False)]:
        sizes = (0, rounding.NUDGE, -rounding.NUDGE)
        plain, *nudged = (fresh(run, How(nudge=size), plant) for size in sizes)
        assert rounding.against_nudges(baseline, plain, nudged, 1e-4).is_rounding == is_rounding


def export_from_a_second_run(folder):
    Recorder(False, rerun_for(How(lead=folder)))
    module, relu = tf.Module(), layers.ReLU()
    module.forward = tf.function(lambda x: relu(x), input_signature=[tf.TensorSpec((None, 6))])
    with tf.GradientTape():
        traced = module.forward.get_concrete_function()
    tf.saved_model.save(module, f"{folder}/model")
    return any(op.type == "PyFunc" for op in traced.graph.get_operations())


@pytest.mark.skipif(has.sessions, reason="a session's samples are fetched, and need no ops")
def test_no_tap_gets_into_a_saved_model(fresh, tmp_path):
    assert fresh(export_from_a_second_run, str(tmp_path)) == has.retraces_for_saving
    assert b"PyFunc" not in (tmp_path / "model" / "saved_model.pb").read_bytes()
