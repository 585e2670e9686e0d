"""`weaver load`."""

from importlib import import_module
from typing import Any, cast

import click

import weaver
from weaver.cli import options
from weaver.cli.options import Command, Invocation, command
from weaver.cli.reports import watch
from weaver.config.options import RunOptions, flag
from weaver.run.reports import LoadRunReport


def _run_options(function: Command) -> Command:
    """Add a flag for each of `RunOptions`, except those that other commands share."""
    for name, declared in reversed(RunOptions.model_fields.items()):
        if name not in ("items", "names", "concurrency"):
            kind: dict[str, Any] = {"is_flag": True} if declared.annotation is bool else {"metavar": "VALUE"}
            kind |= {"multiple": True, "metavar": "OBJECT"} if name == "allow_drop" else {}
            function = click.option(flag(name), name, help=declared.description, **kind)(function)
    return function


@command("weaver load --name 'Sales[.].*' --ancestors")
@click.argument("items", nargs=-1)
@options.item
@options.names
@_run_options
@options.dry_run
@options.concurrency
@options.source
@options.app
def load(call: Invocation, source: str | None, app: str | None, **request: Any) -> bool:
    """Load the installed tables, in dependency order."""
    items = [*request["items"], *request.pop("more_items")]
    request |= {"items": items or None, "names": list(request["names"]) or None}

    def run() -> LoadRunReport:
        if app:  # the HTTP client is slow to import, so a local load goes without it
            return cast(LoadRunReport, import_module("weaver.cli.remote").RemoteApp(app).load(request))
        return weaver.load(**request, source=source, **call.arguments(progress=True))

    return watch(call, "Load (dry run)" if request["dry_run"] else "Load", run)
