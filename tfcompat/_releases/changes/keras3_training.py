"""Keras 3's changes to losses, metrics, optimizers and callbacks."""

from tfcompat._releases.changes.change import Change

CHANGES = (
    Change(
        "repeated-rows",
        "2.16",
        "Optimizers added up the gradients of an embedding's row that a batch used several times. "
        "Now Adam and RMSprop square each by itself.",
        "keras/src/optimizers/adam.py",
        """
        model = keras.Sequential([keras.Input((1,)), layers.Embedding(1, 1, "ones")])
        model.compile("adam", "mse")
        model.fit(y, y[..., None], verbose=0)
        print(1 - model.get_weights()[0].ravel())
        """,
    ),
    Change(
        "trainable-at-compile",
        "2.16",
        "A model trained the layers that were trainable at its `compile`. Now it trains those "
        "that are at its first step.",
        "keras/src/backend/tensorflow/trainer.py",
        """
        model = line()
        model.layers[0].trainable = False
        model.fit(x, y, verbose=0)
        print(model.get_weights()[0].ravel())
        """,
    ),
    Change(
        "frozen-penalties",
        "2.16",
        "The penalties of frozen weights were a part of the loss.",
        "keras/src/layers/layer.py",
        """
        dense = layers.Dense(1, kernel_initializer="ones", kernel_regularizer="l2", trainable=False)
        model = keras.Sequential([keras.Input((1,)), dense])
        model.compile("sgd", "mse")
        print(model.evaluate(x, x, verbose=0))
        """,
    ),
    Change(
        "masked-metrics",
        "2.16",
        "Metrics left out masked steps. Now most count them.",
        "keras/src/trainers/compile_utils.py",
        """
        model = on_steps(lambda _, masked: masked)
        model.compile("sgd", "mse", weighted_metrics=[keras.metrics.RootMeanSquaredError()])
        print(model.evaluate(padded, padded * 2, verbose=0)[1])
        """,
    ),
    Change(
        "means-of-rows",
        "2.16",
        "`Mean` counted each value once. Now it counts each row, however long.",
        "keras/src/metrics/reduction_metrics.py",
        """
        mean = keras.metrics.Mean()
        print([float(mean(each)) for each in (tf.ones((1, 3)), tf.zeros((1, 1)))])
        """,
    ),
    Change(
        "integer-targets",
        "2.16",
        "A loss of your own got integer targets as they were. Now it gets floats.",
        "keras/src/losses/loss.py",
        """
        class Own(keras.losses.Loss):
            def call(self, true, predicted):
                return predicted * float(true.dtype.is_integer)


        print(float(Own()(tf.constant([1]), tf.constant([1.0]))))
        """,
    ),
    Change(
        "output-losses",
        "2.16",
        "The loss of each output was logged.",
        "keras/src/trainers/compile_utils.py",
        """
        inputs = keras.Input((1,))
        model = keras.Model(inputs, [layers.ReLU(name=name)(inputs) for name in "ab"])
        model.compile("sgd", ["mse", "mse"])
        print(sorted(model.evaluate(x, [x, y], verbose=0, return_dict=True)))
        """,
        until="2.17",
    ),
    Change(
        "outputs-by-name",
        "2.17",
        "Dicts of targets and losses were paired with the outputs by name. Now some are paired in "
        "sorted order.",
        "keras/src/trainers/compile_utils.py",
        """
        inputs = keras.Input((1,))
        outputs = [layers.ReLU(name="z")(inputs), layers.ReLU(0.0, name="a")(inputs)]
        model = keras.Model(inputs, outputs)
        model.compile("sgd", ["mse", "mse"])
        print(model.evaluate(x, {"z": x, "a": y}, verbose=0, return_dict=True)["loss"])
        """,
        until="2.18",
    ),
    Change(
        "metric-ranks",
        "2.16",
        "A metric's function got targets and predictions of the same rank.",
        "keras/src/metrics/reduction_metrics.py",
        """
        def gap(true, predicted):
            return tf.reduce_mean(tf.abs(true - predicted))


        print(line(metrics=[gap]).evaluate(x, x.ravel(), verbose=0)[1])
        """,
    ),
    Change(
        "order-of-scores",
        "2.16",
        "`evaluate` returned the loss and the metrics of each output in the outputs' order. Now "
        "it sorts them by name, or leaves some out.",
        "keras/src/trainers/trainer.py",
        """
        inputs = keras.Input((1,))
        model = keras.Model(inputs, [layers.ReLU(name=name)(inputs) for name in "za"])
        model.compile("sgd", "mse", metrics=[["mae"], ["mae"]])
        print(model.evaluate(x, [x, y], verbose=0))
        """,
    ),
    Change(
        "metrics-for-each-output",
        "2.16",
        "Each output got every metric of a flat list. Now the list is split among the outputs.",
        "keras/src/trainers/compile_utils.py",
        """
        inputs = keras.Input((1,))
        model = keras.Model(inputs, [layers.ReLU(name=name)(inputs) for name in "ab"])
        model.compile("sgd", "mse", metrics=["mae", "mse"])
        print(sorted(n for n in model.evaluate(x, [x, y], verbose=0, return_dict=True) if "m" in n))
        """,
    ),
    Change(
        "metrics-names",
        "2.16",
        "`metrics_names` named each value that `evaluate` returns.",
        "keras/src/trainers/trainer.py",
        """
        model = line(metrics=["mae"])
        model.evaluate(x, y, verbose=0)
        print(model.metrics_names)
        """,
    ),
    Change(
        "added-loss-sums",
        "2.16",
        "Of an added loss with a value for each row, the mean was logged. Now the sum is.",
        "keras/src/trainers/trainer.py",
        """
        class Penalty(layers.Layer):
            def call(self, inputs):
                self.add_loss(inputs[:, 0])
                return inputs


        model = keras.Sequential([keras.Input((1,)), Penalty()])
        model.compile("sgd")
        print(model.evaluate(x, verbose=0))
        """,
    ),
    Change(
        "running-batch-results",
        "2.16",
        "`train_on_batch` and `test_on_batch` returned the loss of that batch. Now they return "
        "the mean since the last reset.",
        "keras/src/backend/tensorflow/trainer.py",
        """
        model = line()
        print([float(model.test_on_batch(x, each)) for each in (y, x)])
        """,
        until="2.22",
    ),
    Change(
        "compiled-loss",
        "2.16",
        "A step of your own logged its loss through `compiled_loss`. Now `compiled_metrics` logs "
        "the mean prediction in its place.",
        "keras/src/backend/tensorflow/trainer.py",
        """
        class Own(keras.Sequential):
            def test_step(self, data):
                self.compiled_loss(data[1], self(data[0]))
                self.compiled_metrics.update_state(data[1], self(data[0]))
                return {metric.name: metric.result() for metric in self.metrics}


        model = Own([layers.ReLU()])
        model.compile("sgd", "mse")
        print(model.evaluate(x, y, verbose=0))
        """,
        since="2.2",
    ),
    Change(
        "checkpoint-direction",
        "2.19",
        "`ModelCheckpoint` kept the highest value of a metric whose name began with `fmeasure`.",
        "keras/src/callbacks/model_checkpoint.py",
        """
        keeper = keras.callbacks.ModelCheckpoint("best.keras", "fmeasure", save_best_only=True)
        model = line(metrics=[keras.metrics.MeanSquaredError("fmeasure")])
        model.fit(x, y, epochs=2, verbose=0, callbacks=[keeper])
        print(float(keeper.best))
        """,
    ),
    Change(
        "unknown-monitors",
        "2.16",
        "`EarlyStopping` wanted a value of an unknown name to fall. Now that is an error.",
        "keras/src/callbacks/early_stopping.py",
        """
        logging = keras.callbacks.LambdaCallback(on_epoch_end=lambda _, logs: logs.update(own=1))
        stopper = keras.callbacks.EarlyStopping("own", patience=1)
        print(len(line().fit(x, y, epochs=4, verbose=0, callbacks=[logging, stopper]).epoch))
        """,
    ),
    Change(
        "rate-names",
        "2.16",
        "An optimizer had `lr`, and callbacks logged the rate under that name.",
        "keras/src/callbacks/learning_rate_scheduler.py",
        """
        model, halving = line(), keras.callbacks.LearningRateScheduler(lambda _, rate: rate / 2)
        print(model.fit(x, y, verbose=0, callbacks=[halving]).history["lr"][0])
        print(model.optimizer.lr.numpy())
        """,
    ),
    Change(
        "legacy-optimizers",
        "2.16",
        "`optimizers.legacy` was removed, whose optimizers took `decay` and served several models.",
        "keras/src/optimizers/__init__.py",
        """
        optimizer = keras.optimizers.legacy.SGD(0.01, decay=1.0)
        for model in (line(optimizer), line(optimizer)):
            model.fit(x, y, verbose=0)
        print(model.get_weights()[0].ravel())
        """,
        since="2.9",
    ),
    Change(
        "minimize",
        "2.16",
        "Optimizers lost `minimize`.",
        "keras/src/optimizers/base_optimizer.py",
        """
        weight = tf.Variable(1.0)
        keras.optimizers.SGD(0.25).minimize(lambda: weight**2, [weight])
        print(weight.numpy())
        """,
    ),
    Change(
        "generator-methods",
        "2.16",
        "`fit_generator` and its kin were removed, and so was the argument `workers`.",
        "keras/src/backend/tensorflow/trainer.py",
        """
        model = line()
        print(model.fit_generator(((x, y) for _ in "a"), 1, verbose=0, workers=1).history["loss"])
        """,
    ),
    Change(
        "sequences-of-lists",
        "2.16",
        "A `Sequence` could give several inputs as a list.",
        "keras/src/trainers/data_adapters/py_dataset_adapter.py",
        """
        class Pairs(keras.utils.Sequence):
            def __len__(self):
                return 1

            def __getitem__(self, index):
                return [x, x], y


        inputs = [keras.Input((1,)), keras.Input((1,))]
        show(keras.Model(inputs, layers.Add()(inputs)), Pairs())
        """,
    ),
    Change(
        "epoch-ends",
        "2.18",
        "A `Sequence` heard of each epoch's end once. Now it hears of one more.",
        "keras/src/trainers/epoch_iterator.py",
        """
        class Counted(keras.utils.Sequence):
            ends = 0

            def __len__(self):
                return 1

            def __getitem__(self, index):
                return x, y

            def on_epoch_end(self):
                self.ends += 1


        batches = Counted()
        line().fit(batches, epochs=3, verbose=0)
        print(batches.ends)
        """,
        since="2.4",
    ),
    Change(
        "lists-as-data",
        "2.16",
        "Data could be lists of numbers.",
        "keras/src/trainers/data_adapters/__init__.py",
        "print(line().evaluate([1.0, 2.0], [0.0, 0.0], verbose=0))",
    ),
    Change(
        "default-penalties",
        "2.16",
        "Both factors of `l1_l2` were 0.01 by default. Now they are 0.",
        "keras/src/regularizers/regularizers.py",
        "print(float(keras.regularizers.l1_l2()(tf.ones(1))))",
    ),
    Change(
        "first-average",
        "2.16",
        "With `use_ema`, the average started at the initial weights. Now it starts at those after "
        "the first step.",
        "keras/src/optimizers/base_optimizer.py",
        """
        model = line(keras.optimizers.SGD(use_ema=True, ema_momentum=0.5))
        model.fit(x, y, epochs=2, verbose=0)
        print(model.get_weights()[0].ravel())
        """,
        since="2.11",
    ),
    Change(
        "focal-logits",
        "2.16",
        "Behind a sigmoid, the categorical focal loss took the softmax of its logits. Now it "
        "divides the outputs by their sum.",
        "keras/src/losses/losses.py",
        """
        model = keras.Sequential([keras.Input((2,)), layers.Activation("sigmoid")])
        model.compile("sgd", "categorical_focal_crossentropy")
        print(model.evaluate(np.float32([[3, 0]]), np.float32([[0, 1]]), verbose=0))
        """,
        since="2.13",
    ),
    Change(
        "names-in-logs",
        "2.16",
        '`KLDivergence` was logged as `kullback_leibler_divergence`, and `"AUC"` as `auc`.',
        "keras/src/metrics/probabilistic_metrics.py",
        """
        model = line(metrics=[keras.metrics.KLDivergence(), "AUC"])
        print(sorted(model.evaluate(x / 4, y, verbose=0, return_dict=True)))
        """,
        since="2.2",
    ),
    Change(
        "lion-rate",
        "2.16",
        "The default rate of `Lion` was 0.0001. Now it is 0.001.",
        "keras/src/optimizers/lion.py",
        'print(line(keras.optimizers.Lion()).fit(x, y, epochs=2, verbose=0).history["loss"])',
        since="2.13",
    ),
)
