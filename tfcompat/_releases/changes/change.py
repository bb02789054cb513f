"""One entry of the catalogue."""

from __future__ import annotations

import textwrap
from typing import NamedTuple

from tfcompat._releases import LINES, RELEASES

#: Each program runs after these lines.
PRELUDE = """\
import random
import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import backend as K, layers

random.seed(1)
np.random.seed(2)
tf.compat.v1.set_random_seed(3)
x, y = np.float32([[1], [2], [3], [4]]), np.zeros((4, 1), "float32")
padded = np.float32([[[1], [2], [0]]])


def line(optimizer="sgd", loss="mse", **options):
    dense = layers.Dense(1, use_bias=False, kernel_initializer="ones", input_shape=(1,))
    model = keras.Sequential([dense])
    model.compile(optimizer, loss, **options)
    return model


def on_steps(function):  # It gets three steps, and the same with their zeros masked.
    steps = keras.Input((3, 1))
    return keras.Model(steps, function(steps, layers.Masking()(steps)))


def pool(steps):
    return layers.GlobalAveragePooling1D()(steps)


def show(model, data=padded):
    print(model.predict(data, verbose=0).ravel())
"""


class Change(NamedTuple):
    """Something that one release does otherwise than the release before it."""

    name: str
    #: The first line that has it. For a change in Python or NumPy, the first whose pins have it.
    release: str
    summary: str
    #: The address of a page, or the path of a source file that shows it, within its repository.
    source: str
    #: Prints something else from that line on.
    code: str
    #: The first line that did what the line before ``release`` does.
    since: str = LINES[0]
    #: It is undone for every line, since it came with a patch, or with Python or NumPy.
    any_line: bool = False
    #: The first line that has gone back to what was before.
    until: str | None = None

    @property
    def is_of_keras3(self) -> bool:
        """Whether only Keras 3 has it, and ``tf_keras`` on the same line does not."""
        return self.source.startswith("keras/src/")

    @property
    def program(self) -> str:
        """A tiny program that shows it, to be run after ``PRELUDE``."""
        return textwrap.dedent(self.code).strip() + "\n"

    @property
    def last_without(self) -> str:
        """The line before it."""
        return LINES[LINES.index(self.release) - 1]

    @property
    def link(self) -> str:
        """Where to read more."""
        if self.source.startswith("https:"):
            return self.source
        repository = {
            "keras": "keras-team/keras",
            "tf_keras": "keras-team/tf-keras",
            "tensorflow": "tensorflow/tensorflow",
        }[self.source.partition("/")[0]]
        tag = "v2.13.1" if self.release == "2.13" else f"v{self.release}.0"
        if self.is_of_keras3:
            tag = f"v{next(r for r in RELEASES if r.line == self.release).pinned()['keras']}"
        return f"https://github.com/{repository}/blob/{tag}/{self.source}"

    def came_after(self, line: str) -> bool:
        """Whether a program for that line may count on what was before."""
        return self.any_line or LINES.index(self.since) <= _position(line) < _position(self.release)

    def is_in(self, line: str) -> bool:
        """Whether an installation of that line may have it."""
        if self.until and _position(self.until) <= _position(line):
            return False
        return self.any_line or _position(self.release) <= _position(line)

    def __repr__(self) -> str:
        return f"<{self.name} ({self.release})>"


def _position(line: str) -> int:
    return LINES.index(line) if line in LINES else len(LINES)


def notes(line: str) -> str:
    """The address of a release's notes."""
    return f"https://github.com/tensorflow/tensorflow/releases/tag/v{line}.0"
