"""The rules that take a script from Keras 2 to Keras 3. Each case is a diff, or a script."""

import pytest

from tests.no_tensorflow.tools.test_migrate_rules import cases, without_the_call
from tests.support.eras import sides
from tfcompat._releases import names
from tfcompat._tools.migrate import documents, engine

TOP = "import tensorflow as tf\nfrom tensorflow import keras\nfrom tensorflow.keras import layers\n"


def with_all_rules(code, oldest="1.13"):
    return engine.migrate(documents.Document(code.encode()), names.one(oldest))


def migrate(code, oldest="1.13"):
    with without_the_call():
        return with_all_rules(code, oldest)


SPELLINGS = """
== standalone Keras
-import os, keras
-import keras.backend as K
-from keras.layers.core import (Dense,  # Stays.
+import os
+from tensorflow import keras
+from tensorflow.keras import backend as K
+from tensorflow.keras.layers import (Dense,  # Stays.
     Flatten)
-from keras.layers.merge import concatenate
-from keras.layers.normalization.batch_normalization import BatchNormalization as Norm
-from keras.engine.topology import Layer, Network
-from keras_preprocessing.image import load_img
-print(keras.layers.convolutional.Conv2D, keras.utils.np_utils.to_categorical, Network)
+from tensorflow.keras.layers import concatenate
+from tensorflow.keras.layers import BatchNormalization as Norm
+from tensorflow.keras.layers import Layer
+from tensorflow.keras import Model as Network
+from tensorflow.keras.preprocessing.image import load_img
+print(keras.layers.Conv2D, keras.utils.to_categorical, Network)
== a module takes its new name only if that is free
 import utils
-from keras.utils import np_utils
-from tensorflow.python.keras.optimizer_v2 import adam
+from tensorflow.keras import utils as np_utils
+from tensorflow.keras import optimizers
-np_utils.to_categorical(utils.y), adam.Adam()
+np_utils.to_categorical(utils.y), optimizers.Adam()
== in a block, on one line, and with a star
-from keras.optimizers import *
-if True: from keras.layers.core import Dense; import keras.layers
+from tensorflow.keras.optimizers import *
+if True: from tensorflow.keras.layers import Dense; from tensorflow import keras
 def build():
-    from keras.utils import np_utils, multi_gpu_model, pad_sequences
-    return Adam(lr=0.1), np_utils.normalize, pad_sequences
+    from tensorflow.keras import utils
+    from tensorflow.keras.preprocessing.sequence import pad_sequences
+    return Adam(0.1), utils.normalize, pad_sequences
== experimental names, also for the releases that have no other
 import tensorflow as tf
-from tensorflow.keras.layers.experimental import preprocessing
-from tensorflow.keras.experimental import CosineDecay as Decay
+try:
+    from tensorflow.keras.optimizers.schedules import CosineDecay as Decay
+except ImportError:  # Before TensorFlow 2.5.
+    from tensorflow.keras.experimental import CosineDecay as Decay
+
+try:
+    from tensorflow.keras.layers import Rescaling, Resizing
+except ImportError:  # Before TensorFlow 2.6.
+    from tensorflow.keras.layers.experimental.preprocessing import Rescaling, Resizing
-preprocessing.Resizing(1, 1), tf.keras.layers.experimental.preprocessing.Rescaling(2), Decay
+Resizing(1, 1), Rescaling(2), Decay
== what Addons gave to Keras
 import tensorflow as tf
-import tensorflow_addons as tfa
-tfa.layers.GroupNormalization(4)
+
+try:
+    from tensorflow.keras.layers import GroupNormalization
+except ImportError:  # Before TensorFlow 2.11.
+    from tensorflow_addons.layers import GroupNormalization
+GroupNormalization(4)
== optimizers
 import tensorflow as tf
-tf.keras.optimizers.Adam(beta_1=0.5, lr = rate, epsilon=None, decay=0.0)
-tf.optimizers.SGD(lr=1), tf.keras.optimizers.legacy.RMSprop(decay=0.,)
+tf.keras.optimizers.Adam(rate, beta_1=0.5)
+tf.optimizers.SGD(1.0), tf.keras.optimizers.RMSprop()
== a script that already names the rate
 from tensorflow.keras.optimizers import SGD
-SGD(learning_rate=0.1), SGD(lr=0.1)
+SGD(learning_rate=0.1), SGD(learning_rate=0.1)
== arguments
 from tensorflow import keras
 size = 28 * 28
-x, y = keras.Input(shape=(size)), keras.layers.Input(data.shape[1], name="y")
-keras.Model(input=x, output=keras.layers.Dense(output_dim=1, init="ones")(x))
-keras.callbacks.TensorBoard("logs", write_grads=True), keras.callbacks.ReduceLROnPlateau(epsilon=1)
-keras.utils.to_categorical(labels, dtype="float32")
+x, y = keras.Input(shape=(size,)), keras.layers.Input((data.shape[1],), name="y")
+keras.Model(inputs=x, outputs=keras.layers.Dense(units=1, kernel_initializer="ones")(x))
+keras.callbacks.TensorBoard("logs"), keras.callbacks.ReduceLROnPlateau(min_delta=1)
+keras.utils.to_categorical(labels).astype("float32")
-keras.regularizers.l2(l=0.1)
+keras.regularizers.l2(0.1)
== classes and probabilities
 from tensorflow.keras import Sequential, layers
 digits = Sequential([layers.Dense(10), layers.Activation("softmax")])
 spam = Sequential()
 spam.add(layers.Dense(1))
-print(digits.predict_classes(x, verbose=0)[0], spam.predict_classes(x), spam.predict_proba(x))
+print(digits.predict(x, verbose=0).argmax(axis=-1)[0], \
(spam.predict(x) > 0.5).astype("int32"), spam.predict(x))
 forest.predict_proba(x)
== a generator's method, where ours would return something else
 from tensorflow.keras import Sequential
 model = Sequential()
-print(model.evaluate_generator(flow, 3))
+print(model.evaluate(flow, steps=3))
== the backend
-from keras import backend as K
-if K.image_dim_ordering() == 'th':
-    K.set_image_dim_ordering("tf"), K.tf.square(K.logsumexp(x))
+from tensorflow.keras import backend as K
+import tensorflow as tf
+if K.image_data_format() == "channels_first":
+    K.set_image_data_format("channels_last"), tf.square(tf.reduce_logsumexp(x))
== loading
-from tensorflow.keras.models import Sequential, load_model
-load_model("a.h5", {"f": f}, False), load_model(filepath=path, safe_mode=False)
+from tensorflow.keras.models import Sequential
+import tfcompat
+tfcompat.load_model("a.h5", custom_objects={"f": f}, compile=False), \
tfcompat.load_model(path=path, trust=True)
== the script's own Lambda is trusted, as before
 from tensorflow import keras
+import tfcompat
 keras.Sequential([keras.layers.Lambda(abs)]).save("a.h5")
-keras.models.load_model("a.h5")
+tfcompat.load_model("a.h5", trust=True)
== shapes that became tuples
 import tensorflow as tf
 class Mine(tf.keras.layers.Layer):
     def build(self, shapes):
-        self.size = shapes[0].as_list()[-1]
+        self.size = tf.TensorShape(shapes[0]).as_list()[-1]
     def call(self, x):
         return x.shape.as_list()
 start = tf.keras.Input((3,))
-print(start.shape.as_list())
+print(tf.TensorShape(start.shape).as_list())
== the short name of accuracy
 import tensorflow as tf
-model.compile("sgd", "mse", metrics=['accuracy'])
+model.compile("sgd", "mse", metrics=['acc'])
 print(model.fit(x).history["val_acc"], "accuracy")
== names of TensorFlow 1 and of NumPy 1
 import numpy as np, tensorflow as tf
-tf.log(np.float(1)), tf.to_float(np.Inf), tf.compat.v1.log, tf.losses.mean_squared_error
+tf.math.log(float(1)), tf.compat.v1.to_float(np.inf), tf.compat.v1.log, tf.keras.losses.mse
"""


