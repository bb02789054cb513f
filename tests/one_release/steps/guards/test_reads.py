"""However a step reads a setting, it follows that setting, and nothing that lies beside it.

Each holder has a ``rate`` that the steps read, a ``count`` that they do not, and ``data`` of which
they read at most the length. A step that is not traced again when the data changes in place cannot
have spent any time on it.
"""

import argparse
import collections
import configparser
import contextlib
import copy
import dataclasses
import functools
import itertools
import logging
import operator
import os
import sys
import types
import weakref

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from absl import flags

import tfcompat
from tests.support.keras import layers, scope
from tests.support.marks import main_lines_and, newest_line
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.tf import nest
from tfcompat._steps.guards import reads

RATE = COUNT = DATA = None
Pair = collections.namedtuple("Pair", "settings data")


class Plain:
    @property
    def through_property(self):
        return self.rate

    @classmethod
    def of_class(cls):
        return cls.rate

    def get_rate(self):
        return self.rate

    def rates(self):
        yield self.rate

    @contextlib.contextmanager
    def lending(self):
        yield self.rate

    def __getitem__(self, name):
        return getattr(self, name)

    def __len__(self):
        return len(self.data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        return False


class Derived(Plain):
    def get_rate(self):
        if self.data is not None:
            return super().get_rate()


class Slotted:
    __slots__ = ("count", "data", "rate")


class Forwarding:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.__dict__["inner"], name)


class Intercepting:
    def __getattribute__(self, name):
        return super().__getattribute__({"alias": "rate"}.get(name, name))


class AttributeDict(dict):
    __getattr__, __setattr__ = dict.__getitem__, dict.__setitem__
    __dict__ = property(copy.copy)


class OwnDict(dict):
    def __getitem__(self, key):
        return super().__getitem__(key.lower())


class SelfDict(dict):
    def __init__(self):
        self.__dict__ = self


@dataclasses.dataclass
class Small:
    rate: float = 0.0


class World:
    """Every kind of holder."""

    def __init__(self):
        self.plain, self.derived, self.slotted = Plain(), Derived(), Slotted()
        self.intercepting, self.function = Intercepting(), lambda: None
        self.namespace, self.parsed = types.SimpleNamespace(), argparse.Namespace()
        self.cls, self.module = type("Config", (Plain,), {}), types.ModuleType("settings_module")
        self.layer, self.callback = layers.Dense(1), tf.keras.callbacks.Callback()
        x = tf.keras.Input((1,))
        self.model = tf.keras.Model(x, self.layer(x))
        self.tracked = getattr(tf, "Module", layers.Layer)()
        self.attribute_dict, self.self_dict = AttributeDict(), SelfDict()
        self.objects = list(vars(self).values())
        self.layer.options, self.layer.listed = {}, [0.0, 0]
        self.dict, self.own_dict, self.user_dict = {}, OwnDict(), collections.UserDict()
        self.default_dict = collections.defaultdict(float)
        self.dicts = [self.dict, self.own_dict, self.user_dict, self.default_dict]
        self.forwarding, self.reference = Forwarding(self.plain), weakref.ref(self.plain)
        self.parser, self.flags = configparser.ConfigParser(), flags.FlagValues()
        for name in ("rate", "count"):
            flags.DEFINE_float(name, 0, name, flag_values=self.flags)
        self.flags.mark_as_parsed()
        self.data, self.names = np.zeros((40, 2)), [str(row) for row in range(40)]
        self.table = pd.DataFrame({"x": np.zeros(40), "rate": 0.0})
        self.array, self.list, self.small, self.whole = np.zeros(2), [0.0, 0], Small(), np.zeros(1)
        self.pair, self.nested = Pair(self.dict, self.data), [["rate", self.whole]]
        self.cached = functools.lru_cache(None)(lambda small=self.small: {"small": small})

    def set(self, **values):
        for name, value in values.items():
            globals()[name.upper()] = value
            for each in self.objects:
                setattr(each, name, value)
            for each in (*self.dicts, self.layer.options):
                each[name] = value

    def set_rate(self, rate):
        self.set(rate=rate)
        self.parser["loss"] = {"rate": str(rate)}
        os.environ["SOME_RATE"] = str(rate)
        self.array[0] = self.list[0] = self.layer.listed[0] = self.whole[0] = rate
        self.flags.rate = self.small.rate = self.table.loc[:, "rate"] = rate

    def set_the_rest(self, count):
        self.set(count=count, data=self.data)
        self.parser["loss"]["count"] = os.environ["SOME_COUNT"] = self.names[-1] = str(count)
        self.array[1] = self.list[1] = self.layer.listed[1] = self.data[-1] = count
        self.flags.count = self.table.loc[39, "x"] = count


