"""``set_precision``."""

from __future__ import annotations

from tfcompat._api.strategy import expected_kind
from tfcompat._errors import InputError, UnsupportedError
from tfcompat._platform.capabilities import capabilities


def set_precision(precision: str, *, device: str | None = None) -> str:
    """Choose the dtype in which layers compute. Call it before you build the model.

    Weights stay float32. With float16, ``compile`` adds loss scaling, and :func:`fit_dataset`
    applies it, also to a ``train_step`` of your own. Give the last layer ``dtype="float32"``.

    Args:
        precision: ``"mixed"`` is bfloat16 on a TPU and float16 on a GPU. On the CPU it is
            bfloat16 where the release has the kernels, else float16. ``"float32"`` undoes it.
        device: ``"tpu"``, ``"gpu"`` or ``"cpu"``. By default that of the latest strategy, else
            the one that :func:`strategy_scope` would choose.

    Returns:
        The name of the compute dtype.

    Raises:
        UnsupportedError: This release has no mixed precision.
    """
    if precision not in ("mixed", "float32"):
        raise InputError(f'precision must be "mixed" or "float32", not {precision!r}.')
    kind, has = expected_kind(device), capabilities()
    if not has.mixed_precision:
        if precision == "mixed":
            raise UnsupportedError(
                f"The Keras of TensorFlow {has.tensorflow} has no mixed precision. Train in "
                "float32, or upgrade to TensorFlow 2."
            )
        return precision

    from tfcompat._platform.generations import framework

    dtype = "bfloat16" if kind == "tpu" or (kind == "cpu" and has.cpu_bfloat16) else "float16"
    framework.set_policy(f"mixed_{dtype}" if precision == "mixed" else precision)
    return dtype if precision == "mixed" else precision
