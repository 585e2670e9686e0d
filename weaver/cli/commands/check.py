"""`weaver check`."""

import click

import weaver
from weaver.cli import console
from weaver.cli.options import Invocation, command
from weaver.engines.registry import ENGINES


@command("weaver check --dialect duckdb", connects=False)
@click.argument("folder", required=False)
@click.option("--dialect", type=click.Choice(list(ENGINES)), help="Also find what this engine cannot run.")
def check(call: Invocation, folder: str | None, dialect: str | None) -> None:
    """Find every fault in a project, without connecting."""
    result = weaver.check(folder, dialect=dialect)
    console.warn(result.notices)
    call.emit({"status": "succeeded", "project_folder": result.project_folder})
    call.line("Project valid.")
