"""Changes to what layers, losses and optimizers compute."""

from tfcompat._releases.changes.change import Change, notes

CHANGES = (
    Change(
        "second-optimizers",
        "1.14",
        "`tf.keras.optimizers` had standalone Keras's optimizers, with other default rates and "
        "other updates.",
        "tensorflow/python/keras/optimizers.py",
        'print(line("adagrad").fit(x, y, epochs=2, verbose=0).history["loss"])',
    ),
    Change(
        "logits-in-graphs",
        "1.14",
        "Cross-entropy always clipped the probabilities. Now it looks for the logits behind them.",
        "tensorflow/python/keras/backend.py",
        """
        model = keras.Sequential([layers.Activation("softmax", input_shape=(2,))])
        model.compile("sgd", "categorical_crossentropy")
        print(model.evaluate(-30 * np.eye(2), np.eye(2), verbose=0))
        """,
    ),
    Change(
        "upsampling-centres",
        "1.15",
        "Bilinear `UpSampling2D` sampled at the pixels' corners. Now it samples at their centres.",
        "tensorflow/python/keras/backend.py",
        """
        upsample = layers.UpSampling2D((1, 2), interpolation="bilinear", input_shape=(1, 2, 1))
        show(keras.Sequential([upsample]), np.float32([[[[0], [4]]]]))
        """,
    ),
    Change(
        "cosine-sign",
        "2.0",
        "`cosine_similarity` was positive for like vectors. Now it is negative, so that it can "
        "be minimised.",
        "tensorflow/python/keras/losses.py",
        """
        print(line(loss=keras.losses.CosineSimilarity()).evaluate(x, x, verbose=0))
        """,
        since="1.14",
    ),
    Change(
        "huber-mean",
        "2.2",
        "The Huber loss had a value for each element. Now it is the mean over the last axis.",
        "tensorflow/python/keras/losses.py",
        'print(K.eval(keras.losses.Huber(reduction="sum")(tf.zeros((2, 3)), tf.ones((2, 3)))))',
        since="1.14",
    ),
    Change(
        "accuracy-by-shape",
        "2.2",
        '`"accuracy"` was binary whenever the loss was `binary_crossentropy`. Now the shapes '
        "alone decide.",
        "tensorflow/python/keras/engine/compile_utils.py",
        """
        model = keras.Sequential([layers.Activation("linear", input_shape=(3,))])
        model.compile("sgd", "binary_crossentropy", metrics=["accuracy"])
        print(model.evaluate(np.array([[0.9, 0.8, 0.1]]), np.array([[0, 1, 0]]), verbose=0)[1])
        """,
        since="2.0",
    ),
    Change(
        "clipping-in-fit",
        "2.2",
        "`fit` ignored the optimizer's `clipnorm` and `clipvalue`.",
        "tensorflow/python/keras/engine/training.py",
        """
        model = line(keras.optimizers.SGD(0.1, clipvalue=1.0))
        model.fit(x, y, verbose=0)
        print(model.get_weights()[0].ravel())
        """,
        since="2.0",
    ),
    Change(
        "clipping-in-apply-gradients",
        "2.4",
        "`apply_gradients` ignored the optimizer's `clipnorm` and `clipvalue`.",
        "tensorflow/python/keras/optimizer_v2/optimizer_v2.py",
        """
        weight = tf.Variable(0.0)
        keras.optimizers.SGD(1.0, clipvalue=1.0).apply_gradients([(tf.constant(5.0), weight)])
        print(weight.numpy())
        """,
        since="2.0",
    ),
    Change(
        "remembered-logits",
        "2.4",
        "Cross-entropy now takes the logits behind a softmax or a sigmoid when it runs eagerly "
        "too, and even with `from_logits=True`.",
        "tensorflow/python/keras/backend.py",
        """
        scores = keras.activations.softmax(tf.constant([[3.0, 0.0]]))
        print(K.eval(keras.losses.categorical_crossentropy(tf.constant([[0.0, 1]]), scores, True)))
        """,
    ),
    Change(
        "softmax-masks",
        "2.4",
        "The `Softmax` layer ignored its input's mask.",
        "tensorflow/python/keras/layers/advanced_activations.py",
        """
        model = keras.Sequential([layers.Masking(input_shape=(2, 2)), layers.Softmax()])
        show(model, np.float32([[[1, 2], [0, 0]]]))
        """,
    ),
    Change(
        "relu-masks",
        "2.5",
        "The `ReLU` layer dropped its input's mask.",
        "tensorflow/python/keras/layers/advanced_activations.py",
        """
        show(on_steps(lambda _, masked: pool(layers.ReLU()(masked))))
        """,
    ),
    Change(
        "text-padding",
        "2.5",
        "`TextVectorization` padded its counts to `max_tokens` columns.",
        "tensorflow/python/keras/layers/preprocessing/text_vectorization.py",
        """
        words = layers.experimental.preprocessing.TextVectorization(5, output_mode="count")
        words.adapt(np.array(["a b b"]))
        show(keras.Sequential([keras.Input((1,), dtype="string"), words]), np.array([["b"]]))
        """,
        since="2.1",
    ),
    Change(
        "lookup-mask-token",
        "2.6",
        "`StringLookup` and `IntegerLookup` kept index 0 for a mask, so that every other index "
        "was one higher.",
        "keras/layers/preprocessing/string_lookup.py",
        """
        lookup = layers.experimental.preprocessing.StringLookup(vocabulary=["a", "b"])
        show(keras.Sequential([keras.Input((2,), dtype="string"), lookup]), np.array([["a", "z"]]))
        """,
        since="2.3",
    ),
    Change(
        "attention-masks",
        "2.10",
        "`MultiHeadAttention` ignored the masks of its inputs, and dropped them.",
        "keras/layers/attention/multi_head_attention.py",
        """
        attend = layers.MultiHeadAttention(1, 1, kernel_initializer="ones")
        show(on_steps(lambda _, masked: attend(masked, masked)))
        """,
        since="2.4",
    ),
    Change(
        "masked-loss-mean",
        "2.11",
        "A masked loss was the mean over all steps. Now it is the mean over the unmasked ones.",
        "keras/losses.py",
        """
        model = keras.Sequential([layers.Masking(input_shape=(2, 1))])
        model.compile("sgd", "mse")
        print(model.evaluate(np.array([[[1.0], [0.0]]]), np.zeros((1, 2, 1)), verbose=0))
        """,
    ),
    Change(
        "new-optimizers",
        "2.11",
        "The optimizers were replaced by new ones, which ignore `lr=`, refuse `decay=`, update "
        "otherwise and are subclassed in another way.",
        notes("2.11"),
        """
        print(line(keras.optimizers.RMSprop(lr=0.1)).fit(x, y, epochs=2, verbose=0).history["loss"])
        """,
    ),
    Change(
        "batch-norm-masks",
        "2.12",
        "`BatchNormalization` counted masked steps in its statistics.",
        "keras/layers/normalization/batch_normalization.py",
        """
        show(on_steps(lambda _, masked: layers.BatchNormalization()(masked, training=True)))
        """,
    ),
    Change(
        "moments",
        "2.22",
        "`tf.nn.moments` now corrects the variance for the rounding of the mean. Behind batch "
        "normalisation, an adaptive optimizer makes much of that small difference.",
        "tensorflow/python/ops/nn_impl.py",
        "print(K.eval(tf.nn.moments(tf.constant([2.0**24, 2.0**24 + 2]), [0])[1]))",
    ),
)
