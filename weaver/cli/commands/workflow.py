"""`weaver workflow`: the commands that workflow.yml lists under one name."""

import io
import json
import shlex
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any, NamedTuple

import click

from weaver.basics.redaction import redact
from weaver.cli import console, options
from weaver.cli.options import Invocation, Unsuccessful, command
from weaver.config.workflow_file import read_workflows
from weaver.engines.address import Address
from weaver.errors import CommandError, ConfigError, did_you_mean
from weaver.render.text import plain

_HAVE_FINDINGS = ("test", "health", "diff")
_MARKS = {"succeeded": "✓", "findings": "!", "failed": "✗", "pending": "○"}


class _Entry(NamedTuple):
    text: str
    context: click.Context


@command("weaver workflow full --yes")
@click.argument("name")
@click.option(
    "--file",
    type=click.Path(path_type=Path),
    default="workflow.yml",
    show_default=True,
    help="The workflows.",
)
@options.yes
def workflow(call: Invocation, name: str, file: Path, yes: bool) -> bool:
    """Run the commands that workflow.yml lists under NAME.

    A command that fails ends the workflow. Findings of test, health or diff let it go on, to exit with 1.
    """
    workflows = read_workflows(file)
    if name not in workflows:
        hint = did_you_mean(name, workflows) or f" It has: {', '.join(workflows) or 'none'}."
        raise CommandError(f'{file} has no workflow "{name}".{hint}')
    entries = [_parse(arguments, file) for arguments in workflows[name]]
    _share_options(entries, call, file)

    console.line(f"Workflow {name}", err=call.as_json)
    for number, entry in enumerate(entries, 1):
        console.line(f"  {number}. {entry.text}", err=call.as_json)
    results: list[dict[str, Any]] = []
    status = "declined"
    if yes or options.confirm(call, "Run these commands?"):
        for entry in entries:
            results.append(_run(entry, call))
            if results[-1]["status"] == "failed":
                break
        status = "succeeded" if all(each["status"] == "succeeded" for each in results) else "failed"
    for entry in entries[len(results) :]:
        results.append({"command": entry.text, "status": "pending", "report": None})
    call.emit({"workflow": name, "status": status, "entries": results})
    call.line(f"\nworkflow {status}: {name}")
    for each in results:
        call.line(f"  {_MARKS[each['status']]} {each['status']:<10} {each['command']}")
    return status != "failed"


def _parse(arguments: Sequence[str], file: Path) -> _Entry:
    for url in (each.removeprefix("--connection=") for each in arguments if "://" in each):
        with suppress(ConfigError):
            Address.parse(url)  # so that its password is hidden from here on
    hidden = [redact(each) if "://" in each else each for each in arguments]
    text, rest = plain(f"weaver {shlex.join(hidden)}"), list(arguments)
    root = click.get_current_context().find_root()
    found = root.command
    try:
        while isinstance(found, click.Group):
            name = rest.pop(0) if rest else ""
            if not (inner := found.get_command(root, name)):
                raise click.UsageError(f"Name one of these commands: {', '.join(found.list_commands(root))}.")
            found = inner
        return _Entry(text, found.make_context(found.name, rest, help_option_names=[]))
    except click.UsageError as error:
        raise ConfigError(f'{file}: "{text}" cannot be run. {error.format_message()}') from None


def _share_options(entries: Sequence[_Entry], call: Invocation, file: Path) -> None:
    """Pass the workflow's options on to its commands. Its one confirmation replaces theirs."""
    given = [call.place, *(entry.context.params for entry in entries)]
    named = {Path(path).resolve(): path for each in given if (path := each.get("workspace_config"))}
    if len(named) > 1:
        raise ConfigError(
            f"{file}: this workflow names both {' and '.join(named.values())}. Use one configuration."
        )
    shared = call.place | {"workspace_config": next(iter(named.values()), None), "yes": True}
    shared |= {"as_json": call.as_json, "non_interactive": not call.interactive}
    for params in given[1:]:
        params.update({name: params[name] or value for name, value in shared.items() if name in params})


def _run(entry: _Entry, call: Invocation) -> dict[str, Any]:
    context, printed, status = entry.context, io.StringIO(), "succeeded"
    call.line(f"\n$ {entry.text}", bold=True)
    try:
        with context, redirect_stdout(printed) if call.as_json else nullcontext():
            context.command.invoke(context)
    except click.exceptions.Exit as end:
        has_findings = isinstance(end, Unsuccessful) and context.command.name in _HAVE_FINDINGS
        status = "findings" if has_findings else "failed"
    except click.UsageError as error:
        console.line(f"error: {error.format_message()}", err=True)
        status = "failed"
    return {"command": entry.text, "status": status, "report": json.loads(printed.getvalue() or "null")}
