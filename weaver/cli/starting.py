"""`demo` and `init`."""

import os
import shlex
from pathlib import Path

import click

from weaver.cli import console
from weaver.cli.options import Call, command
from weaver.cli.progress import Connecting

_FOLDER = click.Path(path_type=Path)


@command("weaver demo", connects=False)
@click.argument("folder", metavar="[DIR]", type=_FOLDER, default="weaver-demo")
def demo(call: Call, folder: Path) -> None:
    """Write an example project, and take it through a change.

    It always runs on local DuckDB. DIR is weaver-demo unless given. An earlier demo there is started afresh.
    """
    from weaver.operations.demo import play

    steps = play(folder, Connecting())
    if call.as_json:
        done = [step.to_mapping() for step in steps]
        return console.emit({"status": "succeeded", "project_folder": str(folder.resolve()), "steps": done})
    for number, step in enumerate(steps, 1):
        console.line(f"\n{number}. {step.title}", bold=True, fg="cyan")
        console.line(f"   $ {step.command}", dim=True)
        for caption, columns, rows in step.exhibits:
            console.line(f"\n   {caption}:" if caption else "")
            console.table(columns, rows, indent=3)
    return _go_on(
        folder,
        {
            "weaver health": "is anything failed or stale?",
            "weaver sql Sales.Booking": "the SQL that ran",
            "weaver lineage Sales.Takings": "where each column comes from",
            "weaver runs show --html run.html": "the last run, as a page",
        },
    )


@command("weaver init nursery", connects=False)
@click.argument("folder", metavar="DIR", type=_FOLDER)
def init(call: Call, folder: Path) -> None:
    """Start a project that builds, loads and tests as it stands."""
    from weaver.operations.init import init

    files = init(folder)
    if call.as_json:
        return console.emit({"status": "succeeded", "project_folder": str(folder.resolve()), "files": files})
    console.lines(f"✓ {folder / file}" for file in files)
    return _go_on(
        folder, {"weaver build": "make the tables", "weaver load": "fill them", "weaver test": "check them"}
    )


def _go_on(folder: Path, commands: dict[str, str]) -> None:
    console.line("\nThe project is yours to change. Next:", bold=True)
    console.line(f"   cd {shlex.quote(str(folder))}")
    width = max(map(len, commands))
    console.lines(f"   {text:<{width}}  # {purpose}" for text, purpose in commands.items())
    for setting in ("WEAVER_CONNECTION", "WEAVER_CONFIG"):
        if os.environ.get(setting):
            console.line(f"! {setting} is set, and those commands will follow it. Unset it to work locally.")
