"""The reports of loads and tests, as the console shows them."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from textwrap import indent

from weaver.basics.states import Refresh
from weaver.cli import console, progress
from weaver.cli.options import Invocation
from weaver.errors import LoadError
from weaver.program.variables import COUNTS
from weaver.run.reports import LIVE, LoadNode, LoadRunReport, ValidationNode, ValidationRunReport

_MARKS = {"succeeded": "✓", "succeeded_with_rejects": "!", "failed": "✗", "invalid": "✗", "validated": " "}
_FINAL = ("succeeded", "succeeded_with_rejects", "failed", "invalid", "blocked", "pending", "skipped")
SHOWN_ROWS, _NAMED = 20, 3


def watch(call: Invocation, title: str, run: Callable[[], LoadRunReport]) -> bool:
    """Do a run and print its report, the same way for a new or resumed run, here or in an app."""
    started = time.monotonic()
    call.line(title)
    try:
        report = run()
    except LoadError as error:
        report = error.report
    if not call.as_json:
        progress.timed(f"{'✓' if report.succeeded else '✗'} {title}", started)
        load_report(report)
    if failure := report.failure():
        raise failure
    call.emit(report)
    return report.succeeded


def load_report(report: LoadRunReport) -> None:
    test = None if report.dry_run else report.test
    is_test_alone = test and test.nodes and not (report.nodes or report.messages)
    if not is_test_alone:
        console.lines(_load_lines(report))
    if test:
        console.line()
        test_report(test if is_test_alone else replace(test, workflow_id=None))


def _load_lines(report: LoadRunReport) -> Iterator[str]:
    items = ", ".join(item for item in report.requested if item != "Warehouse/_weaver")
    headline = ("plan" if report.dry_run else "load") + (" (reload)" if report.reload else "")
    yield f"\n{headline} {report.status}: {items}\n"
    listed = [node for node in report.nodes if report.dry_run or node.status != "succeeded" or node.messages]
    parents, held_back = report.parents(), _held_back(report)
    summed_up = {node.node_id for nodes in held_back for node in nodes}
    for node in (each for each in listed if each.node_id not in summed_up):
        counts = progress.counts(node.rows.to_mapping()) if node.rows else ""
        yield f"  {_MARKS.get(node.status, '○')} {node.status:<10} {node.node_id}{counts}"
        if report.dry_run and parents[node.node_id]:
            yield f"      after {', '.join(parents[node.node_id])}"
        yield from (indent(note.message, " " * 6) for note in node.messages)
    for nodes in held_back:
        some = ", ".join(node.logical_id.rpartition("/")[2] for node in nodes[:_NAMED])
        yield f"  ○ {nodes[0].status:<10} {some} and {len(nodes) - _NAMED:,} more, which --json lists"
        yield from (indent(note.message, " " * 6) for note in nodes[0].messages)
    notes = [f"  {note.message}" for note in report.messages if note.severity != "info"]
    yield from notes
    if listed or notes:
        yield ""
    if not report.nodes:
        yield "Nothing to load."
    elif report.dry_run:
        yield f"Plan\n  {len(report.nodes):>3} selected"
    else:
        yield from _load_summary(report)


def _held_back(report: LoadRunReport) -> list[list[LoadNode]]:
    """Each large group of nodes that did not run for the same reason."""
    groups = defaultdict(list)
    for node in report.nodes:
        if node.status in ("blocked", "pending", "waiting") and not report.dry_run:
            groups[node.status, *(note.message for note in node.messages)].append(node)
    return [nodes for nodes in groups.values() if len(nodes) > _NAMED]


def _load_summary(report: LoadRunReport) -> Iterator[str]:
    statuses = Counter(node.status for node in report.nodes)
    yield "Load summary"
    for status in (*_FINAL, *LIVE):
        if statuses[status] or status in ("succeeded", "failed", "blocked"):
            yield f"  {statuses[status]:>3} {status.replace('_', ' ')}"
    if refreshes := Counter(
        node.refresh for node in report.nodes if node.refresh not in (None, Refresh.RANGE)
    ):
        yield "  Auto tables"
        yield from (f"    {each:<10}{refreshes[each]:>14,}" for each in Refresh if refreshes[each])
    yield "  Rows"
    for name in COUNTS:
        found = [getattr(node.rows, name) for node in report.nodes if node.rows]
        total = "unknown" if None in found else f"{sum(found):,}"
        yield f"    {name.removeprefix('rows_'):<10}{total:>14}"
    yield f"\n  Workflow: {report.workflow_id}"


def refresh_report(report: LoadRunReport) -> None:
    """Each range, and each `auto` table that had work to do: how much, why, and how it follows its inputs."""
    worked = [node for node in report.nodes if node.refresh not in (None, Refresh.UNCHANGED)]
    if worked:
        has_range = any(node.refresh == Refresh.RANGE for node in worked)
        console.line("\nRanges and auto tables" if has_range else "\nAuto tables", bold=True)
    for node in worked:
        console.line(f"  {node.refresh:<8} {node.logical_id}: {node.refresh_reason}")
        console.lines(f"{' ' * 11}{each}" for each in node.following)


def checks_report(report: LoadRunReport) -> None:
    checked = [node for node in report.nodes if node.checks]
    if checked:
        console.line("\nChecks: rows that failed", bold=True)
    for node in checked:
        console.line(f"  {node.logical_id}")
        for each in node.checks:
            count = "not run" if each.failures is None else f"{each.failures:,}"
            console.line(f"    {count:>9}  {each.otherwise:<10}  {each.name}")


def test_report(
    report: ValidationRunReport,
    grid: Callable[..., None] | None = None,
    explain: Callable[[ValidationNode], None] | None = None,
) -> None:
    """`grid` draws the rows that a validation found. It is passed in, so that a load need not import rich.

    `explain` prints the findings of an example.
    """
    console.line(f"test {report.status}\n")
    listed = [node for node in report.nodes if node.status != "passed"]
    for node in listed:
        found = f"  ({node.messages[0]})" if node.status == "failed" and not explain else ""
        console.line(f"  {_MARKS.get(node.status, '○')} {node.status:<8} {node.logical_id}{found}")
        if explain:
            explain(node)
        elif node.error_message:
            console.line(indent(node.error_message, " " * 6))
        if grid and (rows := node.diagnostics):
            grid(list(rows[0]), [list(row.values()) for row in rows[:SHOWN_ROWS]], indent=6)
            if len(rows) > SHOWN_ROWS:
                console.line(f"      and {len(rows) - SHOWN_ROWS:,} more, which --json gives")
    totals = report.totals()
    console.line("\nTest summary" if listed else "Test summary")
    for name in ["planned"] if report.status == "planned" else ["passed", "failed"]:
        console.line(f"  {totals[name]:>3} {name}")
    if totals["invalid"]:
        console.line(f"  {totals['invalid']:>3} could not run")
    if report.workflow_id:
        console.line(f"\n  Workflow: {report.workflow_id}")
