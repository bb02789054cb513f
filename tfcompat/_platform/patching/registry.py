"""The patches of training: their targets, the releases that they are for, and their reasons.

``make generate`` writes ``docs/patches.md`` from these rows and those of the ``for_`` modules. The
code that a patch runs stands where the patch is applied; search for its name.
"""

from __future__ import annotations

import enum

from tfcompat._platform.patching.declarations import (
    ASSIGNMENTS,
    LAYERS,
    ON_1_13,
    PY,
    REDUCTIONS,
    Classes,
    Declaration,
    Span,
)

_CONVERSION = "tensorflow.contrib.tpu.python.tpu.keras_support"
_RECURRENT = tuple(f"{LAYERS}.{name}" for name in ("RNN", "Bidirectional", "TimeDistributed"))


@enum.unique
class Patch(enum.Enum):
    """The rows, grouped by the generation that needs them."""

    # All generations: steps on replicas.

    SEED_PER_REPLICA = Declaration(
        Span.TRACE,
        (f"{PY}.framework.random_seed:get_seed",),
        "A layer with a seed of its own would draw the same mask on every replica.",
    )
    SEEDED_UNDER_XLA = Declaration(
        Span.TRACE,
        tuple(
            f"{PY}.ops.gen_random_ops:{name}"
            for name in (
                *("random_uniform", "random_uniform_int", "random_standard_normal"),
                *("truncated_normal", "multinomial", "random_shuffle"),
            )
        ),
        "XLA ignores the seeds of random ops, so after `set_deterministic` they become stateless.",
    )
    BEFORE_APPLY_GRADIENTS = Declaration(
        Span.TRACE,
        ("<Optimizer>.apply_gradients",),
        "Gradients must be summed, scaled or made dense before the optimizer clips them. "
        "`compare` also listens here for training that it does not record.",
        when="not keras3",
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    SKIP_REPEATED_SUM = Declaration(
        Span.TRACE,
        ("<strategy.extended>.batch_reduce_to",),
        "An optimizer would sum gradients that we have summed.",
    )
    FORCE_MERGE_CALL = Declaration(
        Span.TRACE,
        ("<strategy.extended>._use_merge_call",),
        "Without a merge call, a sum across replicas would bypass the patches on the strategy.",
        when="optional_merge_call",
    )
    ONE_VISIBLE_REPLICA = Declaration(
        Span.TRACE,
        ("<the strategy's class, and ReplicaContext>.num_replicas_in_sync",),
        "Releases divide a loss by the replica count in different places, so they are told 1.",
    )
    REDUCE_THROUGH_REDUCE_TO = Declaration(
        Span.TRACE,
        ("<strategy.extended>._reduce",),
        "A strategy's own reduce would pass by the patches that count each value once.",
        when="not reduce_calls_reduce_to",
    )
    TRUE_COUNT_IN_GATHER = Declaration(
        Span.TRACE,
        ("tf.distribute.ReplicaContext.all_gather",),
        "Gathering on a TPU needs the true number of replicas.",
        when="all_gather",
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    TRUE_COUNT_IN_EMBEDDING = Declaration(
        Span.TRACE,
        (f"{PY}.tpu.tpu_embedding_v3:TPUEmbeddingV2.enqueue",),
        "A TPU's embedding tables are sharded by the true number of replicas.",
        when="sparse_core_embedding",
    )
    SHARE_OF_LOSS = Declaration(
        Span.TRACE,
        ("<Loss>.__call__",),
        "In `run_replica`, a loss object's mean must count by the replica's share of the rows.",
    )
    NOTE_UPDATED_METRICS = Declaration(
        Span.TRACE,
        ("<Metric>.__getattribute__",),
        "The loop must know which metrics a step updates.",
    )
    REDUCE_ON_FIRST_REPLICA = Declaration(
        Span.TRACE,
        REDUCTIONS,
        "With fewer rows than replicas, only the first replica has values to reduce.",
    )
    ASSIGN_ALL_COPIES = Declaration(
        Span.TRACE,
        ASSIGNMENTS,
        "With fewer rows than replicas, the first replica's updates must reach every copy.",
        classes=Classes.ALL_SUBCLASSES,
    )
    REDUCE_REPEATED_BATCH = Declaration(
        Span.TRACE,
        REDUCTIONS,
        "Where every core or worker runs the same short batch, it must count once in sums.",
    )
    MERGE_REPEATED_BATCH = Declaration(
        Span.TRACE,
        ("tf.distribute.ReplicaContext.merge_call",),
        "A loss scale compares such a sum with the replica count, which must then be 1.",
    )
    TALLY_REPEATED_BATCH = Declaration(
        Span.TRACE,
        ASSIGNMENTS,
        "Where every core or worker runs the same short batch, it must count once in metrics.",
        classes=Classes.ALL_SUBCLASSES,
    )
    SCALED_GRADIENT = Declaration(
        Span.TRACE,
        ("tf.GradientTape.gradient",),
        "In float16, small gradients vanish unless the loss is scaled.",
        when="mixed_precision",
    )

    INPUTS_BY_NAME = Declaration(
        Span.TRACE,
        ("tf.keras.Model.__call__",),
        "Several releases pair a dict of inputs with the model's by position, and not by name.",
    )
    MAKE_OPS_UNOBSERVED = Declaration(
        Span.TRACE,
        (
            "<op_def_library>._apply_op_helper",
            f"{PY}.framework.constant_op._constant_impl",
            f"{PY}.framework.auto_control_deps:AutomaticControlDependencies.__exit__",
        ),
        "Before Python 3.12, watching what a step reads would slow down the making of each op.",
    )
    REWRITE_UNOBSERVED = Declaration(
        Span.TRACE,
        (f"{PY}.autograph.impl.api._convert_actual",),
        "It would slow down AutoGraph's rewriting of each function as well.",
        when="autograph_parses_all",
    )

    # All generations: check_tpu, loaders and the recorder.

    NOTE_OPS = Declaration(
        Span.CHECK,
        ("tf.Graph._create_op_helper",),
        "The report needs the ops of the step, in the order in which they were made.",
    )
    NOTE_CALLED_LAYERS = Declaration(
        Span.CHECK,
        (f"{LAYERS}.Layer.__call__",),
        "The report names the layer that made an op.",
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    BAR_RUNNING_OPS = Declaration(
        Span.LOADER,
        tuple(
            f"{PY}.client.session:BaseSession.{name}"
            for name in ("__init__", "run", "_make_callable_from_options", "_Callable.__call__")
        ),
        "An op would wait for ever for threads that were not copied. The eager context is "
        "barred as well.",
    )
    AWAIT_TENSORFLOW = Declaration(
        Span.RECORDING,
        ("builtins:__import__", "importlib:import_module"),
        "Recording starts when the script has imported TensorFlow, and this patch ends there.",
    )

    NOTE_SCRIPTS_SEEDS = Declaration(
        Span.RECORDING,
        ("random:seed", "numpy.random:seed"),
        "With `--portable`, the report must tell whether the script drew before it seeded.",
    )
    RECORD_PLAIN_FIT = Declaration(
        Span.RECORDING,
        ("tf.keras.Model.fit",),
        "Keras's own training is recorded too.",
    )
    RECORD_BEFORE_CLEARING = Declaration(
        Span.RECORDING,
        ("tf.keras.backend.clear_session",),
        "The final weights must be read while they exist.",
    )

    # TensorFlow 2.

    INLINE_NESTED_FUNCTIONS = Declaration(
        Span.TRACE,
        (f"{PY}.eager.def_function:Function.__call__",),
        "A nested `tf.function` would keep an old trace, and replicas cannot meet inside one.",
        when="not sessions",
    )
    FILES_ON_THIS_MACHINE = Declaration(
        Span.SCOPE,
        (
            *(
                f"{PY}.ops.{module}:{name}"
                for module in ("io_ops", "gen_io_ops")
                for name in ("save_v2", "restore_v2", "merge_v2_checkpoints")
            ),
            f"{PY}.ops.gen_summary_ops:summary_writer",
        ),
        "A remote TPU's host would look for checkpoints and logs on its own disk.",
        when="not sessions",
    )
    PARSEABLE_SOURCE = Declaration(
        Span.TRACE,
        (f"{PY}.autograph.pyct.inspect_utils:getimmediatesource",),
        "AutoGraph fails on backslash continuations (tf#35765), on a lambda within a statement, "
        "and on 1.x on type annotations.",
        when="keras_knows_strategies and not autograph_parses_all",
    )
    NO_METADATA_REQUEST = Declaration(
        Span.CONNECTING,
        ("<the resolver's module>.is_running_in_gce",),
        "The resolver would ask the cloud's metadata service, only to word an error.",
        when="resolver_asks_metadata",
    )
    PLAIN_BIAS_SUM = Declaration(
        Span.DETERMINISM,
        (f"{PY}.ops.gen_nn_ops:bias_add_grad",),
        "The kernel's threads add to the result in any order.",
        when="not deterministic_ops_variable",
    )

    # Keras 3.

    BEFORE_APPLY = Declaration(
        Span.TRACE,
        ("keras.src.optimizers.base_optimizer:BaseOptimizer.apply",),
        "Keras 3 clips each replica's gradient before the sum, and up to 3.4 it forgets the sum. "
        "`compare` also listens here for training that it does not record.",
        when="keras3",
        classes=Classes.ALL_SUBCLASSES,
    )
    NOTE_SCALE_LOSS = Declaration(
        Span.TRACE,
        ("<LossScaleOptimizer>.scale_loss",),
        "A step that scales its own loss must not get it scaled again.",
        when="keras3",
        classes=Classes.ALL_SUBCLASSES,
    )
    NO_MEAN_OF_INTEGERS = Declaration(
        Span.SCOPE,
        ("keras.src.backend:Variable._map_aggregation",),
        "Keras 3.7 asks for the mean of a seed, so no `Dropout` can be made under a strategy.",
        when="variable_aggregation",
    )
    SIGNED_BROADCAST = Declaration(
        Span.SCOPE,
        (f"{PY}.ops.collective_ops:broadcast_send", f"{PY}.ops.collective_ops:broadcast_recv"),
        "Workers cannot send a seed in uint32.",
        when="keras3",
    )
    NO_XLA_UNDER_DETERMINISM = Declaration(
        Span.SCOPE,
        ("tf.keras.Model._resolve_auto_jit_compile",),
        "Under XLA, max pooling has no deterministic gradient (tf#69417).",
        when="not xla_yields_to_determinism",
    )
    KEEP_COPIES_EQUAL = Declaration(
        Span.TRACE,
        ("keras.src.backend:Variable._direct_assign",),
        "Each replica would keep its own statistics of batch norm, and its own metrics.",
        when="keras3",
    )
    CREATE_OUTSIDE_GRAPH = Declaration(
        Span.TRACE,
        ("keras.src.backend:Variable.__init__",),
        "A mirrored variable cannot be initialised in the graph of a step.",
        when="keras3",
    )
    LOSSES_PER_REPLICA = Declaration(
        Span.TRACE,
        (f"{LAYERS}.Layer._losses",),
        "Replicas would clear and read each other's added losses.",
        when="keras3",
        adds=True,
    )
    TRACKING_COMPILED_LOSS = Declaration(
        Span.TRACE,
        ("tf.keras.Model.compiled_loss",),
        "Steps that were written for Keras 2 rely on it to track the loss.",
        when="keras3",
    )
    UPDATE_COMPILED_METRICS = Declaration(
        Span.TRACE,
        ("tf.keras.Model._compiled_metrics_update_state",),
        "It would report the mean prediction as the loss.",
        when="keras3",
    )
    SEED_GENERATOR_PER_REPLICA = Declaration(
        Span.TRACE,
        ("tf.keras.random.SeedGenerator.next",),
        "The generator's state is mirrored, so every replica would draw the same mask.",
        when="keras3",
    )
    RESULT_OF_ALL_REPLICAS = Declaration(
        Span.TRACE,
        ("tf.keras.metrics.Metric.result",),
        "In a replica, a metric would give that replica's result alone.",
        when="keras3",
        classes=Classes.ALL_SUBCLASSES,
    )
    TRACK_OUTPUT_LOSSES = Declaration(
        Span.TRACE,
        ("<CompileLoss>.call",),
        "Only the total loss would be reported, and not that of each output.",
        when="not output_losses",
    )
    NOTE_ROWS_OF_BATCH = Declaration(
        Span.TRACE,
        ("<CompileLoss>.call",),
        "Each output's loss is to be averaged by rows, which the step knows only when it runs.",
        when="keras3 and output_losses",
    )
    OUTPUT_LOSSES_BY_ROWS = Declaration(
        Span.TRACE,
        ("<CompileLoss>.metrics",),
        "A batch of unknown size would count as one row in the mean of each output's loss.",
        when="keras3 and output_losses",
    )

    LOSSES_BY_NAME = Declaration(
        Span.TRACE,
        ("keras.src.trainers.compile_utils:CompileLoss.__call__",),
        "Losses, their weights, targets and sample weights would be paired in sorted order.",
        when="keras3",
    )
    METRICS_BY_NAME = Declaration(
        Span.TRACE,
        ("keras.src.trainers.compile_utils:CompileMetrics.update_state",),
        "Metrics, targets and sample weights would be paired in sorted order.",
        when="keras3",
    )
    MASK_AS_WEIGHT = Declaration(
        Span.TRACE,
        ("keras.src.trainers.compile_utils:MetricsList.update_state",),
        "Most metrics would count the padding behind a mask.",
        when="keras3",
    )
    MEAN_OVER_TOKENS = Declaration(
        Span.TRACE,
        ("tf.keras.metrics.Mean.update_state",),
        "A token in a long batch would count less than one in a short batch.",
        when="keras3",
    )
    NOTE_PLACEHOLDER_VALUE = Declaration(
        Span.PORTABLE,
        ("keras.src.backend:Variable.value",),
        "Reading a weight that is yet to be made draws a placeholder, which must not be counted.",
        when="keras3",
    )
    NOTE_KERAS_EXPORT = Declaration(
        Span.PORTABLE,
        ("tf.keras.Model.export",),
        "It traces the model before TensorFlow's own export begins.",
        when="keras3",
    )
    EINSUM_INITIALIZER_AS_GIVEN = Declaration(
        Span.PORTABLE,
        (f"{LAYERS}.EinsumDense._update_kernel_initializer",),
        "The layer would count its inputs and outputs otherwise than earlier releases do.",
        when="einsum_counts_fans",
    )
    MASK_BESIDE_STATE = Declaration(
        Span.MASKS,
        (f"{LAYERS}.RNN.__call__", f"{LAYERS}.Bidirectional.__call__"),
        "A layer that is given an initial state, as a decoder is, would not get its input's mask.",
        when="keras3",
    )
    PASS_MASKS_ON = Declaration(
        Span.MASKS,
        tuple(f"{cls}.supports_masking" for cls in _RECURRENT),
        "These layers would drop the mask, and later layers would take padding for data.",
        when="not recurrent_layers_pass_masks",
    )
    MARK_PASSED_MASKS = Declaration(
        Span.MASKS,
        tuple(f"{cls}._set_mask_metadata" for cls in _RECURRENT),
        "Only a model in which these layers have met a mask needs the next patch.",
        when="not recurrent_layers_pass_masks",
    )
    RENEW_RECORDED_MASKS = Declaration(
        Span.MASKS,
        ("keras.src.ops.symbolic_arguments:SymbolicArguments.fill_in",),
        "A functional model would keep the masks that it found while they were being dropped.",
        when="not recurrent_layers_pass_masks",
    )
    LIMIT_WEIGHTS = Declaration(
        Span.SCOPE,
        (f"{LAYERS}.Layer.add_weight",),
        "In `load_model`, a small file could otherwise ask for weights that fill the memory.",
    )
    WARN_OF_KERAS_DRAWS = Declaration(
        Span.PORTABLE,
        ("keras.src.backend.tensorflow.random:draw_seed",),
        "The draws of `keras.random` are not portable, which gets a warning.",
        when="keras3",
    )
    ACTIVITY_BY_ROWS = Declaration(
        Span.PORTABLE_TRACE,
        (f"{LAYERS}.Layer.__call__",),
        "An activity regulariser would not be divided by the number of rows.",
        when="not activity_by_rows",
    )

    # Keras 2.

    ALLOW_MEAN_LOSS = Declaration(
        Span.TRACE,
        ("<Loss>._get_reduction",),
        "Under a strategy, a loss's default reduction would be refused.",
        when="keras_knows_strategies and not keras3",
    )
    NOTE_GET_SCALED_LOSS = Declaration(
        Span.TRACE,
        ("<LossScaleOptimizer>.get_scaled_loss",),
        "A step that scales its own loss must not get it scaled again.",
        when="mixed_precision and not keras3",
        classes=Classes.ALL_SUBCLASSES,
    )
    OUTPUTS_BY_NAME = Declaration(
        Span.TRACE,
        ("<Container>._conform_to_outputs",),
        "For a dict of outputs, a misspelt name would be passed over, and a layer's name refused.",
        when="train_step and not keras3",
    )
    NOTE_LOSS_ARGUMENTS = Declaration(
        Span.TRACE,
        ("<LossesContainer>.__call__",),
        "They tell the outputs, in case a step lists `self.metrics` before it has used them.",
        when="train_step and not keras3",
    )
    LIST_UNUSED_METRICS = Declaration(
        Span.TRACE,
        ("<MetricsContainer>.metrics",),
        "Today's steps update `self.metrics`, where Keras 2 lists only those that it has used.",
        when="train_step and not keras3",
    )
    BUILD_METRICS_FROM_VALUES = Declaration(
        Span.TRACE,
        ("<MetricsContainer>.update_state",),
        "Metrics that were only listed so far are made anew, from the values that they get.",
        when="train_step and not keras3",
    )

    MASK_FOR_ALL_METRICS = Declaration(
        Span.TRACE,
        ("<MetricsContainer>.update_state",),
        "Metrics that take no sample weights would count the padding behind a mask.",
        when="not masks_reach_metrics",
    )
    UNROUNDED_TARGETS = Declaration(
        Span.TRACE,
        ("<compile_utils>.match_dtype_and_rank",),
        "Half precision would round the number of a class.",
        when="train_step and not integer_targets",
    )
    ALLOW_CLIPPING = Declaration(
        Span.SCOPE,
        ("tf.keras.optimizers.Optimizer.__init__",),
        "`clipnorm` and `clipvalue` would be refused under a strategy.",
        when="train_step and not optimizer_clips",
    )
    LEAVE_CLIPPING_TO_US = Declaration(
        Span.TRACE,
        ("tf.keras.optimizers.Optimizer._clip_gradients",),
        "It refuses strategies, and tfcompat clips after the sum across replicas.",
        when="train_step and not optimizer_clips",
    )
    ADD_COMPUTE_LOSS = Declaration(
        Span.TRACE,
        ("tf.keras.Model.compute_loss",),
        "Today's steps call it.",
        when="not compute_loss",
        adds=True,
    )
    ADD_COMPUTE_METRICS = Declaration(
        Span.TRACE,
        ("tf.keras.Model.compute_metrics",),
        "Today's steps call it.",
        when="not compute_loss",
        adds=True,
    )
    NO_CUDNN_UNDER_XLA = Declaration(
        Span.TRACE,
        (f"{LAYERS}.LSTM.call", f"{LAYERS}.GRU.call"),
        "The choice between cuDNN and plain ops breaks an early XLA cluster.",
        when="not sessions and not jit_compile",
    )
    PLAIN_RECURRENCE_UNDER_XLA = Declaration(
        Span.TRACE,
        (f"{LAYERS}.LSTM.inner_loop", f"{LAYERS}.GRU.inner_loop"),
        "XLA has no kernel for cuDNN's op, and Keras only knows of XLA that it has asked for.",
        when="keras3",
    )
    RESTORE_LAYER_SEEDS = Declaration(
        Span.CHECK,
        ("<RandomGenerator>.make_legacy_seed",),
        "Each trace counts up a layer's seed, and the check must leave it as it was.",
        when="counting_seeds",
    )
    WARN_OF_NUMPY_FLIPS = Declaration(
        Span.PORTABLE,
        (f"{LAYERS}.RandomFlip.get_random_transformation",),
        "The layer draws with NumPy, which is not portable and gets a warning.",
        when="flip_draws_with_numpy",
    )
    RMSPROP_EPSILON = Declaration(
        Span.PORTABLE_TRACE,
        ("<RMSprop, before 2.11 or from legacy>._resource_apply_dense",),
        "Epsilon is added to the root, where today's formula has it under the root.",
        when="keras_knows_strategies and not keras3",
    )
    CROSS_ENTROPY_FROM_LOGITS = Declaration(
        Span.PORTABLE_TRACE,
        tuple(
            f"{PY}.keras.backend:{kind}_crossentropy"
            for kind in ("binary", "categorical", "sparse_categorical")
        ),
        "Probabilities would be clipped, so that a confident mistake has no gradient.",
        when="not finds_logits",
    )
    RECORD_FIT_GENERATOR = Declaration(
        Span.RECORDING,
        ("tf.keras.Model.fit_generator",),
        "Keras's own training is recorded too.",
        when="not keras3",
    )

    # Keras without train_step: TensorFlow 2.1 and earlier.

    ALLOW_NO_LOSS = Declaration(
        Span.SCOPE,
        ("tf.keras.Model.compile",),
        "It demands a loss, although a `train_step` may have its own.",
        when="not train_step",
    )
    ALLOW_ANY_MODEL = Declaration(
        Span.SCOPE,
        ("tf.keras.Model._validate_compile_param_for_distribution_strategy",),
        "It refuses what only Keras's own distributed `fit` cannot do, such as subclassed models.",
        when="keras_knows_strategies and not train_step",
    )
    ADD_STEPS = Declaration(
        Span.TRACE,
        tuple(f"tf.keras.Model.{mode}_step" for mode in ("train", "test", "predict")),
        "These are the steps that tfcompat runs, and that a user's own may call.",
        when="not train_step",
        adds=True,
    )
    ADD_COMPILED_LOSS = Declaration(
        Span.TRACE,
        ("tf.keras.Model.compiled_loss",),
        "Steps that were written for later releases call it.",
        when="not train_step",
        adds=True,
    )
    ADD_COMPILED_METRICS = Declaration(
        Span.TRACE,
        ("tf.keras.Model.compiled_metrics",),
        "Steps that were written for later releases update them.",
        when="not train_step",
        adds=True,
    )
    METRICS_OF_THE_STEP = Declaration(
        Span.TRACE,
        ("tf.keras.Model.metrics",),
        "It would list the metrics of Keras's own graph, and not those that the step updates.",
        when="not train_step",
    )
    APPLY_WITH_TF_TRAIN = Declaration(
        Span.TRACE,
        (f"{PY}.keras.optimizers:TFOptimizer.apply_gradients",),
        "The wrapper's step counter is not distributed, so its optimizer cannot update it.",
        when="not train_step",
    )
    NOTE_EARLY_EXPORT = Declaration(
        Span.PORTABLE,
        (f"{PY}.saved_model.save:save", "tf.compat.v1.saved_model.save", "tf.saved_model.save"),
        "An exported model cannot hold the counter of portable draws.",
        when="keras_knows_strategies and not train_step",
    )
    RECORD_BATCHES_OF_FIT = Declaration(
        Span.RECORDING,
        (f"{PY}.keras.engine.training_v2_utils:train_on_batch",),
        "`fit` shows its callbacks the loss, but not the data.",
        when="not sessions and not train_step",
    )

    # TensorFlow 1.

    KEEP_THE_SESSION = Declaration(
        Span.SCOPE,
        (f"{PY}.keras.backend:configure_and_create_distributed_session",),
        "`compile` would open a new session, which loses the value of every variable.",
        when="sessions and keras_knows_strategies",
    )
    VARIABLES_OUTSIDE_SCOPE = Declaration(
        Span.SCOPE,
        (f"{PY}.distribute.mirrored_strategy:_create_mirrored_variable",),
        "Distributed variables could not be read or set outside their scope.",
        when="not variables_enter_scope",
    )
    NOTE_TAPE_SWITCHES = Declaration(
        Span.TRACE,
        ("tf.GradientTape._push_tape", "tf.GradientTape._pop_tape"),
        "The gradient from the graph must stop where the tape did not record.",
        when="sessions",
    )
    GRADIENT_FROM_GRAPH = Declaration(
        Span.TRACE,
        ("tf.GradientTape.gradient",),
        "A tape gives `None` through an LSTM, so the layers before it would stay untrained.",
        when="sessions",
    )
    NOTE_OUTERMOST_CALL = Declaration(
        Span.TRACE,
        (f"{LAYERS}.Layer.__call__",),
        "Added losses and the training flag must belong to one call of the model.",
        when="sessions",
    )
    PHASE_OF_THIS_CALL = Declaration(
        Span.TRACE,
        (f"{PY}.keras.backend:learning_phase", "tf.keras.backend.learning_phase"),
        "A model does not hand `training` down to its layers.",
        when="sessions",
    )
    ADD_LOSS_TO_REPLICA = Declaration(
        Span.TRACE,
        (f"{LAYERS}.Layer.add_loss",),
        "A layer would keep the losses of every call that it ever had.",
        when="sessions",
    )
    LOSSES_OF_THIS_CALL = Declaration(
        Span.TRACE,
        (f"{LAYERS}.Layer.losses",),
        "A layer would list the losses of every call that it ever had.",
        when="sessions",
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    UPDATE_AT_ONCE = Declaration(
        Span.TRACE,
        (f"{LAYERS}.Layer.add_update",),
        "A layer would collect its updates for Keras's own training function.",
        when="sessions",
    )
    ADD_METRIC_AT_ONCE = Declaration(
        Span.TRACE,
        (f"{LAYERS}.Layer._symbolic_add_metric",),
        "A layer would collect its metrics for Keras's own training function.",
        when="sessions",
    )
    SKIP_FROZEN_STATISTICS = Declaration(
        Span.TRACE,
        (f"{LAYERS}.Layer._assign_moving_average",),
        "Frozen batch norm builds its updates, and leaves it to the model to drop them.",
        when="sessions",
        classes=Classes.ALL_SUBCLASSES,
    )
    NOTE_GRAPH_EXPORT = Declaration(
        Span.PORTABLE,
        ("<the module of export_saved_model>._export_mode",),
        "An exported model cannot hold the counter of portable draws.",
        when="sessions and keras_knows_strategies",
    )

    KEEP_INHERITED_SESSIONS = Declaration(
        Span.LOADER,
        (
            f"{PY}.client.session:BaseSession.__del__",
            f"{PY}.client.session:BaseSession._Callable.__del__",
        ),
        "The fork itself frees the sessions of other threads, and closing one would wait for ever.",
        when="sessions",
    )
    RECORD_FED_BATCHES = Declaration(
        Span.RECORDING,
        (f"{PY}.keras.backend:GraphExecutionFunction.__call__",),
        "`fit` shows its callbacks the loss, but not the data.",
        when="sessions",
    )

    # TensorFlow 1.13.

    ACCEPT_LEARNING_RATE = Declaration(
        Span.SCOPE,
        ("tf.keras.optimizers.Optimizer.__init__",),
        "The optimizers know their learning rate only as `lr`.",
        when=ON_1_13,
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    NOTE_COMPILE_STRATEGY = Declaration(
        Span.SCOPE,
        ("tf.keras.Model.compile",),
        "A model that has no variables yet would not know its strategy.",
        when=ON_1_13,
    )
    ADD_APPLY_GRADIENTS = Declaration(
        Span.TRACE,
        ("tf.keras.optimizers.Optimizer.apply_gradients",),
        "The optimizers have only `get_updates`.",
        when=ON_1_13,
        adds=True,
    )
    REUSE_SLOTS = Declaration(
        Span.TRACE,
        (f"{PY}.keras.backend:zeros", "tf.keras.backend.zeros"),
        "`get_updates` would make new slots for each trace.",
        when=ON_1_13,
    )
    KEEP_OUTPUT_MASKS = Declaration(
        Span.TRACE,
        ("tf.keras.Model._set_mask_metadata",),
        "Calling a model computes its outputs' masks, and then overwrites them with `None`.",
        when=ON_1_13,
    )
    SEQUENTIAL_AS_FUNCTIONAL = Declaration(
        Span.TRACE,
        ("tf.keras.Sequential._call_and_compute_mask",),
        "Within another model, a `Sequential` would skip its activity regularisers.",
        when=ON_1_13,
    )
    OLDEST_PARSEABLE_SOURCE = Declaration(
        Span.TRACE,
        (f"{PY}.autograph.pyct.parser:tf_inspect.getsource",),
        "AutoGraph fails on backslash continuations, lambdas and type annotations.",
        when=ON_1_13,
    )
    DECIDE_CALLS_LATER = Declaration(
        Span.TRACE,
        (f"{PY}.autograph.converters.call_trees:CallTreeTransformer.visit_Call",),
        "AutoGraph would skip the methods that a method calls, and try to convert libraries.",
        when=ON_1_13,
    )
    CONVERT_CALLED_FUNCTIONS = Declaration(
        Span.TRACE,
        (f"{PY}.autograph.impl.conversion:_add_self_references",),
        "Each function that converted code calls is converted when it is called.",
        when=ON_1_13,
    )
    OLDEST_RMSPROP_EPSILON = Declaration(
        Span.PORTABLE_TRACE,
        ("tf.keras.optimizers.RMSprop.get_updates", "tf.keras.optimizers.Adagrad.get_updates"),
        "Epsilon is added to the root, where today's formula has it under the root.",
        when=ON_1_13,
    )
    ROOT_WITH_EPSILON = Declaration(
        Span.PORTABLE_TRACE,
        (f"{PY}.keras.backend:sqrt",),
        "Within RMSprop's `get_updates`, it puts epsilon under the root.",
        when=ON_1_13,
    )
    KEEP_TPU_SESSION = Declaration(
        Span.TRACE,
        (f"{_CONVERSION}:setup_tpu_session",),
        "Converting a model for a TPU would open a new session, and lose other models' weights.",
        when=ON_1_13,
    )
    KEEP_CONSTRAINTS = Declaration(
        Span.TRACE,
        ("tensorflow.contrib.tpu.python.tpu.keras_tpu_variables:ReplicatedVariable.constraint",),
        "The copy of a model on a TPU would lose its constraints.",
        when=ON_1_13,
    )
    PUSH_CURRENT_WEIGHTS = Declaration(
        Span.TRACE,
        ("<KerasTPUModel>._initialize_weights",),
        "A callback may have changed weights or the learning rate since the copy was made.",
        when=ON_1_13,
    )
    NOTE_TPU_CORE = Declaration(
        Span.TRACE,
        (f"{_CONVERSION}:_read_tpu_coreid_from_infeed",),
        "The augmentation layers need the number of the core.",
        when=ON_1_13,
    )
    CLONE_FAITHFULLY = Declaration(
        Span.TRACE,
        (f"{_CONVERSION}:models.clone_model",),
        "The copy of a model on a TPU would forget which submodels are frozen.",
        when=ON_1_13,
    )
    KEEP_NOISE = Declaration(
        Span.TRACE,
        (f"{PY}.ops.random_ops:random_normal",),
        "Conversion turns normal draws into zeros, also those of noise layers.",
        when=ON_1_13,
    )
    FIT_FUNCTION_WITH_OUTPUTS = Declaration(
        Span.TRACE,
        ("tf.keras.Model._make_fit_function",),
        "The copy must keep its optimizer's slots, and return outputs for the host's metrics.",
        when=ON_1_13,
    )
    PREDICT_FUNCTION_WITH_PENALTY = Declaration(
        Span.TRACE,
        ("tf.keras.Model._make_predict_function",),
        "The host needs the layers' losses to evaluate the copy.",
        when=ON_1_13,
    )
    CLIP_AFTER_CORES_SUM = Declaration(
        Span.TRACE,
        (f"{_CONVERSION}:KerasCrossShardOptimizer.get_gradients",),
        "Each core would clip its own gradient before the sum.",
        when=ON_1_13,
    )
