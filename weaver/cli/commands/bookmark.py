"""`weaver bookmark`."""

from collections.abc import Sequence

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
    """List the time that each table has been loaded up to."""
    _show_bookmarks(call, list_bookmarks(call.scope()))


@bookmark.add_command
@command("weaver bookmark set Sales.Booking --to 2026-03-01T00:00:00", name="set")
@click.argument("name", metavar="OBJECT")
@click.option(
    "--to", required=True, metavar="TIME", help="In ISO 8601. It is in UTC unless it has an offset."
)
@click.option("--descendants", is_flag=True, help="Also move back the bookmarks of what reads it.")
def _set(call: Invocation, name: str, to: str, descendants: bool) -> None:
    """Move a table's bookmark, so that its next load reads from there."""
    _show_bookmarks(call, set_bookmark(call.scope(), name, to, descendants=descendants))


def _show_bookmarks(call: Invocation, found: Sequence[Bookmark]) -> None:
    if call.as_json:
        return console.emit({"bookmarks": found})
    columns = ["Table", "Load", "Bookmark (UTC)"]
    if any(each.previous_datetime for each in found):
        columns.append("Was")
    rows = [
        [e.object_id, e.load, short_time(e.bookmark_datetime), short_time(e.previous_datetime)] for e in found
    ]
    return grid(columns, [row[: len(columns)] for row in rows], fit=False)
