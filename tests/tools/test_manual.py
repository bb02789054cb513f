"""The manual's command lines."""

import re
import shlex
from pathlib import Path

from tests.support import manual
from tests.support.commands import ONLINE, tfcompat
from tests.support.isolation import ROOT


def without_figures(text):
    return [
        " ".join(re.sub(r"\d+\.\d+(e.\d+|x| s)", "", line).split()) for line in text.split("\n")
    ]


def test_the_upgrade_goes_as_the_page_shows():
    page = ROOT / "docs" / "upgrading.md"
    (script,) = manual.blocks(page, "python")
    Path("requirements.txt").write_text("scikit-learn\n")
    for block, status in zip(manual.blocks(page, "console"), (1, 1, 0)):
        Path("train.py").write_text(script if status else script.replace("lr=", "learning_rate="))
        command, shown = block.split("\n", 1)
        printed = tfcompat(*shlex.split(command)[2:], status=status, **ONLINE).stdout
        expected, seen = (without_figures(re.sub(r"loss is .*", "", t)) for t in (shown, printed))
        assert [line for line in expected if line not in seen] == [], printed
    assert Path("baseline.json").exists()


def test_every_documented_option_exists():
    text = "\n".join(page.read_text("utf-8") for page in manual.PAGES)
    calls = re.findall(r"(?:^|`|\$ )tfcompat (\w+) ([^`#\n]*)", text, re.M)
    calls = [(command, rest) for command, rest in calls if re.search(r"(^|[ \[])-\w?-?\w", rest)]
    helps = {command: tfcompat(command, "--help").stdout for command in dict(calls)}
    assert len(calls) > 8
    for command, rest in calls:
        for option in re.findall(r"(?<![\w.])--?[a-z][\w-]*", rest.split(" -- ")[0]):
            assert option in helps[command], (command, option)
