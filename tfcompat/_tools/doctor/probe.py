"""Runs in the environment that is examined."""

from __future__ import annotations

import importlib.util
import os
import platform
import re
import sys
from typing import Any

from tfcompat._platform import packages
from tfcompat._releases import DISTRIBUTIONS
from tfcompat._tools import children
from tfcompat._tools.doctor.reporting import Reporter


def main(folder: str) -> None:
    """Try the environment."""
    reporter = Reporter(folder)
    tell, check = reporter.tell, reporter.check
    with children.reporting_failure(folder):
        tell(**_environment())
        if check("import", _import) and check("keras", _keras):
            from tfcompat._tools.doctor import trials

            for name, action in trials.TRIALS.items():
                # Some releases leave h5py to the user.
                if name == "h5" and not importlib.util.find_spec("h5py"):
                    tell(skipped={name: "h5py is not installed"})
                else:
                    check(name, action)
        tell(checking=None)


def _environment() -> dict[str, Any]:
    installed = packages.distributions()
    named = {name: installed[name] for name in DISTRIBUTIONS if name in installed}
    # On some platforms "tensorflow" is an empty package that asks for the real one.
    with_files = [
        name
        for name, each in named.items()
        if re.search(r"^tensorflow(_core)?/__init__\.py,", each.text("RECORD"), re.MULTILINE)
    ]
    providers = with_files or list(named)[:1]
    metadata = "".join(named[name].text("METADATA") for name in providers[:1])
    return {
        "python": platform.python_version(),
        "executable": sys.executable,
        "platform": f"{platform.system()} {platform.machine()}",
        "packages": {name: each.version for name, each in installed.items()},
        "folders": {name: os.path.abspath(each.folder) for name, each in installed.items()},
        "providers": providers,
        "requires": re.findall(r"^Requires-Dist: (.+)", metadata, re.MULTILINE),
        "importable": importlib.util.find_spec("tensorflow") is not None,
        "legacy_keras": os.environ.get("TF_USE_LEGACY_KERAS", "").lower() in ("1", "true"),
    }


def _import() -> None:
    from tfcompat._platform.capabilities import import_tensorflow

    try:
        import_tensorflow()
    except ImportError as error:
        raise error.__cause__ or error from None


def _keras() -> dict[str, Any]:
    from tfcompat._platform.capabilities import capabilities

    has, model = capabilities(), sys.modules["tensorflow"].keras.Model
    package = {"tensorflow": "bundled"}.get(model.__module__.partition(".")[0])
    keras = f"{has.keras} ({package or model.__module__.partition('.')[0]})"
    return {"tensorflow": has.tensorflow, "keras": keras}
