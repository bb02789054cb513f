"""The variables of one training, and how to read and write them without making an op.

On 1.x an op's seed is its position in the graph, so one more would change the script's results.
"""

from __future__ import annotations

from typing import Any, Iterable, Iterator, NamedTuple, Sequence

import numpy as np

from tfcompat._model_state import layer_paths
from tfcompat._platform.generations import framework
from tfcompat._platform.tf import is_variable, tf
from tfcompat._tools.compare.differences import BY_AGE
from tfcompat._tools.compare.recorder import private
from tfcompat._tools.compare.recorder.digests import of_weight

_STATISTICS = ("moving_mean", "moving_variance")


class Weight(NamedTuple):
    """One variable, with its copies on the replicas."""

    path: str
    name: str
    #: How many of the training's other weights are older.
    rank: int
    copies: list[Any]

    @property
    def is_statistic(self) -> bool:
        """Whether no optimizer has a part in its value."""
        return is_moving_statistic(self.copies[0]) or not self.copies[0].trainable


class Weights:
    """They are eager, or live in ``session``."""

    def __init__(self, owners: Sequence[Any], session: Any = None, by_age: bool = False) -> None:
        """Find the weights of some models, layers and variables.

        With ``by_age``, or in a Keras that is not ``tf.keras``, a weight's path is its rank.
        """
        found: dict[int, tuple[str | None, str, list[Any]]] = {}
        for index, owner in enumerate(owners):
            prefix = f"{index}:" if owners[1:] else ""
            for path, name, variable in _weights_of(owner):
                copies = private.copies(variable)
                path = None if by_age or path is None else prefix + path
                found.setdefault(private.age_of(private.handle_of(copies[0])), (path, name, copies))
        ranks = {age: rank for rank, age in enumerate(sorted(found))}
        self.all = [
            Weight(path or f"{BY_AGE}{ranks[age]}", name, ranks[age], copies)
            for age, (path, name, copies) in found.items()
        ]
        in_graph = any(isinstance(private.handle_of(w.copies[0]), tf.Operation) for w in self.all)
        self.session = (session or private.keras_session()) if in_graph else None

    def read(self) -> Iterator[tuple[Weight, np.ndarray]]:
        """Each weight, with the value of its first copy."""
        variables = [weight.copies[0] for weight in self.all]
        values = self.session.run(variables) if self.session else (v.numpy() for v in variables)
        return zip(self.all, map(np.asarray, values))

    def digests(self, with_statistics: bool = True) -> dict[str, Any]:
        """What a record keeps of them, by their paths."""
        return {
            weight.path: {"name": weight.name, "rank": weight.rank, **of_weight(value)}
            for weight, value in self.read()
            if with_statistics or not is_moving_statistic(weight.copies[0])
        }

    def write(self, values: Iterable[tuple[Weight, np.ndarray]]) -> None:
        """Set all copies of some."""
        pairs = [(variable, value) for weight, value in values for variable in weight.copies]
        if self.session:
            feed = {variable.initializer.inputs[1]: value for variable, value in pairs}
            self.session.run([variable.initializer for variable, _ in pairs], feed)
        else:
            for variable, value in pairs:
                variable.assign(value)


def is_moving_statistic(variable: Any) -> bool:
    """Whether it is batch norm's, under the names that all of its implementations use."""
    return _short_name(variable).rpartition("/")[2].startswith(_STATISTICS)


def with_their_statistics(updated: Sequence[Any], variables: Iterable[Any]) -> list[Any]:
    """The updated variables, and the moving statistics that were made right after one of them."""
    found, follows, chosen = list(updated), False, set(map(id, updated))
    for variable in sorted(variables, key=lambda each: private.age_of(private.handle_of(each))):
        if is_moving_statistic(variable):
            found += [variable] * follows
        elif variable.trainable and private.copies(variable)[0] is variable:
            follows = id(variable) in chosen
    return found


def _weights_of(owner: Any) -> Iterator[tuple[str | None, str, Any]]:
    if is_variable(owner):
        yield "variable", _short_name(private.copies(owner)[0]), owner
    elif isinstance(owner, tf.keras.layers.Layer):
        layers = sorted(layer_paths.layers(owner), key=lambda pair: -len(pair[0]))
        for path, _, variable in layer_paths.weights(owner):
            layer = next(layer for start, layer in layers if path.startswith(start))
            yield path, f"{layer.name}/{_short_name(variable).rpartition('/')[2]}", variable
    else:
        held = [each for layer in owner.layers for each in framework.variables(layer)]
        for variable in (*held, *owner.trainable_weights):
            yield None, _short_name(variable), variable


def _short_name(variable: Any) -> str:
    return "/".join(variable.name.partition(":")[0].split("/")[-2:])
