"""Run a part of the graph without ``session.run``, whose checks take as long as a small step."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from tfcompat._platform.protocols import Operation
from tfcompat._platform.tf import private


class GraphCall:
    """Feeds the inputs, runs the effects and returns the outputs, in Keras's current session."""

    def __init__(
        self, inputs: Sequence[Any], outputs: Sequence[Any], effects: Sequence[Operation]
    ) -> None:
        self._inputs, self._wanted = inputs, [outputs, effects]
        self._dtypes = [each.dtype.as_numpy_dtype for each in inputs]
        feeds = [each.name for each in inputs]
        # A callable can fetch a tensor only once, and not at all if it is fed.
        fetches = list(dict.fromkeys(each.name for each in outputs if each.name not in feeds))
        self._places = [(fetches + feeds).index(each.name) for each in outputs]
        self._options = private("client.session").config_pb2.CallableOptions(
            feed=feeds, fetch=fetches, target=[op.name for op in effects]
        )
        self._idle = not (fetches or effects)
        self._session: Any = None
        self._call: Any = None

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        session = private("keras.backend")._get_session()
        if session.sess_str or self._idle:  # Beside a trip over the network the checks are cheap.
            return session.run(self._wanted, dict(zip(self._inputs, values)))[0]
        if session is not self._session:
            self._call = session._make_callable_from_options(self._options)
            self._session = session
        fed = [np.asarray(value, dtype) for value, dtype in zip(values, self._dtypes)]
        results = [*self._call(*fed), *fed]
        return [results[place] for place in self._places]
