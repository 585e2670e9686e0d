"""`query`, `sql` and `lineage`."""

from pathlib import Path

import click

from weaver.cli import console
from weaver.cli.options import Call, command


@command("weaver query Warehouse/Catalogue 'select * from [_].[Bookmark]'")
@click.argument("warehouse")
@click.argument("script", metavar="[SQL]", required=False)
@click.option("--file", type=click.Path(path_type=Path), help="Read the script from this file.")
def query(call: Call, warehouse: str, script: str | None, file: Path | None) -> None:
    """Run a script on a physical Warehouse, and print its last result."""
    from weaver.operations.query import query, read_script

    if (script is None) == (file is None):
        raise click.UsageError("Give the SQL, or --file, but not both.")
    text, place = (read_script(file), str(file)) if file else (script or "", "The script")
    columns, rows = query(call.scope(), warehouse, text, place) or ((), ())
    if call.as_json:
        console.emit({"columns": columns, "rows": rows})
    elif columns:
        console.table(columns, rows)
        console.line(f"({len(rows):,} row{'' if len(rows) == 1 else 's'})")
