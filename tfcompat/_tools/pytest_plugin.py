"""The pytest plugin. TensorFlow is imported only once a mark, the fixture or an option is used."""

from __future__ import annotations

from typing import Iterator

import pytest

import tfcompat
from tfcompat._common.state import state
from tfcompat._platform import packages
from tfcompat._platform.capabilities import capabilities
from tfcompat._platform.named_release import NamedRelease
from tfcompat._platform.versions import line_satisfies, same_line
from tfcompat._releases import DISTRIBUTIONS


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tfcompat")
    group.addoption(
        "--tf-replicas", type=int, metavar="N", help="strategy_scope() gives N replicas on the CPU"
    )
    group.addoption("--tf-seed", type=int, default=0, help="the seed of the fixture tf_seed")
    group.addoption("--tf-as", metavar="RELEASE", help="have TensorFlow behave as this release")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A ``conftest.py`` may import TensorFlow, so this cannot wait for ``pytest_configure``."""
    _behave_as(getattr(early_config.known_args_namespace, "tf_as", None))


def _behave_as(release: str | None) -> None:
    try:
        if release is not None:
            tfcompat.behave_as(release)
    except tfcompat.TfCompatError as error:
        raise pytest.UsageError(f"--tf-as: {error}") from error


def pytest_configure(config: pytest.Config) -> None:
    _behave_as(config.getoption("tf_as"))  # For a plugin that a conftest.py has loaded.
    config.addinivalue_line(
        "markers", 'tf(versions, keras=None, reason=None): run only on these, such as ">=2.8,<2.16"'
    )
    replicas = config.getoption("tf_replicas")
    if replicas is not None:
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        patch.setenv("TFCOMPAT_DEVICE", "cpu")
        patch.setenv("TFCOMPAT_REPLICAS", str(replicas))
        try:
            tfcompat.get_strategy()  # The CPU can be split only before the first op.
        except tfcompat.TfCompatError as error:
            raise pytest.UsageError(f"--tf-replicas: {error}") from error


def pytest_report_header(config: pytest.Config) -> str:
    installed = packages.distributions()
    names = [name for name in (*DISTRIBUTIONS, "keras", "tf-keras", "numpy") if name in installed]
    parts = [f"{name} {installed[name].version}" for name in names]
    if state.of(NamedRelease).line:
        parts.append(f"behaving as {state.of(NamedRelease).line}")
    if config.getoption("tf_replicas"):
        parts.append(f"{config.getoption('tf_replicas')} CPU replicas")
    return f"tfcompat: {', '.join(parts)}"


@pytest.hookimpl(tryfirst=True)  # Before pytest looks for marks that skip.
def pytest_runtest_setup(item: pytest.Item) -> None:
    for mark in list(item.iter_markers("tf")):
        for reason in _unmet(*mark.args, **mark.kwargs):
            item.add_marker(pytest.mark.skip(reason=reason))


def _unmet(versions: str = "", *, keras: str = "", reason: str | None = None) -> Iterator[str]:
    if not (isinstance(versions, str) and isinstance(keras, str) and (versions or keras)):
        raise tfcompat.InputError('The mark needs versions as text: @pytest.mark.tf(">=2.8").')
    has, named = capabilities(), state.of(NamedRelease).line
    is_earlier = named is not None and not same_line(named, has.tensorflow)
    for name, found, wanted in (
        ("TensorFlow", str(named) if is_earlier else has.tensorflow, versions),
        ("Keras", has.keras, keras),
    ):
        if not line_satisfies(found, wanted):
            yield f"needs {name} {wanted}, not {found}" + f": {reason}" * bool(reason)


@pytest.fixture
def tf_seed(request: pytest.FixtureRequest) -> Iterator[int]:
    """Start from a clean Keras and seeded generators, and leave no state behind. Gives the seed."""
    from tfcompat._platform import seeds
    from tfcompat._platform.generations import framework
    from tfcompat._platform.tf import tf

    backend, seed = tf.keras.backend, request.config.getoption("tf_seed")
    floatx, epsilon, layout = backend.floatx(), backend.epsilon(), backend.image_data_format()
    backend.clear_session()
    tfcompat.set_deterministic(seed, ops=False)
    yield seed
    if seeds.is_portable():
        tfcompat.set_deterministic(seed, ops=False)
    backend.clear_session()
    backend.set_floatx(floatx)
    backend.set_epsilon(epsilon)
    backend.set_image_data_format(layout)
    if capabilities().mixed_precision:
        framework.set_policy(None)
