"""`weaver build`."""

import click

import weaver
from weaver.cli import console, options, reports
from weaver.cli.options import Invocation, command


@command("weaver build --dry-run")
@click.argument("source", required=False)
@click.option("--item", "items", multiple=True, metavar="ITEM[=TARGET]", help="Only this item. Repeatable.")
@click.option(
    "--allow-drop", multiple=True, metavar="OBJECT", help="Let this table lose its rows. Repeatable."
)
@options.dry_run
@options.concurrency
def build(
    call: Invocation,
    source: str | None,
    items: tuple[str, ...],
    allow_drop: tuple[str, ...],
    dry_run: bool,
    concurrency: int | None,
) -> bool:
    """Install a project's tables, views and loads. It loads no rows."""
    arguments = call.arguments(progress=True)
    result = weaver.build(
        source, items=items, allow_drop=allow_drop, dry_run=dry_run, concurrency=concurrency, **arguments
    )
    call.show(result.to_mapping(), reports.build_report)
    for error in result.errors if call.as_json else ():
        console.line(f"error: {error['message']}", err=True)
    return result.succeeded
