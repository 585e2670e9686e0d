"""`weaver test`."""

from functools import partial
from typing import Any

import click

import weaver
from weaver.cli import options, reports
from weaver.cli.grid import grid
from weaver.cli.options import Invocation, command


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
