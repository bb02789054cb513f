"""Name the entries of the catalogue of changes that fit how two runs differ."""

from __future__ import annotations

import re
from typing import Sequence

from tfcompat._platform.versions import line_of, major_minor
from tfcompat._releases import KERAS2_LINES
from tfcompat._releases.changes import CHANGES, Change
from tfcompat._releases.changes.decisions import DECISIONS, RESTORED

#: For each change that a run can show, a pattern for the symptom. A symptom is one line that begins
#: with ``crash``, a kind of change in a step, or a stage, and goes on with what is known of it.
SIGNS = {
    "dropout-ops": r"^output .*Dropout",
    "second-optimizers": r"^update",
    "logits-in-graphs": r"^output the loss.*crossentropy",
    "upsampling-centres": r"^output .*UpSampling2D",
    "graph-mode": r"^crash .*(eager execution|graph is empty)",
    "tensorflow-1-names": r"^crash .*'tensorflow[\w.]*' has no attribute '(?!contrib|estimator)",
    "contrib": r"^crash .*(contrib|examples\.tutorials|'tensorflow\.examples')",
    "cosine-sign": r"^(output the loss|step|metrics).*cosine",
    "op-seeds": r"^initial_weights(?!.*portable)",
    "huber-mean": r"^(output the loss|step).*huber",
    "accuracy-by-shape": r"^metrics (val_)?accuracy",
    "clipping-in-fit": r"^update .*clip(norm|value)",
    "class-weight-must-be-dict": r"^crash .*class_weight",
    "yaml-models": r"^crash .*yaml",
    "strategy-run": r"^crash .*experimental_run_v2",
    "clipping-in-apply-gradients": r"^update .*clip(norm|value)",
    "remembered-logits": r"^(output the loss|step).*crossentropy",
    "softmax-masks": r"^output .*\(Softmax",
    "text-padding": r"^(output|model) .*TextVectorization",
    "h5py-3": r"^crash .*'(str' object has no attribute 'decode|Dataset' object has no .*value)",
    "predict-classes": r"^crash .*predict_(classes|proba)",
    "flip-and-contrast-seeds": r"^output .*Random(Flip|Contrast)",
    "noise-seeds": r"^output .*(Gaussian|AlphaDropout)",
    "random-crop": r"^output .*RandomCrop",
    "dropout-seeds": r"^output .*\((Dropout|LSTM|GRU|SimpleRNN)",
    "layer-methods": r"^crash .*'(apply|get_losses_for|get_updates_for)'",
    "experimental-mixed-precision": r"^crash .*mixed_precision",
    "stateless-initializers": r"^initial_weights(?!.*portable)",
    "attention-masks": r"^output .*MultiHeadAttention",
    "python-names": r"^crash .*('collections'|getargspec|'clock'|'gcd')",
    "masked-loss-mean": r"^(output the loss|step).*mask",
    "new-optimizers": r"^update|^crash .*(\blr\b|\bdecay\b|_set_hyper|get_updates)",
    "numpy-aliases": r"^crash .*'numpy' has no attribute '(float|int|bool|object|str|complex)'",
    "numpy-ragged-arrays": r"^crash .*(inhomogeneous|avoid copy)",
    "augmentation-by-batch": r"^output .*\(Random",
    "batch-norm-masks": r"^(output .*BatchNormalization|statistic).*mask",
    "keras-file-format": r"^crash .*safe_mode",
    "scikit-learn-wrappers": r"^crash .*(scikit_learn|keras\.wrappers)",
    "estimators": r"^crash .*estimator",
    "merged-masks": r"^output .*mask",
    "distributed-by-step": r"^output .*TimeDistributed",
    "moving-variance": r"^statistic .*variance",
    "hard-sigmoid-slope": r"hard_sigmoid",
    "conv-lstm-gates": r"^output .*ConvLSTM",
    "keras-3-draws": r"^(initial_weights|output .*(Dropout|Noise|\(Random))(?!.*portable)",
    "group-norm-masks": r"^output .*GroupNormalization.*mask",
    "integer-bins": r"^output .*Discretization",
    "repeated-rows": r"^update \S*embedding",
    "masked-metrics": r"^metrics .*mask",
    "order-of-scores": r"^served evaluate",
    "running-batch-results": r"^step .*train_on_batch",
    "lion-rate": r"^update .*Lion",
    "signature-names": r"^signature",
    "unknown-monitors": r"^crash .*EarlyStopping callback received monitor",
    "rate-names": r"^crash .*has no attribute 'lr'",
    "legacy-optimizers": r"^crash .*optimizers\.legacy",
    "minimize": r"^crash .*has no attribute 'minimize'",
    "generator-methods": r"^crash .*'(\w+_generator|workers|use_multiprocessing)'",
    "ops-on-inputs": r"^crash .*KerasTensor cannot be used",
    "symbolic-losses": r"^crash .*add_loss",
    "added-metrics": r"^crash .*add_metric",
    "tuple-shapes": r"^crash .*'tuple' object has no attribute 'as_list'",
    "weight-names-first": r"^crash .*multiple values for argument 'shape'",
    "training-by-position": r"^crash .*passed as positional arguments",
    "layer-arguments": r"^crash .*(batch_input_shape|cannot contain character)",
    "layer-shapes": r"^crash .*'(input_shape|output_shape|get_output_at)'",
    "time-major": r"^crash .*time_major",
    "reset-states": r"^crash .*'reset_states'",
    "backend-functions": r"^crash .*backend' has no attribute",
    "experimental-layers": r"^crash .*layers(' has no attribute '|\.)experimental",
    "feature-columns": r"^crash .*DenseFeatures",
    "weight-files": r"^crash .*\.weights\.h5",
    "model-folders": r"^crash .*(Invalid filepath extension|File format not supported)",
    "python-modules": r"^crash .*No module named '(distutils|imp)'",
    "numpy-names": r"^crash .*(NumPy 2\.0|'numpy' has no attribute 'product')",
    "moments": r"^(output .*Normalization|statistic)",
}


def fitting(symptom: str, versions: tuple[str, str]) -> list[Change]:
    """The changes between two versions of TensorFlow that may give this symptom."""
    older, newer = sorted(map(line_of, versions), key=major_minor)
    return [
        change
        for change in map(CHANGES.__getitem__, SIGNS)
        if older != newer and change.came_after(older) and change.is_in(newer)
        if re.search(SIGNS[change.name], symptom, re.IGNORECASE)
    ]


def way_out(versions: tuple[str, str], changes: Sequence[Change]) -> str | None:
    """How the newer of two versions can give the results of the older, despite these changes."""
    older, newer = sorted(map(line_of, versions), key=major_minor)
    if older == newer or older not in KERAS2_LINES:
        return None
    is_rewritten = {DECISIONS[each.name].migrate for each in changes} == {RESTORED}
    rewrite = " Or have tfcompat migrate rewrite the script." * is_rewritten
    return f"Try --as {older}, which has {newer} behave as {older} did.{rewrite}"
