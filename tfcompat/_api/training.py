"""``fit_dataset``, ``evaluate_dataset`` and ``predict_dataset``."""

from __future__ import annotations

import contextlib
import functools
import os
from numbers import Real
from typing import TYPE_CHECKING, Any, Container, Iterator, Mapping, Sequence

from tfcompat._common.checks import count, optional_count, optional_flag, optional_steps
from tfcompat._common.mode import Mode
from tfcompat._errors import InputError
from tfcompat._platform.protocols import Model

if TYPE_CHECKING:
    from tfcompat._input.indexed import Loading


def fit_dataset(
    model: Any,
    x: Any,
    y: Any = None,
    *,
    batch_size: int | None = None,
    epochs: int = 1,
    steps_per_epoch: int | None = None,
    validation_data: Any = None,
    validation_split: float = 0.0,
    validation_steps: int | None = None,
    validation_freq: int | Container[int] = 1,
    validation_batch_size: int | None = None,
    shuffle: bool = True,
    callbacks: Sequence[Any] | None = None,
    verbose: int | str = "auto",
    class_weight: Mapping[Any, Any] | None = None,
    sample_weight: Any = None,
    initial_epoch: int = 0,
    workers: int = 1,
    max_queue_size: int = 10,
    use_multiprocessing: bool = False,
    worker_timeout: float | None = None,
    jit_compile: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    restore_optimizer: bool | None = None,
) -> Any:
    """Train a compiled model, under the strategy that it was built under.

    On one device this trains as the release's own ``model.fit`` does. On several replicas it
    makes the same updates as on one, short batches included. The keywords are ``fit``'s.

    Args:
        model: A compiled ``tf.keras.Model``. Its own ``train_step``, written as for one device,
            is honoured on every release.
        x: Arrays (also lists and dicts of them, a DataFrame, ragged and sparse tensors, SciPy
            matrices or h5py datasets); a ``tf.data.Dataset``, which may be distributed; a
            generator or a function that returns one; a ``Sequence`` or a ``PyDataset``.
        y: The targets, if ``x`` is arrays.
        batch_size: Rows in a batch, over all replicas; 32 by default for arrays. A Dataset is
            one of examples if this is given, and of batches if not.
        epochs: The number of the epoch to stop before, counted from 0.
        steps_per_epoch: Batches in an epoch; required for endless data. The data then continues
            from epoch to epoch, and restarts when it ends.
        validation_data: A tuple of arrays, or any other kind of input. It takes precedence over
            ``validation_split``.
        validation_split: The fraction of the rows of arrays to hold out, from their end.
        validation_steps: Batches in a validation. Each starts afresh, except on a generator.
        validation_freq: Validate every so many epochs, or after the listed ones, counted from 1.
        validation_batch_size: By default ``batch_size``.
        shuffle: Shuffle arrays and Sequences, by the seed and the number of epochs that the
            model has trained. Datasets and generators keep their own order.
        callbacks: Keras's, or your own.
        verbose: 0 is silent, 1 or ``"auto"`` shows a bar, and 2 a line for each epoch.
        class_weight: A weight for each class number; a class that is not named weighs 1. For
            several outputs, a dict of those by the output's name. It multiplies ``sample_weight``.
        sample_weight: With arrays; a list or dict for several outputs.
        initial_epoch: The number of the epoch to start with.
        workers: How many of a Sequence's batches are loaded at once. They arrive in order. After
            ``set_deterministic`` workers are processes, and each batch has its own seed, so their
            number does not change the results. With 1, batches are loaded in the calling thread
            while a step runs, and with 0 only between steps.
        max_queue_size: How many batches they may load ahead.
        use_multiprocessing: Use processes also without ``set_deterministic``, and not threads.
        worker_timeout: The seconds after which a worker process that has not given its batch is
            taken to hang. By default that is a minute, or 30 times the slowest batch's time.
        jit_compile: Compile the training step with XLA: on one device on any release, and on
            several from TensorFlow 2.7, unless ``set_deterministic`` was called. A TPU always
            does it.
        checkpoint: A file that is saved after each epoch. If it exists, training goes on from it.
        restore_optimizer: For a checkpoint of a model that was compiled in another way. ``True``
            goes on with the file's optimizer state and learning rate, and ``False`` starts a new
            stage from its weights. By default a new stage follows one that has finished, and a
            run that was cut off is refused.

    Returns:
        Keras's ``History``, with today's keys and Python floats.

    Raises:
        InputError: The model, the data or an argument cannot be used, or a generator is spent.
        LoaderError: A worker has died, or hangs.
        CheckpointError: The checkpoint cannot be written or read, or is another model's.
    """
    from tfcompat._checkpoints import settings
    from tfcompat._devices.cluster import require_trainer
    from tfcompat._input.sources import source_of
    from tfcompat._input.stream import Stream
    from tfcompat._platform.seeds import Use
    from tfcompat._training import fit, validation
    from tfcompat._training.class_weights import ClassWeights
    from tfcompat._training.epoch import Loop
    from tfcompat._training.models import memory_of

    span = range(count("initial_epoch", initial_epoch, 0), count("epochs", epochs, 0))
    batch_size = optional_count("batch_size", batch_size)
    steps = optional_steps("steps_per_epoch", steps_per_epoch)
    validation_batch_size = optional_count("validation_batch_size", validation_batch_size)
    validation_steps = optional_steps("validation_steps", validation_steps)
    validates, level = validation.schedule(validation_freq), _verbosity(verbose)
    loading = _loading(model, workers, max_queue_size, use_multiprocessing, worker_timeout)
    restore_optimizer = optional_flag("restore_optimizer", restore_optimizer)
    require_trainer("train")

    with _running(model, Mode.TRAIN) as strategy, contextlib.ExitStack() as cleanup:
        memory = memory_of(model)
        memory.epochs = max(memory.epochs, span.start)
        cleanup.enter_context(settings.training(model, strategy))
        journal = _journal(model, strategy, checkpoint, span, restore_optimizer)
        cleanup.callback(journal.close)
        source = source_of(x, y, sample_weight, batch_size=batch_size, loading=loading)
        held_out = None
        if validation_split and validation_data is None:
            source, held_out = validation.split(source, validation_split, validation_batch_size)
        class_weights = None if class_weight is None else ClassWeights(class_weight, model)
        stream = Stream(
            source,
            steps,
            "steps_per_epoch",
            Use.TRAINING,
            lambda: memory.epochs,
            shuffle=bool(shuffle),
        )
        cleanup.callback(stream.close)
        stream.require_passes(len(span))
        training = Loop(model, Mode.TRAIN, strategy, stream, jit_compile, class_weights)
        if validation_data is not None:
            held_out = validation.source_of(
                validation_data, validation_batch_size, stream.peek(), batch_size, loading
            )
        validating = None
        if held_out is not None:
            held_back = Stream(
                held_out,
                validation_steps,
                "validation_steps",
                Use.VALIDATION,
                lambda: memory.epochs,
            )
            cleanup.callback(held_back.close)
            validating = Loop(model, Mode.TEST, strategy, held_back)
            validating.stream.require_passes(sum(map(validates, span)))
        cleanup.enter_context(training.announced())
        return fit.fit(
            training,
            validating,
            epochs=span,
            validates=validates,
            callbacks=callbacks,
            verbose=level,
            journal=journal,
        )