@pytest.mark.parametrize("title, diff", cases(SPELLINGS))
def test_spellings(title, diff):
    before, after = sides(diff)
    outcome = migrate(before)
    assert outcome.cells == [after] and not outcome.after
    assert all(notice.rewritten for notice in outcome.before)


def test_a_later_oldest_release_allows_the_plain_new_names():
    before, after = sides(
        """ from tensorflow.keras import layers, metrics, optimizers
-from tensorflow.keras.layers.experimental import preprocessing
 mean = metrics.Mean()
-preprocessing.Rescaling(2), layers.experimental.preprocessing.Resizing(1, 1)
-mean.reset_states(), optimizers.SGD(lr=0.1)
+layers.Rescaling(2), layers.Resizing(1, 1)
+mean.reset_state(), optimizers.SGD(learning_rate=0.1)
"""
    )
    assert migrate(before, "2.6").cells == [after]


LEFT_ALONE = """
== written for Keras 3
import keras
class Mine(keras.Layer):
    def call(self, x, training):
        return keras.ops.square(x)
keras.models.load_model("a.keras"), keras.losses.mean_squared_error
== the script has its own fallback
try:
    from tensorflow.keras.utils import pad_sequences
except ImportError:
    from tensorflow.keras.preprocessing.sequence import pad_sequences
pad_sequences(x)
== it has chosen tf_keras
import os
os.environ["TF_USE_LEGACY_KERAS"] = "1"
import tensorflow_hub as hub, tensorflow as tf
tf.keras.Sequential([hub.KerasLayer(url)]).save("folder")
== graphs by way of compat, without Keras
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
tf.Session().run(tf.log(tf.placeholder("float")))
== ops on real tensors, and optimizers with one model each
import tensorflow as tf
start = tf.keras.Input((3,))
model = tf.keras.Model(start, tf.keras.layers.Dense(1)(start))
optimizer = tf.keras.optimizers.Adam()
def step(model, x):
    loss = tf.reduce_mean(model(x))
    optimizer.apply_gradients(zip(gradients, model.trainable_variables))
for x in data:
    step(model, x)
model.save("a.keras"), model.save_weights(f"{name}.weights.h5"), image.save("a.png"), args.lr
class Mine(tf.keras.layers.Layer):
    def call(self, x, training=None):
        self.add_loss(tf.reduce_sum(tf.keras.layers.ReLU()(x)))
== fine-tuning, compiled again
import tensorflow as tf
model.compile("sgd", metrics=["accuracy"])
base.trainable = True
model.compile("sgd")
model.fit(x, y, callbacks=[tf.keras.callbacks.EarlyStopping("val_accuracy")])
== another library, with a word on keras
import torch
model.add_loss(1), model.save("folder"), optimizer.lr, net.fit(x, nb_epoch=1)
== told to
import tensorflow as tf
model.save("folder")  # tfcompat: ignore
"""


