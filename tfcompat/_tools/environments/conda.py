"""Spell conda's packages as pip does."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Sequence

from tfcompat._releases import DISTRIBUTIONS
from tfcompat._tools.environments.requirements import Line

#: The same name may be another program on PyPI, so only packages that are known here are taken.
_SAME = """
    absl-py albumentations beautifulsoup4 click cython dill einops gensim gym h5py imageio
    imbalanced-learn imgaug jinja2 joblib keras keras-applications keras-preprocessing keras-tuner
    librosa lightgbm lxml matplotlib networkx nibabel nltk numba numpy openpyxl pandas pillow plotly
    psutil pyarrow pydicom pydot pyyaml regex requests scikit-image scikit-learn scipy seaborn
    sentencepiece shapely six spacy statsmodels sympy tabulate tensorboard tensorflow-addons
    tensorflow-datasets tensorflow-hub tensorflow-probability tifffile tqdm transformers xarray
    xgboost xlrd
"""
_ON_PYPI = {
    **{name: name for name in (*_SAME.split(), *DISTRIBUTIONS)},
    **dict.fromkeys(("tensorflow-base", "tensorflow-mkl", "tensorflow-eigen"), "tensorflow"),
    **dict.fromkeys(("opencv", "py-opencv"), "opencv-python-headless"),
    "keras-gpu": "keras",
    "matplotlib-base": "matplotlib",
    "pytables": "tables",
}


def is_export(lines: Sequence[Line]) -> bool:
    """Whether ``conda list --export`` wrote these lines, as ``name=version=build``."""
    return any(re.fullmatch(r"[\w.-]+=[\w.]+=\w+", line.text) for line in lines)


def for_pip(packages: Iterable[str]) -> Iterator[Line]:
    """Those that pip is known to have."""
    for package in packages:
        # The build follows the version, after a space or an equals sign.
        bare = re.sub(r"(?<=[<>=,|])\s+|\s+(?=[<>=!~,|])", "", package.strip().rpartition("::")[2])
        found = re.match(r"([\w.-]+)\s*((?:[<>=!~]*\d[\w.*]*[,|]?)*)", bare)
        name = found and (found[1] if bare.endswith("=pypi_0") else _ON_PYPI.get(found[1].lower()))
        if found and name:
            bounds = [] if "|" in found[2] else re.findall(r"(?:^|,)([<>=!~]*)([\w.*]+)", found[2])
            yield Line(name + ",".join(_bound(*each) for each in bounds))


def _bound(sign: str, version: str) -> str:
    if sign in ("", "=") or version.endswith("*"):  # Every version that starts so.
        start = version.rstrip(".*")
        exact = sign not in ("", "=", "==", "!=") or not re.fullmatch(r"[\d.]+", start)
        return f"{'==' if sign in ('', '=') else sign}{start}{'' if exact else '.*'}"
    return sign + version