def helper(holder, *, name="rate"):
    return getattr(holder, name)


def spread(rate, **others):
    return rate


def with_statements(w):
    with w.plain as entered, contextlib.suppress(KeyError):
        try:
            return w.dict["missing"]
        except KeyError:
            return entered.rate


def with_a_decorated_method(w):
    with w.plain.lending() as rate:
        return rate


def with_branches(w):
    settings = w.dict if w.names else None
    if settings and w.plain and not w.dict.get("debug"):
        return (w.dict or {})["rate"]
    return COUNT


def with_loops(w):
    total, at = 0.0, 0
    for index, (holder, data) in enumerate(zip([w.plain], [w.data])):
        total += holder.rate * len(data) / 40 + index
    while at < 1:
        total, at = total + 0 * w.list[at], at + 1
    return total


def with_an_inner_function(w):
    settings = w.dict

    def inner(key, data=w.data):
        return settings[key] + len(data) - 40

    return inner("rate")


def with_an_import(w):
    from settings_module import rate

    return rate


def with_a_class(w):
    class Inner:
        rate = RATE

    return Inner.rate


def with_a_new_key(w):
    w.dict["built"] = True
    w.dict.setdefault("calls", 0)
    w.dict["calls"] += 1
    return w.dict["rate"]


def with_output(w):
    logging.getLogger("step").info("%s", w.dict)
    print(w.plain)
    return w.plain.rate


def with_unpacking(w):
    settings, _ = w.pair
    for _, (rate,) in w.nested:
        return (settings["rate"] + rate) / 2


def with_a_later_use(w):
    rows, collected = w.array[:1], []
    np.sum(collected)
    collected.append(rows)
    return np.sum(collected)


READINGS = [
    *(with_statements, with_branches, with_loops, with_an_inner_function, with_an_import),
    with_a_decorated_method,
    *(with_a_class, with_a_new_key, with_output, with_unpacking, with_a_later_use),
    lambda w: RATE,
    unconverted(lambda w: globals()["RATE"]),  # Early AutoGraphs would give their own.
    unconverted(lambda w: eval("RATE", globals())),
    lambda w: w.plain.rate * len(w.plain.data) / w.plain.data.shape[0],
    lambda w: w.plain.through_property * len(w.plain) / np.shape(DATA)[0],
    lambda w: w.plain["rate"] + len(w.data[:10]) - 10,
    lambda w: sum(w.plain.rates()),
    lambda w: vars(w.plain)["rate"],
    lambda w: w.derived.get_rate(),
    lambda w: Forwarding(w.slotted).rate,
    lambda w: w.forwarding.rate,
    lambda w: w.intercepting.alias,
    lambda w: w.reference().rate,
    lambda w: w.function.rate,
    lambda w: helper(w.namespace, name="rate"),
    lambda w: functools.partial(helper, w.parsed)(),
    lambda w: w.cls.rate,
    lambda w: w.cls().of_class(),
    lambda w: w.module.rate,
    lambda w: w.layer.rate * len(w.layer.data) / 40,
    lambda w: w.layer.options["rate"],
    lambda w: w.layer.listed[0],
    lambda w: w.model.rate + 0 * tf.reduce_sum(w.model(tf.ones((1, 1)))),
    lambda w: w.model.layers[-1].rate,
    lambda w: getattr(w.model.layers[-1], "rate", 0),
    lambda w: next(map(operator.attrgetter("rate"), w.model.layers[1:])),
    lambda w: w.callback.rate,
    lambda w: w.tracked.rate,
    lambda w: w.attribute_dict.rate,
    lambda w: w.self_dict.rate,
    lambda w: w.dict["rate"] * len(w.dict["data"]) / len(w.names),
    lambda w: w.dict.get("rate", 0) + ("missing" in w.dict),
    lambda w: sum(w.dict[f"ra{end}"] for end in ["te"]),
    lambda w: sum([w.dict[key] for key in sorted(w.dict) if key.startswith("r")]),
    lambda w: spread(*[w.dict["rate"]], **dict(zip(["data"], [w.data]))),
    lambda w: w.plain.rate * sum(len(each) for each in (w.data, w.names)) / 80,
    lambda w: nest.map_structure(helper, w.parsed),
    lambda w: nest.flatten([w.slotted])[0].rate,
    lambda w: w.pair.settings["rate"],
    lambda w: w.own_dict["RATE"],
    lambda w: w.user_dict["rate"] * w.user_dict.get("data").ndim / 2,
    lambda w: w.default_dict["rate"],
    lambda w: w.parser.getfloat("loss", "rate", fallback=0),
    lambda w: float(w.parser["loss"]["rate"]),
    lambda w: w.flags.rate,
    lambda w: w.flags["rate"].value,
    lambda w: float(os.environ["SOME_RATE"]),
    lambda w: float(os.getenv("SOME_RATE")),
    lambda w: w.list[0],
    lambda w: w.array[0],
    lambda w: tf.constant(w.whole)[0],
    lambda w: w.whole.T.sum(),
    lambda w: max(itertools.chain(*[w.whole])),
    lambda w: w.table["rate"].mean() * len(w.table) / w.table.shape[0],
    lambda w: w.table.loc[0, "rate"] * len(w.table["x"]) / 40,
    lambda w: dataclasses.asdict(w.small)["rate"],
    lambda w: copy.copy(w.small).rate,
    lambda w: w.cached()["small"].rate,
    lambda w: tf.cond(tf.constant(True), w.plain.get_rate, lambda: w.dict["rate"]),
]


