"""`weaver init`."""

from pathlib import Path

import click

from weaver.cli import console
from weaver.cli.options import Invocation, command
from weaver.operations.init import init


@command("weaver init nursery", connects=False, name="init")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def init_command(call: Invocation, folder: Path) -> None:
    """Start a project that builds, loads and tests as it stands."""
    files = init(folder)
    if call.as_json:
        return console.emit({"status": "succeeded", "project_folder": str(folder.resolve()), "files": files})
    console.lines(f"✓ {folder / file}" for file in files)
    return console.suggest(
        folder, {"weaver build": "make the tables", "weaver load": "fill them", "weaver test": "check them"}
    )
