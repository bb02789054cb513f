"""``tfcompat migrate``'s rules. Each case is a diff, below ``import tensorflow as tf``."""

import ast
from unittest import mock

import pytest

from tests.support import migrating
from tests.support.eras import ERAS, era, sides
from tfcompat._tools.migrate import rules


def without_the_call():
    """Most cases build a model, and would each show the call of ``enable_keras2_behavior``."""
    others = [rule for rule in rules.FOR_KERAS2 if rule[0] != rules.KERAS2_BEHAVIOR]
    return mock.patch.object(rules, "FOR_KERAS2", others)


def migrate(code, **options):
    with without_the_call():
        return migrating.migrate(code, **options)


def reports(notices):
    return [notice for notice in notices if not notice.rewritten]


def assert_untouched(code, **options):
    assert migrate(code, **options)[:3] == ([code], [], [])


def cases(text):
    """Each starts with ``== title``."""
    parts = [part.partition("\n")[::2] for part in text.split("\n== ")[1:]]
    return [pytest.param(title, body + "\n", id=title) for title, body in parts]


@pytest.mark.parametrize("name", ERAS)
def test_each_era(name):
    before, after = era(name)
    outcome = migrating.migrate(before)
    assert outcome.cells == [after]
    assert {notice.code for notice in reports(outcome.after)} <= {"TFC103"}


def test_a_script_of_any_release():
    before, after = era("plain/seeded")
    assert migrating.migrate(before).cells == [after]


REWRITES = """
== connect() and a fallback to all GPUs
 try:
-    tpu = tf.distribute.cluster_resolver.TPUClusterResolver.connect('local')
-    strategy = tf.distribute.TPUStrategy(tpu)
+    tpu = tfcompat.connect_tpu('local').resolver
+    strategy = tfcompat.get_strategy("tpu")
 except ValueError:
     strategy = tf.distribute.MirroredStrategy()
== a name that may be empty, with zone and project
-r = tf.contrib.cluster_resolver.TPUClusterResolver(FLAGS.tpu, zone, project=p)
-topology = tf.tpu.experimental.initialize_tpu_system(r)
+r = tfcompat.connect_tpu(FLAGS.tpu or None, zone=zone, project=p).resolver
+topology = tfcompat.connect_tpu().topology
== a resolver in place
-s = tf.distribute.TPUStrategy(tf.distribute.cluster_resolver.TPUClusterResolver(tpu=''))
+s = tfcompat.get_strategy(tfcompat.connect_tpu(tpu=None))
== comments stay, no block is left empty, and initialising again still frees memory
-self.tpu = tf.distribute.cluster_resolver.TPUClusterResolver()
+self.tpu = tfcompat.connect_tpu().resolver
 if self.tpu is not None:
     # Above.
-    tf.config.experimental_connect_to_cluster(self.tpu)  # Beside.
-    tf.tpu.experimental.initialize_tpu_system(self.tpu)
+    # Beside.
+    pass
 for fold in range(5):
-    tf.tpu.experimental.initialize_tpu_system(self.tpu)
+    tfcompat.connect_tpu(reset=True)
== fit on a TPU, whichever function made the strategy
 pass
 from sklearn.preprocessing import StandardScaler
 def start():
-    tpu = tf.distribute.cluster_resolver.TPUClusterResolver.connect()
-    return tf.distribute.TPUStrategy(tpu)
+    tpu = tfcompat.connect_tpu().resolver
+    return tfcompat.get_strategy("tpu")
 def train(model, encoder):
     StandardScaler().fit(x), encoder.fit(x)
     model.compile(tf.keras.optimizers.SGD())
-    model.fit(x, y, 64, epochs=2)
+    tfcompat.fit_dataset(model, x, y, batch_size=64, epochs=2)
     return model.predict(x)
== a compiled model of a class that we do not know
 pass
 from nets import Future
-tpu = tf.distribute.cluster_resolver.TPUClusterResolver.connect()
+tpu = tfcompat.connect_tpu().resolver
 model = Future(wide, deep)
 model.compile(tf.keras.optimizers.SGD())
-model.fit(x, y)
-model.fit_generator(flow)
+tfcompat.fit_dataset(model, x, y)
+tfcompat.fit_dataset(model, flow)
== a conversion on condition
 def main(use_tpu):
-  model = tf.keras.Sequential()
-  model.add(tf.keras.layers.Dense(1))
+  with tfcompat.strategy_scope("tpu" if use_tpu else tf.distribute.get_strategy()):
+    model = tf.keras.Sequential()
+    model.add(tf.keras.layers.Dense(1))
   if use_tpu:
-    tpu = tf.contrib.cluster_resolver.TPUClusterResolver()
-    strategy = tf.contrib.tpu.TPUDistributionStrategy(tpu)
-    model = tf.contrib.tpu.keras_to_tpu_model(model, strategy=strategy)
-  model.compile("sgd", "mse")
-  model.fit(x, y, 64)
+    tpu = tfcompat.connect_tpu().resolver
+    strategy = tfcompat.get_strategy("tpu")
+  with tfcompat.strategy_scope("tpu" if use_tpu else tf.distribute.get_strategy()):
+    model.compile("sgd", "mse")
+  tfcompat.fit_dataset(model, x, y, batch_size=64)
== a conversion with a late address, and data from a function
 def data(): return tf.data.Dataset.range(1)
-base = tf.keras.applications.VGG16()
+with tfcompat.strategy_scope(tfcompat.connect_tpu(tpu="grpc://h:1")):
+    base = tf.keras.applications.VGG16()
 WORKER = "grpc://h:1"
-model = tf.keras.Sequential([base])
-fast = tf.contrib.tpu.keras_to_tpu_model(model, tf.contrib.tpu.TPUDistributionStrategy(
-    tf.contrib.cluster_resolver.TPUClusterResolver(WORKER)))
-fast.fit(data, steps_per_epoch=1)
+with tfcompat.strategy_scope(tfcompat.connect_tpu(tpu="grpc://h:1")):
+    model = tf.keras.Sequential([base])
+    fast = model
+tfcompat.fit_dataset(fast, data(), steps_per_epoch=1)
== a seeded script keeps its own fit, which shuffles in another order
-tpu = tf.distribute.cluster_resolver.TPUClusterResolver.connect()
-strategy = tf.distribute.TPUStrategy(tpu)
+tpu = tfcompat.connect_tpu().resolver
+strategy = tfcompat.get_strategy("tpu")
 tf.keras.utils.set_random_seed(1)
 model = tf.keras.Sequential()
-model.fit(x, y)
+tfcompat.fit_dataset(model, x, y) if hasattr(tf.keras, "ops") else model.fit(x, y)
== workers
 def build():
     return tf.keras.Sequential()
 model = build()
-history = model.fit_generator(
+history = tfcompat.fit_dataset(model,
+    flow,  # Endless.
+    steps_per_epoch=100, workers=6) if hasattr(tf.keras, "ops") else model.fit_generator(
     flow,  # Endless.
     100, workers=6)
"""


