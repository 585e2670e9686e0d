"""Commands that say what a project's files mean, and change nothing."""

import click

import weaver
from weaver.cli import console, options
from weaver.cli.options import Invocation, command
from weaver.engines.registry import ENGINES
from weaver.operations.check import open_project
from weaver.operations.lineage import lineage
from weaver.operations.sql import preview
from weaver.render import diagrams


@command("weaver check --dialect duckdb", connects=False)
@click.argument("folder", required=False)
@click.option("--dialect", type=click.Choice(list(ENGINES)), help="Also find what this engine cannot run.")
@click.option("--workspace-config", metavar="PATH", help="The configuration, for its variables and defaults.")
def check(call: Invocation, folder: str | None, dialect: str | None, workspace_config: str | None) -> None:
    """Find every fault in a project, without connecting."""
    result = weaver.check(folder, dialect=dialect, workspace_config=workspace_config)
    console.warn(result.notices)
    call.emit({"status": "succeeded", "project_folder": result.project_folder})
    call.line("Project valid.")


@command("weaver sql Sales.Booking --dialect fabric")
@click.argument("name", metavar="OBJECT")
@click.option("--dialect", type=click.Choice(list(ENGINES)), help="The engine. [default: the connection's]")
@options.source
def sql(call: Invocation, name: str, dialect: str | None, source: str | None) -> None:
    """Print the SQL that really runs for an object."""
    text = preview(call.scope(source=source), name, dialect, source)
    call.emit({"object": name, "sql": text})
    call.line(text.rstrip())


@command("weaver lineage Sales.Takings", name="lineage")
@click.argument("name", metavar="[OBJECT]", required=False)
@click.option("--format", "form", type=click.Choice(["text", "json", "mermaid"]), default="text")
@options.source
def lineage_command(call: Invocation, name: str | None, form: str, source: str | None) -> None:
    """Show what each object reads, or trace one and its columns.

    It connects only for a Source that does not declare its columns.
    """
    project = open_project(source, call.place["workspace_config"])
    report = lineage(project, name, lambda: call.scope(source=source))
    console.warn(report.warnings)
    if call.as_json or form == "json":
        console.emit(report)
    else:
        console.lines(diagrams.mermaid(report) if form == "mermaid" else diagrams.text(report))
