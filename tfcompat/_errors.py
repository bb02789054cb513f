"""The errors that tfcompat raises. Each message names the cause and the remedy."""


class TfCompatError(Exception):
    """The base of all tfcompat errors."""

    # AutoGraph would otherwise replace the error by one of its own type.
    ag_pass_through = True


class InputError(TfCompatError, ValueError):
    """An argument, the data or the model cannot be used as given."""


class DeviceError(TfCompatError, RuntimeError):
    """The requested devices are missing, or can no longer be configured."""


class UnsupportedError(TfCompatError, RuntimeError):
    """The installed TensorFlow cannot do what was asked."""


class LoaderError(TfCompatError, RuntimeError):
    """A process that loads batches has died, or cannot send what it has."""


class CheckpointError(InputError):
    """A checkpoint is missing, damaged, too new, or does not fit what it is loaded into."""


class TensorFlowNotFoundError(TfCompatError, ImportError):
    """TensorFlow is not installed, or cannot be imported."""


class TpuNotFoundError(TfCompatError, ValueError):
    """Nothing points at a TPU. A ``ValueError``, like TensorFlow's own in this case."""


class TpuError(DeviceError):
    """A TPU is there, but cannot be used. Never a ``ValueError``, which scripts take for no TPU."""


class ModelFileError(InputError):
    """A saved model is missing, damaged or unsafe, or has parts that cannot be built here."""


class ModelFileNotFoundError(ModelFileError, FileNotFoundError):
    """A saved model is missing. It is an ``OSError`` too, like Keras's own in this case."""
