"""Commands that change what is installed."""

from typing import Any

import click

import weaver
from weaver.cli import console, options
from weaver.cli.options import Invocation, command
from weaver.cli.progress import describe
from weaver.operations.build import BuildResult, build
from weaver.render.text import plain


@command("weaver build --dry-run", name="build")
@click.argument("source", required=False)
@click.option("--item", "items", multiple=True, metavar="ITEM[=TARGET]", help="Only this item. Repeatable.")
@click.option(
    "--allow-drop", multiple=True, metavar="OBJECT", help="Let this table lose its rows. Repeatable."
)
@click.option(
    "--forward-only",
    multiple=True,
    metavar="OBJECT",
    help="Install this table's change with no reset, so its rows keep the old logic. Repeatable.",
)
@options.dry_run
@options.concurrency
def build_command(call: Invocation, **request: Any) -> bool:
    """Install a project's tables, views and loads. It loads no rows but those of seeds."""
    result = build(**request, **call.arguments(progress=True))
    call.show(result, _report)
    if call.as_json:
        for error in result.errors:
            console.line(f"error: {error['message']}", err=True)
    return result.succeeded


def _report(result: BuildResult) -> None:
    actions, changes = result.actions, [each for each in result.preview["objects"] if each["actions"]]
    if result.dry_run:
        for each in changes:
            console.line(f"    {describe(each['identity'], each['actions'], each['reason'])}")
            console.lines(f"{' ' * 14}{sentence}" for sentence in each["following"])
        if actions["total"] and not changes:
            console.line("    update    the catalogue only")
    console.warn(result.warnings)
    for error in result.errors:
        id, source, message = error["id"], error["source"], error["message"]
        has_place = id in message or (source and message.startswith(source))
        console.line(f"error: {message}" if has_place else f"error: {source or id}: {message}", err=True)
    console.line(f"\n{'plan' if result.dry_run else 'build'} {result.status}: {', '.join(result.items)}")
    if not actions["total"]:
        console.line("Nothing to build.")
    elif result.dry_run:
        console.line(f"  {actions['total']:>3} planned")
    elif not result.bundle_id and not actions["succeeded"]:
        console.line("Nothing was changed.")
    else:
        console.lines(f"  {count:>3} {name}" for name, count in actions.items() if count and name != "total")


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
