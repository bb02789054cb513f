"""What is given by name is matched by name. No name here is in alphabetical order."""

import collections

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.keras import fit, layers, scope
from tfcompat._platform.tf import has

ONES = np.ones((4, 1), "float32")
#: The model predicts a price of 5 and an age of 1, which are off by 3 and by 2.
TARGETS = {"price": 2 * ONES, "age": 3 * ONES}
LOSSES = {"price": "mse", "age": "mae"}
WEIGHTS = {"price": 2 * ONES[:, 0], "age": 10 * ONES[:, 0]}


def times(factor, name=None):
    start = tf.keras.initializers.Constant(factor)
    return layers.Dense(1, use_bias=False, kernel_initializer=start, name=name)


class Subclassed(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.price, self.age = times(5), times(1)

    def call(self, x):
        return {"price": self.price(x), "age": self.age(x)}


class OwnStep(tf.keras.Model):
    def test_step(self, data):
        x, y, weight = (*data, None)[:3]
        y_pred = self(x)
        loss = self.compute_loss(x, y, y_pred, weight)
        return {**self.compute_metrics(x, y, y_pred, weight), "loss": loss}


def build(form, loss=LOSSES, **options):
    with scope():
        x = tf.keras.Input((1,))
        suffix = "_layer" if form == "other_keys" else ""
        outputs = [("price", times(5, f"price{suffix}")(x)), ("age", times(1, f"age{suffix}")(x))]
        if form in ("list", "own_step"):
            model = (OwnStep if form == "own_step" else tf.keras.Model)(x, [v for _, v in outputs])
        elif form == "subclassed":
            model = Subclassed()
        else:
            model = tf.keras.Model(
                x, (collections.OrderedDict if form == "ordered" else dict)(outputs)
            )
        model.compile(tf.keras.optimizers.SGD(0.0), loss, **options)
    if form == "ordered" and float(model(ONES)["price"][0, 0]) != 5:
        pytest.skip("this Keras swaps an OrderedDict's outputs in the model's own call")
    return model


def scores(model, y=TARGETS, x=ONES, **options):
    return tfcompat.evaluate_dataset(model, x, y, **options)


def score_of(found, output, metric):
    (value,) = [v for name, v in found.items() if name.startswith(output) and metric in name]
    return value


DICTS = ["dict", "ordered", "other_keys", "subclassed"]
#: Up to 2.1, ``compile`` itself refuses names that are not those of the last layers.
FORMS = ["list", "own_step", *(DICTS if has.train_step else ["dict"] * has.keras_knows_strategies)]


@pytest.mark.parametrize("form", FORMS)
def test_everything_by_name(form):
    model = build(
        form,
        loss_weights={"price": 1.0, "age": 100.0},
        metrics={"price": ["mae"], "age": ["mse"]},
        weighted_metrics={"age": ["mape"]},
    )
    found = scores(model, sample_weight=WEIGHTS)
    age_weight = 10 if has.keras_knows_strategies else 1  # 1.13 divides "mae" by the weights' sum.
    assert found["loss"] == pytest.approx(9 * 2 + 2 * 100 * age_weight)
    assert (score_of(found, "price", "mae"), score_of(found, "age", "mse")) == (3, 4)
    assert score_of(found, "age", "mape") == pytest.approx(200 / 3)


@pytest.mark.parametrize("form", FORMS)
def test_names_for_some_outputs(form):
    found = scores(build(form, "mae", loss_weights={"age": 10.0}))
    assert (found["loss"], score_of(found, "price", "loss")) == (3 + 20, 3)
    weighted = scores(build(form), sample_weight={"price": WEIGHTS["price"]})
    assert weighted["loss"] == 18 + 2
    assert scores(build(form, {"price": "mse"}), {"price": TARGETS["price"]})["loss"] == 9


def test_an_output_without_a_loss_before_one_with_it():
    assert scores(build("list", {"age": "mae"}))["loss"] == 2


def test_lists_and_names_together():
    model = build("list", ["mse", "mae"], loss_weights={"price": 1.0, "age": 10.0})
    assert scores(model)["loss"] == 9 + 20
    model = build("list", LOSSES, loss_weights=[1.0, 10.0])
    assert scores(model, [TARGETS["price"], TARGETS["age"]])["loss"] == 9 + 20


@pytest.mark.skipif(not has.train_step, reason="compile refuses those names")
def test_the_outputs_of_a_dict_also_answer_to_their_layers_names():
    by_layer = {"price_layer": "mse", "age_layer": "mae"}
    targets = {f"{name}_layer": value for name, value in TARGETS.items()}
    assert scores(build("other_keys", by_layer), targets)["loss"] == 9 + 2


def test_after_plain_keras_has_matched_them_in_its_own_way():
    model = build("list")
    model.evaluate(ONES, TARGETS, verbose=0)
    assert scores(model)["loss"] == 9 + 2


@pytest.mark.parametrize("form", FORMS[:1] + FORMS[-1:])
@pytest.mark.parametrize("argument", ["y", "sample_weight"])
def test_a_misspelt_name_is_refused(form, argument):
    given = {"y": {"price": ONES, "aeg": ONES}, "sample_weight": {"aeg": ONES[:, 0]}}[argument]
    with pytest.raises(tfcompat.InputError, match=r"aeg.*age"):
        scores(build(form), **{argument: given})


@pytest.mark.parametrize("cls", [tf.keras.Model, OwnStep], ids=["default_step", "own_step"])
@pytest.mark.parametrize("container", [list, dict])
def test_inputs(cls, container):
    if container is dict and not has.keras_knows_strategies:
        pytest.skip("1.13's models take no dict")
    with scope():
        z, a = tf.keras.Input((1,), name="z"), tf.keras.Input((1,), name="a")
        model = cls([z, a] if container is list else {"z": z, "a": a}, layers.subtract([z, a]))
        model.compile("sgd", "mae")
    assert scores(model, ONES, {"z": 7 * ONES, "a": 2 * ONES})["loss"] == 4
    ordered = collections.OrderedDict([("z", 7 * ONES), ("unused", ONES), ("a", 2 * ONES)])
    assert scores(model, ONES, ordered)["loss"] == 4


@pytest.mark.skipif(not has.keras_knows_strategies, reason="1.13 divides by the weights' sum")
@pytest.mark.parametrize("form", FORMS[:1] + FORMS[-1:])
def test_a_class_weight_for_each_output(form):
    def loss(weights, y=None, **options):
        y = y or {"price": ONES, "age": 0 * ONES}  # Off by 4 and by 1.
        return fit(model, ONES, y, class_weight=weights, **options).history["loss"]

    model = build(form, "mae")
    assert loss({"price": {0: 1.0, 1: 2.0}, "age": {0: 3.0}}) == [8 + 3]
    assert loss({"age": {0: 3.0}}, sample_weight=WEIGHTS) == [8 + 30]
    assert loss({"age": {0: 3.0}}, sample_weight=WEIGHTS["price"]) == [8 + 6]
    if form == "list":
        assert loss({"age": {0: 3.0}}, [ONES, 0 * ONES]) == [4 + 3]
        assert loss([{1: 2.0}, {0: 3.0}]) == [8 + 3]
    with pytest.raises(tfcompat.InputError, match=r"aeg.*age"):
        loss({"aeg": {0: 3.0}})
    with pytest.raises(tfcompat.InputError, match="for each output"):
        loss({0: 3.0})
