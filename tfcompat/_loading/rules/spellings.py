"""Things that have kept their meaning under another name or in another form."""

from __future__ import annotations

from tfcompat._loading.context import Context
from tfcompat._loading.description import Config
from tfcompat._loading.operations import functions
from tfcompat._loading.private import KERAS_OPS, keras_op
from tfcompat._platform.tf import has, tf

_CLASSES = {
    "BatchNormalizationV1": "BatchNormalization",
    "BatchNormalizationV2": "BatchNormalization",
    "UnifiedLSTM": "LSTM",
    "UnifiedGRU": "GRU",
    "OrthogonalInitializer": "Orthogonal",
    "IdentityInitializer": "Identity",
}
#: The scale, the mode and the distribution of the initializers that 1.x has no class for.
_SCALINGS = {
    f"{author}{name}": (scale, mode, distribution)
    for author, scale, mode in [
        ("He", 2.0, "fan_in"),
        ("Lecun", 1.0, "fan_in"),
        ("Glorot", 1.0, "fan_avg"),
    ]
    for name, distribution in [("Normal", "truncated_normal"), ("Uniform", "uniform")]
}


def renamed_class(spec: Config, _: Context) -> None:
    spec.kind = _CLASSES.get(spec.kind, spec.kind)
    if spec.kind == "SyncBatchNormalization":
        spec.kind, spec.settings["synchronized"] = "BatchNormalization", True


def op_without_module(spec: Config, context: Context) -> None:
    """Recognise an op that has no module.

    Keras 3's ``.h5`` files do not say what is an op. Unlike a layer, it cannot be frozen.
    """
    if context.from_keras3 and spec.calls and not spec.module and "trainable" not in spec.settings:
        if functions.named(f"keras.{spec.kind}") or keras_op(KERAS_OPS, spec.kind):
            spec.module = KERAS_OPS


def normal_initializer(spec: Config, _: Context) -> None:
    if spec.kind in _SCALINGS and not isinstance(
        getattr(tf.keras.initializers, spec.kind, 0), type
    ):
        spec.settings.update(zip(("scale", "mode", "distribution"), _SCALINGS[spec.kind]))
        spec.kind = "VarianceScaling"
    if spec.kind == "VarianceScaling" and spec.settings.get("distribution") == "normal":
        spec.settings["distribution"] = "truncated_normal"


def leaky_slope(spec: Config, _: Context) -> None:
    old, new = ("alpha", "negative_slope") if has.keras3 else ("negative_slope", "alpha")
    if spec.kind == "LeakyReLU" and old in spec.settings:
        spec.settings[new] = spec.settings.pop(old)


def single_axis(spec: Config, _: Context) -> None:
    """Take batch norm's axis out of the list that Keras 2 saves. Keras 3 refuses that."""
    axis = spec.settings.get("axis")
    if spec.kind == "BatchNormalization" and isinstance(axis, (list, tuple)) and len(axis) == 1:
        spec.settings["axis"] = axis[0]


def thresholded_relu(spec: Config, _: Context) -> None:
    if spec.kind == "ThresholdedReLU":
        spec.kind, spec.settings["threshold"] = "ReLU", spec.settings.pop("theta")


def causal_attention(spec: Config, _: Context) -> None:
    """The setting became an argument of the call."""
    if spec.kind.endswith("Attention") and has.keras3 and spec.settings.pop("causal", False):
        for call in spec.calls:
            call.kwargs["use_causal_mask"] = True


def causal_separable(spec: Config, _: Context) -> None:
    """Keras 3 lacks this padding, which a layer before it makes up for."""
    settings = spec.settings
    if spec.kind == "SeparableConv1D" and has.keras3 and settings.get("padding") == "causal":
        (size,), (rate,) = settings["kernel_size"], settings["dilation_rate"]
        if settings.get("data_format") != "channels_first":
            spec.before = Config("ZeroPadding1D", {"padding": ((size - 1) * rate, 0)})
            settings["padding"] = "valid"


def plain_regularizer(spec: Config, _: Context) -> None:
    """Spell ``L1`` and ``L2`` as the older ``L1L2``."""
    if spec.kind in ("L1", "L2") and not hasattr(tf.keras.regularizers, spec.kind):
        spec.kind = "L1L2"
