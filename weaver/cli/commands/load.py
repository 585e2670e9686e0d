"""`weaver load`."""

from typing import Any, cast

import click

import weaver
from weaver.cli import options
from weaver.cli.options import Invocation, command
from weaver.cli.watching import watch
from weaver.run.reports import LoadRunReport


@command("weaver load --name 'Sales[.].*' --ancestors")
@click.argument("items", nargs=-1)
@options.item
@options.names
@options.run_options
@options.dry_run
@options.concurrency
@options.source
@options.app
def load(
    call: Invocation,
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
            return cast(LoadRunReport, options.remote_app(app).load(request))
        return weaver.load(**request, source=source, **call.arguments(progress=True))

    return watch(call, "Load (dry run)" if request["dry_run"] else "Load", run)