@pytest.mark.parametrize("title, diff", cases(REWRITES))
def test_rewrites(title, diff):
    before, after = sides(f" import tensorflow as tf\n+import tfcompat\n{diff}")
    outcome = migrate(before)
    assert outcome.cells == [after] and not reports(outcome.after) and ast.parse(after)


def test_names_follow_imports_and_aliases():
    before, after = sides(
        ''' """A docstring."""
 from __future__ import division
+import tfcompat
 def main():
     import tensorflow as flow
-    from tensorflow.contrib import cluster_resolver as found, distribute
     draws = flow.random
-    draws.set_random_seed(1)
-    resolver = found.TPUClusterResolver()
-    distribute.initialize_tpu_system(resolver)
+    flow.compat.v1.random.set_random_seed(1)
+    resolver = tfcompat.connect_tpu().resolver
'''
    )
    outcome = migrate(before)
    assert outcome.cells == [after] and not reports(outcome.after)


def test_what_a_rewrite_changes_is_said_once():
    outcome = migrate(era("2.0")[0] + "model.fit(X, Y)\n")
    said = [notice.message for notice in outcome.after if notice.code == "TFC100"]
    assert len(said) == 2 and "raises TpuError" in said[0] and "another order" in said[1]


LEFT_ALONE = """
== shadowed
def f(tf):
    return tf.log, [tf.log for tf in ()], lambda tf: tf.log
class Holder:
    tf = 1
    tf.log
class Own:
    def fit_generator(self, data): ...
Own().fit_generator(data)
== other libraries
import numpy as np, torch
from sklearn.svm import SVC
np.random.seed(1); torch.manual_seed(1); torch.optim.Adam(lr=1)
model = SVC()
model.fit(x, y, workers=2)
session.run(op, args=())
== plain Keras that is fine
model = tf.keras.Sequential([tf.keras.layers.UpSampling2D()])
model.compile(metrics=["acc"])
print(model.fit(x, y).history["acc"], "tf.contrib")
== plain fit in our scope, with no word of a TPU
import tfcompat
with tfcompat.strategy_scope():
    model = tf.keras.Sequential()
model.fit(x, y)
== two views of one image, and a backslash that AutoGraph never sees
flip = tf.keras.layers.RandomFlip()
class Pairs(tf.keras.Model):
    def views(self, image):
        return flip(image), \\
            flip(image)
== seeds, and a step that runs on replicas
import random
random.seed(1), tf.random.set_seed(1), tf.keras.Sequential()
tf.distribute.MirroredStrategy().run(step)
== NumPy is given its old names back
import numpy as np
np.int = np.int64
setattr(np, "float", np.float32)
np.int(1), np.float(1)
== Python's old names, with a fallback
try:
    from collections.abc import Iterable
except ImportError:
    from collections import Iterable
Iterable
== told to
tf.log(1)  # tfcompat: ignore
"""


@pytest.mark.parametrize("title, code", cases(LEFT_ALONE))
def test_look_alikes(title, code):
    code = f"import tensorflow as tf\n{code}"
    assert_untouched(code)


