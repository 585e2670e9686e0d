"""`weaver health`."""

import click

import weaver
from weaver.cli import options, reports
from weaver.cli.options import Invocation, command


@command("weaver health --as-of 2026-03-01T06:00:00Z")
@options.item
@click.option("--as-of", metavar="TIME", help="What was loaded before this is stale. [default: 24 hours ago]")
@click.option("--no-inventory", is_flag=True, help="Read the catalogue only, not the targets.")
def health(call: Invocation, more_items: tuple[str, ...], as_of: str | None, no_inventory: bool) -> bool:
    """Say what is failed, stale, untested or missing. Exits with 0 only when all is green."""
    report = weaver.health(more_items, as_of=as_of, inventories=not no_inventory, **call.arguments())
    call.show(report.to_mapping(), reports.health_report)
    return report.is_healthy
