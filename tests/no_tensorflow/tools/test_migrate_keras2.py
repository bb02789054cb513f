"""The rules that take a script from Keras 2 to Keras 3. Each case is a diff, or a script."""

import pytest

from tests.no_tensorflow.tools.test_migrate_rules import assert_untouched, cases, migrate, reports
from tests.support import migrating
from tests.support.eras import sides

TOP = "import tensorflow as tf\nfrom tensorflow import keras\nfrom tensorflow.keras import layers\n"


def release_in(title):
    """A title may end in the release that is named, as in ``(2.8)``."""
    return title.endswith(")") and title.rpartition("(")[2][:-1]


SPELLINGS = """
== from 2.6 on, keras is tf.keras (2.8)
-import os, keras
-import keras.backend as K
-from keras.layers.core import (Dense,  # Stays.
+import os
+from tensorflow import keras
+from tensorflow.keras import backend as K
+from tensorflow.keras.layers import (Dense,  # Stays.
     Flatten)
-from keras.layers.normalization.batch_normalization import BatchNormalization as Norm
-from keras.utils import np_utils
-print(keras.layers.convolutional.Conv2D, np_utils.to_categorical, K.mean)
+from tensorflow.keras.layers import BatchNormalization as Norm
+from tensorflow.keras import utils as np_utils
+print(keras.layers.Conv2D, np_utils.to_categorical, K.mean)
 try:
-    from keras.layers.merge import concatenate
+    from tensorflow.keras.layers import concatenate
 except ImportError:
     pass
== what may be standalone Keras stays that, and draws the same numbers
 import keras
-from keras.layers.core import Dense
-from keras.engine.topology import Layer
-keras.layers.convolutional.Conv2D, Dense, Layer
+from keras.layers import Dense
+from keras.layers import Layer
+keras.layers.Conv2D, Dense, Layer
== Keras 3 has some of it only in tf.keras
 import os
 os.environ["CUDA_VISIBLE_DEVICES"] = ""
+import tensorflow as tf
 from keras.models import Model
-import sys, keras.backend as K  # Mine.
-from keras_preprocessing.image import load_img
+if hasattr(tf.keras, "ops"):  # Keras 3
+    import sys
+    from tensorflow.keras import backend as K
+    from tensorflow.keras.preprocessing.image import load_img
+else:
+    import sys, keras.backend as K  # Mine.
+    from keras_preprocessing.image import load_img
 K.mean, load_img
== only the import that a name goes through is concerned
 import tensorflow as tf
 import keras
-from keras import backend as K
+if hasattr(tf.keras, "ops"):  # Keras 3
+    from tensorflow.keras import backend as K
+else:
+    from keras import backend as K
 keras.Model, K.mean
== an import stays as long as the old code goes through it (2.8)
 import tensorflow as tf
 import keras
-cell = keras.layers.recurrent.LSTMCell
+cell = tf.keras.layers.LSTMCell if hasattr(tf.keras, "ops") else keras.layers.recurrent.LSTMCell
== a module that Keras 3's tf.keras lacks
 import tensorflow as tf
-tf.keras.saving.register_keras_serializable()
+tf.keras.utils.register_keras_serializable()
== by way of an alias
 import tensorflow as tf
-import keras
+if hasattr(tf.keras, "ops"):  # Keras 3
+    from tensorflow import keras
+else:
+    import keras
 K = keras.backend
 K.mean
== a name that was another class on that release (2.8)
 import tensorflow as tf
-from keras.layers.recurrent import LSTM
-LSTM(2)
+if hasattr(tf.keras, "ops"):  # Keras 3
+    from tensorflow.keras.layers import LSTM
+else:
+    from keras.layers.recurrent import LSTM
+LSTM(2, **(dict(recurrent_activation="hard_sigmoid") if hasattr(tf.keras, "ops") else {}))
== the stale copy of Keras, also in a try
 import tensorflow as tf
 try:
-    from tensorflow.python.keras.utils.generic_utils import CustomObjectScope
+    if hasattr(tf.keras, "ops"):  # Keras 3
+        from tensorflow.keras.utils import CustomObjectScope
+    else:
+        from tensorflow.python.keras.utils.generic_utils import CustomObjectScope
 except ImportError:
     CustomObjectScope = None
== in a block, on one line, and with a star (2.8)
-from keras.regularizers import *
-if True: from keras.layers.core import Dense; import keras.layers
+from tensorflow.keras.regularizers import *
+if True: from tensorflow.keras.layers import Dense; from tensorflow import keras
 def build():
-    from keras.utils import multi_gpu_model, HDF5Matrix, np_utils, io_utils
-    return l2(l=0.1), np_utils.normalize
+    from tensorflow.keras import utils as np_utils
+    return l2(0.1), np_utils.normalize
== experimental names, where the release may have no other
 import tensorflow as tf
-tf.keras.layers.experimental.preprocessing.Rescaling(2)
+(tf.keras.layers.Rescaling if hasattr(tf.keras, "ops") else \
tf.keras.layers.experimental.preprocessing.Rescaling)(2)
== experimental names, where it has both (2.10)
 from tensorflow.keras import layers, metrics
-from tensorflow.keras.layers.experimental import preprocessing
+from tensorflow.keras import layers as preprocessing
 mean = metrics.Mean()
-preprocessing.Rescaling(2), layers.experimental.preprocessing.Resizing(1, 1), mean.reset_states()
+preprocessing.Rescaling(2), layers.Resizing(1, 1), mean.reset_state()
== an experimental optimizer is not the plain one (2.10)
 import tensorflow as tf
-optimizer = tf.keras.optimizers.experimental.RMSprop()
+optimizer = (tf.keras.optimizers.RMSprop if hasattr(tf.keras, "ops") else \
tf.keras.optimizers.experimental.RMSprop)()
== a rate that counted (1.13)
 import tensorflow as tf
-tf.keras.optimizers.Adam(beta_1=0.5, lr = rate)
+tf.keras.optimizers.Adam(rate, beta_1=0.5)
== a rate that counted, as decay shows
 import tensorflow as tf
 def build():
-    return tf.optimizers.SGD(lr=0.1, decay=0.5), tf.keras.layers.MultiHeadAttention
+    return tf.optimizers.SGD(learning_rate=0.1, decay=0.5), tf.keras.layers.MultiHeadAttention
== a rate that was ignored (2.13)
 import tensorflow as tf
-tf.keras.optimizers.SGD(lr=0.5, momentum=0.9), tf.keras.optimizers.legacy.SGD(lr=0.5)
+tf.keras.optimizers.SGD(momentum=0.9), tf.keras.optimizers.legacy.SGD(lr=0.5)
== Keras 1's arguments, and with them its sizes
+import keras
 from keras import layers, Model
-model = Model(input=x, output=layers.Dense(output_dim=1, init="ones")(x))
-layers.Conv2D(8, 3, 3), layers.Convolution2D(8, rows, 7, border_mode="same")
-model.compile("adadelta", "mse"), model.fit(x, nb_epoch=1)
+model = Model(inputs=x, outputs=layers.Dense(units=1, kernel_initializer="ones")(x))
+layers.Conv2D(8, (3, 3)), layers.Convolution2D(8, (rows, 7), padding="same")
+model.compile(keras.optimizers.Adadelta(1.0), "mse"), model.fit(x, epochs=1)
== Keras 2.2's order of arguments, and with it its gates
+import tensorflow as tf
 from keras import layers, optimizers
-optimizers.SGD(0.1, 0.9, 1e-6, True), optimizers.Nadam(), layers.GRU(3)
+optimizers.SGD(0.1, 0.9, decay=1e-6, nesterov=True), optimizers.Nadam(0.002), \
layers.GRU(3, reset_after=False, \
**(dict(recurrent_activation="hard_sigmoid") if hasattr(tf.keras, "ops") else {}))
== the same layer in Keras 2.3 (1.15)
 from keras import layers
 import tensorflow as tf
-layers.LSTM(3), tf.keras.layers.LSTM(3)
+layers.LSTM(3), tf.keras.layers.LSTM(3, recurrent_activation="hard_sigmoid")
== what does nothing
-import tensorflow_addons as tfa
 from tensorflow import keras
-keras.Sequential().fit(x, workers=1, epochs=2, use_multiprocessing=False)
+keras.Sequential().fit(x, epochs=2)
-keras.callbacks.TensorBoard("logs", write_grads=True), keras.callbacks.ReduceLROnPlateau(epsilon=1)
-keras.utils.to_categorical(labels, dtype="float32")
+keras.callbacks.TensorBoard("logs"), keras.callbacks.ReduceLROnPlateau(min_delta=1)
+keras.utils.to_categorical(labels).astype("float32")
== default penalties
 from tensorflow.keras.regularizers import l1_l2
-l1_l2(), l1_l2(0.1), l1_l2(l2=0.1), l1_l2(0, 0)
+l1_l2(l1=0.01, l2=0.01), l1_l2(0.1, l2=0.01), l1_l2(l2=0.1, l1=0.01), l1_l2(0, 0)
== probabilities
 from tensorflow.keras import Sequential
 spam = Sequential()
-spam.predict_proba(x), forest.predict_proba(x)
+spam.predict(x), forest.predict_proba(x)
== generators, which had a loop of their own up to 2.0
 from keras import Sequential
 model = Sequential()
-model.fit_generator(epochs=2, generator=flow), model.evaluate_generator(flow, 3)
+getattr(model, "fit_generator", model.fit)(flow, epochs=2), \
getattr(model, "evaluate_generator", model.evaluate)(flow, steps=3)
== generators and replicas (2.2)
 from tensorflow.keras import Sequential
 model = Sequential()
-model.fit_generator(flow, 5), model.predict_generator(flow), strategy.experimental_run_v2(step)
+model.fit(flow, steps_per_epoch=5), model.predict(flow, verbose=0), strategy.run(step)
== replicas on a release that may lack the new name
 import tensorflow as tf
-strategy.experimental_run_v2(step)
+(getattr(strategy, "run", None) or strategy.experimental_run_v2)(step)
== the backend
+import tensorflow as tf
 from keras import backend as K
-if K.image_dim_ordering() == 'th':
-    K.set_image_dim_ordering("tf"), K.tf.square(K.logsumexp(x))
+if K.image_data_format() == "channels_first":
+    K.set_image_data_format("channels_last"), tf.square(tf.reduce_logsumexp(x))
== loading
 import tensorflow as tf
 from tensorflow.keras.models import load_model
+import tfcompat
-model = load_model("a.h5", {"f": f}, False)
-load_model(filepath=path, safe_mode=False).summary()
+model = tfcompat.load_model("a.h5", custom_objects={"f": f}, compile=False) \
if hasattr(tf.keras, "ops") else load_model("a.h5", {"f": f}, False)
+(tfcompat.load_model(path=path, trust=True) if hasattr(tf.keras, "ops") \
else load_model(filepath=path, safe_mode=False)).summary()
== shapes that became tuples
 import tensorflow as tf
 class Mine(tf.keras.layers.Layer):
     def build(self, shapes):
-        self.size = shapes[0].as_list()[-1]
+        self.size = tf.TensorShape(shapes[0]).as_list()[-1]
     def call(self, x):
         return x.shape.as_list()
 def width(tensor):
-    return tensor.shape.as_list()[-1]
+    return tf.TensorShape(tensor.shape).as_list()[-1]
 width(tf.keras.Input((3,)) * 2)
== the short name of accuracy
 import tensorflow as tf
-model.compile("sgd", "mse", metrics=['accuracy'])
+model.compile("sgd", "mse", metrics=['acc'])
 print(model.fit(x).history["val_acc"], "accuracy")
== names of TensorFlow 1 and of NumPy 1
 import numpy as np, tensorflow as tf
-from tensorflow import set_random_seed
-tf.log(np.float(1)), tf.to_float(np.Inf), set_random_seed(1), tf.losses.mean_squared_error
-tf.app.flags.FLAGS.size
+tf.math.log(float(1)), tf.compat.v1.to_float(np.inf), tf.compat.v1.set_random_seed(1), \
tf.compat.v1.losses.mean_squared_error
+tf.compat.v1.app.flags.FLAGS.size
== the same name on 2.x
 import tensorflow as tf
-tf.optimizers.Adam(), tf.losses.mean_squared_error
+tf.optimizers.Adam(), tf.keras.losses.mse
"""


