"""From a path to a model."""

from __future__ import annotations

import contextlib
import logging
from pathlib import Path
from typing import Any, Mapping, NamedTuple

from tfcompat._errors import ModelFileError
from tfcompat._loading import budget, folding, graph_model, limits, readers
from tfcompat._loading.building import Builder, Unbuildable
from tfcompat._loading.compiling import Compiler
from tfcompat._loading.context import Context
from tfcompat._loading.description import Description
from tfcompat._loading.places import Local
from tfcompat._loading.signatures import Signatures
from tfcompat._loading.weights import Pairing
from tfcompat._platform import own_variables
from tfcompat._platform.internals import scoped_objects
from tfcompat._platform.meanings.rules import of_keras
from tfcompat._platform.tf import tf
from tfcompat._portable.defaults import as_saved


class Request(NamedTuple):
    """The arguments of ``load_model``."""

    custom: Mapping[str, Any]
    compile: bool
    trust: bool
    #: Whether the model is to do without tfcompat wherever it can.
    plain: bool = False


class _Graph(NamedTuple):
    """A SavedModel that can be loaded later. It keeps a fetched copy alive."""

    place: Local | None
    folder: Path
    trust: bool

    def load(self) -> Any:
        with limits.blaming(str(self.folder)):
            return graph_model.opened(self.folder, self.trust)[0]


def load(source: Any, request: Request) -> tuple[Any, Description]:
    """Load a path or an open HDF5 file.

    Gives the model, and the description whose notes have been logged as warnings.
    """
    is_path = isinstance(source, str)
    path = source if is_path else source.file.filename if source else "The HDF5 file"
    with limits.blaming(path), contextlib.ExitStack() as stack:
        place = Local(path) if is_path else None
        saved = (
            readers.read(place.path, stack, request.trust) if place else readers.read_open(source)
        )
        try:
            model, pairing = _from_layers(saved, request)
            if saved.graph and tf.executing_eagerly():
                graph = _Graph(place, Path(saved.graph).absolute(), request.trust)
                weights = {array.name: each for each, array in pairing.pairs.values()}
                vars(model)["signatures"] = Signatures(graph.load, weights)
        except Unbuildable as error:
            if saved.graph is None or not tf.executing_eagerly():
                raise
            model = graph_model.load(Path(saved.graph), saved.root, request.trust)
            saved.calls_graph = True
            saved.notes[:] = [
                "The model calls the stored graph, as in prediction, and is not compiled. To get "
                f"its layers:{error.listing}"
            ]
    for note in dict.fromkeys(saved.notes):
        logging.getLogger("tfcompat").warning("%s: %s", path, note)
    return model, saved


def _from_layers(saved: Description, request: Request) -> tuple[Any, Pairing]:
    if saved.root is None:
        raise Unbuildable(["It lacks Keras's metadata; load what model.save wrote"])
    if saved.keras.startswith(("0.", "1.")):
        raise ModelFileError(
            f"Keras {saved.keras} saved it, and only files from Keras 2.0 on can be read. Load it "
            "with keras==2.2.4 on TensorFlow 1.13, as `tfcompat run` does, and save it again."
        )
    context = Context(saved, request.trust, request.plain)
    builder = Builder(request.custom, context)
    # Wrappers copy their layers by way of a config.
    with tf.keras.utils.custom_object_scope({**scoped_objects(), **request.custom}), as_saved():
        is_keras_3 = of_keras(saved.root.as_keras or saved.keras).keras3
        variables = contextlib.nullcontext() if is_keras_3 else own_variables.patches.applied()
        with budget.Budget(saved.root).enforced(), variables:
            model = builder.build(saved.root)
        pairing = Pairing(saved.root, model, builder.members)
        pairing.assign()
        is_rescaled = request.plain and folding.fold_hard_sigmoids(model)
        if is_rescaled:
            context.notes.append(
                "This Keras's hard_sigmoid has another slope, so the weights before it are scaled. "
                "The predictions stay, but an optimizer starts without its state."
            )
        if request.compile and saved.training:
            compiler = Compiler(model, builder.objects, context)
            compiler.compile(saved.training, pairing, with_state=not is_rescaled)
    return model, pairing
