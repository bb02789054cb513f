"""The GitHub Actions workflow, with a job for each release."""

from __future__ import annotations

from typing import Sequence

from tfcompat._releases import Release
from tfcompat._releases.constraints import SIGNATURE

PATH = ".github/workflows/tensorflow.yml"
_TEMPLATE = """\
# {signature} The next `tfcompat matrix` replaces this file.
name: tensorflow

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  test:
    name: ${{{{ matrix.environment }}}}
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        include:
{jobs}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.x" # This one runs tox.
      - run: python -m pip install tox tox-uv py-rattler
      - name: Fetch the release's Python from conda-forge, as GitHub's images drop old ones
        shell: python
        run: |
          import asyncio, os, rattler

          async def fetch(wanted, folder):
              machine = rattler.VirtualPackage.detect()
              packages = await rattler.solve(["conda-forge"], [wanted], virtual_packages=machine)
              await rattler.install(packages, folder, show_progress=False)

          folder = os.path.join(os.environ["RUNNER_TEMP"], "python")
          asyncio.run(fetch("python ${{{{ matrix.python }}}}.*", folder))
      - run: |
          PATH="$PATH:$RUNNER_TEMP/python/bin"
          python -m tox run -e "${{{{ matrix.environment }}}}" --skip-missing-interpreters false
"""


def text_of(releases: Sequence[Release]) -> str:
    """The whole file."""
    jobs = [
        f'          - {{ environment: {release.environment}, python: "{release.python}" }}'
        for release in releases
    ]
    return _TEMPLATE.format(signature=SIGNATURE, jobs="\n".join(jobs))
