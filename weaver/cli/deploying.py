"""`doctor` and `package`."""

from itertools import chain
from pathlib import Path

import click

from weaver.basics.text import counted
from weaver.cli import console
from weaver.cli.options import Call, command

_MARKS = {"ok": "✓", "warning": "!", "fault": "✗"}
_WIDTH = 18


@command("weaver doctor --connection fabric://")
def doctor(call: Call) -> bool:
    """Check the driver, sign-in, catalogue, queue and settings.

    Each fault comes with its remedy, and makes the exit code 1.
    """
    from weaver.functions.backlog import examine_queues
    from weaver.operations.doctor import doctor

    verdicts = []
    for each in chain(doctor(call.scope()), examine_queues()):
        verdicts.append(each)
        if not call.as_json:
            message = each.message.replace("\n", "\n" + " " * (_WIDTH + 3))
            console.line(f"{_MARKS[each.status]} {each.check:<{_WIDTH}} {message}")
    faults = sum(each.status == "fault" for each in verdicts)
    call.show(
        {"status": "failed" if faults else "succeeded", "checks": [each.to_mapping() for each in verdicts]},
        lambda _: console.line(f"\n{counted(faults, 'fault')} to put right." if faults else "\nNo faults."),
    )
    return not faults


@command("weaver package --workspace-config production.yml", connects=False)
@click.option(
    "--workspace-config", metavar="PATH", help="The configuration. [default: ./workspace-config.yml]"
)
@click.option(
    "--output", type=click.Path(path_type=Path), default="weaver-app.zip", show_default=True, help="The zip."
)
def package(call: Call, workspace_config: str | None, output: Path) -> None:
    """Write the zip to deploy to the Function App."""
    from weaver.operations.package import package

    made = package(output, workspace_config)
    for warning in made.warnings:
        console.line(f"warning: {warning}", err=True)
    held = f"{counted(made.files, 'file')}; schedules: {', '.join(made.schedules) or 'none'}"
    call.show(
        {"status": "succeeded", **made.to_mapping()}, lambda _: console.line(f"✓ {made.path}  ({held})")
    )