def evaluate_dataset(
    model: Any,
    x: Any,
    y: Any = None,
    *,
    batch_size: int | None = None,
    steps: int | None = None,
    sample_weight: Any = None,
    callbacks: Sequence[Any] | None = None,
    verbose: int | str = 0,
    workers: int = 1,
    max_queue_size: int = 10,
    use_multiprocessing: bool = False,
    worker_timeout: float | None = None,
) -> dict[str, float]:
    """Return the loss and the metrics, by name, over every example once.

    Takes the inputs of :func:`fit_dataset`. ``steps`` stops after that many batches. The losses
    come first, then the metrics, as in the list that Keras 2 returns.
    """
    from tfcompat._steps import events
    from tfcompat._training.logs import in_order

    loading = _loading(model, workers, max_queue_size, use_multiprocessing, worker_timeout)
    with _one_pass(model, Mode.TEST, (x, y, sample_weight), batch_size, steps, loading) as loop:
        shown = loop.callbacks_and_bar(callbacks, _verbosity(verbose))
        return events.served("evaluate", model, lambda: in_order(loop.evaluate(*shown), model))


def predict_dataset(
    model: Any,
    x: Any,
    *,
    batch_size: int | None = None,
    steps: int | None = None,
    callbacks: Sequence[Any] | None = None,
    verbose: int | str = 0,
    workers: int = 1,
    max_queue_size: int = 10,
    use_multiprocessing: bool = False,
    worker_timeout: float | None = None,
) -> Any:
    """Return the model's outputs for every example, in order, as NumPy arrays in its structure.

    Takes the inputs of :func:`fit_dataset`, and ignores any targets in them. The model need not
    be compiled. ``steps`` stops after that many batches.
    """
    from tfcompat._steps import events

    loading = _loading(model, workers, max_queue_size, use_multiprocessing, worker_timeout)
    with _one_pass(model, Mode.PREDICT, (x,), batch_size, steps, loading) as loop:
        shown = loop.callbacks_and_bar(callbacks, _verbosity(verbose))
        return events.served("predict", model, lambda: loop.predict(*shown))


