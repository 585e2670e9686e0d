"""`weaver query`."""

from pathlib import Path

import click

from weaver.basics.text import counted
from weaver.cli import console
from weaver.cli.grid import grid
from weaver.cli.options import Invocation, command
from weaver.operations.query import query, read_script


@command("weaver query Warehouse/Catalogue 'select * from [_].[Bookmark]'", name="query")
@click.argument("warehouse")
@click.argument("script", metavar="[SQL]", required=False)
@click.option("--file", type=click.Path(path_type=Path), help="Read the script from this file.")
def query_command(call: Invocation, warehouse: str, script: str | None, file: Path | None) -> None:
    """Run a script on a physical Warehouse, and print its last result."""
    if (script is None) == (file is None):
        raise click.UsageError("Give the SQL, or --file, but not both.")
    text, place = (read_script(file), str(file)) if file else (script or "", "The script")
    columns, rows = query(call.scope(), warehouse, text, place) or ((), ())
    if call.as_json:
        console.emit({"columns": columns, "rows": rows})
    elif columns:
        grid(columns, rows)
        console.line(f"({counted(len(rows), 'row')})")
