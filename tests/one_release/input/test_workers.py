"""Loading a ``Sequence`` with several workers."""

import contextlib
import ctypes
import ctypes.util
import multiprocessing
import os
import random
import signal
import sys
import time
import traceback

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.keras import fit, forget_models, softmax_regression
from tests.support.marks import main_lines

pytestmark = main_lines

callbacks = tf.keras.callbacks
X, Y = reference.data(48)
#: The test suite's own processes.
OTHERS = set()


@pytest.fixture(autouse=True)
def seeded():
    OTHERS.update(children())
    tfcompat.set_deterministic(3, ops=False)


class Augmenting(tf.keras.utils.Sequence):
    def __init__(self, size=12, before=lambda index: None):
        super().__init__()
        self.size, self.before, self.ends = size, before, 0
        self.rows, self.own = np.arange(48), np.random.RandomState(1)
        self.loaded = multiprocessing.Value("i", 0)

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        self.before(index)
        with self.loaded.get_lock():
            self.loaded.value += 1
        rows = self.rows[4 * index % 48 :][:4]
        noise = np.random.normal(size=(4, 5)) * random.random() + self.own.normal()
        return X[rows] + noise, Y[rows]

    def on_epoch_end(self):
        self.ends += 1
        np.random.shuffle(self.rows)


def trained(make=Augmenting, seed=3, **options):
    forget_models()
    tfcompat.set_deterministic(seed, ops=False)
    model, loader, held_out = softmax_regression(), make(), make()
    history = fit(model, loader, epochs=3, shuffle=True, validation_data=held_out, **options)
    assert loader.ends == held_out.ends == 3 and not children()
    return [w.tobytes() for w in model.get_weights()], history.history, np.random.random()


def children():
    with open(f"/proc/self/task/{os.getpid()}/children") as file:
        return set(file.read().split()) - OTHERS


@pytest.mark.parametrize("steps", [None, 7])
def test_any_number_of_workers_gives_the_same_bits(steps):
    alone = trained(steps_per_epoch=steps)
    assert trained(steps_per_epoch=steps, workers=6) == alone
    assert trained(steps_per_epoch=steps, seed=4)[0] != alone[0]


def noise_of(loader, passes=2):
    loader.on_epoch_end = lambda: None
    return [
        (x - X[4 * at :][:4]).sum()
        for _ in range(passes)
        for at, (x, _) in enumerate(tfcompat.batches(loader))
    ]


def test_each_batch_of_each_epoch_has_its_own_draws():
    assert len(set(noise_of(Augmenting()))) == 24


def test_processes_without_a_seed_do_not_repeat_each_others_draws(unseeded):
    class Drawing(Augmenting):
        def __getitem__(self, index):
            return np.array([[np.random.random(), random.random(), self.own.rand(), os.getpid()]])

    x = tf.keras.Input((4,))
    model = tf.keras.Model(x, tf.keras.layers.Activation("linear")(x))
    drawn = tfcompat.predict_dataset(model, Drawing(), workers=3, use_multiprocessing=True)
    assert [len(set(column)) for column in drawn.T[:3]] == [12] * 3 and len(set(drawn.T[3])) > 2
    assert set(tfcompat.predict_dataset(model, Drawing(), workers=3).T[3]) == {os.getpid()}


def test_six_workers_load_at_once():
    """Each waits for five others, so fewer would never finish."""
    barrier, parent = multiprocessing.Barrier(6), os.getpid()
    loader = Augmenting(13, lambda _: os.getpid() == parent or barrier.wait(60))
    fit(softmax_regression(), loader, workers=6)
    assert loader.loaded.value == 13


def test_kerass_image_iterator():
    image = tf.keras.preprocessing.image
    x = tf.keras.Input((2, 2, 1))
    model = tf.keras.Model(x, tf.keras.layers.Flatten()(x))
    images = np.arange(96.0).reshape(24, 2, 2, 1)

    def seen(workers):
        tfcompat.set_deterministic(3, ops=False)
        flow = image.ImageDataGenerator(horizontal_flip=True).flow(images, batch_size=2, seed=1)
        return tfcompat.predict_dataset(model, flow, workers=workers).tolist()

    assert seen(1) == seen(4) and sorted(np.ravel(seen(4))) == list(range(96))


def test_the_queue_bounds_what_is_loaded_ahead():
    loader, ahead = Augmenting(30), []

    def look(batch, logs):
        time.sleep(0.01)
        ahead.append(loader.loaded.value - batch - 1)

    watcher = callbacks.LambdaCallback(on_batch_end=look)
    fit(softmax_regression(), loader, workers=6, max_queue_size=3, callbacks=[watcher])
    assert 1 <= max(ahead) <= 3


class OddError(Exception):
    def __init__(self, one, other):  # Pickle cannot make it again.
        super().__init__(f"{one} {other}")


def broken_loader(error):
    def raising_at_five(index):
        if index == 5:
            raise error

    return Augmenting(before=raising_at_five)


