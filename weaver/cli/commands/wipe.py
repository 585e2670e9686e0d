"""`weaver wipe`."""

import click

import weaver
from weaver.cli import console, options
from weaver.cli.options import Invocation, command
from weaver.render.text import plain


@command("weaver wipe Warehouse/Scratch --dry-run")
@click.argument("targets", nargs=-1)
@click.option("--unbind", is_flag=True, help="Keep the catalogue, even if it is named.")
@options.dry_run
@options.yes
def wipe(call: Invocation, targets: tuple[str, ...], unbind: bool, dry_run: bool, yes: bool) -> bool:
    """Drop everything in these physical Warehouses. With none: in every target, and the catalogue."""
    arguments = call.arguments()
    if not (yes or dry_run):
        plan = weaver.wipe(targets, unbind=unbind, dry_run=True, **arguments)
        doomed = ", ".join(item["target"] for item in plan.items if item["outcome"] == "emptied")
        if not options.confirm(call, plain(f"Drop everything in {doomed}?")):
            console.line("Nothing was wiped.", err=True)
            return False
    result = weaver.wipe(targets, unbind=unbind, dry_run=dry_run, **arguments)
    call.emit(result)
    for item in result.items:
        name = f"{item['target']} (the catalogue)" if item["catalogue"] else item["target"]
        outcome = f"would be {item['outcome']}" if dry_run else item["outcome"]
        held = ", ".join(f"{count} {kind}" for kind, count in item["counts"].items() if count)
        call.line(f"{name} {outcome}: {held}" if held else f"{name} {outcome}")
    return True
