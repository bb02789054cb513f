"""What we would hand to a GPU: the settings, and the graph. No GPU runs it."""

import importlib

import numpy as np
import pytest
import tensorflow as tf

import tfcompat
from tests.support import gpus
from tests.support.keras import layers, scope
from tests.support.marks import main_lines
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import has


def count_visible_gpus():
    config, (first, *_) = tf.config.experimental, gpus.list_gpus(3)
    counts = [runtime.gpu_count()]
    config.set_visible_devices([first], "GPU")
    counts.append(runtime.gpu_count())
    with pytest.raises(tfcompat.DeviceError, match="TensorFlow sees 1"):
        tfcompat.get_strategy("gpu", replicas=2)
    config.set_virtual_device_configuration(first, [config.VirtualDeviceConfiguration(100)] * 2)
    counts.append(runtime.gpu_count())
    config.set_visible_devices([], "GPU")
    return [*counts, runtime.gpu_count(), tfcompat.get_strategy().num_replicas_in_sync]


@pytest.mark.skipif(not has.config_api, reason="1.13 has no tf.config")
def test_only_visible_gpus_count(fresh):
    assert fresh(count_visible_gpus) == [3, 1, 2, 0, 1]


def options_of_our_session(through_session):
    v1 = tf.compat.v1
    if through_session:
        options = {"allow_growth": True, "per_process_gpu_memory_fraction": 0.25}
        config = v1.ConfigProto(gpu_options=options, intra_op_parallelism_threads=1)
        v1.keras.backend.set_session(v1.Session(config=config))
        strategy = runtime.mirrored([f"/device:CPU:{n}" for n in range(2)])
    else:
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.experimental.set_memory_growth(gpus.list_gpus(1)[0], True)
        strategy = tfcompat.get_strategy("cpu", replicas=2)
    with tfcompat.strategy_scope(strategy):
        config = v1.keras.backend.get_session()._config
    options = config.gpu_options
    found = options.allow_growth, config.intra_op_parallelism_threads, config.device_count["CPU"]
    return (*found, options.per_process_gpu_memory_fraction)


@pytest.mark.skipif(not has.sessions, reason="there is no session")
def test_our_session_keeps_the_users_options(fresh):
    assert fresh(options_of_our_session, True) == (True, 1, 2, 0.25)
    if has.config_api:
        assert fresh(options_of_our_session, False) == (True, 1, 2, 0)


@pytest.mark.skipif(not has.tensor_float_32, reason="this release has no TensorFloat-32")
@pytest.mark.parametrize("before", [False, True])
def test_portable_mode_has_tensor_float_32_off_while_it_lasts(before):
    config = tf.config.experimental
    config.enable_tensor_float_32_execution(before)
    tfcompat.set_deterministic(0, ops=False, portable=True)
    assert not config.tensor_float_32_execution_enabled()
    tfcompat.set_deterministic(0, ops=False)
    assert config.tensor_float_32_execution_enabled() == before


@main_lines
@pytest.mark.parametrize("kind", ["Dropout", "GaussianNoise", "reflect", "wrap", "constant"])
def test_nothing_as_large_as_an_image_is_left_to_the_host(kind):
    tfcompat.set_deterministic(0, ops=False, portable=True)
    made = []
    with scope():
        is_keras = hasattr(layers, kind)
        layer = getattr(layers, kind)(0.5) if is_keras else tfcompat.layers.RandomRotation(1, kind)

    def step(x):
        before = len(x.graph.get_operations())
        changed = layer(x, training=True)
        made.extend(x.graph.get_operations()[before:])
        return changed

    with scope():
        tfcompat.run_replica(step, (np.ones((2, 8, 8, 1), "float32"),))
    sizes = {
        (output.shape.num_elements() or 0, output.dtype) for op in made for output in op.outputs
    }
    assert (128, tf.int64) in sizes
    assert max(size for size, dtype in sizes if dtype == tf.int32) < 64
    assert "FloorMod" not in {op.type for op in made}  # Old releases have none on a GPU.


@pytest.mark.skipif(not has.keras3, reason="Keras 2 chooses cuDNN when a layer is made")
@pytest.mark.parametrize(
    ("settings", "portable", "xla", "expected"),
    [
        ({}, False, False, True),
        ({}, False, True, False),
        ({"dropout": 0.5}, True, False, True),
        ({"recurrent_dropout": 0.5}, True, False, False),
    ],
)
def test_cudnn_only_where_it_can_run(monkeypatch, settings, portable, xla, expected):
    rnn = importlib.import_module("keras.src.backend.tensorflow.rnn")

    def cudnn(*_):
        taken.append(True)
        raise NotImplementedError  # Keras then goes on with plain ops.

    taken = []
    tfcompat.set_deterministic(0, ops=False, portable=portable)
    with scope():
        layer = layers.LSTM(2, recurrent_activation="sigmoid", **settings)
        layer.build((None, 3, 2))
        monkeypatch.setattr(rnn, "_is_gpu_available", lambda: True)
        monkeypatch.setattr(rnn, "_cudnn_lstm", cudnn)
        step = tf.function(lambda x: layer(x, training=False), jit_compile=xla)
        tfcompat.run_replica(step, batch=np.ones((2, 3, 2)))
    assert bool(taken) == expected


def test_sums_through_nccl_are_widened_packed_by_dtype_and_run_on_all_devices():
    from tensorflow.python.distribute import cross_device_ops

    class Recording(cross_device_ops.CrossDeviceOps):
        """Adds on one device, and notes what NCCL would get."""

        def batch_reduce(self, op, pairs, *args, **kwargs):
            packs.append({runtime.components(strategy, value)[0].dtype for value, _ in pairs})
            return plain.batch_reduce(op, pairs, *args, **kwargs)

    packs, plain = [], tfcompat.get_strategy("cpu", replicas=2).extended._cross_device_ops
    strategy = tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"], Recording())
    dtypes = [tf.int32, tf.float32, tf.uint8, tf.float32]

    def step():
        sums = runtime.all_sum([tf.constant(3, dtype) for dtype in dtypes])
        assert len(sums[1].op.control_inputs) >= 2
        return sums

    sums = [np.asarray(each) for each in tfcompat.run_replica(step, strategy=strategy)[0]]
    assert sums == [6] * 4 and [tf.as_dtype(each.dtype) for each in sums] == dtypes
    assert packs == [{tf.int64}, {tf.float32}]