@pytest.mark.parametrize("title, code", cases(LEFT_ALONE))
def test_look_alikes(title, code):
    assert migrate(code) == ([code], [], [])


WITH_A_MODEL = """
== built from inputs
start = keras.Input((3,))
== built in a function, of layers alone
def block(x):
    return layers.Dense(size / 2)(x)
== subclassed
class Mine(layers.Layer):
    pass
== an application
keras.applications.resnet50.ResNet50(weights=None)
== loaded
tfcompat.load_model(path)
== an optimizer for another file's model
train(keras.optimizers.SGD(0.1, decay=1e-6))
== compiled, and frozen by a helper
def freeze(model):
    for layer in model.layers:
        layer.trainable = False
critic.compile("sgd")
freeze(critic)
both.compile("sgd")
"""
WITHOUT_A_MODEL = """
== data only
import tensorflow as tf
tf.data.Dataset.range(3), tf.keras.utils.to_categorical(y)
tf.keras.applications.vgg16.preprocess_input(x)
== a pattern
import re, tensorflow as tf
re.compile("a")
== written for Keras 3
import keras
keras.ops.sum(keras.Input((3,)))
== it has the call
import tensorflow as tf, tfcompat
tfcompat.enable_keras2_behavior()
tf.keras.Sequential()
== told to
import tensorflow as tf
model = tf.keras.Sequential()  # tfcompat: ignore
model.compile("sgd")
"""
CALL = "# Newer Keras dropped behaviour that Keras 2 code relies on.\n"
CALL += "tfcompat.enable_keras2_behavior()\n"


