"""`weaver package`."""

from pathlib import Path

import click

from weaver.basics.text import counted
from weaver.cli import console
from weaver.cli.options import Invocation, command
from weaver.operations.package import package


@command("weaver package --workspace-config production.yml", connects=False, name="package")
@click.option(
    "--workspace-config", metavar="PATH", help="The configuration. [default: ./workspace-config.yml]"
)
@click.option(
    "--output", type=click.Path(path_type=Path), default="weaver-app.zip", show_default=True, help="The zip."
)
def package_command(call: Invocation, workspace_config: str | None, output: Path) -> None:
    """Write the zip to deploy to the Function App."""
    made = package(output, workspace_config)
    for warning in made.warnings:
        console.line(f"warning: {warning}", err=True)
    held = f"{counted(made.files, 'file')}; schedules: {', '.join(made.schedules) or 'none'}"
    call.show(
        {"status": "succeeded", **made.to_mapping()}, lambda _: console.line(f"✓ {made.path}  ({held})")
    )
