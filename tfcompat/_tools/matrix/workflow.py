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
    runs-on: ubuntu-22.04 # The last image with Python 3.7.
    strategy:
      fail-fast: false
      matrix:
        include:
{jobs}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last one runs tox.
          python-version: |
            ${{{{ matrix.python }}}}
            3.12
      - run: python -m pip install tox tox-uv
      - run: python -m tox run -e "${{{{ matrix.environment }}}}" --skip-missing-interpreters false
"""


def text_of(releases: Sequence[Release]) -> str:
    """The whole file."""
    jobs = [
        f'          - {{ environment: {release.environment}, python: "{release.python}" }}'
        for release in releases
    ]
    return _TEMPLATE.format(signature=SIGNATURE, jobs="\n".join(jobs))
