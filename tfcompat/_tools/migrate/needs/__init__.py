"""Find what a script does that only ``enable_keras2_behavior`` brings back."""

from __future__ import annotations

from typing import Callable, Iterable

from tfcompat._tools.migrate.needs import files, layers, optimizers, training
from tfcompat._tools.migrate.script import Script
from tfcompat._tools.migrate.tree import Node

#: Each behaviour as the script's comment names it, and what finds its uses.
NEEDS: dict[str, Callable[[Script], Iterable[Node]]] = {
    "TensorFlow's ops on Keras inputs": layers.ops_on_inputs,
    "add_loss and add_metric": layers.added_losses,
    "tf.Variable as a layer's weight": layers.bare_variables,
    "add_weight's old order of arguments": layers.named_weights,
    "a weight's ref()": layers.references,
    "old arguments of layers": layers.old_arguments,
    "training as a positional argument": layers.positional_training,
    "the inputs, outputs and shapes of layers": layers.ends_and_shapes,
    "build on a subclassed model": layers.built_by_hand,
    "an optimizer's decay": optimizers.decay,
    "the learning rate as lr": optimizers.old_rate,
    "optimizer.minimize": optimizers.minimize,
    "a schedule's step as a float": optimizers.float_steps,
    "an optimizer's get_weights and variables()": optimizers.state,
    "one optimizer for several models": optimizers.shared,
    "trainable as it stood at compile": training.frozen_after_compile,
    "reset_states": training.reset_states,
    "predict_classes": training.predict_classes,
    "compiled_loss and compiled_metrics": training.compiled_parts,
    "the name of each metric in metrics_names": training.metrics_names,
    "old arguments of compile": training.loose_compile,
    "lists as data, and fractions as steps": training.loose_data,
    "a callback's guess of min or max": training.guessed_direction,
    "backend.function and set_value": training.backend_functions,
    "old names of weight files": files.weight_files,
    "saving to a folder": files.folders,
}
