"""Each op that has a rule gives on replicas what TensorFlow gives on one device, with its gradient.

Each case is tried with the rows on each axis of its operands, and with operands that are sums,
means or picked by a mask. By default a test takes one trial for each rule.
With ``TFCOMPAT_TEST_DRAWS`` set, as by ``make draws``, it takes all.
"""

import itertools
import os
import random
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import op_cases
from tests.support.keras import FEW, scope
from tests.support.marks import only_on
from tests.support.op_cases import CASES, N
from tfcompat._platform import replica_context
from tfcompat._platform.generations import runtime
from tfcompat._platform.runtime_base import ArraySpec
from tfcompat._platform.tf import has, nest
from tfcompat._steps.replicas.rows import follower, nested
from tfcompat._steps.replicas.rows.layouts import WHOLE, CannotSplit, Rows
from tfcompat._steps.replicas.rows.rules import RULES, plan_for
from tfcompat._steps.replicas.rows.step import SplitStep
from tfcompat._steps.replicas.trace import Manner, on_replicas

pytestmark = [
    only_on("1.15", "2.8", "2.15"),
    pytest.mark.skipif(not hasattr(tf, "raw_ops"), reason="the cases use tf.raw_ops"),
]
ONES = np.ones(N, "float32")
#: So many cases are traced together.
CHUNK = 40


def laid_out(values, way, ones):
    """The values as a tensor that the replicas hold in this way. ``ones`` has the batch's rows."""
    if way == "whole":
        return values
    if way in ("sum", "mean"):
        terms = values * tf.reshape(ones * [0.5, 1.5, 0.25, 1.75], [-1] + [1] * len(values.shape))
        return tf.reduce_sum(terms, 0) / N if way == "sum" else tf.reduce_mean(terms, 0)
    if way == "masked":
        twice = tf.reshape(tf.stack([values, values], 1), [-1, *values.shape[1:]])
        mask = tf.reshape(ones[:, None] * [[1.0, 1], [0, 0], [0, 1], [1, 0]] > 0, [-1])
        rows = tf.reshape(ones[:, None] * [1.0, 1], [-1] + [1] * (len(values.shape) - 1))
        return tf.boolean_mask(twice * rows, mask)
    return values * tf.reshape(ones, [-1 if at == way else 1 for at in range(len(values.shape))])


def ways_of(case):
    """For each trial, the way of each operand: an axis of rows, or a name."""
    each = [[*range(rank), "whole", "sum", "mean", *["masked"] * bool(rank)] for rank in case.ranks]
    trials = {ways for ways in itertools.product(*each) if len(set(ways) - {"whole"}) == 1}
    trials = {
        ways for ways in trials if ways[1:] == ways[:-1] or ways.count("whole") == len(ways) - 1
    }
    trials |= set(itertools.product(*(range(min(rank, 2)) for rank in case.ranks)))
    trials |= {("sum", "mean", "sum")[: len(case.ranks)], ("mean", 0, 0)[: len(case.ranks)]}
    return sorted((t for t in trials if all(w in ways for w, ways in zip(t, each))), key=str)


def results_of(case, ways, ones):
    """The case's results, and the gradients of a number that depends on all of them."""
    draw = np.random.RandomState(len(case.kind))
    sources = [tf.constant(draw.uniform(0.1, 0.9, [N] * rank), tf.float32) for rank in case.ranks]
    results = nest.flatten(case.function(*(laid_out(*each, ones) for each in zip(sources, ways))))
    floats = [
        tf.math.real(each) + tf.math.imag(each) if each.dtype.is_complex else each
        for each in results
    ]
    targets = [tf.sin(tf.cast(each, tf.float32)) for each in floats if each.dtype.is_floating]
    try:
        gradients = tf.gradients(targets, sources) if targets else []
    except LookupError:  # TensorFlow has no gradient for this op.
        gradients = []
    except (NotImplementedError, TypeError):
        if case.kind not in ("ExtractVolumePatches", "Qr"):  # These need all sizes but the first.
            raise
        gradients = []
        replica_context.current().follower.give_up("an error")
    return [*results, *(tf.convert_to_tensor(each) for each in gradients if each is not None)]


def provide_resources(folder):
    pairs = tf.lookup.KeyValueTensorInitializer([0, 2], [5, 7])
    op_cases.resources.update(
        variable=tf.compat.v1.Variable(np.zeros((N, N), "float32"), use_resource=True),
        fixed=tf.compat.v1.Variable(
            np.arange(N * N, dtype="float32").reshape(N, N), use_resource=True
        ),
        table=tf.lookup.StaticHashTable(pairs, -1),
        folder=str(folder),
    )
    if has.sessions:
        tf.keras.backend.get_session().run(op_cases.resources["table"].initializer)


def in_order(trials, ones):
    """Each trial's results. Some use the same variable."""
    results = []
    for case, ways in trials:
        with tf.control_dependencies(results[-1][:1] if results else []):
            results.append(results_of(case, ways, ones))
        yield results[-1]


