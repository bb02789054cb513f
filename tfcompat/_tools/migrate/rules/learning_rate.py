"""An optimizer's ``lr=`` (tf#58831)."""

from __future__ import annotations

from typing import Iterator

from tfcompat._tools.migrate.edits import Finding
from tfcompat._tools.migrate.script import Script

_MESSAGE = (
    "Keras ignores lr= from 2.11 on, and Keras 3 refuses it. Write learning_rate=, or pass the "
    "rate first and without a name, which 1.13 takes too."
)


def find(script: Script) -> Iterator[Finding]:
    for call in script.calls(r"(tf\.(keras\.)?|(tf_)?keras\.)optimizers\.(?!legacy).+"):
        for argument in call.args:
            if argument.keyword and argument.keyword.value == "lr":
                yield Finding(argument.keyword, _MESSAGE)
