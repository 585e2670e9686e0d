"""Commands that judge what has been loaded."""

from functools import partial
from textwrap import indent
from typing import Any

import click

import weaver
from weaver.basics.text import counted
from weaver.cli import console, options, reports
from weaver.cli.grid import grid
from weaver.cli.options import Invocation, command
from weaver.operations.examples.report import ExampleNode
from weaver.operations.health import HealthReport, health
from weaver.run.reports import ValidationNode

_MARKS = {"green": "✓", "amber": "!", "red": "✗"}


@command("weaver test --name Sales.TotalsAgree")
@click.argument("items", nargs=-1)
@options.item
@options.names
@click.option(
    "--file", "files", multiple=True, metavar="PATH", help="Run this file, folder or pattern as it stands."
)
@click.option("--examples", is_flag=True, help="Play the examples instead, with no connection.")
@options.source
@options.dry_run
@options.concurrency
def test(call: Invocation, items: tuple[str, ...], more_items: tuple[str, ...], **request: Any) -> bool:
    """Run Tests and Assumptions. With --name or --file, show the rows that they find."""
    report = weaver.test([*items, *more_items], **request, **call.arguments())
    if request["examples"] and not report.nodes:
        console.warn(["No example was found. Write one as Warehouse/<Item>/examples/Schema.Name.yml."])
    call.show(
        report, partial(reports.test_report, grid=grid, explain=_explain if request["examples"] else None)
    )
    return report.succeeded


def _explain(node: ValidationNode) -> None:
    assert isinstance(node, ExampleNode)
    for finding in node.findings:
        console.line(indent(str(finding), " " * 6))
        # Both sides are shown, however long the first is.
        sides = [[row for row in finding.rows if row.side == side] for side in ("missing", "unexpected")]
        if shown := [row for side in sides for row in side[: reports.SHOWN_ROWS]]:
            rows = [[row.side, row.line or "", *map(_visible, row.values.values())] for row in shown]
            grid(["", "line", *shown[0].values], rows, indent=8)
        if len(finding.rows) > len(shown):
            console.line("        and more, which --json gives")
    console.lines(indent(note, " " * 6) for note in node.notes)


def _visible(value: object) -> object:
    """Text is quoted where it could pass for other text, or for a null."""
    is_text = isinstance(value, str)
    return (
        repr(value) if is_text and (value in ("", "null") or value != " ".join(str(value).split())) else value
    )


@command("weaver health --as-of 2026-03-01T06:00:00Z", name="health")
@options.item
@click.option("--as-of", metavar="TIME", help="What was loaded before this is stale. [default: 24 hours ago]")
@click.option("--no-inventory", is_flag=True, help="Read the catalogue only, not the targets.")
def _health(call: Invocation, more_items: tuple[str, ...], as_of: str | None, no_inventory: bool) -> bool:
    """Say what is failed, stale, untested or missing. Exits with 0 only when all is green."""
    report = health(more_items, as_of=as_of, inventories=not no_inventory, **call.arguments())
    call.show(report, _report)
    return report.is_healthy


def _report(report: HealthReport) -> None:
    console.line(f"Weaver Health: {report.status}")
    for name, section in report.sections.items():
        tally = ", ".join(f"{count} {result}" for result, count in section.counts.items())
        tally = tally or counted(section.subjects, "object")
        console.line(f"\n{_MARKS[section.status]} {name.capitalize()}: {section.status}  ({tally})")
        for finding in section.findings:
            console.line(f"    {_MARKS[finding.severity]} {finding.code}  {finding.object_id}")
            console.line(indent(finding.message, " " * 8))
    if slowest := report.slowest():
        console.line("\nSlowest loads")
        console.lines(f"  {each.duration_ms / 1000:>9.1f}s  {each.object_id}" for each in slowest)
    if largest := report.moved():
        console.line("\nLargest changes")
        console.lines(f"  {each.rows_changed:>10,}  {each.object_id}" for each in largest)
