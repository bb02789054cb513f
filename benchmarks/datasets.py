"""Each kind of call on a ``tf.data.Dataset``, beside Keras's own. Times are in seconds a call."""

from __future__ import annotations

import functools
import tempfile
from typing import Any, Callable, Mapping

import numpy as np
import tensorflow as tf

import tfcompat
from benchmarks import by_hand, growth, models
from benchmarks.timing import Samples, interleaved, seconds
from tfcompat._platform.generations import runtime
from tfcompat._platform.tf import has

ROWS, BATCH = 16_384, 32
#: The side of an image in a batch of floats, and of one in a JPEG file.
LARGE, SMALL = 224, 64
PHOTOS = 512


class _Watcher(tf.keras.callbacks.Callback):
    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        pass


def _race(calls: Mapping[str, Callable[[], Any]], rounds: int) -> Samples:
    def timed(call: Callable[[], Any]) -> dict[str, float]:
        return {"later": seconds(call)}

    for call in calls.values():
        seconds(call)
    return interleaved({n: functools.partial(timed, call) for n, call in calls.items()}, rounds + 2)


def _fits(build: Callable[..., Any], data: Any, tuned: bool = False, **options: Any) -> Any:
    options["verbose"] = 0
    calls = {
        "tfcompat": functools.partial(tfcompat.fit_dataset, build(), data, **options),
        "Keras": functools.partial(build().fit, data, **options),
    }
    if tuned and not has.sessions:
        model = build(steps_per_execution=by_hand.GROUP)
        calls["steps_per_execution"] = functools.partial(model.fit, data, **options)
    return calls


def _rows(count: int = ROWS) -> Any:
    return tf.data.Dataset.from_tensor_slices(models.table(count)).batch(BATCH).cache().prefetch(2)


def table(rounds: int) -> Samples:
    """The small MLP."""
    data = _rows()
    calls = _fits(models.mlp, data, tuned=True)
    if not has.sessions:
        calls["bare loop"] = by_hand.bare_pass(models.mlp(), data)
    return _race(calls, rounds)


def watched(rounds: int) -> Samples:
    """With a callback that sees each batch."""
    return _race(_fits(models.mlp, _rows(ROWS // 2), callbacks=[_Watcher()]), rounds)


def replicas(rounds: int) -> Samples:
    """On four CPU devices."""
    with tfcompat.strategy_scope("cpu", replicas=4):
        calls = _fits(models.mlp, _rows(ROWS // 2), tuned=True)
    return _race(calls, rounds)


def _inference(ours: Callable[..., Any], method: str, rounds: int) -> Samples:
    model, data = models.mlp(), _rows()
    calls = {"tfcompat": functools.partial(ours, model), "Keras": getattr(model, method)}
    return _race({n: functools.partial(call, data, verbose=0) for n, call in calls.items()}, rounds)


evaluate = functools.partial(_inference, tfcompat.evaluate_dataset, "evaluate")
predict = functools.partial(_inference, tfcompat.predict_dataset, "predict")


def images(rounds: int) -> Samples:
    """Little arithmetic on much data, so that the input's cost shows as on an accelerator."""
    x = np.random.rand(64, LARGE, LARGE, 3).astype("float32")
    data = tf.data.Dataset.from_tensors((x, np.arange(64) % 10)).repeat(30).prefetch(2)
    return _race(_fits(functools.partial(models.pooled, LARGE), data), rounds)


def photos(rounds: int) -> Samples:
    """A TFRecord file of JPEGs, decoded for a convolutional network."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/photos.tfrecord"
        _write_photos(path)

        def data(times: int) -> Any:
            records = tf.data.TFRecordDataset([path] * times)
            return records.map(_decoded, 2).batch(BATCH).prefetch(2)

        calls = _fits(functools.partial(models.photo_network, SMALL), data(1))
        samples = _race(calls, rounds)
        for name, times in (("tfcompat", 1), ("10x", 10)):
            fit = functools.partial(calls["tfcompat"].func, calls["tfcompat"].args[0], data(times))
            peak = growth.peak(functools.partial(fit, verbose=0))
            samples.setdefault(name, {})["bytes"] = [peak]
    return samples


def _write_photos(path: str) -> None:
    pixels = np.random.randint(256, size=(16, SMALL, SMALL, 3), dtype="uint8")
    files = runtime.evaluate([tf.image.encode_jpeg(each) for each in pixels])
    with tf.io.TFRecordWriter(path) as writer:
        for index in range(PHOTOS):
            example = tf.train.Example()
            example.features.feature["image"].bytes_list.value.append(files[index % len(files)])
            example.features.feature["label"].int64_list.value.append(index % 10)
            writer.write(example.SerializeToString())


def _decoded(record: Any) -> tuple[Any, Any]:
    kinds = {"image": tf.string, "label": tf.int64}
    found = tf.io.parse_single_example(
        record, {name: tf.io.FixedLenFeature([], kind) for name, kind in kinds.items()}
    )
    image = tf.reshape(tf.image.decode_jpeg(found["image"], 3), [SMALL, SMALL, 3])
    return tf.cast(image, tf.float32) / 255, found["label"]