@pytest.mark.parametrize(
    ("error", "caught"),
    [(KeyError("no file"), KeyError), (OddError("no", "file"), tfcompat.LoaderError)],
)
def test_a_loaders_error_arrives_with_its_traceback(error, caught):
    with pytest.raises(caught, match="no file") as info:
        fit(softmax_regression(), broken_loader(error), workers=3)
    assert "in raising_at_five" in "".join(traceback.format_exception(*info._excinfo))
    assert not children()


def test_a_killed_worker_is_an_error():
    loader = Augmenting(before=lambda index: index == 5 and os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(tfcompat.LoaderError, match=r"batch 5 died \(signal 9\)"):
        fit(softmax_regression(), loader, workers=3)
    assert not children()


def test_a_worker_that_hangs_is_an_error():
    loader = Augmenting(before=lambda index: time.sleep(600 * (index == 5)))
    with pytest.raises(tfcompat.LoaderError, match="batch 5 has not answered for 2 seconds"):
        fit(softmax_regression(), loader, workers=3, worker_timeout=2)
    assert not children()


def loaded_by_workers(read):
    """The rows that ``read(index)`` gives in four workers."""

    class Reading(Augmenting):
        def __getitem__(self, index):
            return np.array([[read(index), os.getpid()]])

    x = tf.keras.Input((2,))
    model = tf.keras.Model(x, tf.keras.layers.Activation("linear")(x))
    rows = tfcompat.predict_dataset(model, Reading(), workers=4, worker_timeout=20)
    assert len(set(rows[:, 1])) > 2
    return rows[:, 0].tolist()


def test_workers_have_their_own_position_in_an_open_file(tmp_path):
    (tmp_path / "rows").write_bytes(bytes(range(12)))
    with open(tmp_path / "rows", "rb", buffering=0) as file:

        def read(index):
            file.seek(index)
            time.sleep(0.02)
            return file.read(1)[0]

        assert loaded_by_workers(read) == list(range(12))
        assert file.tell() == 1


@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="GNU OpenMP is not installed")
def test_workers_can_use_openmp_after_their_parent_did():
    openmp = ctypes.CDLL(ctypes.util.find_library("gomp"))

    def team_size(_):
        members = []
        openmp.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(members.append), None, 3, 0)
        return len(members)

    assert loaded_by_workers(team_size) == [3] * 12


def test_macos_does_not_fork(caplog, monkeypatch):
    model = softmax_regression()
    fit(model, Augmenting())
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("It has forked."))
    fit(model, Augmenting(), workers=3)
    assert "Forking is safe only on Linux" in caplog.text


def test_ctrl_c_leaves_no_process():
    parent = os.getpid()

    def interrupt_and_hang(index):
        if index == 3:
            time.sleep(0.2)
            os.kill(parent, signal.SIGINT)
        time.sleep(600 * (index >= 3))

    with pytest.raises(KeyboardInterrupt):
        fit(softmax_regression(), Augmenting(before=interrupt_and_hang), workers=3)
    assert not children()


def test_an_error_in_a_callback_leaves_no_process():
    failing = callbacks.LambdaCallback(on_batch_end=lambda batch, logs: 1 // (batch - 3))
    with pytest.raises(ZeroDivisionError):
        fit(softmax_regression(), Augmenting(), workers=3, callbacks=[failing])
    assert not children()


def stuck_in_c(index):
    """It holds the interpreter's lock, so that no thread of the worker's can notice anything."""
    if index == 5:
        ctypes.PyDLL(None).sleep(600)


def die_while_loading(pipe):
    def report_and_die(batch, logs):
        if batch == 2:
            time.sleep(0.2)
            pipe.send(children())
            os.kill(os.getpid(), signal.SIGKILL)

    tfcompat.set_deterministic(3)
    killer = callbacks.LambdaCallback(on_batch_end=report_and_die)
    fit(softmax_regression(), Augmenting(before=stuck_in_c), workers=3, callbacks=[killer])


def orphans():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=die_while_loading, args=(theirs,)).start()
    theirs.close()
    workers = ours.recv()
    with contextlib.suppress(EOFError):  # The pipe ends when the last process that has it does.
        return ours.poll(20) and ours.recv()
    return len(workers)


def test_workers_end_when_their_parent_is_killed(fresh):
    assert fresh(orphans) == 3


def calling_tensorflow():
    value = tf.keras.backend.variable(1.0)
    return Augmenting(4, lambda _: tf.keras.backend.get_value(value))


def with_an_open_file():
    loader = Augmenting(4)
    loader.file = open(__file__)  # noqa: SIM115
    return loader


@pytest.mark.parametrize(
    ("make", "cause"),
    [(calling_tensorflow, "calls TensorFlow"), (with_an_open_file, "self.file"), (None, "no fork")],
)
def test_what_cannot_be_forked_is_loaded_here(make, cause, caplog, monkeypatch):
    if make is None:
        monkeypatch.delattr(os, "fork")
    assert trained(make or Augmenting, workers=3) == trained(make or Augmenting)
    assert cause in caplog.text and "The results are the same" in caplog.text


def test_a_loader_that_keeps_a_position_is_named(caplog):
    loader = Augmenting(before=lambda index: setattr(loader, "position", index))
    fit(softmax_regression(), loader, workers=2)
    assert caplog.text.count("sets its attribute position") == 1
