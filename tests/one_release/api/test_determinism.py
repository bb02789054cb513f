"""``set_deterministic``."""

import hashlib
import os
import random

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import reference
from tests.support.isolation import python
from tests.support.keras import FEW, fit, layers, scope
from tests.support.marks import main_lines
from tfcompat._platform import kernels
from tfcompat._platform.tf import has


def train(replicas):
    """A digest of the weights after training with dropout, shuffling and random data."""
    x, y = reference.data(80)
    x = x + np.random.normal(size=x.shape) + random.random()
    with scope(replicas):
        model = tf.keras.Sequential(
            [layers.Dense(8, input_shape=(5,)), layers.Dropout(0.5), layers.Dense(3, "softmax")]
        )
        model.compile("sgd", "sparse_categorical_crossentropy")
    fit(model, x, y, batch_size=5, epochs=2, shuffle=True)
    return hashlib.sha256(b"".join(w.tobytes() for w in model.get_weights())).hexdigest()


def seeded_runs(seeds, replicas):
    digests = []
    for seed in seeds:
        if has.sessions:
            tf.keras.backend.clear_session()
        tfcompat.set_deterministic(seed)
        digests.append(train(replicas))
    return digests


@main_lines
def test_same_seed_same_bits_in_one_process_and_in_two(fresh):
    first, again, other = fresh(seeded_runs, [1, 1, 2], 1)
    assert first == again != other
    before_the_import = python(
        "import sys, tfcompat\n"
        "assert 'tensorflow' not in sys.modules\n"
        "tfcompat.set_deterministic(1)\n"
        "from tests.one_release.api.test_determinism import train\n"
        "print(train(1))"
    )
    assert before_the_import.split()[-1] == first


def test_same_bits_on_replicas(fresh):
    assert fresh(seeded_runs, [1], FEW) == fresh(seeded_runs, [1], FEW)


def seed_then_clear():
    tfcompat.set_deterministic(1)
    tf.keras.backend.clear_session()
    return train(1)


def test_the_seed_outlives_clear_session(fresh):
    assert fresh(seed_then_clear) == fresh(seed_then_clear)


def switches(ops):
    report = tfcompat.set_deterministic(np.int64(7), ops=ops)
    if has.op_determinism:
        from tensorflow.python.framework.config import is_op_determinism_enabled

        return is_op_determinism_enabled(), str(report)
    return os.environ.get("TF_DETERMINISTIC_OPS") == "1", str(report)


def test_kernels_are_switched_only_if_asked_and_the_report_says_so(fresh):
    (on, with_ops), (off, without) = fresh(switches, True), fresh(switches, False)
    assert on and not off
    name = "enable_op_determinism" if has.op_determinism else "TF_DETERMINISTIC_OPS"
    assert name in with_ops.split("Not covered")[0] and name not in without
    assert "Seed 7" in without and "ops=False" in without.split("Not covered")[1]


def test_the_extreme_seeds_are_accepted():
    for seed in (0, 2**32 - 1):
        tfcompat.set_deterministic(seed, ops=False)
        assert np.random.random_sample() == np.random.RandomState(seed).random_sample()
        assert np.isfinite(
            float(
                tfcompat.run_replica(
                    lambda: tf.random.normal([]),
                    reduce="sum",
                    strategy=tfcompat.get_strategy("cpu"),
                )
            )
        )


def bias_gradient(layout):
    report = tfcompat.set_deterministic(1)
    values, kinds = np.arange(24.0, dtype="float32").reshape(2, 2, 3, 2), set()

    def step(x):
        bias = tf.zeros(2)
        with tf.GradientTape() as tape:
            tape.watch(bias)
            total = tf.nn.bias_add(x, bias, layout) * x
        gradient = tape.gradient(total, bias)
        kinds.update(op.type for op in gradient.graph.get_operations())
        return gradient

    gradient = np.asarray(tfcompat.run_replica(step, (values,), reduce="sum"))
    assert np.array_equal(gradient, values.sum((0, 1, 2) if layout == "NHWC" else (0, 2, 3)))
    return kinds, str(report)


@pytest.mark.skipif(has.deterministic_ops_variable, reason="this release sees to it itself")
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_bias_add_has_the_gradient_that_nvidias_patch_gives_it(fresh, layout):
    kinds, report = fresh(bias_gradient, layout)
    assert "Sum" in kinds and "BiasAddGrad" not in kinds and "bias_add as a plain sum" in report


def xla_beside_a_gpu(ops):
    tfcompat.set_deterministic(1, ops=ops)
    with scope():
        model = tf.keras.Sequential([layers.InputLayer((4, 1)), layers.MaxPool1D()])
        tf.config.list_physical_devices = lambda *_: [tf.config.PhysicalDevice("/GPU:0", "GPU")]
        model.compile("sgd", "mse")
    return model.jit_compile


@pytest.mark.skipif(not has.keras3, reason="only Keras 3 turns XLA on by itself")
def test_determinism_keeps_xla_off(fresh):
    assert fresh(xla_beside_a_gpu, False) and not fresh(xla_beside_a_gpu, True)


def remedies(messages):
    tfcompat.set_deterministic(1)
    said = []
    for message in messages:
        with pytest.raises(Exception) as caught, kernels.explained():
            raise tf.errors.UnimplementedError(None, None, message)  # As only a GPU's kernel would.
        said.append(str(caught.value) if caught.type is tfcompat.UnsupportedError else None)
    return said


def test_a_refusing_kernel_gets_its_remedy(fresh):
    resize, bincount, pooling, other = fresh(
        remedies,
        [
            "A deterministic GPU implementation of ResizeNearestNeighborGrad is not available.",
            "Detected at:\nDeterminism is not yet supported in GPU implementation of Bincount.",
            "GPU MaxPool gradient ops do not yet have a deterministic XLA implementation.",
            'File "deterministic.py", in set_deterministic\nCast string to float is not supported',
        ],
    )
    assert "tfcompat.layers.UpSampling2D" in resize and "Leave jit_compile out" in pooling
    assert '("Determinism is not yet' in bincount and "ops=False" in bincount and other is None
