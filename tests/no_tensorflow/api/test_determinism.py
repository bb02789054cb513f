"""What ``set_deterministic`` decides before it touches TensorFlow."""

import pytest

import tfcompat
from tests.support.isolation import python


@pytest.mark.parametrize("seed", [-1, 2**32, 1.0, "1", None, True])
def test_bad_seeds(seed):
    with pytest.raises(tfcompat.InputError, match="seed must be an integer"):
        tfcompat.set_deterministic(seed)


def hashes_are_fixed(code, **environment):
    setting = "".join(f"os.environ[{name!r}] = {value!r}\n" for name, value in environment.items())
    probe = "from tfcompat._api.determinism import _hashes_are_fixed as f; print(f())"
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {code + probe!r}])"
    return python(f"import os\nos.environ.pop('PYTHONHASHSEED', 0)\n{setting}{child}").strip()


def test_a_hash_seed_counts_only_if_python_started_with_it():
    assert hashes_are_fixed("", PYTHONHASHSEED="7") == "True"
    assert hashes_are_fixed("import os; os.environ['PYTHONHASHSEED'] = '7'; ") == "False"
