"""`weaver bookmark`."""

from collections.abc import Mapping, Sequence

import click

from weaver.cli import console, options
from weaver.cli.grid import grid
from weaver.cli.options import Invocation, command
from weaver.operations.bookmark import Bookmark, list_bookmarks, set_bookmark
from weaver.render.text import short_time


@click.group(epilog=options.epilog("weaver bookmark list"))
def bookmark() -> None:
    """Read or move bookmarks."""


@bookmark.add_command
@command("weaver bookmark list", name="list")
def _list_bookmarks(call: Invocation) -> None:
    """List the time that each table has been loaded up to, and the position of each cursor."""
    _show_bookmarks(call, list_bookmarks(call.scope()))


@bookmark.add_command
@command("weaver bookmark set Sales.Booking --to 2026-03-01T00:00:00", name="set")
@click.argument("name", metavar="OBJECT")
@click.option(
    "--to",
    required=True,
    metavar="VALUE",
    help="A time in ISO 8601, which is in UTC unless it has an offset. For a table with a Cursor, its value.",
)
@click.option("--source", metavar="ID", help="Whose Cursor to move, for a Dataset with several.")
@click.option("--descendants", is_flag=True, help="Also move back the bookmarks of what reads it.")
def _set(call: Invocation, name: str, to: str, source: str | None, descendants: bool) -> None:
    """Move a table's bookmark, so that its next load reads from there."""
    _show_bookmarks(call, set_bookmark(call.scope(), name, to, descendants=descendants, source=source))


def _show_bookmarks(call: Invocation, found: Sequence[Bookmark]) -> None:
    if call.as_json:
        return console.emit({"bookmarks": found})
    columns = {
        "Table": [each.object_id for each in found],
        "Load": [each.load for each in found],
        "Bookmark (UTC)": [short_time(each.bookmark_datetime) for each in found],
    }
    if any(each.previous_datetime for each in found):
        columns["Was"] = [short_time(each.previous_datetime) for each in found]
    if any(each.cursors for each in found):
        columns["Cursor"] = [_positions(each.cursors) for each in found]
    if any(each.previous_cursors for each in found):
        columns["Cursor was"] = [_positions(each.previous_cursors) for each in found]
    return grid(list(columns), list(zip(*columns.values(), strict=True)), fit=False)


def _positions(cursors: Mapping[str, str | None]) -> str:
    shown = {name: value or "at the start" for name, value in cursors.items()}
    return ", ".join(f"{name}: {value}" if len(shown) > 1 else value for name, value in shown.items())