@contextlib.contextmanager
def _running(model: Model, mode: Mode) -> Iterator[Any]:
    from tfcompat._devices import strategies
    from tfcompat._training.models import strategy_for

    strategy = strategy_for(model, mode)
    with strategies.scope(strategy):
        yield strategy


@contextlib.contextmanager
def _one_pass(
    model: Model,
    mode: Mode,
    data: tuple[Any, ...],
    batch_size: object,
    steps: object,
    loading: Loading,
) -> Iterator[Any]:
    from tfcompat._input.sources import source_of
    from tfcompat._input.stream import Stream
    from tfcompat._platform.seeds import Use, take
    from tfcompat._training.epoch import Loop

    batch_size, steps = optional_count("batch_size", batch_size), optional_steps("steps", steps)
    with _running(model, mode) as strategy:
        source = source_of(*data, batch_size=batch_size, loading=loading)
        stream = Stream(source, steps, "steps", Use.INFERENCE, lambda: take("inference passes"))
        with contextlib.closing(stream):
            yield Loop(model, mode, strategy, stream)


def _journal(model: Model, strategy: Any, path: object, epochs: range, restore: bool | None) -> Any:
    from tfcompat._training.fit import Journal

    if path is None:
        return Journal()
    from tfcompat._checkpoints import resuming, storage

    return resuming.Checkpointed(model, strategy, storage.checked(path), epochs, restore)


def _loading(
    model: Model, workers: object, max_queue_size: object, use_multiprocessing: object, timeout: Any
) -> Loading:
    from tfcompat._input.indexed import Loading
    from tfcompat._training.inputs import sparse_places

    if timeout is not None and not (isinstance(timeout, Real) and float(timeout) > 0):
        raise InputError(f"worker_timeout must be a positive number of seconds, not {timeout!r}.")
    queue_size = count("max_queue_size", max_queue_size)
    return Loading(
        count("workers", workers, 0),
        queue_size,
        bool(use_multiprocessing),
        None if timeout is None else float(timeout),
        functools.partial(sparse_places, model),
    )


def _verbosity(verbose: object) -> int:
    if verbose not in ("auto", 0, 1, 2):
        raise InputError(f'verbose must be 0, 1, 2 or "auto", not {verbose!r}.')
    return 1 if verbose == "auto" else int(verbose)
