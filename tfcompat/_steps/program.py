"""Trace a step into a program. ``fit_dataset`` and ``run_replica`` both run these."""

from __future__ import annotations

from typing import Any, Callable, List, Optional, Sequence, Tuple

from tfcompat._input import composites
from tfcompat._input.composites import Form
from tfcompat._platform import seeds
from tfcompat._platform.generations import runtime
from tfcompat._platform.protocols import Tensor
from tfcompat._platform.runtime_base import ArraySpec, FlatFunction, Looping
from tfcompat._platform.seeds import Use
from tfcompat._platform.tf import pack, tf
from tfcompat._portable.draws import TracedStep

#: Builds a step's graph from its inputs, followed by any parts of them that a loop has prefetched.
#: Returns the structure and the tensors of its result.
Body = Callable[[List[Any], Optional[TracedStep]], Tuple[Any, Sequence[Any]]]
Compiler = Callable[[FlatFunction, Sequence[ArraySpec]], Looping]


def one_step(function: FlatFunction, specs: Sequence[ArraySpec]) -> Looping:
    """Compile a step without a loop around it."""
    return Looping(runtime.compile(function, specs))


class Program:
    """A traced step that is ready to run. It does not refer to what it was traced from."""

    def __init__(
        self,
        body: Body,
        forms: Sequence[Form],
        specs: Sequence[ArraySpec],
        use: Use,
        compile: Compiler = one_step,
    ) -> None:
        """``forms`` and ``specs`` describe the inputs. ``use`` is the stream of its draws."""
        self.specs, self._is_dense = specs, not any(forms)
        #: After ``set_deterministic``, the number of the step is one more input.
        self._is_numbered = seeds.numbers_steps()
        number = [ArraySpec(tf.int32, ())] * self._is_numbered
        given = [*composites.piece_specs(forms, specs), *number]

        def step(pieces: Sequence[Tensor]) -> list[Any]:
            traced_step = TracedStep(use, pieces[len(given) - 1]) if self._is_numbered else None
            columns, prefetched = composites.assembled(forms, specs, pieces), pieces[len(given) :]
            self._structure, outputs = body([*columns, *prefetched], traced_step)
            self._forms = [composites.form_of(each) for each in outputs]
            #: It draws from the seed, so that its steps are counted.
            self.draws = bool(traced_step and traced_step.drew)
            return composites.pieces(outputs)

        self.run, self.single, self.exchanges_one_shape = compile(step, given)

    def inputs(self, columns: Sequence[Any], number: object) -> list[Any]:
        """Flatten the columns into what ``run`` takes."""
        pieces = columns if self._is_dense else composites.pieces(columns)
        return [*pieces, number] if self._is_numbered else list(pieces)

    def result(self, outputs: Sequence[Any], as_tensors: bool = False) -> Any:
        """Put what ``run`` has given into the structure that the step returned."""
        if any(self._forms):
            outputs = composites.from_pieces(
                self._forms, runtime.arrays(outputs) if as_tensors else outputs
            )
            outputs = list(map(composites.as_tensorflows, outputs)) if as_tensors else outputs
        return pack(self._structure, outputs)
