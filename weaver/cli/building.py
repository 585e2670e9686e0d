"""`check`, `build` and `wipe`."""

import click

import weaver
from weaver.cli import console, options, reports
from weaver.cli.options import Call, command
from weaver.engines.registry import ENGINES


@command("weaver check --dialect duckdb", connects=False)
@click.argument("folder", required=False)
@click.option("--dialect", type=click.Choice(list(ENGINES)), help="Also find what this engine cannot run.")
def check(call: Call, folder: str | None, dialect: str | None) -> None:
    """Find every fault in a project, without connecting."""
    result = weaver.check(folder, dialect=dialect)
    for notice in result.notices:
        console.line(f"warning: {notice}", err=True)
    call.show(
        {"status": "succeeded", "project_folder": result.project_folder},
        lambda _: console.line("Project valid."),
    )


@command("weaver build --dry-run")
@click.argument("source", required=False)
@click.option("--item", "items", multiple=True, metavar="ITEM[=TARGET]", help="Only this item. Repeatable.")
@click.option(
    "--allow-drop", multiple=True, metavar="OBJECT", help="Let this table lose its rows. Repeatable."
)
@options.dry_run
@options.concurrency
def build(
    call: Call,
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


@command("weaver wipe Warehouse/Scratch --dry-run")
@click.argument("targets", nargs=-1)
@click.option("--unbind", is_flag=True, help="Keep the catalogue, even if it is named.")
@options.dry_run
@options.yes
def wipe(call: Call, targets: tuple[str, ...], unbind: bool, dry_run: bool, yes: bool) -> bool:
    """Drop everything in these physical Warehouses. With none: in every target, and the catalogue."""
    arguments = call.arguments()
    if not (yes or dry_run):
        plan = weaver.wipe(targets, unbind=unbind, dry_run=True, **arguments)
        doomed = ", ".join(item["target"] for item in plan.items if item["outcome"] == "emptied")
        if not options.confirm(call, console.plain(f"Drop everything in {doomed}?")):
            console.line("Nothing was wiped.", err=True)
            return False
    call.show(
        weaver.wipe(targets, unbind=unbind, dry_run=dry_run, **arguments).to_mapping(), reports.wipe_report
    )
    return True
