"""Fit saved settings to a constructor. Only what makes no difference is ever left out."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

#: All layers take these, though not by name.
_OF_LAYERS = ("name", "dtype", "trainable", "activity_regularizer")
#: These change neither predictions nor training.
_WITHOUT_EFFECT = frozenset(
    (
        *("name", "dtype", "seed", "implementation", "use_cudnn", "fused", "autocast", "unroll"),
        *("input_length", "input_dim", "input_shape", "batch_input_shape", "batch_shape"),
        *("kernel_initializer", "query_shape", "key_shape", "value_shape", "renorm_momentum"),
        *("input_axes", "output_axes", "jit_compile", "is_legacy_optimizer", "ema_momentum"),
        *("flash_attention", "force_generator", "rng_type", "lora_alpha", "fn", "trainable"),
    )
)
#: How the names of the settings end for which 0 means "none". For others, 0 may be an index.
_AMOUNTS = (
    *("dropout", "smoothing", "decay", "momentum", "l1", "l2", "strength", "beta", "slope"),
    *(
        "threshold",
        "offset",
        "fill_value",
        "rank",
        "steps",
        "num_constants",
        "zero_output_for_mask",
    ),
)
#: A release without one of these behaves as if it had this value. For others, that is nothing.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "groups": (1,),
    "dilation_rate": (1, [1], [1, 1], [1, 1, 1]),
    "data_format": ("channels_last",),
    "interpolation": ("nearest",),
    "score_mode": ("dot",),
    "output_mode": ("int",),
    "oov_method": ("floormod",),
    "encoding": ("utf-8",),
    "vocabulary_dtype": ("int64",),
    "value_range": ([0, 255],),
    "fill_mode": ("constant",),
    "axis": (-1,),
    "schedule_decay": (0.004,),
    "reduction": ("sum_over_batch_size",),
    "center": (),
    "scale": (),
    "use_bias": (),
}


def fitted(cls: type, settings: dict[str, Any], is_layer: bool) -> tuple[dict[str, Any], list[str]]:
    """The settings that the class takes, and the others that matter as ``name=value``."""
    chain = _constructors(cls)
    own = set(chain[0][0]) if chain else set()
    inherited = {"zero_output_for_mask"}  # Keras 2 takes it, but not by name.
    own.update(_OF_LAYERS if is_layer and chain[0][1] else ())
    for (above, _), (_, hands_on) in zip(chain[1:], chain):
        if not hands_on:
            break
        inherited.update(above)
    taken, refused = {}, []
    for name, value in settings.items():
        if name in own and not (name in _OF_LAYERS and value is None):
            taken[name] = value
        elif not _makes_no_difference(name, value):
            if name in inherited:
                taken[name] = value
            else:
                refused.append(f"{name}={value!r:.60}")
    return taken, refused


def _constructors(cls: type) -> list[tuple[list[str], bool]]:
    """For the class and each base, the names that it takes, and whether it takes others."""
    found = []
    for init in filter(None, (vars(each).get("__init__") for each in cls.__mro__[:-1])):
        taken = list(inspect.signature(init).parameters.values())[1:]
        names = [
            each.name for each in taken if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        ]
        found.append((names, any(each.kind is each.VAR_KEYWORD for each in taken)))
    return found


def _makes_no_difference(name: str, value: Any) -> bool:
    if name in _WITHOUT_EFFECT or value is None:
        return True
    plain = np.array(value, object).tolist() if isinstance(value, (tuple, np.ndarray)) else value
    if name == "schedule_decay":
        plain = round(plain, 6)
    if name in _NEUTRAL:
        return plain in _NEUTRAL[name]
    return plain is False or plain in ([], {}) or (plain == 0 and name.endswith(_AMOUNTS))
