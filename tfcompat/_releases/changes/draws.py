"""Changes to the random numbers that a seed gives."""

from tfcompat._releases.changes.change import Change

CHANGES = (
    Change(
        "dropout-ops",
        "1.14",
        "`tf.nn.dropout` was made of other ops, so that it and all later ops got other seeds.",
        "tensorflow/python/ops/nn_ops.py",
        "print(K.eval(tf.nn.dropout(tf.ones(8), rate=0.5)))",
    ),
    Change(
        "op-seeds",
        "2.2",
        "In a graph, a random op without a seed took one from the number of ops before it. Now "
        "the random ops are counted.",
        "tensorflow/python/framework/random_seed.py",
        """
        with tf.Graph().as_default():
            tf.compat.v1.set_random_seed(3)
            print(tf.compat.v1.Session().run(tf.constant(2.0) * tf.random.normal([2])))
        """,
    ),
    Change(
        "draws-while-building",
        "2.4",
        "Building a model traced its training too, so that its noise used up seeds from NumPy.",
        "tensorflow/python/keras/engine/keras_tensor.py",
        """
        layers.GaussianNoise(1.0)(keras.Input((1,)))
        print(np.random.rand())
        """,
        since="2.0",
    ),
    Change(
        "flip-and-contrast-seeds",
        "2.6",
        "`RandomFlip` and `RandomContrast` drew from TensorFlow's global seed. Now each has a "
        "generator.",
        "keras/layers/preprocessing/image_preprocessing.py",
        """
        flip = layers.experimental.preprocessing.RandomFlip("horizontal", seed=1)
        print(flip(np.float32([[[[0], [1]]]] * 8), training=True)[:, 0, 0, 0].numpy())
        """,
        since="2.2",
    ),
    Change(
        "counting-initializer-seeds",
        "2.7",
        "An initializer with a seed gave the same values each time. From 2.7 to 2.9 it counted "
        "its seed up.",
        "keras/initializers/initializers_v2.py",
        """
        start = keras.initializers.RandomNormal(seed=4)
        print(start((1,)).numpy(), start((1,)).numpy())
        """,
        since="2.0",
    ),
    Change(
        "noise-seeds",
        "2.7",
        "`GaussianNoise`, `GaussianDropout` and `AlphaDropout` took their seeds from NumPy.",
        "keras/layers/noise.py",
        "print(K.eval(layers.GaussianNoise(1.0)(tf.zeros((1, 2)), training=True)))",
    ),
    Change(
        "random-crop",
        "2.7",
        "`RandomCrop` drew its offsets in another way, and outside training it scaled before it "
        "cut.",
        "keras/layers/preprocessing/image_preprocessing.py",
        """
        crop = layers.experimental.preprocessing.RandomCrop(1, 2, seed=1)
        image = np.arange(35.0).reshape(1, 5, 7, 1)
        print([crop(image, training=each).numpy().ravel() for each in (True, False)])
        """,
        since="2.3",
    ),
    Change(
        "dropout-seeds",
        "2.8",
        "Dropout inside a recurrent layer took its seeds from NumPy, and a `Dropout` kept the "
        "seed that it was given.",
        "keras/layers/recurrent.py",
        """
        ones = tf.ones((1, 1, 8))
        recurrent = layers.SimpleRNN(1, None, kernel_initializer="ones", dropout=0.4)
        print(K.eval(recurrent(ones, training=True)))
        dropout = layers.Dropout(0.5, seed=5)
        print([K.eval(dropout(ones, training=True)).ravel() for _ in range(2)])
        """,
    ),
    Change(
        "image-generator-axes",
        "2.9",
        "`ImageDataGenerator` now turns images the other way, and swaps the axes of its shifts, "
        "shear and zoom.",
        "keras/preprocessing/image.py",
        """
        images = keras.preprocessing.image.ImageDataGenerator(width_shift_range=0.4)
        print(next(images.flow(np.arange(12.0).reshape(1, 3, 4, 1), seed=1)).ravel()[:4])
        """,
    ),
    Change(
        "stateless-initializers",
        "2.10",
        "Initial weights followed `tf.random.set_seed`. Now they follow Python's `random`, and "
        "a shared initializer repeats itself.",
        "keras/initializers/initializers_v2.py",
        """
        start = keras.initializers.RandomNormal()
        print(start((1,)).numpy(), start((1,)).numpy())
        """,
        since="2.0",
    ),
    Change(
        "zero-dropout",
        "2.11",
        "A `Dropout` with a rate of 0 used up a seed, and so moved the draws of all later layers.",
        "keras/layers/regularization/dropout.py",
        """
        layers.Dropout(0.0)(x, training=True)
        print(tf.random.uniform([1]).numpy())
        """,
        since="2.2",
    ),
    Change(
        "augmentation-by-batch",
        "2.12",
        "The layers that augment images drew for one image at a time, and `RandomFlip` drew "
        "with NumPy.",
        "keras/layers/preprocessing/image_preprocessing.py",
        """
        flip = layers.RandomFlip("horizontal", seed=1)
        print(flip(np.float32([[[[0], [1]]]] * 8), training=True)[:, 0, 0, 0].numpy())
        """,
        since="2.10",
    ),
)
