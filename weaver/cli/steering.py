"""`runs` and `bookmark`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from weaver.basics.text import counted
from weaver.cli import console, options, reports
from weaver.cli.options import Call, command
from weaver.cli.running import watch

if TYPE_CHECKING:
    from weaver.cli.remote import RemoteApp
    from weaver.operations.bookmarks import Bookmark
    from weaver.operations.steering import Steering

_latest_or_id = click.argument("id", required=False)


@click.group(epilog=options.epilog("weaver runs show"))
def runs() -> None:
    """See, resume and cancel runs."""


def _steering(call: Call, app: str | None, *, progress: bool = False) -> Steering | RemoteApp:
    if app:
        from weaver.cli.remote import connect

        return connect(app)
    from weaver.operations.steering import Steering

    return Steering(call.scope(progress=progress))


@runs.add_command
@command("weaver runs list --limit 5", name="list")
@click.option("--limit", type=click.IntRange(1, 500), default=20, metavar="N", help="How many. [default: 20]")
@options.app
def _list_runs(call: Call, limit: int, app: str | None) -> None:
    """List the latest runs, the newest first."""
    found = _steering(call, app).recent(limit)
    if call.as_json:
        console.emit({"runs": [each.to_mapping() for each in found]})
    elif not found:
        console.line("There are no runs yet. Start one with weaver load.")
    else:
        console.table(
            ["Workflow", "Kind", "Status", "Started (UTC)", "By"],
            [
                [e.workflow_id, e.kind, e.status, _time(e.started_at, 19), e.schedule or e.started_by]
                for e in found
            ],
            fit=False,
        )


@runs.add_command
@command("weaver runs show --html run.html", name="show")
@_latest_or_id
@click.option("--html", type=click.Path(path_type=Path), metavar="FILE", help="Also draw the run as a page.")
@options.app
def _show(call: Call, id: str | None, html: Path | None, app: str | None) -> None:
    """Say what failed, why, and what to do. With no ID: the latest run."""
    from weaver.operations.diagnosis import next_steps

    report, rejects = _steering(call, app).show(id)
    steps = [f"{step} --app {app}" if app and "weaver runs" in step else step for step in next_steps(report)]
    if html:
        from weaver.render.run_page import write_page

        write_page(html, report, rejects, steps)
        console.line(f"Wrote {html}", err=True)
    if call.as_json:
        more = {"rejects": [each.to_mapping() for each in rejects], "next_steps": steps}
        return console.emit(report.to_mapping() | more)
    console.line(
        f"Started {_time(report.started_at, 19)} UTC" + (f" by {report.schedule}" if report.schedule else "")
    )
    reports.load_report(report.to_mapping())
    for each in rejects:
        console.line(f"\n{each.logical_id} rejected {counted(each.count, 'row')}: {each.reason}", bold=True)
        console.table(each.columns, each.rows, indent=2)
    if steps:
        console.line("\nWhat to do", bold=True)
    return console.lines(f"  {number}. {step}" for number, step in enumerate(steps, 1))


@runs.add_command
@command("weaver runs resume", name="resume")
@_latest_or_id
@options.app
def _resume(call: Call, id: str | None, app: str | None) -> bool:
    """Start a new run of what did not succeed. With no ID: in the latest run."""
    return watch(call, "Resume", lambda: _steering(call, app, progress=True).resume(id))


@runs.add_command
@command("weaver runs cancel 5f0c1d9e7b3a4c28a6e4d2b1f8c7a390", name="cancel")
@click.argument("id")
@options.app
def _cancel(call: Call, id: str, app: str | None) -> None:
    """Stop a run. Its running loads finish, and nothing else starts."""
    report = _steering(call, app).cancel(id)
    outcome = {
        "cancelled": "is cancelled",
        **dict.fromkeys(("running", "waiting"), "will end when its running loads have finished"),
    }.get(report.status, f"had already ended: {report.status}")
    call.show(report.to_mapping(), lambda _: console.line(f"The run {id} {outcome}."))


@click.group(epilog=options.epilog("weaver bookmark list"))
def bookmark() -> None:
    """Read or move bookmarks."""


@bookmark.add_command
@command("weaver bookmark list", name="list")
def _list_bookmarks(call: Call) -> None:
    """List the time that each table has been loaded up to."""
    from weaver.operations.bookmarks import list_bookmarks

    _show_bookmarks(call, list_bookmarks(call.scope()))


@bookmark.add_command
@command("weaver bookmark set Sales.Booking --to 2026-03-01T00:00:00", name="set")
@click.argument("name", metavar="OBJECT")
@click.option(
    "--to", required=True, metavar="TIME", help="In ISO 8601. It is in UTC unless it has an offset."
)
@click.option("--descendants", is_flag=True, help="Also move back the bookmarks of what reads it.")
def _set(call: Call, name: str, to: str, descendants: bool) -> None:
    """Move a table's bookmark, so that its next load reads from there."""
    from weaver.operations.bookmarks import set_bookmark

    _show_bookmarks(call, set_bookmark(call.scope(), name, to, descendants=descendants))


def _show_bookmarks(call: Call, found: Sequence[Bookmark]) -> None:
    if call.as_json:
        return console.emit({"bookmarks": [each.to_mapping() for each in found]})
    columns = ["Table", "Load", "Bookmark (UTC)", *["Was"] * any(each.previous_datetime for each in found)]
    rows = [[e.object_id, e.load, _time(e.bookmark_datetime), _time(e.previous_datetime)] for e in found]
    return console.table(columns, [row[: len(columns)] for row in rows], fit=False)


def _time(iso: str | None, length: int = 26) -> str:
    return (iso or "")[:length].replace("T", " ")
