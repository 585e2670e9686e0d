"""`weaver runs`."""

from pathlib import Path

import click

from weaver.basics.text import counted
from weaver.cli import console, options, reports
from weaver.cli.grid import grid
from weaver.cli.options import Invocation, command
from weaver.cli.remote import RemoteApp
from weaver.operations.runs import LocalRuns
from weaver.render.advice import next_steps
from weaver.render.run_page import write_page
from weaver.render.text import short_time
from weaver.run.reports import LIVE

_latest_or_id = click.argument("id", required=False)


@click.group(epilog=options.epilog("weaver runs show"))
def runs() -> None:
    """See, resume and cancel runs."""


def _runs(call: Invocation, app: str | None, *, progress: bool = False) -> LocalRuns | RemoteApp:
    return RemoteApp(app) if app else LocalRuns(call.scope(progress=progress))


@runs.add_command
@command("weaver runs list --limit 5", name="list")
@click.option("--limit", type=click.IntRange(1, 500), default=20, metavar="N", help="How many. [default: 20]")
@options.app
def _list_runs(call: Invocation, limit: int, app: str | None) -> None:
    """List the latest runs, the newest first."""
    found = _runs(call, app).recent(limit)
    if call.as_json:
        console.emit({"runs": found})
    elif not found:
        console.line("There are no runs yet. Start one with weaver load.")
    else:
        rows = [
            [e.workflow_id, e.kind, e.status, short_time(e.started_at, 19), e.schedule or e.started_by]
            for e in found
        ]
        grid(["Workflow", "Kind", "Status", "Started (UTC)", "By"], rows, fit=False)


@runs.add_command
@command("weaver runs show --html run.html", name="show")
@_latest_or_id
@click.option("--html", type=click.Path(path_type=Path), metavar="FILE", help="Also draw the run as a page.")
@options.app
def _show(call: Invocation, id: str | None, html: Path | None, app: str | None) -> None:
    """Say what failed, why, and what to do. With no ID: the latest run."""
    report, rejects = _runs(call, app).show(id)
    steps = [f"{step} --app {app}" if app and "weaver runs" in step else step for step in next_steps(report)]
    if html:
        write_page(html, report, rejects, steps)
        console.line(f"Wrote {html}", err=True)
    if call.as_json:
        return console.emit(report.to_mapping() | {"rejects": rejects, "next_steps": steps})
    by = f" by {report.schedule}" if report.schedule else ""
    console.line(f"Started {short_time(report.started_at, 19)} UTC{by}")
    reports.load_report(report)
    reports.refresh_report(report)
    reports.checks_report(report)
    for each in rejects:
        console.line(
            f"\n{each.logical_id} {each.verb} {counted(each.count, 'row')}: {each.reason}", bold=True
        )
        grid(each.columns, each.rows, indent=2)
    if steps:
        console.line("\nWhat to do", bold=True)
    return console.lines(f"  {number}. {step}" for number, step in enumerate(steps, 1))


@runs.add_command
@command("weaver runs resume", name="resume")
@_latest_or_id
@options.app
def _resume(call: Invocation, id: str | None, app: str | None) -> bool:
    """Start a new run of what did not succeed. With no ID: in the latest run."""
    return reports.watch(call, "Resume", lambda: _runs(call, app, progress=True).resume(id))


@runs.add_command
@command("weaver runs cancel 5f0c1d9e7b3a4c28a6e4d2b1f8c7a390", name="cancel")
@click.argument("id")
@options.app
def _cancel(call: Invocation, id: str, app: str | None) -> None:
    """Stop a run. Its running loads finish, and nothing else starts."""
    report = _runs(call, app).cancel(id)
    call.emit(report)
    if report.status in LIVE:
        call.line(f"The run {id} will end when its running loads have finished.")
    else:
        outcome = "is cancelled" if report.status == "cancelled" else f"had already ended: {report.status}"
        call.line(f"The run {id} {outcome}.")
