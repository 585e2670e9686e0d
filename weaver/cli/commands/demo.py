"""`weaver demo`."""

from pathlib import Path

import click

from weaver.cli import console
from weaver.cli.grid import grid
from weaver.cli.options import Invocation, command
from weaver.cli.progress import Connecting
from weaver.operations.demo import play

_NEXT = {
    "weaver health": "is anything failed or stale?",
    "weaver sql Sales.Booking": "the SQL that ran",
    "weaver lineage Sales.Takings": "where each column comes from",
    "weaver runs show --html run.html": "the last run, as a page",
}


@command("weaver demo", connects=False)
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default="weaver-demo")
def demo(call: Invocation, folder: Path) -> None:
    """Write an example project, and take it through a change.

    It always runs on local DuckDB. DIR is weaver-demo unless given. An earlier demo there is started afresh.
    """
    steps = play(folder, Connecting())
    if call.as_json:
        done = list(steps)
        return console.emit({"status": "succeeded", "project_folder": str(folder.resolve()), "steps": done})
    for number, step in enumerate(steps, 1):
        console.line(f"\n{number}. {step.title}", bold=True, fg="cyan")
        console.line(f"   $ {step.command}", dim=True)
        for caption, columns, rows in step.exhibits:
            console.line(f"\n   {caption}:" if caption else "")
            grid(columns, rows, indent=3)
    return console.suggest(folder, _NEXT)
