"""Which of TensorFlow's functions and ops only compute."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any, Callable

from tfcompat._loading.stored_graphs import op_definition
from tfcompat._platform.tf import tf

_FUNCTION = re.compile(
    r"""(compat\.v1\.)?(
    (math|nn|linalg|image|signal|strings|bitwise)\.[a-z]\w*
    | random\.(stateless_)?(normal|uniform|truncated_normal|categorical)
    | (batch_to_space|space_to_batch|gather|scatter|tensor_scatter)\w*
    | (reduce|clip_by|broadcast)_[a-z_]+ | (zeros|ones)(_like)? | arg(max|min|sort)
    | abs|add|boolean_mask|cast|complex|concat|convert_to_tensor|cumsum|depth_to_space|divide
    | einsum|ensure_shape|equal|exp|expand_dims|eye|fill|floor_div|floordiv|identity|linspace
    | matmul|maximum|meshgrid|minimum|multiply|norm|one_hot|pad|pow|range|rank|realdiv|repeat
    | reshape|reverse|reverse_sequence|roll|round|searchsorted|sequence_mask|shape|sigmoid|size
    | slice|sort|space_to_depth|split|sqrt|square|squeeze|stack|stop_gradient|strided_slice
    | subtract|tanh|tensordot|tile|transpose|truediv|unique|unstack|where
    )""",
    re.X,
)
#: Ops that reach outside the graph, whether or not they are declared to have state.
_REACHING_OUT = re.compile(
    r"File|PyFunc|Dataset|Iterator|Reader|Save|Restore|Checkpoint|Debug|Print|Summary|Rpc|Send"
    r"|Recv|Vocab|LoadAndRemap|ImmutableConst|Abort|Remote|XlaCallModule|XlaCustomCall|Proto"
)
#: Ops whose state is a variable, a table, a generator or the flow of control.
_KEEPING_STATE = re.compile(
    r"Variable|^VarHandleOp|^VarIsInitialized|^Resource(Gather|Scatter)|Table|Random|^Rng"
    r"|TruncatedNormal|Multinomial|^Stateful|^(If|While|Case|Assert)$|^TensorArray|^Stack|^CudnnRNN"
    r"|DisableCopyOnRead|CheckNumerics"
)


def function(name: str) -> Callable[..., Any] | None:
    """The function at a path such as ``math.add``, if it is harmless and this release has it."""
    if not _FUNCTION.fullmatch(name):
        return None
    found = functools.reduce(lambda owner, step: getattr(owner, step, None), name.split("."), tf)
    return found if callable(found) and not inspect.isclass(found) else None


@functools.lru_cache(maxsize=None)
def only_computes(op: str) -> bool:
    """Whether this release has the op, and it touches no file and runs no Python."""
    definition = op_definition(op)
    if definition is None or _REACHING_OUT.search(op):
        return False
    return not definition.is_stateful or bool(_KEEPING_STATE.search(op))
