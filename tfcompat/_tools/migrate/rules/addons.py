"""TensorFlow Addons, whose last release was made for 2.14."""

from __future__ import annotations

import re
from typing import Iterator

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.script import Script

_PACKAGE = "tensorflow_addons"
_SUCCESSORS = (
    (r"optimizers\.AdamW", "tf.keras.optimizers.AdamW, which multiplies weight_decay by the rate"),
    (r"optimizers\.SGDW", "SGD(weight_decay=...), which multiplies it by the rate"),
    (r"optimizers\.LAMB", "tf.keras.optimizers.Lamb"),
    (r"optimizers\.(MovingAverage|SWA)", "an optimizer with use_ema=True"),
    (r"optimizers\.(RectifiedAdam|LazyAdam|AdaBelief|Yogi)", "Adam, with a warm-up in CosineDecay"),
    (r"optimizers\.\w*CyclicalLearningRate", "tf.keras.optimizers.schedules.CosineDecayRestarts"),
    (r"layers\.InstanceNormalization", "tf.keras.layers.GroupNormalization(groups=-1)"),
    (
        r"layers\.(SpectralNormalization|MultiHeadAttention|GroupNormalization)",
        r"tf.keras.layers.\1",
    ),
    (r"(activations\.gelu|layers\.GELU)", "tf.keras.activations.gelu with approximate=True"),
    (r"activations\.mish", "tf.keras.activations.mish"),
    (r"layers\.StochasticDepth", "Dropout with noise_shape=(None, 1, ..., 1) on the residual"),
    (
        r"losses\.(SigmoidFocalCrossEntropy|sigmoid_focal_crossentropy)",
        "tf.keras.losses.BinaryFocalCrossentropy with apply_class_balancing=True. It takes the "
        "mean over the classes and the rows, where Addons summed the classes and kept the rows",
    ),
    (r"metrics\.(F1Score|FBetaScore)", r"tf.keras.metrics.\1"),
    (r"metrics\.(r_square\.)?RSquare", "tf.keras.metrics.R2Score"),
    (r"image\.(rotate|translate\w*|transform|shear_.)", "tf.keras.ops.image.affine_transform"),
    (r"image\.gaussian_filter2d", "tf.keras.ops.image.gaussian_blur"),
    (r"callbacks\.TQDMProgressBar", "tqdm.keras.TqdmCallback"),
)


def find(script: Script, project: Project) -> Iterator[Finding]:
    uses = [node for node in script.references() if _is_of_addons(script.name(node))]
    imports = [part for part, path in script.imports() if _is_of_addons(path)]
    # The import alone registers layers that a saved model may hold.
    for node in uses or [each for each in imports if not script.has_fallback(each)]:
        name = script.name(node) or _PACKAGE
        yield Finding(node, f"{name} does not work with Keras 3. {_remedy(name)}".strip())


def _is_of_addons(name: str) -> bool:
    return name.partition(".")[0] == _PACKAGE


def _remedy(name: str) -> str:
    for old, new in _SUCCESSORS:
        match = re.fullmatch(rf"{_PACKAGE}\.{old}", name)
        if match:
            return f"Its successor is {match.expand(new)}."
    return ""