@pytest.mark.parametrize("title, diff", cases(SPELLINGS))
def test_spellings(title, diff):
    before, after = sides(diff)
    outcome = migrate(before, own=release_in(title))
    assert outcome.cells == [after] and not reports(outcome.after)
    assert migrate(after, own=release_in(title)).cells == [after]


def test_the_oldest_release_decides_on_new_spellings():
    code = "import tensorflow as tf\ntf.keras.optimizers.SGD(lr=0.1)\n"
    assert "SGD(0.1)" in migrate(code, own="2.8", oldest="1.13").cells[0]
    assert "SGD(learning_rate=0.1)" in migrate(code, own="2.8").cells[0]
    code = "from tensorflow.keras import layers\nlayers.experimental.preprocessing.Resizing\n"
    assert migrate(code, oldest="2.6").cells[0].endswith("\nlayers.Resizing\n")


LEFT_ALONE = """
== written for Keras 3
import keras
class Mine(keras.Layer):
    def call(self, x, training):
        return keras.ops.square(x)
keras.models.load_model("a.keras"), keras.regularizers.l1_l2()
== said to be written for Keras 3 (2.18)
import keras
keras.models.load_model("a.keras"), keras.regularizers.l1_l2()
== the script has its own fallback
try:
    from tensorflow.keras.utils import pad_sequences
except ImportError:
    from tensorflow.keras.preprocessing.sequence import pad_sequences
try:
    from keras.utils import multi_gpu_model
except ImportError:
    multi_gpu_model = None
pad_sequences(x), multi_gpu_model
== it has chosen tf_keras
import os
os.environ["TF_USE_LEGACY_KERAS"] = "1"
import tensorflow_hub as hub, tensorflow as tf
tf.keras.Sequential([hub.KerasLayer(url)]).save("folder")
== it has chosen behave_as
import tfcompat
tfcompat.behave_as("1.15")
import tensorflow as tf
tf.Session(), tf.log
== graphs by way of compat, without Keras
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
tf.Session().run(tf.log(tf.placeholder("float")))
== a package of its own
from keras_applications import get_submodules_from_kwargs
get_submodules_from_kwargs({})
== an optimizer with the old formula
from tensorflow import keras
keras.optimizers.legacy.RMSprop(0.1)
== a stride, on a release that has no other meaning (2.4)
import tensorflow as tf
tf.keras.layers.Conv2D(8, 3, 3), tf.keras.layers.LSTM(2), tf.keras.optimizers.Adadelta()
== what is left over from an earlier release says nothing of the project's
import tensorflow as tf
def unused():
    return tf.keras.layers.CuDNNLSTM  # tfcompat: ignore
tf.keras.layers.LSTM(2)
== summaries, which every release has
import tensorflow as tf
tf.summary.scalar("a", 1), tf.keras.layers.LSTM(2)
== ops on real tensors
import tensorflow as tf
class Mine(tf.keras.layers.Layer):
    def call(self, x, training=None):
        return tf.keras.layers.ReLU()(x).shape.as_list()
== another library, with a word on keras
import torch  # Not keras.
model.add_loss(1), model.save("folder"), optimizer.lr, net.fit(x, nb_epoch=1)
"""


