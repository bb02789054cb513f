"""Keras 3's changes to what layers compute."""

from tfcompat._releases.changes.change import Change

CHANGES = (
    Change(
        "merged-masks",
        "2.16",
        "`Add` and its kin masked a step that any input masked. Now all inputs must mask it.",
        "keras/src/layers/merging/base_merge.py",
        "show(on_steps(lambda plain, masked: pool(layers.Add()([plain, masked]))))",
    ),
    Change(
        "concatenated-masks",
        "2.16",
        "`Concatenate` masked a step that any input masked. Now all inputs must mask it, and "
        "Keras 3.4 makes a mask that later layers fail on.",
        "keras/src/layers/merging/concatenate.py",
        """
        other = layers.Masking(1.0)
        show(on_steps(lambda plain, masked: pool(layers.Concatenate()([other(plain), masked]))))
        """,
    ),
    Change(
        "masked-factors",
        "2.16",
        "`Multiply`, `Maximum` and `Minimum` took masked values as they were. Now they leave them "
        "out.",
        "keras/src/layers/merging/multiply.py",
        """
        exp = layers.Activation("exponential")
        show(on_steps(lambda plain, masked: layers.Multiply()([exp(plain), masked])))
        """,
    ),
    Change(
        "scaling-masks",
        "2.16",
        "`Rescaling` and `Normalization` ended a mask. Now they hand it on.",
        "keras/src/layers/preprocessing/rescaling.py",
        "show(on_steps(lambda _, masked: pool(layers.Rescaling(2.0)(masked))))",
    ),
    Change(
        "mask-beside-state",
        "2.16",
        "A recurrent layer that was given an `initial_state` heeded its input's mask.",
        "keras/src/layers/rnn/rnn.py",
        """
        decoder = layers.SimpleRNN(1, kernel_initializer="ones", recurrent_initializer="ones")
        show(on_steps(lambda plain, masked: decoder(masked, initial_state=pool(plain))))
        """,
    ),
    Change(
        "recurrent-masks",
        "2.22",
        "Recurrent layers, `Bidirectional` and `TimeDistributed` handed their input's mask on.",
        "keras/src/layers/rnn/rnn.py",
        """
        ones = {"kernel_initializer": "ones", "recurrent_initializer": "ones"}
        recurrent = layers.SimpleRNN(1, return_sequences=True, **ones)
        show(on_steps(lambda _, masked: pool(recurrent(masked))))
        """,
    ),
    Change(
        "distributed-by-step",
        "2.16",
        "`TimeDistributed` called its layer once, with the steps as rows. Now it calls it for "
        "each step, which changes batch normalisation and loses activity regularisers and masks.",
        "keras/src/layers/rnn/time_distributed.py",
        """
        normalise = layers.TimeDistributed(layers.BatchNormalization())
        model = on_steps(lambda plain, _: normalise(plain))
        model.compile("sgd", "mse")
        print(model.fit(padded, padded, verbose=0).history["loss"])
        """,
    ),
    Change(
        "attention-takes-masks",
        "2.18",
        "`MultiHeadAttention` left the masks on its inputs. Now later layers miss them.",
        "keras/src/layers/attention/multi_head_attention.py",
        """
        class Block(layers.Layer):
            def __init__(self, **options):
                super().__init__(**options)
                self.pool = layers.GlobalAveragePooling1D()
                self.attend = layers.MultiHeadAttention(1, 1, kernel_initializer="zeros")

            def call(self, steps):
                return self.attend(steps, steps)[:, 0] + self.pool(steps)


        show(on_steps(lambda _, masked: Block()(masked)))
        """,
    ),
    Change(
        "masked-queries",
        "2.18",
        "In `MultiHeadAttention`, the scores of a masked query had a gradient.",
        "keras/src/layers/attention/multi_head_attention.py",
        """
        attend = layers.MultiHeadAttention(1, 1, kernel_initializer="ones")
        model = on_steps(lambda plain, masked: layers.Flatten()(attend(masked, plain)))
        model.compile("sgd", "mse")
        model.fit(padded, padded[..., 0], verbose=0)
        print(model.get_weights()[1].ravel())
        """,
    ),
    Change(
        "masked-softmax-rows",
        "2.19",
        "`Softmax` made equal shares of a row that was all masked. Now it makes zeros.",
        "keras/src/layers/activations/softmax.py",
        """
        scores, mask = keras.Input((2,)), keras.Input((2,), dtype="bool")
        model = keras.Model([scores, mask], layers.Softmax()(scores, mask=mask))
        show(model, [np.zeros((1, 2)), np.zeros((1, 2), bool)])
        """,
    ),
    Change(
        "activity-sums",
        "2.16",
        "The penalty of an activity regulariser was divided by the number of rows.",
        "keras/src/layers/layer.py",
        """
        model = keras.Sequential([keras.Input((1,)), layers.ActivityRegularization(l1=1.0)])
        model.compile("sgd", "mse")
        print(model.evaluate(x, x, verbose=0))
        """,
        until="2.21",
    ),
    Change(
        "fixed-training",
        "2.16",
        "A layer that a functional model called with `training=` always got that value.",
        "keras/src/models/functional.py",
        """
        show(on_steps(lambda plain, _: layers.BatchNormalization()(plain, training=True)))
        """,
        until="2.22",
    ),
    Change(
        "spreading-training",
        "2.22",
        "One call's `training=False` held for that call alone. Now later layers can get it too.",
        "keras/src/layers/layer.py",
        """
        frozen, later = layers.Dropout(0.0), layers.BatchNormalization()
        model = on_steps(lambda plain, _: later(frozen(plain, training=False)))
        model.compile("sgd", "mse")
        print(model.fit(padded, padded, verbose=0).history["loss"])
        """,
    ),
    Change(
        "moving-variance",
        "2.16",
        "For images, the moving variance of `BatchNormalization` had the factor n / (n - 1).",
        "keras/src/layers/normalization/batch_normalization.py",
        """
        model = keras.Sequential([keras.Input((3, 1, 1)), layers.BatchNormalization(momentum=0.0)])
        model.compile("sgd", "mse")
        model.fit(padded[..., None], padded[..., None], verbose=0)
        print(model.get_weights()[3])
        """,
    ),
    Change(
        "hard-sigmoid-slope",
        "2.16",
        "The slope of `hard_sigmoid` was 1/5. Now it is 1/6.",
        "keras/src/activations/activations.py",
        'show(on_steps(lambda plain, _: layers.Activation("hard_sigmoid")(plain)))',
    ),
    Change(
        "conv-lstm-gates",
        "2.16",
        "The gates of `ConvLSTM` used `hard_sigmoid` by default. Now they use `sigmoid`.",
        "keras/src/layers/rnn/conv_lstm.py",
        """
        cell = layers.ConvLSTM1D(1, 1, kernel_initializer="ones", recurrent_initializer="ones")
        show(keras.Sequential([keras.Input((3, 1, 1)), cell]), padded[..., None])
        """,
    ),
    Change(
        "einsum-fans",
        "2.22",
        "`EinsumDense`, and with it attention, counts its inputs and outputs in another way, and "
        "so starts with weights of another size.",
        "keras/src/layers/core/einsum_dense.py",
        """
        dense = layers.EinsumDense("ab,bcd->acd", (50, 50))
        dense(tf.ones((1, 50)))
        print(round(float(np.abs(dense.get_weights()[0]).max()), 3))
        """,
        since="2.10",
    ),
    Change(
        "keras-3-draws",
        "2.16",
        "The same seed gives dropout and initializers other numbers.",
        "keras/src/random/seed_generator.py",
        """
        model = keras.Sequential([keras.Input((1,)), layers.Dropout(0.5), layers.Dense(1)])
        model.compile("sgd", "mse")
        print(model.fit(x, y, shuffle=False, verbose=0).history["loss"])
        """,
    ),
    Change(
        "value-masks",
        "2.16",
        "`Attention` left out the values that were masked. Now it can fail, or mask others.",
        "keras/src/layers/attention/attention.py",
        "show(on_steps(lambda _, masked: layers.Attention()([masked, masked])))",
        until="2.20",
    ),
    Change(
        "distributed-activity",
        "2.16",
        "`TimeDistributed` counted the activity regularisers of a model inside it twice.",
        "keras/src/layers/rnn/time_distributed.py",
        """
        inner = keras.Sequential([keras.Input((1,)), layers.ActivityRegularization(l1=1.0)])
        model = on_steps(lambda plain, _: layers.TimeDistributed(inner)(plain))
        model.compile("sgd", "mse")
        print(model.evaluate(padded, padded, verbose=0))
        """,
    ),
    Change(
        "scalar-statistics",
        "2.16",
        "`Normalization` took one mean and one variance for all features.",
        "keras/src/layers/preprocessing/normalization.py",
        """
        normalise = layers.Normalization(mean=1.0, variance=4.0)
        show(keras.Sequential([keras.Input((3,)), normalise]), padded[..., 0])
        """,
        since="2.4",
        until="2.18",
    ),
    Change(
        "group-norm-masks",
        "2.16",
        "`GroupNormalization` took a mask for weights of its features.",
        "keras/src/layers/normalization/group_normalization.py",
        """
        values, mask = keras.Input((3,)), keras.Input((3,), dtype="bool")
        model = keras.Model([values, mask], layers.GroupNormalization(1)(values, mask=mask))
        show(model, [padded[..., 0], padded[..., 0] > 0])
        """,
        since="2.13",
    ),
    Change(
        "causal-separable",
        "2.16",
        '`SeparableConv1D` took `padding="causal"`.',
        "keras/src/layers/convolutional/base_separable_conv.py",
        """
        ones = {"depthwise_initializer": "ones", "pointwise_initializer": "ones"}
        show(on_steps(lambda plain, _: layers.SeparableConv1D(1, 2, 1, "causal", **ones)(plain)))
        """,
    ),
    Change(
        "integer-bins",
        "2.16",
        "In a graph, `Discretization` took its input as it was. Now it rounds it down first.",
        "keras/src/layers/preprocessing/discretization.py",
        "show(keras.Sequential([keras.Input((1,)), layers.Discretization([0.5])]), x / 5)",
        since="2.6",
        until="2.20",
    ),
)
