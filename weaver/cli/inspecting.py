"""`query`, `sql` and `lineage`."""

from pathlib import Path

import click

from weaver.basics.text import counted
from weaver.cli import console, options
from weaver.cli.options import Call, command
from weaver.engines.registry import ENGINES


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
        console.line(f"({counted(len(rows), 'row')})")


@command("weaver sql Sales.Booking --dialect fabric")
@click.argument("name", metavar="OBJECT")
@click.option("--dialect", type=click.Choice(list(ENGINES)), help="The engine. [default: the connection's]")
@options.source
def sql(call: Call, name: str, dialect: str | None, source: str | None) -> None:
    """Print the SQL that really runs for an object."""
    from weaver.operations.sql import preview

    text = preview(call.scope(source=source), name, dialect, source)
    call.show({"object": name, "sql": text}, lambda _: console.line(text.rstrip()))


@command("weaver lineage Sales.Takings")
@click.argument("name", metavar="[OBJECT]", required=False)
@click.option("--format", "form", type=click.Choice(["text", "json", "mermaid"]), default="text")
@options.source
def lineage(call: Call, name: str | None, form: str, source: str | None) -> None:
    """Show what each object reads, or trace one and its columns.

    It connects only for a Source that does not declare its columns.
    """
    from weaver.operations.check import open_project
    from weaver.operations.lineage import lineage
    from weaver.render import diagrams

    project = open_project(source, call.place["workspace_config"])
    report = lineage(project, name, lambda: call.scope(source=source))
    for warning in report.warnings:
        console.line(f"warning: {warning}", err=True)
    if call.as_json or form == "json":
        console.emit(report.to_mapping())
    else:
        console.lines((diagrams.mermaid if form == "mermaid" else diagrams.text)(report))