@pytest.mark.parametrize("title, code", cases(LEFT_ALONE))
def test_look_alikes(title, code):
    assert_untouched(code, own=release_in(title))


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
== beside summaries of 2.x
tf.summary.create_file_writer(path), keras.Sequential()
== with the old formula
keras.optimizers.legacy.RMSprop()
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
== another file has imported it
model.compile("sgd")  # Of keras.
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
    outcome = migrating.migrate(top + code)
    assert outcome.cells == [f"{TOP}import tfcompat\n\n{CALL}{code}"]
    assert [notice.code for notice in outcome.before] == ["TFC120"] and not outcome.after


@pytest.mark.parametrize("title, code", cases(WITHOUT_A_MODEL))
def test_other_files_do_not_get_the_call(title, code):
    assert migrating.migrate(code)[:3] == ([code], [], [])


@pytest.mark.parametrize("header", ["def main():", 'if __name__ == "__main__":'])
def test_tensorflow_is_not_imported_earlier_than_before(header):
    before, after = sides(
        f""" import os
+import tfcompat
 {header}
     os.environ["CUDA_VISIBLE_DEVICES"] = "1"
     import tensorflow as tf
+    # Newer Keras dropped behaviour that Keras 2 code relies on.
+    tfcompat.enable_keras2_behavior()
     tf.keras.Sequential()
"""
    )
    assert migrating.migrate(before).cells == [after]


