"""Wherever a loader keeps a random generator, workers neither change nor repeat its numbers."""

import collections
import functools
import importlib
import itertools
import json
import os
import random
import sys
import types
import zlib

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support.marks import main_lines
from tfcompat._input import generators
from tfcompat._model_state import reach

pytestmark = main_lines

modern = getattr(np.random, "default_rng", np.random.RandomState)
GLOBAL = None


class Loader(tf.keras.utils.Sequence):
    """Its one row is a draw from each source, and the process that has made it."""

    def __init__(self, sources):
        super().__init__()
        self.sources = sources

    def __len__(self):
        return 6

    def __getitem__(self, index):
        return np.array([[*(draw() for draw in self.sources), os.getpid()]])


def drawn(make, workers, between=lambda: None):
    """The rows of two passes, and how many processes have loaded them."""
    tfcompat.set_deterministic(3, ops=False)
    loader = Loader(make())
    x = tf.keras.Input((len(loader.sources) + 1,))
    model = tf.keras.Model(x, tf.keras.layers.Activation("linear")(x))
    watcher = tf.keras.callbacks.Callback()
    watcher.on_predict_batch_end = lambda *_, **__: between()
    options = {"workers": workers, "callbacks": [watcher]}
    rows = np.concatenate([tfcompat.predict_dataset(model, loader, **options) for _ in range(2)])
    return rows[:, :-1], len(set(rows[:, -1]))


class Slotted:
    __slots__ = ("inner",)


class Derived(Slotted):
    __slots__ = ()


class OwnRandom(random.Random):
    pass


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """One module of the user's, and one that is installed."""
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "own_noise.py").write_text("def draw():\n    return GENERATOR.random()\n")
    (tmp_path / "site-packages" / "installed_noise.py").write_text(
        "class Augmenter:\n    def __call__(self):\n        return self.generator.random()\n"
        "def draw():\n    return GENERATOR.random()\n"
        "def draw_from_within():\n    return STATE['deep'][0].random()\n"
    )
    for folder in (tmp_path, tmp_path / "site-packages"):
        monkeypatch.syspath_prepend(folder)
    yield [importlib.import_module(name) for name in ("own_noise", "installed_noise")]
    del sys.modules["own_noise"], sys.modules["installed_noise"]


def everywhere(own, installed):
    global GLOBAL
    seed = itertools.count().__next__
    GLOBAL, enclosed, slotted = modern(seed()), OwnRandom(seed()), Derived()
    slotted.inner = types.SimpleNamespace(inner=[{"noise": np.random.RandomState(seed())}])
    own.GENERATOR, own.OTHER, installed.GENERATOR = (random.Random(seed()) for _ in range(3))
    augmenter = installed.Augmenter()
    augmenter.generator = random.Random(seed())
    holder = type("Holder", (), {"noise": modern(seed())})
    queue, cycle = collections.deque([modern(seed())]), itertools.cycle([modern(seed())])
    records = [*({"name": str(row)} for row in range(30_000)), modern(seed())]
    sources = [
        lambda: GLOBAL.uniform(),
        lambda: enclosed.random(),
        lambda: slotted.inner.inner[0]["noise"].rand(),
        lambda: holder().noise.uniform(),
        lambda: queue[0].uniform(),
        lambda: next(cycle).uniform(),
        lambda: records[-1].uniform(),
        lambda: getattr(own, "oth".upper() + "ER").random(),
        functools.partial(modern(seed()).uniform, 0, 1),
        *(random.Random(seed()).random, np.random.rand, own.draw, installed.draw, augmenter),
    ]
    if hasattr(np.random, "Generator"):
        bits, sequence = np.random.Philox(seed()), np.random.SeedSequence(seed())
        sources.append(lambda: np.random.Generator(bits).random())
        sources.append(lambda: modern(sequence.spawn(1)[0]).random())
        sources.append(np.random.RandomState(np.random.PCG64(seed())).rand)
    return sources


def test_generators_of_every_kind_in_every_place(modules, caplog):
    make = functools.partial(everywhere, *modules)
    (alone, _), (shared, processes) = drawn(make, 1), drawn(make, 3)
    assert processes > 2 and "loaded in this process" not in caplog.text
    assert alone.tolist() == shared.tolist() and len(np.unique(alone)) == alone.size


def test_one_that_is_not_found_is_not_copied(modules, caplog):
    def make():
        modules[1].STATE = {"deep": [random.Random(1)]}
        return [modules[1].draw_from_within]

    expected = random.Random(1)
    rows, processes = drawn(make, 3)
    np.testing.assert_allclose(rows[:, 0], [expected.random() for _ in range(12)], rtol=1e-6)
    assert processes == 1 and "Each worker would repeat the numbers" in caplog.text


def test_twins_stay_twins_and_a_callback_may_draw_too():
    twins = []

    def make():
        twins[:] = modern(1), modern(1)
        return [each.uniform for each in twins]

    def between():
        return [each.uniform() for each in twins]

    (alone, _), (shared, _) = drawn(make, 1, between), drawn(make, 3, between)
    assert alone.tolist() == shared.tolist() and alone[:, 0].tolist() == alone[:, 1].tolist()


def test_the_stream_of_an_attribute_is_that_of_version_1():
    class Own(Loader):
        def __getitem__(self, index):
            return np.array([[self.sources.rand()]])

    name, words, *rest = np.random.RandomState(5).get_state()
    checksum = zlib.crc32(json.dumps([name, words.tolist(), *rest]).encode())
    tfcompat.set_deterministic(3, ops=False)
    found = [x.item() for x in tfcompat.batches(Own(np.random.RandomState(5)))]
    expected = [np.random.RandomState([checksum, 3, 1, 0, 1, 0, at]).rand() for at in range(6)]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


def test_the_ways_that_checkpoints_hold():
    global GLOBAL
    GLOBAL, near = random.Random(), random.Random()
    loader = Loader([{"mix": types.SimpleNamespace(draw=near.random)}, lambda: GLOBAL])
    loader.a_shorter_way = collections.deque([near])
    assert sorted(generators.found_by(reach.Search(loader))) == [
        "self.sources.0.mix.draw.__self__",
        "self.sources.1.GLOBAL",
    ]
