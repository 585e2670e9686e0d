"""Follow a page of the manual as its reader would: save its files, and type its commands."""

import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from tests.support.servers import REPOSITORY
from weaver.cli.main import cli

BLOCK = re.compile(r"^(?:`([^`\n]+)`\n\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FAILURE = re.compile(r"(load|test) (failed|partially)|\d+ of \d+ objects? .* differs? from")


def page(name):
    return (REPOSITORY / "docs" / name).read_text(encoding="utf-8")


def follow(text, **programs):
    """`programs` stand for all but `weaver`. Gives the number of times that `weaver` ran."""
    ran = 0
    for path, language, block in BLOCK.findall(text):
        if path:
            _save(Path(path), language, block)
        elif language == "console":
            for command, *expected in map(str.splitlines, re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]):
                program, *arguments = shlex.split(command)
                if program == "weaver":
                    _run(arguments, expected)
                    ran += 1
                else:
                    programs[program](*arguments)
    return ran


def _save(file, language, text):
    if language == "diff":
        old, new = ("".join(re.findall(f"^[{sign}](.*\n)", text, re.MULTILINE)) for sign in "-+")
        text = file.read_text(encoding="utf-8")
        assert old in text
        text = text.replace(old, new)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def _run(arguments, expected):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == any(map(_FAILURE.match, expected)), result.output
    lines = ".*".join(f"^{re.escape(line)}" for line in expected)
    assert re.search(lines, result.stdout, re.MULTILINE | re.DOTALL), result.stdout
