"""The dropout of LSTM, GRU, SimpleRNN and ConvLSTM: one mask for all gates and all time steps.

Releases draw one mask or one for each gate, and some a new one at each step.
"""

from __future__ import annotations

from typing import Any, Callable

from tfcompat._common.state import temporarily
from tfcompat._platform.autograph import unconverted
from tfcompat._platform.libraries import is_library
from tfcompat._platform.patching import Classes, Patches, Span, all_of
from tfcompat._platform.protocols import RecurrentLayer, Tensor
from tfcompat._platform.tf import is_tensor, nest, sizes_of, tf
from tfcompat._portable import uncovered
from tfcompat._portable.draws import is_training, noise_for, shape_to_draw

_CELLS = ("LSTMCell", "GRUCell", "SimpleRNNCell", "ConvLSTMCell", "ConvLSTM2DCell")


patches = Patches(Span.PORTABLE)


@patches.wrap(
    "tf.keras.layers.RNN.call",
    reason="Releases draw one mask or one for each gate, and some draw anew at each time step.",
    classes=Classes.LIBRARY_SUBCLASSES,
)
def _portable_recurrent_dropout(
    call: Callable[..., Any], layer: RecurrentLayer, inputs: object, *args: object, **kwargs: object
) -> Any:
    cell = layer.cell
    known = type(cell).__name__ in _CELLS and is_library(type(cell).__module__)
    if not (known and (cell.dropout or cell.recurrent_dropout)):
        return call(layer, inputs, *args, **kwargs)
    trains = is_training(kwargs.get("training"))
    changes = [temporarily(cell, dropout=0, recurrent_dropout=0)]
    if cell.recurrent_dropout:  # That rules cuDNN out, also where Keras 3 no longer sees it.
        changes.append(temporarily(layer, use_cudnn=False))
    if trains is False:  # Keras 3 would draw masks all the same.
        with all_of(changes):
            return call(layer, inputs, *args, **kwargs)

    x, *states = nest.flatten(inputs)
    usable = is_tensor(x) and not (is_tensor(trains) or getattr(layer, "time_major", False))
    noise = noise_for(cell, trains) if usable else None
    if noise is None:
        with uncovered.left_to_keras(layer):
            return call(layer, inputs, *args, **kwargs)
    rows, _, *features = shape_to_draw(x)
    if cell.dropout:
        x = x * noise.kept([rows, 1, *features], cell.dropout, x.dtype, part=0)
    if cell.recurrent_dropout:
        mask = noise.kept([rows, *_state_sizes(cell, x)], cell.recurrent_dropout, x.dtype, part=1)
        changes.append(temporarily(cell, call=_masked_step(cell, mask)))
    with all_of(changes):
        return call(layer, nest.pack_sequence_as(inputs, [x, *states]), *args, **kwargs)


def _state_sizes(cell: Any, x: Tensor) -> list[Any]:
    if not hasattr(cell, "filters"):
        return [cell.units]
    one_gate = tf.cast(cell.kernel, x.dtype)[..., : cell.filters]
    return sizes_of(cell.input_conv(x[:, 0], one_gate, padding=cell.padding))[1:]


def _masked_step(cell: Any, mask: Tensor) -> Callable[..., Any]:
    plain = cell.call

    @unconverted
    def step(inputs: Any, states: object, training: object = None) -> Any:
        state, *others = nest.flatten(states)
        if type(cell).__name__ == "GRUCell":
            new = _gru_step(cell, inputs, state, state * mask)
            return new, [new]
        return plain(inputs, nest.pack_sequence_as(states, [state * mask, *others]))

    return step


def _gru_step(cell: Any, x: Tensor, state: Tensor, masked: Tensor) -> Any:
    """A GRU also carries its state over directly, and that part is not to be masked."""
    kernel, recurrent = (tf.cast(each, x.dtype) for each in (cell.kernel, cell.recurrent_kernel))
    from_input, from_state = tf.matmul(x, kernel), tf.matmul(masked, recurrent)
    if cell.use_bias:
        bias = tf.cast(cell.bias, x.dtype)
        from_input += bias[0] if cell.reset_after else bias
        from_state += bias[1] if cell.reset_after else 0
    (x_update, x_reset, x_new), (h_update, h_reset, h_new) = (
        tf.split(each, 3, axis=1) for each in (from_input, from_state)
    )
    update = cell.recurrent_activation(x_update + h_update)
    reset = cell.recurrent_activation(x_reset + h_reset)
    if cell.reset_after:
        h_new = reset * h_new
    else:
        h_new = tf.matmul(reset * masked, recurrent[:, 2 * cell.units :])
    return update * state + (1 - update) * cell.activation(x_new + h_new)
