"""Rules that turn what a release saved into what the running one needs for the same function.

A rule is called with each spec of one of Keras's own classes, and changes it in place.
"""

from __future__ import annotations

from tfcompat._loading.context import Context
from tfcompat._loading.description import Config
from tfcompat._loading.rules import meanings, preprocessing, recurrent, spellings

RULES = (
    spellings.renamed_class,
    spellings.op_without_module,
    spellings.normal_initializer,
    spellings.leaky_slope,
    spellings.single_axis,
    spellings.thresholded_relu,
    spellings.causal_attention,
    spellings.causal_separable,
    spellings.plain_regularizer,
    recurrent.cudnn_layer,
    recurrent.reset_gate,
    recurrent.initial_state,
    recurrent.mirrored_layer,
    recurrent.wrapped_constants,
    preprocessing.vocabulary,
    preprocessing.shape_of_counts,
    preprocessing.bins,
    preprocessing.single_mean,
    preprocessing.random_crop,
    meanings.hard_sigmoid,
    meanings.bilinear_upsampling,
    meanings.masks_in_attention,
    meanings.recorded_arguments,
)


def translate(spec: Config, context: Context) -> None:
    """Apply all rules to one spec."""
    for rule in RULES:
        rule(spec, context)
