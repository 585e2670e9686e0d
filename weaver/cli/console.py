"""Writing to the terminal. All output passes through here, so that users' text stays text."""

import json
import re
import sys
from collections.abc import Iterable, Sequence

import click

from weaver.connections.secrets import redact
from weaver.operations.values import as_json

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARKS = {"✓": "green", "✗": "red", "!": "yellow", "○": "yellow"}


def plain(text: str) -> str:
    """Control characters are shown as escapes, so that they cannot drive the terminal."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def line(text: str = "", *, err: bool = False) -> None:
    text = plain(redact(text))
    mark = text.lstrip()[:1]
    click.echo(text.replace(mark, click.style(mark, fg=_MARKS[mark]), 1) if mark in _MARKS else text, err=err)


def lines(texts: Iterable[str]) -> None:
    for text in texts:
        line(text)


def emit(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=as_json))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], indent: int = 0) -> None:
    from rich import box
    from rich.console import Console
    from rich.padding import Padding
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in columns:
        grid.add_column(Text(plain(name)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text("null", "dim") if value is None else Text(plain(_shown(value))) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    console.print(Padding(grid, (0, 0, 0, indent), expand=False))


def _shown(value: object) -> str:
    return (
        str(int(value))
        if isinstance(value, bool)
        else as_json(value)
        if isinstance(value, bytes)
        else str(value)
    )
