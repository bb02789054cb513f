"""A seeded script as people wrote them in 2020, for TensorFlow 2.3. It knows nothing of tfcompat.

On the newest release it fails at its imports. This prints the losses that it printed then:

    tfcompat run examples/from_2020.py --as 2.3
"""

import numpy as np
import tensorflow as tf
from tensorflow.keras.optimizers import RMSprop
from tensorflow.python.keras.layers import LSTM, Dense, Dropout, Embedding
from tensorflow.python.keras.models import Sequential

np.random.seed(7)
tf.random.set_seed(7)
words = np.random.randint(0, 20, (256, 8))
has_a_seven = (words == 7).any(axis=1)

model = Sequential([Embedding(20, 8, mask_zero=True), Dropout(0.2), LSTM(8), Dense(1, "sigmoid")])
model.compile(RMSprop(lr=0.02, decay=0.01), "binary_crossentropy")
history = model.fit(words, has_a_seven, epochs=3, verbose=0).history
print("losses:", [round(loss, 4) for loss in history["loss"]])
print("sevens found:", model.predict_classes(words).sum(), "of", has_a_seven.sum())
