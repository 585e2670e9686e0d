"""`weaver lineage`."""

import click

from weaver.cli import console, options
from weaver.cli.options import Invocation, command
from weaver.operations.check import open_project
from weaver.operations.lineage import lineage
from weaver.render import diagrams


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
