"""The MNIST reader of TensorFlow's tutorials, which no library has kept. It draws as that did."""

from __future__ import annotations

import gzip
import importlib
import os
import urllib.request
from typing import IO, Any, NamedTuple

import numpy as np

from tfcompat._common.files import replacing
from tfcompat._errors import InputError

_v1: Any = importlib.import_module("tensorflow.compat.v1")
DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"


class DataSet:
    """Images with their labels, handed out in batches."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: object = "float32",
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        if fake_data:
            raise InputError("fake_data is not supported. Make arrays of ones for a DataSet.")
        # Without a seed of the graph or of its own, this seeds NumPy at random, as it did then.
        np.random.seed(_v1.get_seed(seed)[seed is not None])
        images = images.reshape(len(images), np.prod(images.shape[1:])) if reshape else images
        if _v1.as_dtype(dtype) != _v1.uint8:
            images = images.astype(np.float32) * np.float32(1 / 255)
        self._images, self._labels, self._num_examples = images, labels, len(images)
        self._epochs_completed = self._index_in_epoch = 0

    images = property(lambda self: self._images)
    labels = property(lambda self: self._labels)
    num_examples = property(lambda self: self._num_examples)
    epochs_completed = property(lambda self: self._epochs_completed)

    def next_batch(self, batch_size: int, *, shuffle: bool = True) -> tuple[Any, Any]:
        """Take the next rows. A batch that passes the end goes on in the next epoch's order."""
        if shuffle and not (self._epochs_completed or self._index_in_epoch):
            self._shuffle()
        images, labels = self._take(batch_size)
        if len(images) == batch_size:
            return images, labels
        self._epochs_completed, self._index_in_epoch = self._epochs_completed + 1, 0
        if shuffle:
            self._shuffle()
        more_images, more_labels = self._take(batch_size - len(images))
        return np.concatenate([images, more_images]), np.concatenate([labels, more_labels])

    def _take(self, count: int) -> tuple[Any, Any]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch += count
        return self._images[rows], self._labels[rows]

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]


class Datasets(NamedTuple):
    """The three parts of MNIST."""

    train: DataSet
    validation: DataSet
    test: DataSet


def _read_idx(file: IO[bytes], rank: int) -> Any:
    try:
        data = gzip.decompress(file.read())
        magic, *shape = np.frombuffer(data, ">u4", rank + 1)
        if magic == 0x800 + rank:
            return np.frombuffer(data, np.uint8, offset=4 * (rank + 1)).reshape(shape)
    except (OSError, EOFError, ValueError):
        pass
    raise InputError(f"{file.name} is no whole MNIST file. Delete it, so that it is fetched again.")


def extract_images(file: IO[bytes]) -> Any:
    """Read a compressed file of images."""
    return _read_idx(file, 3)[..., None]


def extract_labels(file: IO[bytes], one_hot: bool = False, num_classes: int = 10) -> Any:
    """Read a compressed file of labels."""
    labels = _read_idx(file, 1)
    return np.eye(num_classes)[labels] if one_hot else labels


def read_data_sets(
    train_dir: str,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: object = "float32",
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str = DEFAULT_SOURCE_URL,
) -> Datasets:
    """Read MNIST from a folder, after fetching the files that are not there."""

    def opened(name: str) -> IO[bytes]:
        path = os.path.join(train_dir, name)
        if not os.path.exists(path):
            with urllib.request.urlopen((source_url or DEFAULT_SOURCE_URL) + name) as source:
                with replacing(path) as target:
                    target.write(source.read())
        return open(path, "rb")

    def read(part: str) -> tuple[Any, Any]:
        with opened(f"{part}-images-idx3-ubyte.gz") as images:
            with opened(f"{part}-labels-idx1-ubyte.gz") as labels:
                return extract_images(images), extract_labels(labels, one_hot)

    (images, labels), test, first = read("train"), read("t10k"), validation_size
    if not 0 <= first <= len(images):
        raise InputError(f"validation_size must lie between 0 and {len(images)}, not at {first}.")
    parts = ((images[first:], labels[first:]), (images[:first], labels[:first]), test)
    return Datasets(*(DataSet(*part, fake_data, one_hot, dtype, reshape, seed) for part in parts))
