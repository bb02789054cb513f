"""Keras 3's changes to how models are written, built and saved."""

from tfcompat._releases.changes.change import Change

CHANGES = (
    Change(
        "ops-on-inputs",
        "2.16",
        "TensorFlow's ops took Keras's inputs, and became layers.",
        "keras/src/backend/common/keras_tensor.py",
        "show(on_steps(lambda plain, _: tf.square(plain)))",
    ),
    Change(
        "symbolic-losses",
        "2.16",
        "A model's `add_loss` took a tensor that was computed from its inputs.",
        "keras/src/models/functional.py",
        """
        model = on_steps(lambda plain, _: layers.ReLU()(plain))
        model.add_loss(tf.reduce_mean(model.output))
        model.compile("sgd", "mse")
        print(model.evaluate(padded, padded, verbose=0))
        """,
    ),
    Change(
        "added-metrics",
        "2.16",
        "`add_metric` was removed.",
        "keras/src/layers/layer.py",
        """
        model = on_steps(lambda plain, _: layers.ReLU()(plain))
        model.add_metric(model.output, name="mean")
        model.compile("sgd", "mse")
        print(model.evaluate(padded, padded, verbose=0))
        """,
    ),
    Change(
        "bare-variables",
        "2.16",
        "A `tf.Variable` in a layer's attribute was one of its weights. Now it is never trained.",
        "keras/src/utils/tracking.py",
        """
        class Scale(layers.Layer):
            def __init__(self, **options):
                super().__init__(**options)
                self.factor = tf.Variable(2.0)

            def call(self, inputs):
                return inputs * self.factor


        model = keras.Sequential([keras.Input((1,)), Scale()])
        model.compile("sgd", "mse")
        print(model.fit(x, y, epochs=2, verbose=0).history["loss"])
        """,
    ),
    Change(
        "late-inner-layers",
        "2.16",
        "A layer was called while its model was built. Now one with `compute_output_shape` is "
        "not, so the layers that it holds have no weights until the first batch.",
        "keras/src/layers/layer.py",
        """
        class Block(layers.Layer):
            def build(self, shape):
                self.inner = layers.Dense(1)

            def call(self, inputs):
                return self.inner(inputs)

            def compute_output_shape(self, shape):
                return shape


        print(len(on_steps(lambda plain, _: Block()(plain)).trainable_weights))
        """,
    ),
    Change(
        "tuple-shapes",
        "2.16",
        "The shapes of Keras's inputs, and those that `build` gets, had `as_list`.",
        "keras/src/backend/common/keras_tensor.py",
        "print(keras.Input((3,)).shape.as_list())",
    ),
    Change(
        "weight-names-first",
        "2.16",
        "The first argument of `add_weight` was the name. Now it is the shape.",
        "keras/src/layers/layer.py",
        """
        class Shift(layers.Layer):
            def build(self, shape):
                self.shift = self.add_weight("shift", (1,), initializer="ones")

            def call(self, inputs):
                return inputs + self.shift


        show(on_steps(lambda plain, _: Shift()(plain)))
        """,
    ),
    Change(
        "training-by-position",
        "2.16",
        "A layer took `training` and other values that are no tensors by position.",
        "keras/src/layers/layer.py",
        "print(layers.Dropout(0.5)(tf.ones(2), False).numpy())",
    ),
    Change(
        "layer-arguments",
        "2.16",
        "Layers took `batch_input_shape`, `weights` and a slash in their name.",
        "keras/src/layers/layer.py",
        'show(keras.Sequential([layers.ReLU(batch_input_shape=(4, 1), name="a/b")]), x)',
    ),
    Change(
        "layer-shapes",
        "2.16",
        "Layers had `input_shape`, `output_shape` and `get_output_at`.",
        "keras/src/ops/operation.py",
        "print(line().layers[0].output_shape)",
    ),
    Change(
        "time-major",
        "2.16",
        "Recurrent layers lost `time_major`.",
        "keras/src/layers/rnn/rnn.py",
        """
        ones = {"kernel_initializer": "ones", "recurrent_initializer": "ones"}
        recurrent = layers.SimpleRNN(1, time_major=True, return_sequences=True, **ones)
        show(on_steps(lambda plain, _: recurrent(plain)))
        """,
    ),
    Change(
        "cell-dropout",
        "2.16",
        "A cell with dropout could be run by hand in several graphs. Now it keeps the first "
        "graph's mask.",
        "keras/src/layers/rnn/dropout_rnn_cell.py",
        """
        cell, states = layers.LSTMCell(1, dropout=0.5), [tf.zeros((4, 1))] * 2
        for _ in range(2):
            print(tf.function(lambda: cell(tf.zeros((4, 1)), states, training=True)[0])().shape)
        """,
    ),
    Change(
        "reset-states",
        "2.16",
        "Models and metrics lost `reset_states`.",
        "keras/src/metrics/metric.py",
        "print(line().reset_states(), keras.metrics.Mean().reset_states())",
    ),
    Change(
        "backend-functions",
        "2.16",
        "The backend lost `function`, and `set_value` fails on Keras's variables.",
        "keras/src/legacy/backend.py",
        """
        model = line()
        K.set_value(model.layers[0].kernel, [[2.0]])
        print(K.function(model.inputs, model.outputs)([x])[0].ravel())
        """,
    ),
    Change(
        "experimental-layers",
        "2.16",
        "`layers.experimental` was removed.",
        "keras/src/layers/__init__.py",
        "show(on_steps(lambda plain, _: layers.experimental.preprocessing.Rescaling(2.0)(plain)))",
        since="2.2",
    ),
    Change(
        "feature-columns",
        "2.16",
        "`DenseFeatures`, which fed feature columns to a model, was removed.",
        "keras/src/layers/__init__.py",
        """
        features = layers.DenseFeatures([tf.feature_column.numeric_column("x")])
        print(features({"x": x}).numpy().ravel())
        """,
    ),
    Change(
        "sequential-outputs",
        "2.16",
        "A loaded `Sequential` had an `output` that followed from the outputs of its layers, as "
        "Grad-CAM needs.",
        "keras/src/models/sequential.py",
        """
        keras.Sequential([layers.Dense(1, input_shape=(1,)), layers.Dense(1)]).save("model.h5")
        model, data = keras.models.load_model("model.h5"), tf.ones((1, 1))
        whole = keras.Model(model.inputs, [model.layers[0].output, model.output])
        with tf.GradientTape() as tape:
            tape.watch(data)
            inner, output = whole(data)
        print(tape.gradient(output, inner) is None)
        """,
    ),
    Change(
        "weight-files",
        "2.16",
        "`save_weights` took any path, and wrote TensorFlow's checkpoints too. Now the path must "
        "end in `.weights.h5`.",
        "keras/src/saving/saving_api.py",
        """
        first, second = (on_steps(lambda plain, _: layers.Normalization()(plain)) for _ in "ab")
        first.layers[1].adapt(padded)
        first.save_weights("weights")
        second.load_weights("weights")
        print(second(padded).numpy().ravel())
        """,
    ),
    Change(
        "compiled-h5-files",
        "2.16",
        "`load_model` opened an `.h5` file whose loss was named as `mse`.",
        "keras/src/legacy/saving/saving_utils.py",
        """
        line().save("model.h5")
        print(keras.models.load_model("model.h5").evaluate(x, y, verbose=0))
        """,
        until="2.22",
    ),
    Change(
        "model-folders",
        "2.16",
        "`save` wrote a SavedModel folder, and `load_model` opened it.",
        "keras/src/saving/saving_api.py",
        """
        line().save("folder")
        print(keras.models.load_model("folder")(x).numpy().ravel())
        """,
        since="2.0",
    ),
    Change(
        "signature-names",
        "2.16",
        "A SavedModel's signature had the names of the model's inputs and outputs, and the "
        "loaded object could be called.",
        "keras/src/backend/tensorflow/layer.py",
        """
        age = keras.Input((1,), name="age")
        tf.saved_model.save(keras.Model(age, layers.ReLU(name="risk")(age)), "folder")
        served = tf.saved_model.load("folder").signatures["serving_default"]
        print(list(served.structured_input_signature[1]), list(served.structured_outputs))
        """,
        since="2.0",
    ),
    Change(
        "order-of-weights",
        "2.16",
        "A model listed its own weights after those of its layers.",
        "keras/src/layers/layer.py",
        """
        model = keras.Model()
        model.add_weight(name="own", shape=(2,))
        model.inner = line().layers[0]
        print([len(each.shape) for each in model.weights])
        """,
    ),
    Change(
        "layers-in-dicts",
        "2.16",
        "The weights of the layers in a dict were listed by the dict's keys.",
        "keras/src/utils/tracking.py",
        """
        class Own(keras.Model):
            def __init__(self):
                super().__init__()
                self.parts = {"b": layers.Dense(2), "a": layers.Dense(1)}

            def call(self, inputs):
                return [part(inputs) for part in self.parts.values()]


        model = Own()
        model(x)
        print([len(each) for each in model.get_weights()[1::2]])
        """,
    ),
    Change(
        "ops-on-weights",
        "2.16",
        "A weight had TensorFlow's dtype, which `K.mean` and some ops need. Now it has a string.",
        "keras/src/backend/common/variables.py",
        'print(float(K.mean(layers.Layer().add_weight(shape=(2,), initializer="ones"))))',
        since="2.0",
    ),
    Change(
        "default-names",
        "2.16",
        "Inputs and models were named `input_1` and `model` by default.",
        "keras/src/layers/core/input_layer.py",
        """
        model = on_steps(lambda _, masked: masked)
        print(model.layers[0].name, model.name)
        """,
    ),
    Change(
        "object-checkpoints",
        "2.16",
        "`tf.train.Checkpoint` stored a layer's kernel under that name. Keras 3 has other names, "
        "and leaves it unrestored from an older checkpoint.",
        "keras/src/layers/core/dense.py",
        """
        stored = tf.train.Checkpoint(dense=tf.train.Checkpoint(kernel=tf.Variable([[5.0]])))
        model = line()
        tf.train.Checkpoint(dense=model.layers[0]).restore(stored.save("old"))
        print(model.get_weights()[0].ravel())
        """,
    ),
)
