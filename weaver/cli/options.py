"""What the commands share: their common options, and how errors and exit codes leave them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from weaver.cli import console
from weaver.cli.progress import Connecting, Progress
from weaver.errors import DatabaseError, WeaverError

if TYPE_CHECKING:
    from weaver.operations.scope import Scope

Command = Callable[..., bool | None]


@dataclass(frozen=True)
class Call:
    """The common options of one call of a command."""

    as_json: bool
    interactive: bool
    place: dict[str, Any]  # the arguments that the Python API takes to find its scope

    def arguments(self, *, progress: bool = False) -> dict[str, Any]:
        watcher = Progress if progress and not self.as_json else Connecting
        return {**self.place, "session": watcher(interactive=self.interactive)}

    def scope(self, *, progress: bool = False, source: str | None = None) -> Scope:
        from weaver.operations.scope import find_scope

        return find_scope(**self.arguments(progress=progress), source=source)

    def show(self, report: Any, render: Callable[[Any], None]) -> None:
        (console.emit if self.as_json else render)(report)


_PLACE = [
    click.option("--workspace", metavar="NAME", help="The workspace, instead of the configuration's."),
    click.option(
        "--workspace-config", metavar="PATH", help="The configuration. [default: ./workspace-config.yml]"
    ),
    click.option(
        "--catalogue", metavar="Warehouse/NAME", help="The catalogue, instead of the configuration's."
    ),
    click.option(
        "--connection",
        metavar="URL",
        help="The server. [default: WEAVER_CONNECTION, the configuration, local DuckDB]",
    ),
    click.option("--environment", hidden=True, expose_value=False),  # Weaver's, for Spark
]
_ALWAYS = [
    click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else."),
    click.option("--non-interactive", is_flag=True, help="Never ask a question."),
]
dry_run = click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
concurrency = click.option(
    "--concurrency", type=click.IntRange(min=1), metavar="N", help="The most to do at once."
)
item = click.option(
    "--item", "more_items", multiple=True, metavar="ITEM", help="An item, as Warehouse/Name. Repeatable."
)
names = click.option(
    "--name",
    "names",
    multiple=True,
    metavar="REGEX",
    help="Only each Schema.Object that matches. Repeatable.",
)
source = click.option("--source", metavar="FOLDER", help="The project's folder.")
yes = click.option("--yes", is_flag=True, help="Do not ask first.")
app = click.option(
    "--app", metavar="URL", help="Act through this Function App, with the key in WEAVER_APP_KEY."
)


def command(
    example: str, *, connects: bool = True, name: str | None = None
) -> Callable[[Command], click.Command]:
    """The function takes a `Call` first, and returns False to exit with 1."""

    def decorate(function: Command) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, non_interactive: bool, **given: Any) -> None:
            place = {
                key: given.pop(key)
                for key in ("workspace", "workspace_config", "catalogue", "connection")
                if connects
            }
            try:
                succeeded = function(Call(as_json, not non_interactive, place), **given)
            except WeaverError as error:
                report_error(error, as_json=as_json)
                succeeded = False
            if succeeded is False:
                raise click.exceptions.Exit(1)

        own = getattr(run, "__click_params__", [])
        run.__click_params__ = []  # type: ignore[attr-defined]
        for option in reversed([*(_PLACE if connects else []), *_ALWAYS]):
            option(run)
        run.__click_params__ += own  # type: ignore[attr-defined]
        return click.command(name, epilog=f"\b\nExample:\n  {example}")(run)

    return decorate


def report_error(error: WeaverError, *, as_json: bool) -> None:
    from weaver.connections.secrets import redact

    for message in getattr(error, "problems", None) or [error]:
        console.line(f"error: {message}", err=True)
    if as_json:
        found: dict[str, Any] = {"message": redact(str(error))}
        if isinstance(error, DatabaseError):
            found["executor"] = "TDS"
        if problems := getattr(error, "problems", None):
            found["problems"] = [problem._asdict() for problem in problems]
        report = getattr(error, "report", None)
        console.emit(
            {"status": "failed", "error": found} | ({"report": report.to_mapping()} if report else {})
        )


def confirm(call: Call, question: str) -> bool:
    """Without a terminal there is no one to ask, which is an error."""
    if not Connecting(interactive=call.interactive).interactive:
        raise WeaverError("There is no terminal to confirm this at. Add --yes.")
    return click.confirm(question, err=True)
