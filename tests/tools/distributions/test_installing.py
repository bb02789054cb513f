"""The wheel, the sdist and a git URL, installed with pip beside a TensorFlow that is there."""

import json
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.commands import BIN, ONLINE, call, environment
from tests.support.isolation import ROOT
from tfcompat import __version__
from tfcompat._releases import NEWEST, RELEASES
from tfcompat._tools.cli import COMMANDS


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Each kind of distribution, from the files that git does not ignore."""
    source, dist = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("dist")
    for name in call("git", "-C", ROOT, "ls-files", "-coz", "--exclude-standard").stdout.split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        call(*git, *step)
    call(sys.executable, "-m", "build", "--installer=uv", "-o", dist, source, **ONLINE)
    (wheel,), (sdist,) = dist.glob("*.whl"), dist.glob("*.tar.gz")
    return {"wheel": wheel.as_uri(), "sdist": sdist.as_uri(), "git": f"git+{source.as_uri()}"}, dist


def test_what_the_archives_hold(built):
    (wheel,), (sdist,) = built[1].glob("*.whl"), built[1].glob("*.tar.gz")
    call(sys.executable, "-m", "twine", "check", "--strict", wheel, sdist)
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = [path for pattern in ("*.py", "*.txt") for path in ROOT.glob(f"tfcompat/**/{pattern}")]
    assert held == {"tfcompat/py.typed", *(path.relative_to(ROOT).as_posix() for path in files)}
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {"LICENSE", "examples/classifier.py", "tests/conftest.py", *held} <= names


@pytest.mark.parametrize("kind", ["wheel", "sdist", "git"])
@pytest.mark.parametrize("release", [RELEASES[0], NEWEST], ids=lambda release: release.python)
def test_the_example_and_every_command(built, release, kind):
    python = environment("env", release.name)
    more = ("-c", release.pins.as_uri(), "pip", "scikit-learn")
    call(BIN / "uv", "pip", "install", "--python", python, *more, **ONLINE)

    def installed():
        options = ("--format=freeze", "--disable-pip-version-check")
        return set(call(python, "-m", "pip", "list", *options).stdout.split())

    before = installed()
    call(python, "-m", "pip", "install", built[0][kind], **ONLINE)
    added = {each.partition("==")[0] for each in installed() - before}
    assert "tfcompat" in added and added <= {"tfcompat", "packaging"}
    call(python, "-m", "pip", "install", "tfcompat[compare,migrate]", **ONLINE)
    assert any(each.startswith("numpy==") for each in before) and before < installed()

    ran = set()

    def tfcompat(command, *arguments, **variables):
        ran.add(command)
        return call(python.with_name("tfcompat"), command, *arguments, **variables).stdout

    shutil.copy(ROOT / "examples" / "classifier.py", ".")
    assert float(call(python, "classifier.py").stdout.split()[-1]) > 0.97
    compared = tfcompat("compare", "classifier.py", "--json", "--save", "it", "--", "--epochs=1")
    assert json.loads(compared)["runs"][0]["versions"]["tensorflow"] == release.version
    assert release.version in tfcompat("doctor")
    assert "tensorflow==2.8.4" in tfcompat("pin", "2.8")
    tfcompat("matrix", "--tf", "2.8")
    assert "tf2.8" in Path("tox.ini").read_text()
    Path("old.py").write_text("import tensorflow as tf\ntf.set_random_seed(1)\n")
    tfcompat("migrate", "--write", "old.py")
    assert "tf.compat.v1.set_random_seed(1" in Path("old.py").read_text()
    Path("version.py").write_text("import tfcompat\nprint(tfcompat.__version__)\n")
    assert tfcompat("run", "version.py", "--tf", release.name).strip() == __version__
    earlier = "2.3" if release is NEWEST else release.line
    assert f"ready to behave as {earlier}" in tfcompat("prepare", earlier, **ONLINE)
    if release is NEWEST and kind == "wheel":  # The real 2.3 prints this.
        shown = tfcompat("run", ROOT / "examples" / "from_2020.py", "--as", earlier)
        assert "sevens found: 91 of 91" in shown and "[0.604" in shown
    with zipfile.ZipFile(ROOT / "tests" / "fixtures" / "saved_models" / "1.13.zip") as archive:
        old = archive.extract("classic-1.13.h5")
    new = "new.keras" if release is NEWEST else "new.h5"
    assert "Plain Keras opens it" in tfcompat("convert", old, new, "--no-check")
    json.loads(tfcompat("cache", "list", "--json"))
    assert ran == set(COMMANDS)
    assert call(python, "-m", "tfcompat", "--version").stdout.startswith("tfcompat ")
    shutil.rmtree("env")
