"""`load`, `test` and `health`."""

import time
from collections.abc import Callable
from typing import Any

import click

import weaver
from weaver.cli import console, options, progress, reports
from weaver.cli.options import Call, command
from weaver.errors import LoadError
from weaver.run.reports import LoadRunReport

_as_of = click.option(
    "--as-of", metavar="TIME", help="What was loaded before this is stale. [default: 24 hours ago]"
)


@command("weaver load --name 'Sales[.].*' --ancestors")
@click.argument("items", nargs=-1)
@options.item
@options.names
@click.option("--ancestors", is_flag=True, help="Also load what the selection reads.")
@click.option("--descendants", is_flag=True, help="Also load what reads the selection.")
@click.option("--stale", is_flag=True, help="Only tables whose health is not green.")
@_as_of
@click.option("--reload", is_flag=True, help="Empty each table and load all history, in one transaction.")
@click.option("--fault-tolerant", is_flag=True, help="Set bad rows aside, and go on past a failed table.")
@click.option(
    "--ignore-stability-threshold", is_flag=True, help="Let a load change or delete most of a table."
)
@options.dry_run
@options.concurrency
@options.source
@options.app
def load(
    call: Call,
    items: tuple[str, ...],
    more_items: tuple[str, ...],
    source: str | None,
    app: str | None,
    **request: Any,
) -> bool:
    """Load the installed tables, in dependency order."""
    request |= {"items": [*items, *more_items], "names": list(request["names"])}

    def run() -> LoadRunReport:
        if app:
            from weaver.cli.remote import connect

            return connect(app).load(request)
        return weaver.load(**request, source=source, **call.arguments(progress=True))

    return watch(call, "Load (dry run)" if request["dry_run"] else "Load", run)


def watch(call: Call, title: str, run: Callable[[], LoadRunReport]) -> bool:
    """Do a run and report it in one way, whether it is new or resumed, here or in an app."""
    started = time.monotonic()
    if not call.as_json:
        console.line(title)
    try:
        report = run()
    except LoadError as error:
        report = error.report
    if not call.as_json:
        progress.timed(f"{'✓' if report.succeeded else '✗'} {title}", started)
        reports.load_report(report.to_mapping())
    if failure := report.failure():
        raise failure
    if call.as_json:
        console.emit(report.to_mapping())
    return report.succeeded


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
def test(call: Call, items: tuple[str, ...], more_items: tuple[str, ...], **request: Any) -> bool:
    """Run Tests and Assumptions. With --name or --file, show the rows that they find."""
    report = weaver.test([*items, *more_items], **request, **call.arguments())
    call.show(report.to_mapping(), reports.test_report)
    return report.succeeded


@command("weaver health --as-of 2026-03-01T06:00:00Z")
@options.item
@_as_of
@click.option("--no-inventory", is_flag=True, help="Read the catalogue only, not the targets.")
def health(call: Call, more_items: tuple[str, ...], as_of: str | None, no_inventory: bool) -> bool:
    """Say what is failed, stale, untested or missing. Exits with 0 only when all is green."""
    report = weaver.health(more_items, as_of=as_of, inventories=not no_inventory, **call.arguments())
    call.show(report.to_mapping(), reports.health_report)
    return report.is_healthy
