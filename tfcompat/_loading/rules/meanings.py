"""Things that have kept their name, and compute something else."""

from __future__ import annotations

from tfcompat._loading.activations import SLOPE_RATIO
from tfcompat._loading.context import Context, NoEqual
from tfcompat._loading.description import Config, Function, leaves
from tfcompat._platform.meanings import training
from tfcompat._platform.meanings.rules import of_keras
from tfcompat._platform.tf import has, tf

RECURRENT = ("RNN", "SimpleRNN", "GRU", "LSTM", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D")


def hard_sigmoid(spec: Config, context: Context) -> None:
    """Its slope was 1/5, and is 1/6 in Keras 3."""
    for key, value in spec.settings.items():
        name = value.name if isinstance(value, Function) else value
        if (
            key.endswith("activation")
            and name == "hard_sigmoid"
            and context.from_keras3 != has.keras3
        ):
            ours = "hard_sigmoid_sixth" if context.from_keras3 else "hard_sigmoid_fifth"
            if (
                context.plain
                and spec.kind == "Activation"
                and hasattr(tf.keras.layers, "Rescaling")
            ):
                spec.before = Config("Rescaling", {"scale": SLOPE_RATIO})
            else:
                spec.settings[key] = ours


def bilinear_upsampling(spec: Config, context: Context) -> None:
    """The standalone Keras sampled at the pixels' corners, not at their centres.

    So did TensorFlow up to 1.14, but it never saved the interpolation.
    """
    if spec.kind != "UpSampling2D" or spec.settings.get("interpolation") != "bilinear":
        return
    if not context.from_standalone and not has.upsamples_at_centres:
        raise NoEqual("samples at the pixels' corners here; use TensorFlow 1.15 or newer")
    if context.from_standalone and has.upsamples_at_centres:
        if spec.settings.get("data_format") == "channels_first":
            raise NoEqual("samples in another way here; pass your own class in custom_objects")
        spec.kind = "Operation"
        spec.settings["function"] = "upsample_from_corners"
        for name in ("data_format", "interpolation"):
            spec.settings.pop(name, None)


def masks_in_attention(spec: Config, _: Context) -> None:
    """Drop the masks that Keras 3 records for attention. Keras 2 takes them from the tensors."""
    for call in spec.calls if spec.kind == "MultiHeadAttention" and not has.keras3 else ():
        for name in ("query_mask", "key_mask", "value_mask"):
            call.kwargs.pop(name, None)


def recorded_arguments(spec: Config, context: Context) -> None:
    """Drop the arguments that Keras has recorded by itself.

    Keras 3 saves arguments that it has filled in itself, and that ``fit`` then replaces.
    """
    is_filled_in = not of_keras(context.version).keeps_fixed_training
    for call in spec.calls:
        if is_filled_in and call.kwargs.get("training") is False:
            del call.kwargs["training"]
        for name in ("mask", "training"):
            if all(each is None for each in leaves(call.kwargs.get(name))):
                call.kwargs.pop(name, None)
        if "training" in call.kwargs:
            call.kwargs["training"] = training.fixed(call.kwargs["training"])
