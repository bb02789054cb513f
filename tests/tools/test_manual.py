"""The manual's command lines."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support import manual
from tests.support.commands import ONLINE, report, tfcompat
from tests.support.eras import sides
from tests.support.isolation import ROOT


def without_figures(text):
    return [
        " ".join(re.sub(r"\d+\.\d+(e.\d+|x| s)", "", line).split()) for line in text.split("\n")
    ]


def test_a_whole_project_is_proved_as_the_page_shows():
    shutil.copytree(ROOT / "examples" / "inherited", ".", dirs_exist_ok=True)
    command, shown = manual.blocks(ROOT / "docs" / "upgrading.md", "console")[0].split("\n", 1)
    done = tfcompat(*shlex.split(command)[2:], status=1, **ONLINE)
    expected, seen = (
        without_figures(re.sub(r"than \de-0[67]", "", t)) for t in (shown, done.stdout)
    )
    assert seen == expected and "Taking TensorFlow 2.8.4 from requirements.txt" in done.stderr


def test_an_old_script_and_its_model_go_as_the_page_shows():
    page = ROOT / "docs" / "upgrading.md"
    Path("sums.py").write_text(manual.blocks(page, "python")[0])
    printed = []
    for block in manual.blocks(page, "console")[1:5]:
        command, shown = block.split("\n", 1)
        done = tfcompat(*shlex.split(command)[2:], **ONLINE)
        seen, expected = (
            re.sub(r"\d[\d.e+-]*", "#", t) for t in (done.stdout + done.stderr, shown)
        )
        assert [line for line in expected.splitlines() if line not in seen] == []
        printed.append([float(each) for each in re.findall(r"(?:before|after): (.*)", done.stdout)])
    assert printed[3][0] == pytest.approx(printed[0][1], abs=0.0011)


def test_the_upgrade_goes_as_the_page_shows():
    page = ROOT / "docs" / "upgrading.md"
    script = manual.blocks(page, "python")[1]
    Path("requirements.txt").write_text("scikit-learn\n")
    for block, status in zip(manual.blocks(page, "console")[5:], (1, 1, 0)):
        Path("train.py").write_text(script if status else script.replace("lr=", "learning_rate="))
        command, shown = block.split("\n", 1)
        printed = tfcompat(*shlex.split(command)[2:], status=status, **ONLINE).stdout
        expected, seen = (without_figures(re.sub(r"loss is .*", "", t)) for t in (shown, printed))
        assert [line for line in expected if line not in seen] == [], printed

    (changes,) = manual.blocks(page, "diff")
    script = Path("train.py").read_text()
    for hunk in changes.split("@@\n"):
        script = script.replace(*sides(hunk))
    Path("train.py").write_text(script)
    against = ("--portable", "--against", "baseline.json", "-r", "requirements.txt", "--tf", "2.22")
    assert report("compare", "train.py", *against, **ONLINE)["conclusion"] == "All runs agree."


def test_the_migration_goes_as_the_page_shows():
    page = ROOT / "docs" / "migrate.md"
    (script,) = manual.blocks(page, "python")
    Path("old.py").write_text(script)
    for block in manual.blocks(page, "console"):
        command, *shown = block.splitlines()
        done = tfcompat(*shlex.split(command)[2:], status=1)
        assert list(map(str.rstrip, (done.stdout + done.stderr).splitlines())) == shown


@pytest.mark.parametrize("name", ["pin", "matrix"])
def test_a_command_prints_what_the_page_shows(name):
    sessions = manual.blocks(ROOT / "docs" / "commands.md", "console")
    (block,) = (each for each in sessions if each.startswith(f"$ tfcompat {name} "))
    command, shown = block.split("\n", 1)
    done = tfcompat(*shlex.split(command)[2:])
    assert (done.stdout + done.stderr).startswith(shown.partition("...\n")[0])


def test_every_documented_option_exists():
    text = "\n".join(page.read_text("utf-8") for page in manual.PAGES)
    calls = re.findall(r"(?:^|`|\$ )tfcompat (\w+) ([^`#\n]*)", text, re.M)
    calls = [(command, rest) for command, rest in calls if re.search(r"(^|[ \[])-\w?-?\w", rest)]
    helps = {command: tfcompat(command, "--help").stdout for command in dict(calls)}
    assert len(calls) > 8
    for command, rest in calls:
        own = re.sub(r'"[^"]*"', "", rest.split(" -- ")[0])  # In quotes stands another command.
        for option in re.findall(r"(?<![\w.])--?[a-z][\w-]*", own):
            assert option in helps[command], (command, option)