@pytest.mark.parametrize("title, code", cases(WITH_A_MODEL))
def test_the_old_behaviour_is_turned_on_once(title, code):
    top = TOP + "import tfcompat\n" * ("tfcompat" in code)
    outcome = with_all_rules(top + code)
    assert outcome.cells == [f"{TOP}import tfcompat\n\n{CALL}{code}"]
    assert [notice.code for notice in outcome.before] == ["TFC120"] and not outcome.after


@pytest.mark.parametrize("title, code", cases(WITHOUT_A_MODEL))
def test_other_files_do_not_get_the_call(title, code):
    assert with_all_rules(code) == ([code], [], [])


def test_tensorflow_is_not_imported_earlier_than_before():
    before, after = sides(
        """ import os
+import tfcompat
 def main():
     os.environ["CUDA_VISIBLE_DEVICES"] = "1"
     import tensorflow as tf
+    # Newer Keras dropped behaviour that Keras 2 code relies on.
+    tfcompat.enable_keras2_behavior()
     model.compile("sgd")
"""
    )
    assert with_all_rules(before).cells == [after]


#: The title is the code, the line within the case, and a part of the message.
REPORTS = """
== TFC109 1 has no options=
keras.models.load_model(path, options=options)
== TFC111 2 a Rescaling of its own
Rescaling = 1
layers.experimental.preprocessing.Rescaling(2)
== TFC113 1 refuses time_major=
layers.LSTM(3, time_major=True)
== TFC206 2 both spellings
model.compile("sgd", "mse", metrics=["accuracy"])
print(h.history["acc"], h.history["val_accuracy"])
== TFC209 2 GroupNormalization(groups=-1)
import tensorflow_addons as tfa
tfa.layers.InstanceNormalization()
== TFC210 2 pip install tf-keras==
import tensorflow_hub as hub
hub.KerasLayer(url), hub.KerasLayer(other), hub.load(url)
== TFC210 1 FeatureSpace
tf.feature_column.numeric_column("age")
== TFC210 1 tfcompat run --tf 2.15
tf.estimator.DNNClassifier()
== TFC210 2 scikeras
from tensorflow.keras.wrappers.scikit_learn import KerasClassifier
KerasClassifier(build)
== TFC210 1 never public
keras.engine.data_adapter.expand_1d(x)
== TFC210 1 cosine_similarity
model.compile("sgd", "mse", metrics=["cosine"])
== TFC210 1 scale_loss
optimizer.get_scaled_loss(loss)
== TFC210 1 update_step
class Mine(keras.optimizers.Optimizer):
    def _resource_apply_dense(self, grad, var): ...
== TFC211 1 tf.disable_v2_behavior()
tf.Session().run(tf.log(1.0)), tf.Session()
== TFC211 1 eager execution on
tf.compat.v1.disable_eager_execution()
keras.Sequential().compile("sgd")
== TFC212 1 default rate is 1.0
model.compile("adadelta")
== TFC212 1 kernel_size=
layers.Convolution2D(32, 3, 3)
== TFC213 3 cannot read code
code = layers.Dense(2)(keras.Input((3,)))
def penalised(truth, guess):
    return abs(truth - guess) + code
model.compile("sgd", penalised)
"""


@pytest.mark.parametrize("title, code", cases(REPORTS))
def test_reports(title, code):
    outcome, (name, line, words) = migrate(TOP + code), title.split(" ", 2)
    (notice,) = outcome.before
    assert (notice.code, notice.line - 3, notice.rewritten) == (name, int(line), False)
    assert words in notice.message and outcome.cells == [TOP + code]
