"""Writing to the terminal. All output passes through here, to escape control codes."""

import json
import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from weaver.basics.report import Report
from weaver.render.text import as_json, plain

_MARKS = {"✓": "green", "✗": "red", "!": "yellow", "○": "yellow"}


def line(text: str = "", *, err: bool = False, **style: Any) -> None:
    text = plain(text)
    if style:
        text = click.style(text, **style)
    elif (mark := text.lstrip()[:1]) in _MARKS:
        text = text.replace(mark, click.style(mark, fg=_MARKS[mark]), 1)
    click.echo(text, err=err)


def lines(texts: Iterable[str]) -> None:
    for text in texts:
        line(text)


def warn(texts: Iterable[str]) -> None:
    for text in texts:
        line(f"warning: {text}", err=True)


def emit(value: object) -> None:
    def encode(each: object) -> object:
        return each.to_mapping() if isinstance(each, Report) else as_json(each)

    # JSON has no NaN or Infinity, so those become text.
    click.echo(json.dumps(json.loads(json.dumps(value, default=encode), parse_constant=str), indent=2))


def suggest(folder: Path, commands: dict[str, str]) -> None:
    line("\nThe project is yours to change. Next:", bold=True)
    line(f"   cd {shlex.quote(str(folder))}")
    width = max(map(len, commands))
    lines(f"   {text:<{width}}  # {purpose}" for text, purpose in commands.items())
    for setting in ("WEAVER_CONNECTION", "WEAVER_CONFIG"):
        if os.environ.get(setting):
            line(f"! {setting} is set, and those commands will follow it. Unset it to work locally.")
