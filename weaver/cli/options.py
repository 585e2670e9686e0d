"""What the commands share: their common options, their error output and their exit codes."""

import functools
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import click
from click import option

from weaver.basics.redaction import redact
from weaver.cli import console
from weaver.cli.progress import Connecting, Progress
from weaver.errors import CommandError, DatabaseError, WeaverError
from weaver.operations.scope import Scope, find_scope

Command = Callable[..., bool | None]


class Unsuccessful(click.exceptions.Exit):
    """A command ran to its end, and its report gives the reason for exiting with 1."""


@dataclass(frozen=True)
class Invocation:
    """The common options of one call of a command."""

    as_json: bool
    interactive: bool
    place: dict[str, Any]  # the arguments that the Python API takes to find its scope

    def arguments(self, *, progress: bool = False) -> dict[str, Any]:
        watcher = Progress if progress and not self.as_json else Connecting
        return {**self.place, "session": watcher(interactive=self.interactive)}

    def scope(self, *, progress: bool = False, source: str | None = None) -> Scope:
        return find_scope(**self.arguments(progress=progress), source=source)

    def emit(self, value: object) -> None:
        """Print only with --json."""
        if self.as_json:
            console.emit(value)

    def line(self, text: str, **style: Any) -> None:
        """Print only without --json."""
        if not self.as_json:
            console.line(text, **style)

    def show(self, report: Any, render: Callable[[Any], None]) -> None:
        (console.emit if self.as_json else render)(report)


workspace_config = option(
    "--workspace-config", metavar="PATH", help="The configuration. [default: ./workspace-config.yml]"
)
_PLACE_NAMES = ("workspace", "workspace_config", "catalogue", "connection")
_PLACE = [
    option("--workspace", metavar="NAME", help="The workspace, instead of the configuration's."),
    workspace_config,
    option("--catalogue", metavar="Warehouse/NAME", help="The catalogue, instead of the configuration's."),
    option(
        "--connection",
        metavar="URL",
        help="The server. [default: WEAVER_CONNECTION, the configuration, local DuckDB]",
    ),
    option("--environment", hidden=True, expose_value=False),  # ignored: Weaver uses it for Spark
]
_ALWAYS = [
    option("--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else."),
    option("--non-interactive", is_flag=True, help="Never ask a question."),
]
dry_run = option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
concurrency = option("--concurrency", type=click.IntRange(min=1), metavar="N", help="The most to do at once.")
item = option(
    "--item", "more_items", multiple=True, metavar="ITEM", help="An item, as Warehouse/Name. Repeatable."
)
names = option(
    "--name",
    "names",
    multiple=True,
    metavar="REGEX",
    help="Only each Schema.Object that matches. Repeatable.",
)
source = option("--source", metavar="FOLDER", help="The project's folder.")
yes = option("--yes", is_flag=True, help="Do not ask first.")
app = option("--app", metavar="URL", help="Act through this Function App, with the key in WEAVER_APP_KEY.")


def command(
    example: str, *, connects: bool = True, name: str | None = None
) -> Callable[[Command], click.Command]:
    """The function takes an `Invocation` first, and returns False to exit with 1."""

    def decorate(function: Command) -> click.Command:
        @functools.wraps(function)
        def run(as_json: bool, non_interactive: bool, **given: Any) -> None:
            place = {key: given.pop(key) for key in _PLACE_NAMES} if connects else {}
            try:
                _require_text([*place.values(), *given.values()])
                call = Invocation(as_json, has_terminal() and not non_interactive, place)
                if function(call, **given) is False:
                    raise Unsuccessful(1)
            except BrokenPipeError:  # as in `weaver lineage | head`, which click ends quietly
                raise
            except (WeaverError, OSError) as error:
                _report_error(error, as_json=as_json)
                raise click.exceptions.Exit(1) from None

        made = click.command(name, epilog=epilog(example))(run)
        for add_to in _PLACE + _ALWAYS if connects else _ALWAYS:
            add_to(made)
        return made

    return decorate


def epilog(example: str) -> str:
    return f"\b\nExample:\n  {example}"


def _require_text(values: Iterable[object]) -> None:
    """Bytes that are not UTF-8 reach Python as surrogates, which no driver takes."""
    for value in values:
        if isinstance(value, tuple):
            _require_text(value)
        elif re.search("[\ud800-\udfff]", str(value)):
            raise CommandError("An argument has bytes that are not Unicode text. Use a UTF-8 terminal.")


def _report_error(error: WeaverError | OSError, *, as_json: bool) -> None:
    if isinstance(error, OSError):
        place = error.filename or "A file"
        error = CommandError(f"{place} cannot be used: {error.strerror}. Check its path and permissions.")
    problems = getattr(error, "problems", None)
    for message in problems or [error]:
        console.line(f"error: {redact(str(message))}", err=True)
    if as_json:
        found: dict[str, Any] = {"message": redact(str(error))}
        result, report = getattr(error, "result", None), getattr(error, "report", None)  # of a failed load
        if isinstance(error, DatabaseError) or (result and not result.is_refusal):
            found["executor"] = "TDS"
        if problems:
            found["problems"] = [problem._asdict() for problem in problems]
        console.emit({"status": "failed", "error": found} | ({"report": report} if report else {}))


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(call: Invocation, question: str) -> bool:
    if not call.interactive:
        raise CommandError("There is no terminal to confirm this at. Add --yes.")
    return click.confirm(question, err=True)
