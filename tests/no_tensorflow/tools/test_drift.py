"""Which of the packages that have moved ``doctor`` suspects."""

from tfcompat._tools.doctor import evidence

PINS = {"six": "1", "keras": "1", "ml-dtypes": "1", "rich": "1", "tensorboard": "1", "wrapt": "1"}


def test_the_package_nearest_to_the_error_comes_first():
    files = ["keras/a.py", *["tensorflow/b.py"] * 4, "ml_dtypes/c.py"]
    frames = [f'  File "/home/six/env/lib/site-packages/{each}", line 1\n' for each in files]
    installed = {"six": "2", "keras": "2", "ml-dtypes": "2", "rich": "2", "wrapt": "1", "own": "2"}
    found = evidence.drift(installed, PINS, "".join(frames) + "TypeError: not enriched")
    assert [each.name for each in found] == ["ml-dtypes", "keras", "six", "rich"]
    assert [each.name for each in found if each.suspected] == ["ml-dtypes"]
