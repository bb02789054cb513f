"""Which release a project's files ask for, and what else."""

from pathlib import Path

import pytest

from tfcompat import InputError
from tfcompat._releases import NEWEST, names
from tfcompat._tools.environments.project import release_of

SETUP = """\
import os, setuptools
os.mkdir("ran")
BASE = ["tqdm"]
if os.name == "posix":
    BASE.append("tensorflow-gpu ~= 2.8.0")
setuptools.setup(keywords="tensorflow", install_requires=BASE + ["pandas<2"],
                 extras_require={"test": ["pytest"]})
"""
POETRY = """\
[tool.poetry.dependencies]
python = "^3.8"
tensorflow = [{version = "~2.8", platform = "linux"}, {version = "2.9.1", platform = "darwin"}]
tqdm = "*"
pandas = {version = "<2"}
sphinx = {version = "^4", optional = true}
"""
CONDA = """\
name: net
dependencies:
  - python=3.9
  - cudatoolkit=11.2=h73cb219_8
  - conda-forge::tensorflow-gpu=2.8.1=cuda112py39h0bbbad9_0
  - pandas <2
  - pip:
    - tqdm
"""
KINDS = {
    "requirements.txt": "# Dépendances\nTensorFlow_CPU == 2.8.0rc1  # old\ntqdm\npandas<2\n",
    "requirements/base.txt": "tensorflow>=2.4,<2.9\ntqdm\npandas<2\n",
    "setup.py": SETUP,
    "setup.cfg": "[options]\ninstall_requires =\n  tensorflow==2.8.*\n  tqdm # bars\n  pandas<2\n",
    "pyproject.toml": '[project]\ndependencies = ["tqdm", "pandas<2"]\n'
    '[project.optional-dependencies]\ngpu = ["tensorflow[and-cuda]==2.8.4", "pynvml"]\n',
    "./pyproject.toml": POETRY,
    "Pipfile": '[packages]\ntensorflow = "==2.8.2"\ntqdm = "*"\npandas = {version = "<2"}\n'
    '[dev-packages]\npytest = "*"\n',
    "environment.yml": CONDA,
}


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / "repository" / ".git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repository")


def declared(files, encoding="utf-8", ending="\n"):
    for name, text in {"src/train.py": "", **files}.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_bytes(text.replace("\n", ending).encode(encoding))
    return release_of(Path("src/train.py"))


def texts(lines):
    return sorted(line.text for line in lines)


@pytest.mark.parametrize("saved", [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_file(name, saved):
    found = declared({name: KINDS[name]}, *saved)
    assert found.release == names.one("2.8") and found.source == Path(name).resolve()
    assert found.requirements == [found.source] * name.endswith(".txt")
    assert found.sentence.startswith(f"Taking TensorFlow 2.8.4 from {Path(name)}, which asks")
    assert texts(found.dependencies()) == ["pandas<2", "tqdm"]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "files, line",
    [
        ({"requirements.txt": "tensorflow<2"}, "1.15"),
        ({"requirements.txt": "tensorflow<=2.10"}, "2.10"),
        ({"requirements.txt": "tensorflow==2.15.0.post1"}, "2.15"),
        ({"requirements.txt": f"tensorflow=={NEWEST.version}"}, NEWEST.line),
        ({"requirements.txt": "tf-nightly==2.5.0.dev20210101\ntensorflow-addons==0.9"}, "2.5"),
        ({"requirements.txt": "./wheels/tensorflow_gpu-1.14.0-cp37-none-linux_x86_64.whl"}, "1.14"),
        ({"requirements.txt": "_mutex=0.1=main\ntensorflow=2.4.1=gpu_py39h8236f22_0"}, "2.4"),
        ({"requirements.txt": "tensorflow==2.9\ntensorflow-macos==2.7; os_name=='nt'"}, "2.9"),
        ({"requirements.txt": "-r pins.txt", "pins.txt": "tensorflow==2.3.1"}, "2.3"),
        ({"src/requirements.txt": "tensorflow>=2", "setup.py": SETUP}, "2.8"),
        ({"conda-gpu.yaml": "dependencies:\n- tensorflow 2.10"}, "2.10"),
        ({"env.yml": "dependencies:\n- tensorflow=2.1"}, "2.1"),
        ({"env.yml": "dependencies:\n- pip:\n  - -r file:a", "a": "tensorflow==2.2"}, "2.2"),
        (
            {
                "pyproject.toml": '[tool.poetry.dependencies]\ntensorflow = "^2.4"',
                "poetry.lock": '[[package]]\nname = "tensorflow"\nversion = "2.6.2"',
            },
            "2.6",
        ),
        (
            {
                "Pipfile": '[packages]\ntensorflow = "*"',
                "Pipfile.lock": '{"default": {"tensorflow": {"version": "==2.0.0"}}}',
            },
            "2.0",
        ),
    ],
)
def test_spellings(files, line):
    found = declared(files)
    assert found.release.name == line and "tensorflow_gpu" not in str(found.dependencies())


@pytest.mark.parametrize(
    "files, cause",
    [
        ({}, "has no requirements"),
        ({"../requirements.txt": "tensorflow==2.8"}, "has no requirements"),
        ({"requirements.txt": "tensorflow-hub==0.12\n# tensorflow==2.8"}, "not named in req"),
        ({"setup.py": "V = '2.8'\nsetup(install_requires=['tensorflow==' + V])"}, "not named"),
        ({"requirements.txt": "tensorflow"}, "leaves the release open"),
        ({"requirements.txt": "tensorflow~=2.4"}, "leaves the release open"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\ntensorflow = "^2.4"'}, "open"),
        ({"requirements.txt": "tensorflow==2.3", "setup.py": SETUP}, "disagree.*2.3.*setup.py"),
        ({"requirements.txt": "tensorflow==1.12.0"}, "from 1.13 to"),
        ({"setup.py": "print 'old'"}, "Cannot read .*setup.py"),
        ({"pyproject.toml": "project = 3"}, "Cannot read .*pyproject.toml"),
        ({"environment.yml": "a: [" * 5000}, "Cannot read .*environment.yml"),
    ],
)
def test_it_asks_rather_than_guesses(files, cause):
    with pytest.raises(InputError, match=f"{cause}.*--tf"):
        declared(files)


def test_without_a_repository_the_nearest_files_count(tmp_path):
    tmp_path.chmod(0o1700)  # The search ends at a shared folder, and so below our own repository.
    Path(".git").rmdir()
    files = {"../requirements.txt": "tensorflow==2.3", "requirements.txt": "tensorflow==2.4"}
    assert declared(files).release.name == "2.4"


def test_dependencies_of_several_files_and_on_another_release():
    found = declared(
        {
            "requirements-gpu.txt": "tensorflow-gpu==2.8.0\npandas==1.3.5\nkeras==2.8.0",
            "requirements.txt": "tensorflow-addons==0.16.1\nrich[jupyter]>=9,<10\n-e .",
            "requirements-dev.txt": "pytest",
            "setup.py": SETUP,
        }
    )
    assert [path.name for path in found.requirements] == [
        "requirements-gpu.txt",
        "requirements.txt",
    ]
    own = f"-e {Path.cwd().as_uri()}"
    assert texts(found.dependencies()) == [
        *(own, "keras==2.8.0", "pandas==1.3.5", "rich[jupyter]>=9,<10"),
        *("tensorflow-addons==0.16.1", "tqdm"),
    ]
    assert texts(found.dependencies(NEWEST)) == [own, "keras", "pandas", "rich[jupyter]", "tqdm"]