@pytest.fixture
def world(clean_keras, monkeypatch):
    with scope():
        world = World()
        monkeypatch.setitem(sys.modules, "settings_module", world.module)
        for name in ("SOME_RATE", "SOME_COUNT"):
            monkeypatch.setenv(name, "0")
        world.set_rate(2.0)
        world.set_the_rest(0)
        yield world


def run(step, *args):
    return float(tfcompat.run_replica(step, args, reduce="sum"))


def faults(world, reading, rewritten=True):
    traces = []

    def step():
        traces.append(1)
        return reading(world)

    step, found = step if rewritten else unconverted(step), []
    for count, rate in enumerate([2.0, 2.0, 3.0, 3.0]):
        if count != 1:
            world.set_rate(rate)
        world.set_the_rest(count)
        traces.clear()
        found.append((run(step), bool(traces)))
    expected = [(2, True), (2, False), (3, True), (3, False)]
    return [] if found == expected else [f"line {reading.__code__.co_firstlineno}: {found}"]


@main_lines_and("1.15", "2.4", "2.11", "2.15", "2.17")  # Each has its own Python or AutoGraph.
@pytest.mark.parametrize("rewritten", [True, False], ids=["autograph", "as_written"])
def test_a_setting_is_followed_and_nothing_else(world, rewritten, caplog):
    found = [fault for each in READINGS for fault in faults(world, each, rewritten)]
    assert not found, "\n".join(found)
    assert "could not see" not in caplog.text


@newest_line
def test_code_that_is_not_followed_is_not_stale(world, monkeypatch):
    """As after a long loop, or on a Python whose instructions are not known."""
    monkeypatch.setattr(reads, "MOST_INSTRUCTIONS", 0)
    for reading in READINGS:
        step = unconverted(lambda reading=reading: reading(world))
        for rate in (2.0, 3.0):
            world.set_rate(rate)
            assert run(step) == rate, reading.__code__.co_firstlineno


def test_a_length_that_was_read_is_followed(world):
    def step():
        return len(world.names) + world.data.shape[0] + len(world.table) + len(world.dict)

    assert run(step) == 123
    world.names.append("")
    assert run(step) == 124
    world.data = world.data[1:]
    assert run(step) == 123
    world.table.drop(index=[0, 1], inplace=True)
    assert run(step) == 121
    world.dict["new"] = 0
    assert run(step) == 122
