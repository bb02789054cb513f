"""Changes to ``fit``, its kin and its callbacks."""

from tfcompat._releases.changes.change import Change

CHANGES = (
    Change(
        "class-weight-must-be-dict",
        "2.2",
        "A `class_weight` that was no dict was ignored. Now it is an error.",
        "tensorflow/python/keras/engine/data_adapter.py",
        'print(line().fit(x, y, class_weight="auto", verbose=0).history["loss"])',
        since="2.0",
    ),
    Change(
        "unweighted-validation",
        "2.2",
        "`class_weight` weighted the validation loss too.",
        "tensorflow/python/keras/engine/training.py",
        """
        weighted = {"class_weight": {0: 3.0, 1: 1.0}, "validation_data": (x, y)}
        print(line().fit(x, y, verbose=0, **weighted).history["val_loss"])
        """,
        since="2.0",
    ),
    Change(
        "history-is-replaced",
        "2.2",
        "`model.history` outlived `evaluate` and `predict`.",
        "tensorflow/python/keras/callbacks.py",
        """
        model = line()
        model.fit(x, y, verbose=0)
        model.evaluate(x, y, verbose=0)
        print(model.history.history)
        """,
        since="2.0",
    ),
    Change(
        "predictions-are-arrays",
        "2.2",
        "`predict_on_batch` returned tensors.",
        "tensorflow/python/keras/engine/training.py",
        "print(tf.is_tensor(line().predict_on_batch(x)))",
        since="2.0",
    ),
    Change(
        "running-batch-logs",
        "2.2",
        "A callback got each batch's own loss and size. Now it gets the mean loss of the epoch "
        "so far.",
        "tensorflow/python/keras/engine/training.py",
        """
        class Show(keras.callbacks.Callback):
            def on_batch_end(self, batch, logs):
                print(float(logs["loss"]), logs.get("size"))


        line().fit(x, y, batch_size=3, shuffle=False, verbose=0, callbacks=[Show()])
        """,
        since="2.0",
    ),
    Change(
        "callback-params",
        "2.2",
        "A callback's `params` held `batch_size`, `samples` and `do_validation`.",
        "tensorflow/python/keras/callbacks.py",
        """
        callback = keras.callbacks.Callback()
        line().fit(x, y, batch_size=3, verbose=0, callbacks=[callback])
        print([callback.params.get(name) for name in ("batch_size", "samples", "do_validation")])
        """,
        since="2.0",
    ),
    Change(
        "vectors-stay-vectors",
        "2.7",
        "`fit`, `evaluate` and `predict` made a column of each input and target that had one axis.",
        "keras/engine/training.py",
        """
        print(keras.Sequential([layers.Activation("linear")]).predict(x.ravel(), verbose=0).shape)
        """,
        since="2.0",
    ),
    Change(
        "reset-before-batch",
        "2.7",
        "`train_on_batch` and `test_on_batch` reset the metrics after their step, and now do so "
        "before it.",
        "keras/engine/training.py",
        """
        model = line()
        model.evaluate(x, y, verbose=0)
        print(model.test_on_batch(x, x))
        """,
        since="2.2",
    ),
    Change(
        "stopping-direction",
        "2.7",
        "`EarlyStopping` wanted a value to rise if its name contained `acc`. Now it looks at "
        "the name's end, and knows `auc`.",
        "keras/callbacks.py",
        """
        model = line(metrics=[keras.metrics.MeanSquaredError("auc")])
        stopper = keras.callbacks.EarlyStopping("auc", patience=1)
        print(len(model.fit(x, y, epochs=4, verbose=0, callbacks=[stopper]).epoch))
        """,
    ),
    Change(
        "predict-progress",
        "2.9",
        "`predict` printed no progress bar.",
        "keras/engine/training.py",
        """
        import contextlib, io

        with contextlib.redirect_stdout(io.StringIO()) as shown:
            line().predict(x)
        print(bool(shown.getvalue()))
        """,
        since="2.0",
    ),
    Change(
        "validation-data-wins",
        "2.9",
        "If `fit` had both `validation_split` and `validation_data`, it used the split.",
        "keras/engine/training.py",
        """
        print(line().fit(x, y, validation_split=0.5, validation_data=(x, x), verbose=0).history)
        """,
        since="2.2",
    ),
    Change(
        "logs-from-metrics",
        "2.11",
        "An epoch's logs were what its last step returned. Now they are the results of the "
        "model's metrics.",
        "keras/engine/training.py",
        """
        class Own(keras.Model):
            def train_step(self, data):
                self.mean.update_state(data[0])
                return {"mean": tf.reduce_max(data[0])}


        model = Own()
        model.mean = keras.metrics.Mean()
        model.compile()
        print(model.fit(x, y, verbose=0).history)
        """,
        since="2.2",
    ),
    Change(
        "zero-patience",
        "2.12",
        "`EarlyStopping` with its default patience of 0 stopped after the second epoch, even if "
        "that was better.",
        "keras/callbacks.py",
        """
        stopper = keras.callbacks.EarlyStopping("loss")
        print(len(line().fit(x, y, epochs=4, verbose=0, callbacks=[stopper]).epoch))
        """,
        since="2.7",
    ),
    Change(
        "always-restore-best-weights",
        "2.16",
        "`EarlyStopping` restored the best weights only if it had stopped the training.",
        "tf_keras/callbacks.py",
        """
        model = line()
        stopper = keras.callbacks.EarlyStopping("loss", 0, 9, mode="max", restore_best_weights=True)
        model.fit(x, y, epochs=3, verbose=0, callbacks=[stopper])
        print(model.get_weights()[0].ravel())
        """,
    ),
)
