"""The names and module paths of earlier releases."""

import pytest

from tests.support.behaving import behaving_as, prepared, python, run_script
from tests.support.marks import newest_line, only_on, outside_ci
from tfcompat._releases import KERAS2_LINES


@pytest.mark.parametrize(
    "line",
    [
        pytest.param(line, marks=newest_line if line in ("1.15", "2.4") else outside_ci)
        for line in KERAS2_LINES
    ],
)
def test_every_public_name_resolves(line):
    printed = python("-m", "tests.support.lost_names", line, **prepared(line)).stdout
    count, *lost = printed.splitlines()[-1].split()
    assert int(count) > 1900 and lost == []


@only_on("2.8", "2.15")
def test_all_paths_lead_to_one_keras(tmp_path):
    code = """
        import importlib.util, pickle
        from unittest import mock
        import keras
        import tensorflow as tf
        from keras.engine.base_layer import Layer
        from keras.layers.core import *
        from tensorflow.keras.optimizers import Adam
        from tensorflow.python.keras.engine import data_adapter
        from tensorflow.python.keras.layers.recurrent_v2 import LSTM
        from tensorflow.python.keras.models import Model
        from tensorflow.python.keras.optimizer_v2.adam import Adam as InnerAdam
        from tensorflow.python.training.tracking.base import Trackable

        assert Dense is keras.layers.Dense is tf.keras.layers.Dense and LSTM is tf.keras.layers.LSTM
        assert Model is keras.Model is tf.keras.Model and issubclass(Model, (Layer, Trackable))
        assert Adam is InnerAdam is tf.optimizers.Adam is type(keras.optimizers.get("adam"))
        assert pickle.loads(b"ckeras.layers.core\\nDense\\n.") is Dense
        assert importlib.util.find_spec("keras.layers.nothing") is None
        real = importlib.import_module(data_adapter.DataHandler.__module__)
        before = real.select_data_adapter
        with mock.patch.object(data_adapter, "select_data_adapter", len):
            assert real.select_data_adapter is len
        assert real.select_data_adapter is before
        result = [tf.__version__, tf.keras.__version__, keras.__version__]
    """
    assert run_script(tmp_path, code, **behaving_as("2.4")) == ["2.4.4", "2.4.0", "2.4.0"]


@newest_line
def test_what_is_gone_names_its_successor(tmp_path):
    code = """
        import tensorflow as tf
        import tfcompat
        from tensorflow.keras.utils import multi_gpu_model

        from tensorflow.contrib.framework.python.ops import arg_scope

        assert callable(arg_scope) and tf.contrib.opt.LazyAdamOptimizer
        parts = "crf data framework legacy_seq2seq lookup opt rnn seq2seq tpu training".split()
        result = [any(hasattr(getattr(tf.contrib, part), "nothing") for part in parts)]
        for code in (
            "multi_gpu_model(None, 2)",
            "tf.contrib.cudnn_rnn.CudnnLSTM",
            "from tensorflow.contrib.quantize import create_eval_graph",
            "import tensorflow.contrib.tensor_forest",
            "tfcompat.fit_dataset(None, [1])",
            "tfcompat.set_deterministic(0)",
            "tfcompat.strategy_scope().__enter__()",
            "tfcompat.run_replica(len)",
            "tf.estimator.RunConfig(train_distribute=tf.distribute.get_strategy())",
        ):
            try:
                exec(code)
            except tfcompat.UnsupportedError as error:
                result.append(str(error))
    """
    has_it, *messages = run_script(tmp_path, code, **behaving_as("1.15"))
    words = ["MirroredStrategy", "tf.keras.layers.LSTM", "model-optimization", "--tf 1.15"]
    words += ["behaves as 1.15"] * 4 + ["distribution strategy"]
    assert not has_it and len(messages) == len(words)
    assert all(word in message for word, message in zip(words, messages)), messages
