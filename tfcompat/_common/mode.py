"""Name what a model's step does."""

import enum


class Mode(enum.Enum):
    """Training, evaluation or prediction. As text, each is the word in Keras's names."""

    TRAIN = "train"
    TEST = "test"
    PREDICT = "predict"

    def __str__(self) -> str:
        return self.value

    @property
    def step_method(self) -> str:
        """The name of the model's method that handles one batch."""
        return f"{self.value}_step"
