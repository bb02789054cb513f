"""Data that ``fit`` takes is taken, and a cell that is no number is named."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import RATE, assert_close, fit, layers, scope, softmax_regression
from tests.support.logs import warnings_in
from tfcompat._platform.tf import has

X, Y = reference.data(8)


def test_steps_may_be_whole_floats():
    model, steps = softmax_regression(), np.ceil(len(X) / 4)
    fit(
        model,
        X,
        Y,
        batch_size=4,
        steps_per_epoch=steps,
        validation_data=(X, Y),
        validation_steps=1.0,
    )
    assert_close(
        model.get_weights(), reference.sgd_epoch(reference.initial_weights(), X, Y, 4, RATE)
    )
    assert len(tfcompat.predict_dataset(model, X, batch_size=2, steps=np.float32(3))) == 6
    with pytest.raises(tfcompat.InputError, match=r"steps_per_epoch.*1\.5"):
        fit(model, X, Y, steps_per_epoch=1.5)


class RoundedUp(tf.keras.utils.Sequence):
    def __init__(self, order):
        super().__init__()
        self.order = order

    def __len__(self):
        return len(self.order)

    def __getitem__(self, index):
        start = 4 * self.order[index]
        return np.array(list(X[start : start + 4])), Y[start : start + 4]


@pytest.mark.parametrize("options", [{}, {"steps_per_epoch": 3}], ids=["passes", "steps"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)], ids=["last", "first"])
def test_an_empty_batch_changes_nothing(order, options):
    model, expected = softmax_regression(), reference.initial_weights()
    fit(model, RoundedUp(order), epochs=2, **options)
    for _ in range(2):
        expected = reference.sgd_epoch(expected, X, Y, 4, RATE)
    assert_close(model.get_weights(), expected)
    assert [len(y) for _, y in tfcompat.batches(RoundedUp(order))] == [4, 4]
    with pytest.raises(tfcompat.InputError, match="no rows"):
        fit(model, RoundedUp((2, 2)), **options)


def identity(shape, **options):
    with scope():
        x = tf.keras.Input(shape, **options)
        return tf.keras.Model(x, layers.Lambda(lambda v: v + 0)(x))


@pytest.mark.parametrize(
    "shapes",
    [[(2, 3, 2), (1, 5, 2)], [(2, 2, 3), (1, 2, 0), (1, 2, 1)]],
    ids=["steps", "last_axis"],
)
def test_predictions_of_different_lengths_are_ragged(shapes):
    batches = [np.arange(np.prod(shape), dtype="float32").reshape(shape) for shape in shapes]
    found = tfcompat.predict_dataset(identity((None, None)), iter(batches))
    assert isinstance(found, tf.ragged.RaggedTensorValue if has.sessions else tf.RaggedTensor)
    assert found.to_list() == [row for batch in batches for row in batch.tolist()]


def with_cell(cell):
    rows = X.astype(object)
    rows[6, 1] = cell
    return rows


def frame(cell):
    return pd.DataFrame(with_cell(cell), columns=list("abcde")).infer_objects()


UNTIDY = {
    "none": (lambda: with_cell(None), "None in column 1, row 6"),
    "text": (lambda: with_cell("n/a"), "'n/a' in column 1, row 6"),
    "number_as_text": (lambda: with_cell("3"), "'3' in column 1, row 6"),
    "lists": (lambda: with_cell("?").tolist(), r"'\?' in column 1, row 6"),
    "first_in_lists": (lambda: [[None] * 5, *X[1:].tolist()], "None in column 0, row 0"),
    "frame": (lambda: frame("?"), r"'\?' in column 'b', row 6"),
    "frame_none": (lambda: frame(1).assign(b=with_cell(None)[:, 1]), "None in column 'b', row 6"),
    "read_as_text": (lambda: frame("?").astype({"b": str}), r"'\?' in column 'b', row 6"),
    "nullable": (
        lambda: frame(1).assign(c=pd.array([1] * 7 + [None], "Int64")),
        "column 'c', row 7",
    ),
    "all_text": (lambda: with_cell("?").astype(str), r"'\?' in column 1, row 6"),
    "among_words": (lambda: pd.Series(["oak", np.nan] * 4, name="tree"), "column 'tree', row 1"),
}


@pytest.mark.parametrize("kind", UNTIDY)
def test_a_cell_that_is_no_number_is_named(kind):
    make, place = UNTIDY[kind]
    with pytest.raises(tfcompat.InputError, match=place):
        fit(softmax_regression(), make(), Y, batch_size=2, shuffle=True)


def test_targets_are_looked_at_too():
    for y, place in [([*Y[:7], None], "y has None in row 7"), (["oak"] * 8, "y is text.*'oak'")]:
        with pytest.raises(tfcompat.InputError, match=place):
            fit(softmax_regression(), X, y)


def test_numbers_in_python_objects_are_taken():
    table = frame(1).astype({"a": object}).assign(c=pd.array([1] * 8, "Int64"), d=True)
    assert_close(tfcompat.predict_dataset(identity((5,)), table), table.to_numpy().astype(float))
    ids = np.array([[2**53 + 1]], object)
    assert tfcompat.predict_dataset(identity((1,), dtype="int64"), ids) == ids


@pytest.mark.parametrize("form", ["integers", "frame", "custom_loop"])
def test_a_rounded_id_gets_a_warning(form, caplog):
    def use(number):
        table = pd.DataFrame({"id": [1, number], "share": [0.1, 1e30]})
        if form == "custom_loop":
            return list(tfcompat.batches(table))
        return tfcompat.predict_dataset(
            model, table if form == "frame" else np.full((2, 2), number)
        )

    tfcompat.set_deterministic(0, ops=False)
    model = identity((2,))
    use(2**24), use(2**30)
    assert warnings_in(caplog) == []
    use(2**24 + 1), use(2**24 + 3)
    (warning,) = warnings_in(caplog)
    assert "16777217 would be rounded" in warning


def test_an_id_that_would_wrap_around_is_refused():
    with pytest.raises(tfcompat.InputError, match=r"2147483648 does not fit.*int64"):
        tfcompat.predict_dataset(identity((1,), dtype="int32"), np.array([[1], [2**31]]))


def test_callbacks_can_end_any_pass_and_see_the_history_from_the_start():
    class Impatient(tf.keras.callbacks.Callback):
        def on_train_begin(self, logs=None):
            seen.append((self.model.history, dict(self.model.history.history)))

        def on_test_batch_end(self, batch, logs=None):
            self.model.stop_evaluating = batch == 1

        def on_predict_batch_end(self, batch, logs=None):
            self.model.stop_predicting = batch == 2

    model, seen, own = softmax_regression(), [], tf.keras.callbacks.History()
    options = {"batch_size": 2, "callbacks": [Impatient()]}
    expected = reference.scores(reference.initial_weights(), X[:4], Y[:4])
    assert_close(tfcompat.evaluate_dataset(model, X, Y, **options), expected)
    assert len(tfcompat.predict_dataset(model, X, **options)) == 6
    assert len(tfcompat.predict_dataset(model, X, batch_size=2)) == 8
    assert [(fit(model, X, Y, **options), {})] == seen
    assert (
        fit(model, X, Y, callbacks=[own]) is own is model.history and len(own.history["loss"]) == 1
    )
