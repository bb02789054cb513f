"""What rules know of a file, and what they have to say about it."""

from __future__ import annotations

from tfcompat._loading.description import Description
from tfcompat._platform.versions import major_minor


class Context:
    """One loading of one file."""

    def __init__(self, saved: Description, trust: bool, plain: bool) -> None:
        """With ``plain``, the model is to do without tfcompat wherever it can."""
        self.trust, self.plain, self.notes = trust, plain, saved.notes
        #: The line of the Keras that saved it. That of ``tf.keras`` is TensorFlow's from 2.5 on.
        self.keras = major_minor(saved.keras)
        self.version = saved.keras
        self.from_keras3 = self.keras >= (3,)
        self.from_standalone = self.keras < (2, 4) and not saved.keras.endswith("tf")


class NoEqual(Exception):
    """A part of the model cannot be built here. The text says why, and what to do."""
