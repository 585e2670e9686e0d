"""Commands that prepare for production."""

from pathlib import Path

import click

from weaver.basics.text import counted
from weaver.cli import console, options
from weaver.cli.options import Invocation, command
from weaver.cli.remote import RemoteApp
from weaver.functions.examinations import checkups
from weaver.operations.package import package

_MARKS = {"ok": "✓", "warning": "!", "fault": "✗", "skipped": "-"}
_WIDTH = 18


@command("weaver doctor --rehearse --connection fabric://", name="doctor")
@click.option(
    "--rehearse", is_flag=True, help="Instead, try each kind of load in a scratch schema of the first target."
)
@options.app
def doctor_command(call: Invocation, rehearse: bool, app: str | None) -> bool:
    """Check the driver, sign-in, catalogue, queue and settings.

    Each fault comes with its remedy, and makes the exit code 1.
    """
    checks = []
    for each in (
        RemoteApp(app).doctor(rehearse=rehearse) if app else checkups(call.scope(), rehearse=rehearse)
    ):
        checks.append(each)
        message = each.message.replace("\n", "\n" + " " * (_WIDTH + 3))
        call.line(f"{_MARKS[each.status]} {each.check:<{_WIDTH}} {message}")
    faults = sum(each.status == "fault" for each in checks)
    call.emit({"status": "failed" if faults else "succeeded", "checks": checks})
    call.line(f"\n{counted(faults, 'fault')} to put right." if faults else "\nNo faults.")
    return not faults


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
