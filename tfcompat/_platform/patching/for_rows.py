"""The patches under which a step for one device is split among replicas."""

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


@enum.unique
class RowsPatch(enum.Enum):
    """Their code is in ``_steps/replicas/rows``."""

    FOLLOW_OPS = Declaration(
        Span.TRACE,
        ("tf.Graph._create_op_internal",),
        "An op that couples rows must get its inputs from all replicas.",
        when="internal_op_creation",
    )
    FOLLOW_EARLY_OPS = Declaration(
        Span.TRACE,
        ("tf.Graph.create_op",),
        "The same, where ops are made by this method.",
        when="not internal_op_creation",
    )
    UNKNOWN_NUMBER_OF_ROWS = Declaration(
        Span.TRACE,
        ("<the class of a graph's tensors>.set_shape",),
        "A fixed batch size is not the size of a replica's part.",
    )
    WHOLE_BATCH_GRADIENT = Declaration(
        Span.TRACE,
        ("tf.GradientTape.gradient",),
        "A step that is written for one device must get the gradient of the whole batch.",
    )
    WHOLE_BATCH_GRADIENTS = Declaration(
        Span.TRACE,
        (f"{PY}.ops.gradients_util:_GradientsHelper",),
        "So must a step that calls `tf.gradients`.",
        when="keras_knows_strategies",
    )
    OLDEST_WHOLE_BATCH_GRADIENTS = Declaration(
        Span.TRACE,
        (f"{PY}.ops.gradients_impl:_GradientsHelper",),
        "The same, where 1.13 has it.",
        when=ON_1_13,
    )
    JACOBIAN_BY_ROWS = Declaration(
        Span.TRACE,
        ("tf.GradientTape.jacobian",),
        "A Jacobian is taken in a loop, where replicas cannot meet.",
    )
    BATCH_JACOBIAN_BY_ROWS = Declaration(
        Span.TRACE,
        ("tf.GradientTape.batch_jacobian",),
        "So is the Jacobian of each row.",
    )
    FOLLOW_CUSTOM_GRADIENT = Declaration(
        Span.TRACE,
        (f"{PY}.ops.custom_gradient:_graph_mode_decorator",),
        "A custom gradient may couple rows, as when it clips by a norm.",
    )
    NOTE_WHAT_TAPES_SEE = Declaration(
        Span.TRACE,
        ("tf.GradientTape._push_tape", "tf.GradientTape._pop_tape", "tf.GradientTape.watch"),
        "An exchange can be used again only by a tape that has recorded it.",
    )
    NO_SPLIT_FORWARD_MODE = Declaration(
        Span.TRACE,
        ("tf.autodiff.ForwardAccumulator.__enter__",),
        "Exchanges have no forward derivative, so such a step runs whole.",
        when="forward_mode",
    )
    MERGE_WHOLE_VALUES = Declaration(
        Span.TRACE,
        ("tf.distribute.ReplicaContext.merge_call",),
        "A merge gets whole values. In a branch, where TensorFlow refuses it, none is needed.",
    )
    NOTE_TAPES_LOSS = Declaration(
        Span.TRACE,
        ("tf.GradientTape.gradient",),
        "What a step differentiates tells whether it is written for one device or for replicas.",
    )
    NOTE_GRAPHS_LOSS = Declaration(
        Span.TRACE,
        (f"{PY}.ops.gradients_util:_GradientsHelper",),
        "The same, for a step that calls `tf.gradients`.",
        when="keras_knows_strategies",
    )
    NOTE_OLDEST_GRAPHS_LOSS = Declaration(
        Span.TRACE,
        (f"{PY}.ops.gradients_impl:_GradientsHelper",),
        "The same, where 1.13 has that function.",
        when=ON_1_13,
    )
    NOTE_SCALINGS = Declaration(
        Span.TRACE,
        ("tf.Graph._create_op_internal",),
        "A step may divide its loss by a replica count that it has read elsewhere.",
        when="internal_op_creation",
    )
    NOTE_EARLY_SCALINGS = Declaration(
        Span.TRACE,
        ("tf.Graph.create_op",),
        "The same, where this method makes the ops.",
        when="not internal_op_creation",
    )
    NOTE_EXCHANGES = Declaration(
        Span.TRACE,
        ("tf.distribute.ReplicaContext.merge_call",),
        "A loss that uses what the other replicas have is written for replicas.",
    )
    DRAW_ALIKE = Declaration(
        Span.TRACE,
        ("tf.distribute.ReplicaContext.merge_call",),
        "Replicas take turns here, and each would go on with other random numbers of Python's.",
    )
    SKIP_REDUCING_WHOLE = Declaration(
        Span.TRACE,
        REDUCTIONS,
        "An optimizer would sum gradients that already cover the whole batch.",
    )
    UPDATE_OWN_COPY = Declaration(
        Span.TRACE,
        ("<strategy.extended>.update",),
        "In a branch or a loop, each replica's optimizer updates its own copy of a variable.",
    )
    ASSIGN_OWN_COPY = Declaration(
        Span.TRACE,
        ASSIGNMENTS,
        "A whole value must be assigned once, whatever the variable's aggregation.",
        classes=Classes.ALL_SUBCLASSES,
    )
    NOTHING_TO_REDUCE = Declaration(
        Span.TRACE,
        ("tf.distribute.ReplicaContext.all_reduce",),
        "A step that was written for replicas sees one, which has the whole batch.",
        when="keras_knows_strategies",
    )
    NOTHING_TO_GATHER = Declaration(
        Span.TRACE,
        ("tf.distribute.ReplicaContext.all_gather",),
        "The same, for gathering.",
        when="all_gather",
        classes=Classes.LIBRARY_SUBCLASSES,
    )
    FIRST_REPLICA_ID = Declaration(
        Span.TRACE,
        ("tf.distribute.ReplicaContext.replica_id_in_sync_group",),
        "The one replica that such a step sees has the number 0.",
    )
    CHECK_OWN_ROWS = Declaration(
        Span.TRACE,
        (
            f"{PY}.ops.control_flow_ops:Assert",
            f"{PY}.ops.weights_broadcast_ops:assert_broadcastable",
        ),
        "A replica can check its own rows, but 1.x makes each check a branch of the step.",
        when="sessions",
    )
    MAP_OWN_ROWS = Declaration(
        Span.TRACE,
        ("tensorflow:map_fn", "tf.compat.v1.map_fn"),
        "A replica can map its own rows, which the loop's ops do not show.",
    )
    VECTORIZE_OWN_ROWS = Declaration(
        Span.TRACE,
        ("tensorflow:vectorized_map", f"{PY}.ops.parallel_for.control_flow_ops:vectorized_map"),
        "The same, for the vectorized form.",
        when="keras_knows_strategies",
    )
    VECTORIZE_FOR_KERAS = Declaration(
        Span.TRACE,
        ("tensorflow.compat.v2:vectorized_map",),
        "Keras 2 calls that function through a module of its own.",
        when="keras_package and not keras3",
    )
    NO_SPLIT_PFOR = Declaration(
        Span.TRACE,
        (f"{PY}.ops.parallel_for.control_flow_ops:_pfor_impl",),
        "Any other vectorized loop would rewrite our exchanges, so such a step runs whole.",
    )
    VECTORIZE_OWN_TEXTS = Declaration(
        Span.TRACE,
        (f"{LAYERS}.TextVectorization.call",),
        "With a fixed length, the layer treats each text by itself.",
        when="text_vectorization",
    )
    FOLLOW_OWN_SEED = Declaration(
        Span.TRACE,
        ("keras.src.random.seed_generator:SeedGenerator.next",),
        "Each replica's seed is its own, so a draw without rows must come from the first.",
        when="keras3",
    )
    NOTE_NEW_BATCH_NORM = Declaration(
        Span.SCOPE,
        (f"{LAYERS}.BatchNormalization.__init__",),
        "A layer keeps the `sync_batch_norm` of the scope that it was made in.",
    )
    BATCH_NORM_OF_OWN_ROWS = Declaration(
        Span.TRACE,
        (f"{LAYERS}.BatchNormalization.call",),
        "Without `sync_batch_norm`, each replica normalises by its own rows.",
        classes=Classes.DEFINING_BASE,
    )
    BATCH_NORM_OF_ALL_ROWS = Declaration(
        Span.TRACE,
        (f"{LAYERS}.BatchNormalization.call",),
        "In `run_replica`, `sync_batch_norm` has the rows followed through this layer.",
        classes=Classes.DEFINING_BASE,
    )
    UNFUSED_BATCH_NORM = Declaration(
        Span.TRACE,
        ("tf.compat.v1.nn.fused_batch_norm", f"{PY}.ops.nn:fused_batch_norm"),
        "With it, the replicas exchange sums that the fused kernel keeps to itself.",
    )
    UNFUSED_FOR_KERAS = Declaration(
        Span.TRACE,
        ("tensorflow.compat.v2:compat.v1.nn.fused_batch_norm",),
        "Keras 2 calls that function through a module of its own.",
        when="keras_package and not keras3",
    )
