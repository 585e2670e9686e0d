"""`weaver package`."""

from pathlib import Path

import click

from weaver.basics.text import counted
from weaver.cli import console, options
from weaver.cli.options import Invocation, command
from weaver.operations.package import package


@command("weaver package --workspace-config production.yml", connects=False, name="package")
@options.workspace_config
@click.option(
    "--output", type=click.Path(path_type=Path), default="weaver-app.zip", show_default=True, help="The zip."
)
def package_command(call: Invocation, workspace_config: str | None, output: Path) -> None:
    """Write the zip to deploy to the Function App."""
    made = package(output, workspace_config)
    console.warn(made.warnings)
    held = f"{counted(made.files, 'file')}; schedules: {', '.join(made.schedules) or 'none'}"
    call.emit({"status": "succeeded", **made.to_mapping()})
    call.line(f"✓ {made.path}  ({held})")