#: The title is the code, the line within the case, and a part of the message.
REPORTS = """
== TFC101 1 not always initialised
tpu = tf.distribute.cluster_resolver.TPUClusterResolver()
if FLAGS.use_tpu:
    strategy = tf.distribute.TPUStrategy(tpu)
== TFC101 1 no place for the options
tpu = tf.distribute.cluster_resolver.TPUClusterResolver()
strategy = tf.distribute.TPUStrategy(tpu, experimental_device_assignment=half)
== TFC101 1 runs its own graphs
tpu = tf.distribute.cluster_resolver.TPUClusterResolver.connect()
tf.compat.v1.Session(tpu.master()), tf.Graph()
== TFC101 2 not in sight
def start(tpu):
    tf.tpu.experimental.initialize_tpu_system(tpu)
== TFC101 1 a comment
tpu = tf.distribute.cluster_resolver.TPUClusterResolver()
strategy = tf.distribute.TPUStrategy(  # Mine.
    tpu)
== TFC103 1 draws other numbers
tf.random.set_seed(2)
tf.keras.Sequential()
== TFC101 2 of its own
tfcompat = 1
tpu = tf.distribute.cluster_resolver.TPUClusterResolver.connect()
== TFC105 2 a number or a list
model = tf.keras.Sequential()
print(model.evaluate_generator(flow, workers=2))
== TFC105 2 have no nb_worker=
model = tf.keras.Sequential()
model.fit_generator(flow, nb_worker=3)
== TFC105 1 cannot be told
thing.fit(x, workers=2)
== TFC107 5 import Keras from tensorflow
import tf_keras as keras, tfcompat
tfcompat.connect_tpu()
model = keras.Sequential()
model.compile()
model.fit(x, y)
== TFC107 4 pass them by name
import tfcompat
tfcompat.connect_tpu()
model = tf.keras.Sequential()
model.fit(x, y, **options)
== TFC201 5 within parentheses
class Net(tf.keras.Model):
    def call(self, x):
        return self.twice(x)
    def twice(self, x):
        return x + \\
            x
== TFC202 5 tfcompat.layers.RandomFlip
class Net(tf.keras.Model):
    def __init__(self):
        self.augment = tf.keras.Sequential([tf.keras.layers.RandomRotation(0.1)])
    def train_step(self, data):
        x = self.augment(data[0])
== TFC203 3 (image, mask)
flip = tf.keras.layers.RandomFlip()
def augment(image, mask):
    return flip(image), flip(mask)
== TFC204 2 tfcompat.layers.UpSampling2D
os.environ["TF_DETERMINISTIC_OPS"] = "1"
tf.keras.layers.UpSampling2D(2), tf.keras.layers.UpSampling2D(interpolation="bilinear")
== TFC205 1 given twice
tf.keras.optimizers.Adam(0.1, lr=0.1, decay=1)
== TFC206 2 "val_accuracy"
history = model.fit(x).history
print(history["val_acc"], scores["acc"])
== TFC207 1 Write 'TF_DETERMINISTIC_OPS'
os.environ["TF_DETERMINISTIC_OPS "] = "1"
== TFC215 1 Use collections.abc.Iterable
from collections import Iterable, OrderedDict
Iterable, Iterable
== TFC215 2 Use collections.abc.Mapping
import collections
isinstance(x, collections.Mapping), collections.abc.Mapping
== TFC215 1 has no distutils
import distutils.util
== TFC216 4 wrong updates
with tf.distribute.MirroredStrategy().scope():
    model = build()
from sklearn.svm import SVC
model.fit(x, y), SVC().fit(x, y)
"""


@pytest.mark.parametrize("title, code", cases(REPORTS))
def test_reports(title, code):
    code = f"import os, numpy as np, tensorflow as tf\n{code}"
    outcome, (name, line, words) = migrate(code), title.split(" ", 2)
    (notice,) = outcome.before
    assert (notice.code, notice.line - 1, notice.rewritten) == (name, int(line), False)
    assert words in notice.message and outcome.cells == [code]


@pytest.mark.parametrize(
    "before, after, reason",
    [
        ("", "train(fast)", "may need the TPU"),
        ("model.fit(x, y)", "", "runs before it is converted"),
        ("model.add(tf.keras.layers.Dense(1, name='''a\nb'''))", "", "string of several lines"),
        ("def grow(): model.add(layer)", "", "built elsewhere"),
    ],
)
def test_a_conversion_is_rewritten_whole_or_not_at_all(before, after, reason):
    code = f"""import tensorflow as tf
model = tf.keras.Sequential()
{before}
where = tf.contrib.cluster_resolver.TPUClusterResolver()
fast = tf.contrib.tpu.keras_to_tpu_model(model, tf.contrib.tpu.TPUDistributionStrategy(where))
fast.fit_generator(flow)
{after}
"""
    outcome = migrate(code)
    assert outcome.cells == [code]
    assert [reason in n.message for n in outcome.before if n.code == "TFC102"] == [True]
