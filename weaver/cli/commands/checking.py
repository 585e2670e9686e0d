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
from weaver.operations.health import HealthReport, health

_MARKS = {"green": "✓", "amber": "!", "red": "✗"}


@command("weaver test --name Sales.TotalsAgree")
@click.argument("items", nargs=-1)
@options.item
@options.names
@click.option(
    "--file", "files", multiple=True, metavar="PATH", help="Run this file, folder or pattern as it stands."
)
@options.source
@options.dry_run
@options.concurrency
def test(call: Invocation, items: tuple[str, ...], more_items: tuple[str, ...], **request: Any) -> bool:
    """Run Tests and Assumptions. With --name or --file, show the rows that they find."""
    report = weaver.test([*items, *more_items], **request, **call.arguments())
    call.show(report, partial(reports.test_report, grid=grid))
    return report.succeeded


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
