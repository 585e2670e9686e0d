"""Commands that write a project's files."""

from pathlib import Path

import click

from weaver.cli import console
from weaver.cli.grid import grid
from weaver.cli.options import Invocation, command
from weaver.cli.progress import Connecting
from weaver.operations.demo import play
from weaver.operations.import_ import import_tables
from weaver.operations.init import init

_NEXT = {
    "weaver health": "is anything failed or stale?",
    "weaver sql Sales.Booking": "the SQL that ran",
    "weaver lineage Sales.Takings": "where each column comes from",
    "weaver runs show --html run.html": "the last run, as a page",
}


@command("weaver demo", connects=False)
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="weaver-demo")
def demo(call: Invocation, folder: Path) -> None:
    """Write an example project, and take it through a change.

    It always runs on local DuckDB. DIR is weaver-demo unless given. An earlier demo there is started afresh.
    """
    steps = play(folder, Connecting())
    if call.as_json:
        done = list(steps)
        return console.emit({"status": "succeeded", "project_folder": str(folder.resolve()), "steps": done})
    for number, step in enumerate(steps, 1):
        console.line(f"\n{number}. {step.title}", bold=True, fg="cyan")
        console.line(f"   $ {step.command}", dim=True)
        for caption, columns, rows in step.exhibits:
            console.line(f"\n   {caption}:" if caption else "")
            grid(columns, rows, indent=3)
    return console.suggest(folder, _NEXT)


@command("weaver init nursery", connects=False, name="init")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def init_command(call: Invocation, folder: Path) -> None:
    """Start a project that builds, loads and tests as it stands."""
    files = init(folder)
    if call.as_json:
        return console.emit({"status": "succeeded", "project_folder": str(folder.resolve()), "files": files})
    console.lines(f"✓ {folder / file}" for file in files)
    then = {"weaver build": "make the tables", "weaver load": "fill them", "weaver test": "check them"}
    then["weaver test --examples"] = "play the unit tests, which need no Build"
    return console.suggest(folder, then)


@command("weaver import 'Sales.*' --source CRM", name="import")
@click.argument("pattern")
@click.option("--item", metavar="ITEM", help="The item to write into. [default: the only one]")
@click.option(
    "--source", metavar="NAME", help="Look in the database, folder or container at WEAVER_SOURCE_NAME."
)
@click.option("--schema", metavar="NAME", default="Core", show_default=True, help="The Datasets' schema.")
def import_(call: Invocation, pattern: str, item: str | None, source: str | None, schema: str) -> None:
    """Write a Source and a Dataset for each matching table.

    PATTERN is a glob over Schema.Table, in any case: * is any text, and ? any one character. Write
    Warehouse.Schema.Table to look in another Warehouse. In a folder or a container it is a pattern of
    files, such as 'clicks/**/*.csv', which become one table. No file is ever overwritten.
    """
    tables = import_tables(call.scope(), pattern, item=item, source=source, schema=schema)
    call.emit({"status": "succeeded", "tables": tables})
    for each in tables:
        key = f"key: {', '.join(each.natural_key)}" if each.natural_key else "no key"
        text = f"○ {each.table} is skipped. {each.skipped}" if each.skipped else f"✓ {each.table}  ({key})"
        call.line(text)
        for line in (*each.files, *(f"# {advice}" for advice in each.advice)):
            call.line(f"    {line}")
    call.line("\nNext: weaver build" if any(each.files for each in tables) else "\nNothing was written.")