def test_the_call_comes_before_an_import_of_what_it_replaces():
    code = "import os\nfrom tensorflow.keras.optimizers.legacy import SGD\n"
    expected = code.replace("from", f"import tfcompat\n{CALL}from")
    assert migrating.migrate(code).cells == [expected]


def test_the_call_does_not_wake_a_rate_that_may_have_been_ignored():
    before, after = sides(
        """ import tensorflow as tf
+import tfcompat
+
+# Newer Keras dropped behaviour that Keras 2 code relies on.
+if hasattr(tf.keras, "ops"):  # Keras 3
+    tfcompat.enable_keras2_behavior()
 tf.keras.optimizers.SGD(lr=0.5)
"""
    )
    for code in (before, after):
        outcome = migrating.migrate(code)
        assert outcome.cells == [after] and [n.code for n in outcome.after] == ["TFC205"]


@pytest.mark.parametrize("first", ["from __future__ import division", '"""A docstring."""'])
def test_what_must_come_first_stays_first(first):
    (cell,) = migrating.migrate(f"{first}; import keras; keras.Sequential()\n").cells
    assert cell.startswith(f"{first}; import tfcompat; tfcompat.enable_keras2_behavior(); ")


#: The title is the code, the line within the case, and a part of the message.
REPORTS = """
== TFC109 1 has no options=
keras.models.load_model(path, options=options)
== TFC110 1 in an f-string
f"{layers.experimental.preprocessing.Rescaling}"
== TFC113 1 refuses time_major=
layers.LSTM(3, time_major=True)
== TFC113 1 refuses fused=
layers.BatchNormalization(fused=False)
== TFC118 1 another function of that name
tf.losses.mean_squared_error
== TFC118 1 in tf.compat.v1 too
tf.data.experimental.filter_for_shard
== TFC121 1 Pass both
make(keras.regularizers.l1_l2)
== TFC205 1 ignored lr=
keras.optimizers.Adam(lr=0.1)
== TFC206 2 both spellings
model.compile("sgd", "mse", metrics=["accuracy"])
print(h.history["acc"], h.history["val_accuracy"])
== TFC210 1 Use to_json
keras.models.model_from_yaml(text)
== TFC210 1 cosine_similarity
model.compile("sgd", "mse", metrics=["cosine"])
== TFC210 1 scale_loss
optimizer.get_scaled_loss(loss)
== TFC212 1 Adadelta was 1.0
model.compile("adadelta")
== TFC212 2 the kernel's size
from keras.layers import Conv2D
Conv2D(32, 3, 3), Conv2D(32, 3, 2)
== TFC212 1 hard_sigmoid
keras.Sequential([layers.LSTM(2)]).load_weights(path)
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
