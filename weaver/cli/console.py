"""Writing to the terminal. All output passes through here, so that users' text stays text."""

import json
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import click

from weaver.render.text import as_json, plain, shown

__all__ = ["emit", "line", "lines", "plain", "table"]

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


def emit(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=as_json))


def table(
    columns: Sequence[str], rows: Sequence[Sequence[object]], indent: int = 0, *, fit: bool = True
) -> None:
    """To `fit` a terminal, values are folded, which would spoil an ID for copying."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    for place, name in enumerate(columns):
        is_number = any(isinstance(row[place], int | float | Decimal) for row in rows)
        grid.add_column(Text(plain(name)), overflow="fold", justify="right" if is_number else "left")
    for row in rows:
        grid.add_row(*(Text("null", "dim") if value is None else Text(plain(shown(value))) for value in row))
    console = Console(width=None if fit and sys.stdout.isatty() else 10_000)
    console.width -= indent
    with console.capture() as captured:
        console.print(grid)
    click.echo("\n".join(" " * indent + text.rstrip() for text in captured.get().splitlines()))
