"""Changes in Python, NumPy and h5py."""

from tfcompat._releases.changes.change import Change

CHANGES = (
    Change(
        "h5py-3",
        "2.5",
        "h5py 3 reads attributes as text where h5py 2 gave bytes, and has no `Dataset.value`.",
        "https://docs.h5py.org/en/stable/whatsnew/3.0.html",
        """
        import h5py

        with h5py.File("data.h5", "w") as file:
            file.attrs["name"], file["values"] = b"dense", [1, 2]
            print(file.attrs["name"], file["values"].value)
        """,
    ),
    Change(
        "python-names",
        "2.10",
        "Python removed `collections.Iterable` and its kin, `inspect.getargspec`, `time.clock` "
        "and `fractions.gcd`.",
        "https://docs.python.org/3/whatsnew/3.10.html#removed",
        """
        from collections import Iterable

        print(isinstance([], Iterable))
        """,
        any_line=True,
    ),
    Change(
        "numpy-aliases",
        "2.11",
        "NumPy 1.24 removed `np.float`, `np.int`, `np.bool` and their kin.",
        "https://numpy.org/doc/stable/release/1.24.0-notes.html",
        "print(np.float(2), np.int(2.5))",
        any_line=True,
    ),
    Change(
        "numpy-ragged-arrays",
        "2.11",
        "NumPy made an array of objects from rows of unequal length, and took `copy=False` as a "
        "wish. Now both are errors.",
        "https://numpy.org/doc/stable/release/1.24.0-notes.html",
        "print(np.array([[1], [1, 2]]).shape)",
        any_line=True,
    ),
    Change(
        "python-modules",
        "2.17",
        "Python 3.12 removed `distutils` and `imp`.",
        "https://docs.python.org/3/whatsnew/3.12.html#removed",
        """
        import imp

        print(imp.new_module("empty").__name__)
        """,
        any_line=True,
    ),
    Change(
        "python-random-arguments",
        "2.17",
        "Python's `random` took whole floats as bounds, sets as populations, and NumPy's "
        "integers as seeds.",
        "https://docs.python.org/3/whatsnew/3.12.html#changes-in-the-python-api",
        """
        random.seed(1)
        print(random.randint(0, 1e3))
        """,
        any_line=True,
    ),
    Change(
        "numpy-names",
        "2.18",
        "NumPy 2 removed `np.Inf`, `np.product`, `np.float_` and other second names.",
        "https://numpy.org/doc/stable/numpy_2_0_migration_guide.html",
        "print(np.product([2, 3]), -np.Inf)",
        any_line=True,
    ),
    Change(
        "numbers-of-one-element",
        "2.21",
        "`float` and `int` took a tensor or a variable of any shape that had one element.",
        "https://numpy.org/doc/stable/release/2.4.0-notes.html",
        "print(float(tf.Variable([[0.5]])), int(tf.constant([2])))",
        any_line=True,
    ),
    Change(
        "numpy-printing",
        "2.18",
        "NumPy 2 prints a number within a list as `np.float32(0.5)`.",
        "https://numpy.org/neps/nep-0051-scalar-representation.html",
        "print([np.float32(0.5)])",
        any_line=True,
    ),
)
