"""Rows as a table on the terminal."""

import sys
from collections.abc import Sequence
from decimal import Decimal

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from weaver.render.text import plain, shown


def grid(
    columns: Sequence[str], rows: Sequence[Sequence[object]], indent: int = 0, *, fit: bool = True
) -> None:
    """`fit` wraps long values to the terminal's width. Turn it off for IDs that a user will copy."""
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
