"""TensorFlow Addons, whose last release was made for 2.14."""

from __future__ import annotations

import re
from typing import Iterator

import libcst as cst

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.project import Project
from tfcompat._tools.migrate.scopes import imported
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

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
    needed = [n for n in imports if not (script.has_fallback(n) or is_needless(script, project, n))]
    for node in uses or needed:
        name = script.name(node) or _PACKAGE
        yield Finding(node, f"{name} does not work with Keras 3. {_remedy(name)}".strip())


def is_needless(script: Script, project: Project, part: Node) -> bool:
    """Whether an import of Addons does nothing. It also registers layers for saved models."""
    is_unused = isinstance(part, cst.ImportAlias) and not (
        script.uses(part) or script.is_exported(part)
    )
    is_of_addons = is_unused and _is_of_addons(dict(imported(script.parent(part)))[part])
    return is_of_addons and not project.anywhere(_finds_by_name)


def _finds_by_name(script: Script, project: Project) -> bool:
    loads = script.calls(r".*\.(load_model|model_from_\w+|deserialize|KerasLayer)")
    return bool(loads) or "Addons>" in script.source


def _is_of_addons(name: str) -> bool:
    return name.partition(".")[0] == _PACKAGE


def _remedy(name: str) -> str:
    for old, new in _SUCCESSORS:
        match = re.fullmatch(rf"{_PACKAGE}\.{old}", name)
        if match:
            return f"Its successor is {match.expand(new)}."
    return ""