def run(function):
    structures = []

    def flat(inputs):
        structures.append(function(*inputs))
        return nest.flatten(structures[-1])

    values = runtime.compile(flat, [ArraySpec(tf.float32, (None,))])([ONES])
    return nest.pack_sequence_as(structures[-1], runtime.arrays(values))


def on_one_device(trials, folder):
    provide_resources(folder)
    return run(lambda ones: list(in_order(trials, ones)))


def on_each_replica(trials, folder):
    """Each replica's whole results, by trial. A trial that would have to run whole is left out."""
    given_up = []

    def step(rows, _):
        follower, results = replica_context.current().follower, []
        for trial, found in zip(trials, in_order(trials, rows[0])):
            results.append([follower.as_layout(each, WHOLE) for each in found])
            given_up.extend([trial] * bool(follower.ledger.obstacle))
            follower.ledger.obstacle = None
        return results

    def trace(ones):
        split_step = SplitStep([])
        results = on_replicas(strategy, step, [ones], [], Manner(True), split_step)
        if given_up:
            raise CannotSplit
        assert not split_step.must_run_whole, split_step.warning(FEW)
        return [nest.pack_sequence_as(results.structure, each) for each in results.values]

    try:
        with scope(FEW) as strategy:
            provide_resources(folder)
            return dict(zip(trials, zip(*run(trace))))
    except CannotSplit:
        return on_each_replica([each for each in trials if each not in given_up], folder)


def differences(trials, folder):
    """A line for each trial that goes wrong. Call it in a fresh process."""

    def noting(node, stateful):
        made.add(node.kind)
        return plan_for(node, stateful)

    tfcompat.get_strategy("cpu", replicas=FEW)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})  # It is slow.
    trials = [(CASES[number], ways) for number, ways in trials]
    expected, made = dict(zip(trials, on_one_device(trials, folder))), set()
    with mock.patch.object(follower, "plan_for", noting), mock.patch.object(
        nested, "plan_for", noting
    ):
        found = on_each_replica(trials, folder)
    lines = [f"{case.kind} was not made" for case, _ in trials if case.kind not in made]
    for (case, ways), replicas in found.items():
        wanted = expected[case, ways]
        if not all(
            len(each) == len(wanted) and all(map(is_close, each, wanted)) for each in replicas
        ):
            name = f"{case.kind}, case {CASES.index(case)}, with the operands {ways}"
            lines.append(f"{name}: {replicas[0]} is not {wanted}"[:500])
    return lines


def is_close(one, other):
    one, other = np.asarray(one), np.asarray(other)
    if one.shape != other.shape or one.dtype.kind in "OS":
        return one.tolist() == other.tolist()
    return np.allclose(one, other, rtol=1e-3, atol=1e-4)


def chosen_trials():
    trials = [
        (number, ways)
        for number, case in enumerate(CASES)
        if hasattr(getattr(tf, "raw_ops", None), case.kind)
        and (has.sessions or case.kind not in op_cases.OF_SESSIONS)
        for ways in ways_of(case)
    ]
    if "TFCOMPAT_TEST_DRAWS" in os.environ:
        return trials
    random.Random(0).shuffle(trials)
    return list({RULES.get(CASES[trial[0]].kind): trial for trial in trials}.values())


TRIALS = chosen_trials()


@pytest.mark.drawn
@pytest.mark.parametrize("first", range(0, len(TRIALS), CHUNK))
def test_each_op_on_each_axis(fresh, first, tmp_path):
    found = fresh(differences, TRIALS[first : first + CHUNK], tmp_path)
    assert not found, "\n".join(found)


def trace_only(check):
    def step(rows, _):
        check(laid_out(tf.ones([N] * 3), 1, rows[0]))

    def trace(inputs):
        on_replicas(strategy, step, inputs, [], Manner(True), SplitStep([]))
        raise StopIteration  # The function is never finished, so nothing needs a kernel.

    with scope(2) as strategy, pytest.raises(StopIteration):
        runtime.compile(trace, [ArraySpec(tf.float32, (None,))])


@pytest.mark.parametrize("kind", op_cases.ONLY_TRACED)
def test_the_rows_are_on_the_axis_whose_size_tensorflow_cannot_infer(kind):
    def check(x):
        for result in op_cases.ONLY_TRACED[kind](x):
            layout = replica_context.current().follower.layout_of(result)
            assert layout == Rows(result.shape.as_list().index(None))

    trace_only(check)


@pytest.mark.parametrize("kind", op_cases.REFUSED)
def test_a_tpus_own_exchanges_are_refused(kind):
    with pytest.raises(tfcompat.UnsupportedError, match=kind):
        trace_only(op_cases.REFUSED[kind])


def test_each_rule_has_a_case():
    tried = {*(case.kind for case in CASES), *op_cases.ONLY_TRACED, *op_cases.REFUSED}
    assert set(RULES) - tried == set()
