"""Changes to what can be imported and called."""

from tfcompat._releases.changes.change import Change, notes

CHANGES = (
    Change(
        "graph-mode",
        "2.0",
        "Ops ran in a graph and a session, with the variables, shapes and control flow of 1.x. "
        "Now they run eagerly.",
        notes("2.0"),
        "print(tf.executing_eagerly(), type(tf.constant([1]).shape[0]).__name__)",
    ),
    Change(
        "tensorflow-1-names",
        "2.0",
        "`tensorflow` had the names that are now in `tf.compat.v1`, such as `Session`, `layers` "
        "and `app`.",
        notes("2.0"),
        'print([hasattr(tf, name) for name in ("Session", "placeholder", "layers", "app")])',
    ),
    Change(
        "contrib",
        "2.0",
        "`tf.contrib` and the MNIST reader of the tutorials were removed.",
        notes("2.0"),
        "print(K.eval(tf.contrib.layers.l2_regularizer(0.5)(tf.ones(3))))",
    ),
    Change(
        "strategy-run",
        "2.4",
        "A strategy's `experimental_run_v2` was removed in favour of `run`.",
        "tensorflow/python/distribute/distribute_lib.py",
        "print(tf.distribute.get_strategy().experimental_run_v2(lambda: 1))",
        since="1.14",
    ),
    Change(
        "predict-classes",
        "2.6",
        "`Sequential` lost `predict_classes` and `predict_proba`.",
        "keras/engine/sequential.py",
        "print(line().predict_classes(x - 2).ravel())",
    ),
    Change(
        "yaml-models",
        "2.3",
        "`to_yaml` and `model_from_yaml` now only raise an error, from the patches 2.3.4, "
        "2.4.3 and 2.5.1 on.",
        "https://github.com/tensorflow/tensorflow/blob/v2.3.4/"
        "tensorflow/python/keras/saving/model_config.py",
        "print('class_name: Dense' in line().to_yaml())",
        any_line=True,
    ),
    Change(
        "layer-methods",
        "2.9",
        "Layers lost `apply`, `get_losses_for`, `get_updates_for` and the `inputs` of "
        "`add_update`.",
        "keras/engine/base_layer.py",
        "print(K.eval(layers.ReLU().apply(tf.constant([-1.0, 1.0]))))",
    ),
    Change(
        "experimental-mixed-precision",
        "2.9",
        "`tf.keras.mixed_precision.experimental` and the loss scales beside it were removed.",
        notes("2.9"),
        """
        precision = keras.mixed_precision.experimental
        precision.set_policy(precision.Policy("mixed_float16"))
        optimizer = precision.LossScaleOptimizer(keras.optimizers.SGD(), 8)
        print(precision.global_policy().name, K.eval(optimizer.get_scaled_loss(tf.ones(()))))
        """,
        since="1.14",
    ),
    Change(
        "saving-arguments",
        "2.12",
        "`by_name` was the second argument of `load_weights`, and `include_optimizer` the third "
        "of `save`.",
        "keras/engine/training.py",
        """
        line().save_weights("weights.h5")
        other = keras.Sequential([layers.Dense(3, name="other", input_shape=(1,))])
        print(other.load_weights("weights.h5", True))
        """,
    ),
    Change(
        "keras-file-format",
        "2.13",
        "Files named `.keras` or `.weights.h5` were plain HDF5, configs named no modules, and a "
        "`Lambda` loaded without `safe_mode`.",
        "keras/saving/saving_api.py",
        """
        line().save("model.keras")
        print(open("model.keras", "rb").read(4), sorted(layers.serialize(layers.Dense(1))))
        """,
    ),
    Change(
        "concrete-function-defaults",
        "2.13",
        "A call of a concrete function could leave out any argument that was no tensor.",
        "tensorflow/python/eager/polymorphic_function/monomorphic_function.py",
        """
        scaled = tf.function(lambda value, shift=0.0, scale=1.0: value * scale + shift)
        concrete = scaled.get_concrete_function(value=tf.TensorSpec(()), scale=3.0)
        print(concrete(tf.ones(()), scale=3.0).numpy())
        """,
        since="2.3",
    ),
    Change(
        "scikit-learn-wrappers",
        "2.13",
        "`KerasClassifier` and `KerasRegressor` were removed.",
        notes("2.13"),
        """
        from tensorflow.keras.wrappers.scikit_learn import KerasRegressor

        regressor = KerasRegressor(lambda: line(), verbose=0)
        regressor.fit(x, y)
        print(regressor.score(x, y))
        """,
    ),
    Change(
        "estimators",
        "2.16",
        "`tf.estimator` was removed.",
        notes("2.16"),
        """
        def batch():
            return tf.data.Dataset.from_tensors(({"x": x}, y + 1))


        column = tf.feature_column.numeric_column("x")
        estimator = tf.estimator.LinearRegressor([column], optimizer="Ftrl")
        print(estimator.train(batch).evaluate(batch)["average_loss"])
        """,
    ),
    Change(
        "adam-arguments",
        "2.16",
        "`amsgrad` was the fifth argument of `Adam`.",
        "tf_keras/optimizers/adam.py",
        "print(keras.optimizers.Adam(0.1, 0.9, 0.99, 1e-7, True).amsgrad is True)",
        since="2.11",
    ),
)
