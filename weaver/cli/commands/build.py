"""`weaver build`."""

from typing import Any

import click

from weaver.cli import console, options
from weaver.cli.options import Invocation, command
from weaver.cli.progress import describe
from weaver.operations.build import BuildResult, build


@command("weaver build --dry-run", name="build")
@click.argument("source", required=False)
@click.option("--item", "items", multiple=True, metavar="ITEM[=TARGET]", help="Only this item. Repeatable.")
@click.option(
    "--allow-drop", multiple=True, metavar="OBJECT", help="Let this table lose its rows. Repeatable."
)
@options.dry_run
@options.concurrency
def build_command(call: Invocation, **request: Any) -> bool:
    """Install a project's tables, views and loads. It loads no rows."""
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
    elif not result.bundle_id:
        console.line("Nothing was changed.")
    else:
        console.lines(f"  {count:>3} {name}" for name, count in actions.items() if count and name != "total")
